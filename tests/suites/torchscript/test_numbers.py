"""Operators where rounding and range decide the result."""

import pytest
import torch
from running import assert_same, call_all, run, saved
from test_operators import in_pytorch

NAMES = "x: Tensor, y: Tensor, large: Tensor"
ACTIVATIONS = "hardsigmoid hardswish silu mish elu celu softplus glu std var"
COMPOUND = [
    *(f"torch.{name}(x)" for name in ACTIVATIONS.split()),
    *(f"torch.{name}(x, y)" for name in ("mse_loss", "l1_loss", "smooth_l1_loss", "floor_divide")),
    *(f"torch.{name}(large, large + y)" for name in ("cosine_similarity", "cdist")),
    *"""
x / 1024 * 131072; torch.div(large, 100000); 100000 / (large.abs() + 2); torch.rsub(x, 0.1)
torch.mul(x / 1024, torch.tensor(131072)); torch.add(x, y, alpha=0.3); x.clone().mul_(0.3)
torch.pow(x, 3); torch.remainder(x, 0.3); torch.lerp(x, y, 0.3); torch.logsumexp(x, [1])
torch.addcmul(x, large, large, value=1e-3); torch.addcdiv(x, large, y, value=1e-3)
torch.gelu(x, approximate='tanh'); torch.norm(large, 2, [1]); torch.norm(large, 3, [0, 1])
torch.std(large, [1]); torch.pairwise_distance(large, y); torch.rms_norm(large, [64])
torch.group_norm(large.view(2, 4, 32), 2); torch.binary_cross_entropy_with_logits(x, y.abs())
torch.instance_norm(large.view(2, 4, 32), None, None, None, None, True, 0.1, 1e-5, False)
torch.cross_entropy_loss(x, y.argmax(1)); torch.addmm(x[:, :4], large, large.t(), alpha=1e-3)
torch.upsample_bicubic2d(x.view(1, 1, 16, 16), [11, 21], False)
torch.avg_pool2d(large.abs().view(1, 16, 16), [16], [16], [0], False, True, 1000)
torch.scaled_dot_product_attention(large, large, y)
""".strip()
    .replace("; ", "\n")
    .splitlines(),
]


def outcomes_of(expressions, calls, folder):
    source = "".join(
        f"def case{i}(self, {NAMES}):\n    return {e}\n" for i, e in enumerate(expressions)
    )
    methods = [f"case{i}" for i in range(len(expressions))]
    return call_all(
        saved(torch.nn.Module(), folder), calls, methods=methods, source=source
    ).values()


def value_of(expression, arguments):
    unit = in_pytorch(f"def case({NAMES}):\n    return {expression}\n")
    return unit.find_function("case")(*arguments)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_compound_operator_rounds_to_16_bits_once(tmp_path, dtype):
    torch.manual_seed(0)
    x, y = torch.randn(2, 4, 64).to(dtype)
    arguments = x + x.sign(), y, (torch.randn(4, 64) * 400).to(dtype)
    # What an expression does before its operator is rounded too.
    rounded = {
        "large + y": "(large + y).to({}).float()",
        "large.abs() + 2": "(large.abs() + 2).to({}).float()",
    }
    code = 5 if dtype == torch.float16 else 15
    for expression, (got,) in zip(COMPOUND, outcomes_of(COMPOUND, [arguments], tmp_path)):
        exact = expression
        for step, spelled in rounded.items():
            exact = exact.replace(step, spelled.format(code))
        want = value_of(exact, [a.float() for a in arguments])
        assert isinstance(got, torch.Tensor), got
        assert got.dtype == dtype, expression
        # Half a unit in the last place, and float32's own error.
        rtol, atol = torch.finfo(dtype).eps / 2 + 1e-5, 1e-6 * want.abs().max().item()
        torch.testing.assert_close(got.float(), want, rtol=rtol, atol=atol, msg=expression)


NORMS = [
    "torch.norm(x)", "torch.norm(x, 3, [0, 1])", "torch.linalg_vector_norm(x, 0.5, [1])",
    "torch.std(x, [1])", "torch.hypot(x, x)", "torch.cdist(x, x)", "torch.cdist(x, x * 2, 3.0)",
    "torch.pairwise_distance(x, x * 2, 2.0, 0.0)",
]  # fmt: skip


def test_a_norm_neither_overflows_nor_underflows(tmp_path):
    x = torch.tensor([[3.0, -4, 1], [0, 0, 0]])
    scales = (2.0**100, 2.0**-100)
    calls = [(x * scale, x, x) for scale in scales]
    for expression, results in zip(NORMS, outcomes_of(NORMS, calls, tmp_path)):
        for scale, got in zip(scales, results):
            assert isinstance(got, torch.Tensor), got
            assert_same(got / scale, value_of(expression, (x, x, x)))


LAYERS = [
    "torch.layer_norm(x, [3], None, None, 0.0)", "torch.rms_norm(x, [3], None, 0.0)",
    "torch.group_norm(x, 1, None, None, 0.0)",
    "torch.instance_norm(x, None, None, None, None, True, 0.1, 0.0, False)",
]  # fmt: skip


def test_a_normalization_layer_does_not_overflow(tmp_path):
    x = torch.tensor([[[3.0, -4, 1], [2, 0, 7]]])
    for expression, (got,) in zip(LAYERS, outcomes_of(LAYERS, [(x * 2.0**100, x, x)], tmp_path)):
        assert isinstance(got, torch.Tensor), got
        assert_same(got, value_of(expression, (x, x, x)))


class Flat(torch.nn.Module):
    """Its results are 0 or tied."""

    def __init__(self):
        super().__init__()
        self.w = torch.nn.Parameter(torch.tensor([[3.0, 3, 1, -4], [0, 0, 0, 0]]))

    def forward(self, x):
        w = self.w * x
        pooled = torch.nn.functional.lp_pool1d(w[None], 2.0, 2)
        norms = [torch.linalg.vector_norm(w, p, [1]) for p in (2.0, 3.0, 0.5)]
        return torch.cat(norms).sum() + (w.std(1) + w.amax(1)).sum() + w.max() + pooled.sum()


def test_gradients_at_zeros_and_ties_are_pytorchs(tmp_path):
    model, one = Flat(), torch.tensor(1.0)
    ((got, _),) = run(saved(model, tmp_path), (one, one), action="gradients")
    model(one).backward()
    assert_same(got["w"], model.w.grad)


@pytest.mark.parametrize(("height", "size"), [(2, 10), (125, 10), (2, 20), (2, 50), (2, 640)])
def test_interpolation_rounds_as_pytorch_does(tmp_path, height, size):
    torch.manual_seed(0)
    targets = [
        *(f"None, {{}}[1.0, {s}]" for s in (0.3, 0.6, 0.7, 0.9, 1.05, 1.3, 2.05, 2.2, 7 / 3)),
        *(f"[2, {n}], {{}}None" for n in (1, 6, 14, 44, 110)),
    ]
    forms = [("upsample_nearest2d", ""), ("_upsample_nearest_exact2d", "")] + [
        (f"upsample_{name}2d", f"{corners}, ")
        for name in ("bilinear", "bicubic")
        for corners in (True, False)
    ]
    expressions = [f"torch.{f}(x, {t.format(corners)})" for f, corners in forms for t in targets]
    arguments = (torch.randn(1, 1, height, size),) * 3
    for expression, (got,) in zip(expressions, outcomes_of(expressions, [arguments], tmp_path)):
        # A position has a rounding error of its own, which PyTorch's fused multiply-add changes.
        atol = 1e-5 + size * 1e-6
        want = value_of(expression, arguments)
        torch.testing.assert_close(got, want, rtol=0, atol=atol, msg=expression)
