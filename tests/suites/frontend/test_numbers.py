"""Results that stock gets wrong, against values that are worked out here."""

import ctypes
import sys
from pathlib import Path

import mxnet as mx
import numpy as np
import pytest
from mxnet._ctypes.ndarray import _imperative_invoke
from mxnet.base import _LIB, check_call

sys.path.append(str(Path(__file__).parents[1] / "operators"))
from tables import RUNS, RUNS_2


def results_in(dtype, case, values, params):
    handle = ctypes.c_void_p()
    check_call(_LIB.NNGetOpHandle(case.operator.encode(), ctypes.byref(handle)))
    arrays = [mx.nd.array(x, dtype=dtype if x.dtype == "f2" else x.dtype) for x in values]
    call = (arrays, list(params), list(params.values()), None, False, True)
    mx.random.seed(0)
    with mx.np_shape(case.operator.startswith("_np")):
        return [y.asnumpy() for y in [*_imperative_invoke(handle.value, *call), *arrays]]


def operators_that_round_early():
    compared, wrong = set(), set()
    for name, case in (RUNS | RUNS_2).items():
        values, params = case.draw(name)
        values = [x.astype("f2") if x.dtype.kind == "f" else x for x in values]
        # nan_to_num returns the dtype's own largest number.
        if case.is_random or not name.endswith("-0") or case.operator == "_npi_nan_to_num":
            continue
        try:
            short, long = (results_in(dtype, case, values, params) for dtype in ("f2", "f4"))
        except mx.MXNetError:
            continue
        for ours, exact in zip(short, long):
            if ours.dtype == "f2" and exact.dtype == "f4":
                compared.add(case.operator)
                if not np.array_equal(ours, exact.astype("f2"), equal_nan=True):
                    wrong.add(case.operator)
    return len(compared), sorted(wrong)


def test_each_operator_rounds_to_float16_once(emmex):
    count, wrong = emmex(operators_that_round_early)
    assert count > 400
    assert " ".join(wrong) == ""


@pytest.mark.parametrize(
    "formula",
    [
        "x * 0.25", "x * 2.0", "0.5 + x", "x - 1.5", "1.5 - x", "x % 1.5", "x**0.5", "0.5**x",
        "np.maximum(x, 2.5)", "np.minimum(2.5, x)", "np.clip(x, 2.5, 3.5)", "np.clip(x, 3, None)",
        "np.where(x > 3, x, 0.5)", "np.where(x > 3, 0.5, x)", "(x > 3) * 0.5", "x * float('inf')",
    ],
)  # fmt: skip
def test_a_scalar_that_is_not_whole_promotes_integers(emmex, formula):
    def run():
        mx.npx.set_np()
        x = mx.np.array([2, 4], "int32")
        # The Plan for a whole number must not serve the other.
        assert (x * 3).dtype == (x + 1).dtype == mx.np.maximum(x, 1).dtype == "int32"
        return eval(formula, {"np": mx.np, "x": x})

    got, want = emmex(run), eval(formula, {"np": np, "x": np.array([2, 4], "int32")})
    np.testing.assert_allclose(got, want)
    assert got.dtype == ("int32" if formula == "x * 2.0" else want.dtype)


def test_a_fraction_does_not_go_into_integers_in_place(emmex):
    def run():
        mx.npx.set_np()
        x = mx.np.array([2, 4], "int64")
        x *= 2
        with pytest.raises(TypeError, match="can't be written to int64"):
            x *= 0.25
        return x

    assert emmex(run).tolist() == [4, 8]


def test_an_executor_returns_positions_whole(emmex):
    def run():
        x = mx.nd.one_hot(mx.nd.array([4099, 7]), 5000, dtype="float16")
        return mx.sym.argmax(mx.sym.var("x"), axis=1).expand_dims(0).eval(x=x)[0]

    assert emmex(run).tolist() == [[4099, 7]]


@pytest.mark.parametrize("layer", ["none", "dense", "pointwise", "window", "biased"])
def test_batch_norm_keeps_a_large_mean(emmex, layer):
    def run():
        mean = mx.nd.array([1.7e9, 123456.7, 94107])
        x, zeros, weight = mx.sym.var("x"), mx.nd.zeros(3), mx.nd.eye(3)
        arrays = {"x": mean.reshape(1, 3, 1, 1), "n_gamma": zeros + 1, "n_beta": zeros + 0.5}
        if layer == "dense":
            x = mx.sym.FullyConnected(x, num_hidden=3, name="a")
            arrays |= {"a_weight": weight, "a_bias": zeros}
        if layer == "pointwise":
            x = mx.sym.Convolution(x, kernel=(1, 1), num_filter=3, name="a")
            arrays |= {"a_weight": weight.reshape(3, 3, 1, 1), "a_bias": zeros}
        if layer == "window":
            x = x.astype("f4")
            x = mx.sym.Convolution(x, kernel=(3, 3), pad=(1, 1), num_filter=3, name="a")
            centered = weight.reshape(3, 3, 1, 1).pad("constant", (0, 0, 0, 0, 1, 1, 1, 1))
            arrays |= {"x": arrays["x"].astype("f8"), "a_weight": centered, "a_bias": zeros}
        if layer == "biased":
            x = mx.sym.Convolution(x, kernel=(3, 3), num_filter=3, name="a")
            arrays |= {"x": mx.nd.zeros((1, 3, 3, 3)), "a_bias": mean}
            arrays["a_weight"] = mx.nd.ones((3, 3, 3, 3))
        y = mx.sym.BatchNorm(x, eps=1e-5, name="n")
        states = {"n_moving_mean": mean, "n_moving_var": zeros}
        return y.bind(mx.cpu(), arrays, aux_states=states).forward()[0]

    assert emmex(run).ravel().tolist() == [0.5] * 3


@pytest.mark.parametrize(
    ("formula", "shape"),
    [
        ("S.pad(x, 'edge', (0, 0, 0, 0, 1, 1, 2, 2))", (0, 4, 8, 12)),
        ("S.repeat(x, 2, axis=-1)", (0, 4, 6, 16)),
        ("S.tile(x, (2, 1))", (0, 4, 12, 8)),
        ("S.UpSampling(x, x, scale=2, sample_type='nearest')", (0, 8, 12, 16)),
        ("S.UpSampling(x, scale=2, sample_type='bilinear', num_filter=4)", (0, 4, 12, 16)),
        ("S.contrib.BilinearResize2D(x, scale_height=2, scale_width=0.5)", (0, 4, 12, 4)),
        ("S.contrib.AdaptiveAvgPooling2D(x, output_size=2)", (0, 4, 2, 2)),
        ("S.Crop(x, h_w=(2, 3), num_args=1)", (0, 4, 2, 3)),
        ("S.broadcast_to(S.sum(x, 1, True), (0, 3, 0, 8))", (0, 3, 6, 8)),
        ("S.broadcast_axis(S.sum(x, 1, True), 1, 3)", (0, 3, 6, 8)),
        ("S.cumsum(x, 1)", (0, 4, 6, 8)),
        ("S.space_to_depth(x, 2)", (0, 16, 3, 4)),
        ("S.depth_to_space(x, 2)", (0, 1, 12, 16)),
        ("S.linalg.gemm2(x, x, transpose_a=True)", (0, 4, 8, 8)),
        ("S.linalg.gemm2(x, x, transpose_b=True, axis=1)", (0, 4, 6, 4)),
        ("S.slice_like(x, S.var('y', shape=(5, 2, 3)), axes=(1, 2))", (0, 2, 3, 8)),
        ("S.shape_array(x)", (4,)),
        ("S.linalg.syrk(x)", (0, 4, 6, 6)),
        ("S.split_v2(x, (1,), axis=1)", (0, 1, 6, 8)),
        ("S.split_v2(x, (2,), axis=0)", (0, 4, 6, 8)),
        ("S.ROIPooling(x, S.var('r', shape=(3, 5)), (2, 2), 1)", (3, 4, 2, 2)),
        ("S.argsort(x)", (0, 4, 6, 8)),
        ("S.topk(x, k=2, axis=1)", (0, 2, 6, 8)),
    ],
)
def test_an_unknown_batch_leaves_the_other_dimensions_known(emmex, formula, shape):
    def run():
        names = {"S": mx.sym, "x": mx.sym.var("x", shape=(0, 4, 6, 8))}
        return eval(formula, names).infer_shape_partial()[1][0]

    assert tuple(emmex(run)) == shape
