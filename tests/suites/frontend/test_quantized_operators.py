"""The quantized operators against the float32 arithmetic that they stand for."""

import mxnet as mx
import numpy as np
import pytest
from libraries import raised

LEVELS = {"int8": 127, "uint8": 255, "int32": 2**31 - 1}


def real(integers, low, high):
    """What quantized outputs stand for."""
    return integers * (max(abs(low[0]), abs(high[0])) / LEVELS[integers.dtype.name])


def drawn(dtype, magnitude, *shape):
    """Quantized values as their three arrays, and what they stand for."""
    most = LEVELS[dtype]
    least = 0 if dtype == "uint8" else -1
    integers = np.random.default_rng(sum(shape)).integers(least * most, most + 1, shape)
    arrays = [mx.nd.array(integers, dtype=dtype), *mx.nd.array([[least], [1]]) * magnitude]
    return arrays, mx.nd.array(integers * magnitude / most)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("quantize", {"out_type": "int8"}),
        ("quantize", {"out_type": "uint8"}),
        ("quantize_v2", {}),
        ("quantize_v2", {"out_type": "auto", "min_calib_range": 0, "max_calib_range": 2}),
        ("quantize_v2", {"out_type": "auto", "min_calib_range": -1, "max_calib_range": 2}),
    ],
)
def test_quantizing_is_within_a_step_of_stocks(both, name, settings):
    def run():
        x = mx.nd.array(np.linspace(-1.5, 3, 50))
        ranges = [mx.nd.array([-1]), mx.nd.array([2])] if name == "quantize" else []
        return getattr(mx.nd.contrib, name)(x, *ranges, **settings)

    stocks, ours = both(run)
    assert ours[0].dtype == stocks[0].dtype
    np.testing.assert_allclose(ours[0].astype(int), stocks[0].astype(int), atol=1)
    np.testing.assert_array_equal(ours[1:], stocks[1:])


def test_conversions_have_their_exact_values(emmex):
    def run():
        contrib, ends = mx.nd.contrib, [mx.nd.array([-127]), mx.nd.array([100])]
        halves = contrib.quantize(mx.nd.array([0.5, 1.5, -2.6, 300, -300]), *ends, out_type="int8")
        wide = mx.nd.array([-(2**30), 2**29], dtype="int32")
        results = [
            halves[0],
            contrib.dequantize(*halves),
            contrib.quantize_v2(mx.nd.zeros(2))[0],
            *contrib.requantize(wide, *ends),
            contrib.requantize(wide, *ends, min_calib_range=0, max_calib_range=127)[0],
            *contrib.quantize_asym(mx.nd.array([-1, 0, 4])),
        ]
        return [result.asnumpy().tolist() for result in results]

    rounded = [0, 2, -3, 127, -127]
    assert emmex(run) == [
        *(rounded, rounded, [0, 0]),
        *([-127, 64], [-63.5], [63.5], [-64, 32]),
        *([0, 51, 255], [51], [51]),
    ]


LAYERS = {
    "conv": ((2, 6, 9, 9), (5, 6, 3, 3), {"kernel": (3, 3), "pad": (1, 1), "num_filter": 5}),
    "grouped": ((1, 6, 7, 7), (6, 2, 3, 3), {"kernel": (3, 3), "num_filter": 6, "num_group": 3}),
    "volume": ((1, 2, 4, 5, 5), (3, 2, 2, 3, 3), {"kernel": (2, 3, 3), "num_filter": 3}),
    "last": ((2, 5, 5, 4), (3, 2, 2, 4), {"kernel": (2, 2), "num_filter": 3, "layout": "NHWC"}),
    "dense": ((3, 4, 5), (7, 20), {"num_hidden": 7}),
    "rows": ((3, 4, 5), (7, 5), {"num_hidden": 7, "flatten": False}),
}


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_is_exact_but_for_its_bias(emmex, layer, dtype):
    def run():
        data_shape, weight_shape, settings = LAYERS[layer]
        is_conv = "kernel" in settings
        parts = [drawn(dtype, 2, *data_shape), drawn("int8", 0.5, *weight_shape)]
        parts.append(drawn("int8", 3, weight_shape[0]))
        inputs = [arrays[0] for arrays, _ in parts] + [e for arrays, _ in parts for e in arrays[1:]]
        names = (
            ("quantized_conv", "Convolution")
            if is_conv
            else ("quantized_fully_connected", "FullyConnected")
        )
        got = getattr(mx.nd.contrib, names[0])(*inputs, **settings)
        return got, getattr(mx.nd, names[1])(*(floats for _, floats in parts), **settings)

    got, wanted = emmex(run)
    step = 2 / LEVELS[dtype] * 0.5 / 127
    np.testing.assert_allclose(real(*got), wanted, rtol=1e-5, atol=0.6 * step)


def light_steps():
    """For each, its outputs, the float32 result, and by how many steps they may differ."""
    contrib, nd = mx.nd.contrib, mx.nd
    (a, x), (b, y) = drawn("int8", 2, 2, 3, 4, 4), drawn("uint8", 5, 2, 3, 4, 4)
    pair = [a[0], b[0], *a[1:], *b[1:]]
    window = {"kernel": (3, 3), "stride": (2, 2), "pad": (1, 1)}
    norm = [nd.array([1, 2, -1]), nd.array([0, 1, 2]), nd.array([1, 0, 0]), nd.array([1, 4, 2])]
    table, rows = drawn("int8", 1, 5, 3)
    words, sizes = nd.array([4, 0, 4]), {"input_dim": 5, "output_dim": 3}
    ends = {"min_calib_range": -10, "max_calib_range": 10}
    return {
        "act": (contrib.quantized_act(*a, act_type="relu"), nd.relu(x), 0),
        "flatten": (contrib.quantized_flatten(*b), nd.flatten(y), 0),
        "maximum": (contrib.quantized_pooling(*a, **window), nd.Pooling(x, **window), 0),
        "average": (
            contrib.quantized_pooling(*b, pool_type="avg", **window),
            nd.Pooling(y, pool_type="avg", **window),
            0.5,
        ),
        "norm": (
            contrib.quantized_batch_norm(a[0], *norm, *a[1:], fix_gamma=False),
            nd.BatchNorm(x, *norm, fix_gamma=False),
            0.5,
        ),
        "embedding": (
            contrib.quantized_embedding(words, *table, **sizes),
            nd.Embedding(words, rows, **sizes),
            0,
        ),
        "concat": (contrib.quantized_concat(*pair, num_args=2), nd.concat(x, y), 0.5),
        "sum": (contrib.quantized_elemwise_add(*pair), x + y, 0.5),
        "calibrated sum": (contrib.quantized_elemwise_add(*pair, **ends), x + y, 0.5),
        "product": (contrib.quantized_elemwise_mul(*pair), x * y, 0),
        "calibrated product": (contrib.quantized_elemwise_mul(*pair, **ends), x * y, 0.5),
    }


def test_light_steps_are_the_nearest_to_float32s(emmex):
    for name, (got, wanted, steps) in emmex(light_steps).items():
        step = real(np.ones(1, got[0].dtype), *got[1:])[0]
        np.testing.assert_allclose(real(*got), wanted, 0, steps * step + 1e-5, err_msg=name)


def test_a_quantized_lstm_reads_what_its_input_stands_for(emmex):
    def run():
        settings = {"state_size": 2, "num_layers": 1, "mode": "lstm", "state_outputs": True}
        data = mx.nd.arange(256).reshape(32, 2, 4) / 100 - 1
        rest = [mx.nd.sin(mx.nd.arange(64)), mx.nd.ones((1, 2, 2)), mx.nd.ones((1, 2, 2))]
        integers, *factors = mx.nd.contrib.quantize_asym(data)
        got = mx.nd.contrib.quantized_rnn(integers, *rest, *factors, **settings)
        return got, mx.nd.RNN(data, *rest, **settings)

    for got, wanted in zip(*emmex(run)):
        np.testing.assert_allclose(got, wanted, atol=1e-5)


@pytest.mark.parametrize("kind", ["normal", "laplace", "exponential"])
def test_entropy_finds_stocks_threshold(both, kind):
    def run():
        values = getattr(np.random.default_rng(0), kind)(size=20000)
        counts, edges = np.histogram(values, 2001, (-abs(values).max(), abs(values).max()))
        return mx.nd.contrib.calibrate_entropy(mx.nd.array(counts), mx.nd.array(edges))

    # The divergence is flat around its least, so rounding may choose an edge nearby.
    stocks, ours = both(run)
    np.testing.assert_allclose(ours[0], stocks[0], rtol=1e-2)
    np.testing.assert_allclose(ours[1], stocks[1], rtol=1e-3)


def test_intgemm_multiplies_what_it_has_prepared(emmex):
    def run():
        contrib = mx.nd.contrib
        (data, x), (weight, w) = drawn("int8", 127, 3, 64), drawn("int8", 127, 8, 64)
        prepared = contrib.intgemm_prepare_weight(w, contrib.intgemm_maxabsolute(w))
        rows = contrib.intgemm_take_weight(prepared, mx.nd.array([7, 0], dtype="int32"))
        bias, scale = mx.nd.array([1, 2]), mx.nd.array([0.5])
        exact = {"num_hidden": 8, "no_bias": True, "out_type": "int32"}
        return [
            (contrib.intgemm_prepare_data(x / 127, mx.nd.ones(1)), data[0]),
            (contrib.intgemm_fully_connected(data[0], weight[0], **exact), mx.nd.dot(x, w.T)),
            (
                contrib.intgemm_fully_connected(x, rows, scale, bias, num_hidden=2),
                mx.nd.dot(x, w[[7, 0]].T) * 0.5 + bias,
            ),
        ]

    for got, wanted in emmex(run):
        np.testing.assert_array_equal(got, wanted)


def test_what_can_not_be_quantized_is_named(emmex):
    def run():
        contrib, (a, x) = mx.nd.contrib, drawn("int8", 1, 1, 1, 2, 2)
        calls = [
            lambda: contrib.dequantize(x, *a[1:]),
            lambda: contrib.quantized_act(*a, act_type="tanh"),
            lambda: contrib.quantized_pooling(*a, kernel=(2, 2), pool_type="sum"),
            lambda: contrib.quantize_v2(x, min_calib_range=0),
            lambda: contrib.quantize(x, mx.nd.ones(2), mx.nd.ones(1)),
            lambda: contrib.calibrate_entropy(mx.nd.ones(4), mx.nd.ones(5)),
            lambda: mx.sym._internal._sg_mkldnn_conv(mx.sym.var("x")),
        ]
        return [raised(call).message for call in calls]

    causes = ["int8 or uint8", "'relu'", "'avg'", "together", "min_range", "odd", "one subgraph"]
    for message, cause in zip(emmex(run), causes):
        assert cause in message
