"""Each expression is compiled on both sides, and gives the same values."""

import pytest
import torch
from running import assert_same, call_all, saved

NAMES = "x: Tensor, y: Tensor, image: Tensor, w: Tensor, k: Tensor, mask: Tensor"
UNARY = """
abs neg sign square floor ceil trunc round frac relu exp expm1 sin cos tan atan sinh cosh tanh asinh
erf sigmoid reciprocal isnan isinf isfinite logical_not gelu relu6 hardtanh hardsigmoid hardswish
silu mish log_sigmoid leaky_relu elu celu selu softplus glu zeros_like ones_like clone sum mean prod
max min argmax argmin var std all any nonzero flatten squeeze tril triu sort argsort unbind numel
dim size
"""
OF_SMALL_POSITIVES = "log log1p log2 log10 sqrt rsqrt asin acos atanh erfinv lgamma"
BINARY = """
add sub rsub mul div true_divide floor_divide remainder fmod atan2 maximum minimum eq ne lt le gt ge
logical_and logical_or logical_xor mse_loss l1_loss
"""
ROWS = r"""
k + 0.5, k / k.max(), mask + 1, mask * mask, x.double() + y, k.int() + k[0, 0], x.to(4), k.sum()
mask.sum()
k & 2, k | 1, k ^ k.t().t(), ~k, ~mask, mask & (x > 0), x.half().dtype, x.type_as(k)
torch.div(k - 2, 2, rounding_mode='trunc'), 2 ** x, x ** 2, x.abs() ** 1.5, 1 / x, 5 - k
7 // -2, -7 % 3, 7 / 2, 2 ** 3, round(2.5), int(-2.7), divmod(7, -2), float(3), 1 << 40, abs(-2)
'a,b'.split(','), '-'.join(['a', 'b']), ' a '.strip(), 'abc'[1:], 'ab'.replace('a', 'x')
len('\303\251')
torch.clamp(x, min=0.1), torch.clamp(x, y, y + 1), torch.lerp(x, y, 0.3)
torch.addcmul(x, x, y, value=2)
torch.where(mask, x, y), x.masked_fill(mask, -1.0), torch.nan_to_num(x / 0)
torch.threshold(x, 0.1, 7)
torch.gelu(x, approximate='tanh'), torch.prelu(x, y[:, 0]), torch.dropout(x, 0.5, False)
torch.arange(5), torch.arange(1, 2, 0.25), torch.linspace(0, 1, 5), torch.eye(2, 3)
torch.full([2], 3)
torch.zeros([0, 3]), x.new_ones([2]), torch.tensor([[1, 2]]), torch.full_like(k, 2)
torch.tensor(1.5)
x.view(-1, 2), x.permute(2, 0, 1), x.mT, y.t(), x.flatten(1), x.unflatten(2, [2, -1])
x.movedim(0, 2)
x[1], x[:, None, 1:], x[..., ::2], x[0, 0, 0], x[:, 2:1], x.narrow(2, 1, 2), y.expand(2, -1, -1)
x.split(3, 2), x.split([1, 2], 1), x.chunk(3, 2), torch.meshgrid([y[0], y[:, 0]], indexing='xy')
torch.cat([x, x * 2], -1), torch.stack([y, y], 2), y.repeat(2, 1, 3), y.repeat_interleave(2, 0)
x.roll(1, 2)
torch.pixel_shuffle(image, 2), torch.cosine_similarity(x, y, 2)
torch.adaptive_max_pool2d(image.round(), [4, 1]), torch.adaptive_max_pool1d(y, [3])
torch._upsample_bilinear2d_aa(image, [4, 9], False)
torch._upsample_bicubic2d_aa(image, [2, 7], True)
torch.upsample_nearest2d(image, [18, 18]), torch.upsample_bilinear2d(image, None, False, [1.3, 0.5])
torch._upsample_bicubic2d_aa(image, None, False, [0.6, 1.3])
torch.smooth_l1_loss(x, x * x, 2, 0.5), torch.binary_cross_entropy_with_logits(x, mask.float())
torch.binary_cross_entropy_with_logits(x, x.sigmoid(), y, y[0].abs(), 0)
y[k], x[:, k[0], k[1]], x[mask], x[:, [2, 0]], x[k[0] % 2, :, k[1]], y.index_select(1, k[0])
y.gather(1, k), torch.embedding(y, k), torch.one_hot(k, 4), x.masked_select(mask)
torch.where(mask)
y.scatter_add(1, k, y), y.index_add(0, k[0], y), y.index_put([k[0]], y[0], True)
y.scatter(0, k[:1], 2.0)
x @ y.t(), y @ y[0], torch.bmm(x, x.mT), torch.addmm(y[:, :3], y, y.t(), beta=2)
torch.outer(y[0], y[1])
torch.einsum('bij,ij->bi', [x, y]), torch.tensordot(x, y, [1], [0]), torch.linear(x, y, y[:, 0])
torch.norm(x, 2, [1]), torch.norm(x, 1, [0], True), torch.linalg_vector_norm(x, 3.0)
torch.var(x, [1], False)
torch.cross_entropy_loss(y, k[0]), torch.cross_entropy_loss(y, k[1], None, 2, 1, 0.1)
torch.nll_loss(y, k[0])
torch.conv2d(image, w, w[:, 0, 0, 0], [2, 1], [1, 0], [1, 2], 2)
torch.conv2d(image[:, :2], w[..., :2], None, [1], 'same')
torch.conv1d(image[0, :, :2], w[:, :, 0])
torch.conv_transpose2d(image, w, None, [2, 2], [1, 1], [1, 0])
torch.max_pool2d(image, [3], [2], [1], [1], True), torch.max_pool1d(x, [2])
torch.max_pool2d(image, [2], [1], [1], [2]), torch.max_pool2d(image, [2], [3], [1], [1], True)
torch.avg_pool2d(image, [2], [3], [1], True), torch.pad(image, [-1, 2, 1, -2], 'reflect')
torch.pad(k, [1, 1], 'constant', 3.0), torch.pad(x, [1, 2], 'replicate'), x[k[0] % 2, k[1]]
torch.avg_pool2d(image, [3], [2], [1], True, False)
torch.avg_pool2d(image, [3], [2], [1], True, True)
torch.adaptive_avg_pool2d(image, [4, 3]), torch.adaptive_avg_pool1d(x, [3])
torch.upsample_nearest2d(image, [9, 12]), torch.upsample_nearest2d(image, None, [1.5, 2.0])
torch.batch_norm(x, y[:, 0], y[:, 1], None, None, True, 0.1, 1e-5, False)
torch.instance_norm(x, y[:, 0], None, None, None, True, 0.1, 1e-5, False)
torch.layer_norm(x, [3, 4], y, y), torch.group_norm(image, 2, y[0], y[1])
torch.rms_norm(x, [4], y[0])
torch.scaled_dot_product_attention(x, x, x * 2, is_causal=True)
torch.scaled_dot_product_attention(x, x, x, mask[..., :3], scale=0.3)
torch.gru_cell(y, y[:, :1], y, y[:, :1])
torch.lstm_cell(y, [y[:, :1], y[:, 1:2]], y.t() @ y, y[:1].t())
torch.rnn_tanh(x, x[..., :3], [y, y[:, :3], y * 2, y[:, 1:]], False, 1, 0.0, False, True, False)
"""

EXPRESSIONS = [
    *(f"torch.{name}(x * 3)" for name in UNARY.split()),
    *(f"torch.{name}(x.sigmoid())" for name in OF_SMALL_POSITIVES.split()),
    *(f"torch.{name}(x, y.expand_as(x))" for name in BINARY.split()),
    *(f"torch.{name}(k - 2, 3)"
      for name in ("add", "mul", "div", "floor_divide", "remainder", "fmod", "pow")),
    *(f"torch.{name}(x, 1, True)" for name in ("max", "min", "argmax", "argmin", "all", "any")),
    *(f"torch.{name}(x, [0, -1])"
      for name in ("sum", "mean", "amax", "amin", "logsumexp", "var", "std", "flip")),
    *(f"torch.{name}(x, 1)"
      for name in ("softmax", "log_softmax", "cumsum", "unsqueeze", "topk", "prod")),
    *(f"torch.pad(image, [1, 2, 2, 0], '{mode}')"
      for mode in ("constant", "reflect", "replicate", "circular")),
    *(f"torch.upsample_{name}2d(image, [9, 4], {corners})"
      for name in ("bilinear", "bicubic") for corners in (True, False)),
    *ROWS.strip().splitlines(),
]  # fmt: skip


def source_of(number, expression):
    return f"def case{number}(self, {NAMES}):\n    return {expression}\n"


@pytest.fixture(scope="module")
def arguments():
    torch.manual_seed(0)
    floats = [torch.randn(shape) for shape in ((2, 3, 4), (3, 4), (2, 4, 6, 6), (4, 2, 3, 3))]
    return (*floats, torch.tensor([[2, 0, 0], [1, 2, 0]]), torch.rand(2, 3, 4) < 0.6)


@pytest.fixture(scope="module")
def outcomes(arguments, tmp_path_factory):
    folder = tmp_path_factory.mktemp("operators")
    source = "".join(source_of(*case) for case in enumerate(EXPRESSIONS))
    methods = [f"case{number}" for number in range(len(EXPRESSIONS))]
    return call_all(saved(torch.nn.Module(), folder), [arguments], methods=methods, source=source)


def in_pytorch(source):
    # Without a frame that has Python's `torch`, the name means the namespace of all operators.
    unit = torch._C.CompilationUnit()
    unit.define(source, lambda name: torch.ops.aten if name == "torch" else None)
    return unit


@pytest.mark.parametrize("number", range(len(EXPRESSIONS)), ids=[e[:60] for e in EXPRESSIONS])
def test_an_expression_has_pytorchs_value(number, arguments, outcomes):
    unit = in_pytorch(f"def case({NAMES}):\n    return {EXPRESSIONS[number]}\n")
    assert_same(outcomes[f"case{number}"][0], unit.find_function("case")(*arguments))


# Each takes a layer of src/nn with options that none of MXNet's operators has.
WITHOUT_OPERATOR = [
    "torch.batch_norm(x, y[:, 0], y[:, 1], None, None, True, 0.1, 1e-5, False)",
    "torch.instance_norm(image, None, None, None, None, True, 0.1, 1e-5, False)",
    "torch.rms_norm(x, [4], y[0])",
    "torch.pad(image, [1, 2, 2, 0], 'circular')",
    "torch._upsample_bicubic2d_aa(image, [2, 7], True)",
    "torch.avg_pool2d(image, [2], [3], [1], True)",
    "x[:, k[0], k[1]]",
    "y.scatter(0, k[:1], 2.0)",
    "y.scatter_add(1, k, y)",
]


@pytest.mark.parametrize("expression", WITHOUT_OPERATOR)
def test_a_layer_has_pytorchs_value_as_a_checkpoint(expression, arguments, tmp_path):
    # A batch of one array alone, so that the other inputs keep their shapes.
    source = f"def case(self, batch: Tensor, {NAMES}):\n    return {expression}\n"
    calls = [(torch.zeros(7), *arguments)]
    model = saved(torch.nn.Module(), tmp_path)
    (got,) = call_all(model, calls, methods=["case"], action="graph", source=source)["case"]
    unit = in_pytorch(f"def case({NAMES}):\n    return {expression}\n")
    assert_same(got, unit.find_function("case")(*arguments))
