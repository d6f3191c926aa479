"""Whole models through the frontend's quantization, and between Emmex and stock."""

import ctypes
import json

import mxnet as mx
import numpy as np
import pytest
from libraries import raised
from mxnet.contrib import quantization

SHAPE = (8, 3, 12, 12)


def convolution(x, name, size=3, **settings):
    pad = (size // 2, size // 2)
    return mx.sym.Convolution(x, kernel=(size, size), pad=pad, num_filter=16, name=name, **settings)


def network():
    x = mx.sym.BatchNorm(convolution(mx.sym.var("data"), "stem"), fix_gamma=False, name="norm")
    x = mx.sym.Pooling(mx.sym.Activation(x, "relu"), kernel=(2, 2), stride=(2, 2), name="pool")
    y = mx.sym.clip(convolution(x, "depthwise", num_group=16), 0, 6)
    y = mx.sym.Activation(x + convolution(y, "pointwise", 1, no_bias=True), "relu")
    y = mx.sym.flatten(mx.sym.concat(x, y))
    y = mx.sym.Activation(mx.sym.FullyConnected(y, num_hidden=32, name="hidden"), "relu")
    return mx.sym.FullyConnected(y, num_hidden=10, name="scores")


def attention():
    """Stock fuses both products with their heads."""
    all_three = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=48, flatten=False, name="all")
    all_three = mx.sym.reshape(all_three, (8, -1, 48))
    scores = mx.sym.contrib.interleaved_matmul_selfatt_qk(all_three, heads=2)
    return mx.sym.contrib.interleaved_matmul_selfatt_valatt(
        all_three, mx.sym.softmax(scores), heads=2
    )


def seeded(symbol):
    """The model, and its input."""
    draws = np.random.default_rng(0)
    shapes, _, state_shapes = symbol.infer_shape(data=SHAPE)
    arguments = {
        name: mx.nd.array(draws.normal(size=shape) / np.sqrt(np.prod(shape[1:])))
        for name, shape in zip(symbol.list_arguments(), shapes)
    }
    names = symbol.list_auxiliary_states()
    states = {name: mx.nd.array(draws.uniform(0.5, 1, s)) for name, s in zip(names, state_shapes)}
    arguments.pop("data")
    return (symbol, arguments, states), mx.nd.array(draws.normal(size=SHAPE))


def outputs(model, data):
    symbol, arguments, states = model
    return symbol.bind(mx.cpu(), arguments | {"data": data}, aux_states=states).forward()[0]


def quantized(build, function, settings):
    model, data = seeded(build())
    images = mx.io.NDArrayIter(data, batch_size=len(data))
    settings = {"quantized_dtype": "auto", "calib_mode": "naive"} | settings
    new = getattr(quantization, function)(*model, label_names=(), calib_data=images, **settings)
    return model, new, data


def error_of(got, wanted):
    return np.sqrt(np.mean((got - wanted) ** 2)) / wanted.std()


def nodes_of(symbol):
    return [node for node in json.loads(symbol.tojson())["nodes"] if node["op"] != "null"]


@pytest.mark.parametrize("function", ["quantize_model", "quantize_model_mkldnn"])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"calib_mode": "none"},
        {"quantize_mode": "full"},
        {"quantize_mode": "full", "calib_mode": "none"},
        {"quantized_dtype": "int8"},
        {"quantize_granularity": "channel-wise"},
    ],
    ids=str,
)
def test_a_quantized_model_stays_near_float32(emmex, function, settings):
    def run():
        model, (symbol, *arrays), data = quantized(network, function, settings)
        reloaded = mx.sym.load_json(symbol.tojson())
        layers = [node["op"] for node in nodes_of(symbol) if node["op"][0].isupper()]
        return outputs((reloaded, *arrays), data), outputs(model, data), layers

    got, wanted, float_layers = emmex(run)
    assert 0 < error_of(got, wanted) < 0.06
    assert not {"Convolution", "FullyConnected"} & {*float_layers}


def test_the_quantized_graph_is_stocks(same):
    def run():
        fused = network().get_backend_symbol("MKLDNN_QUANTIZE")
        settings = {"offline_params": fused.list_arguments()[1:], "quantize_mode": "full"}
        symbol, observed = quantization._quantize_symbol(fused, mx.cpu(), **settings)
        nodes = [(node["op"], node["name"]) for node in nodes_of(symbol)]
        return nodes, sorted(observed), symbol.list_arguments(), symbol.list_auxiliary_states()

    assert len(same(run)[0]) > 10


def saved(build, settings):
    model, (symbol, *arrays), data = quantized(build, "quantize_model_mkldnn", settings)
    return symbol.tojson(), arrays, data, outputs(model, data)


def loaded_outputs(graph, arrays, data):
    named = [{k: mx.nd.array(v, dtype=v.dtype) for k, v in each.items()} for each in arrays]
    return outputs((mx.sym.load_json(graph), *named), mx.nd.array(data))


@pytest.mark.parametrize(
    ("build", "settings", "op"),
    [
        (network, {}, "_sg_mkldnn_conv"),
        (network, {"quantize_granularity": "channel-wise"}, "channel_wise_quantize"),
        (attention, {"quantize_mode": "full"}, "_sg_mkldnn_selfatt_valatt"),
    ],
)
def test_a_model_that_stock_quantized_runs(stock, emmex, build, settings, op):
    graph, arrays, data, wanted = stock(saved, build, settings)
    assert op in graph
    assert 0 < error_of(emmex(loaded_outputs, graph, arrays, data), wanted) < 0.06


def test_stock_loads_a_model_that_was_quantized_here(stock, emmex):
    graph, arrays, data, wanted = emmex(saved, network, {})
    # Without VNNI stock's sums saturate, so its result is only like the right one.
    got = stock(loaded_outputs, graph, arrays, data)
    assert np.corrcoef(got.ravel(), wanted.ravel())[0, 1] > 0.7


@pytest.mark.parametrize("function", ["quantize_model", "quantize_model_mkldnn"])
def test_exclusions_hold_for_fused_layers_too(emmex, function):
    def run():
        settings = {"excluded_sym_names": ["stem"], "excluded_op_names": ["FullyConnected"]}
        symbol = quantized(network, function, settings)[1][0]
        return [node["op"] for node in nodes_of(symbol) if node["name"].startswith("quantized_")]

    assert sum("conv" in op or "connected" in op for op in emmex(run)) == 2


def test_a_gluon_network_is_quantized(emmex):
    def run():
        mx.random.seed(0)
        net = mx.gluon.nn.HybridSequential()
        net.add(mx.gluon.nn.Conv2D(8, 3, activation="relu"), mx.gluon.nn.Dense(4))
        net.initialize(mx.init.Xavier())
        data = mx.nd.random.normal(shape=SHAPE)
        images = mx.io.NDArrayIter(data, batch_size=len(data))
        small = quantization.quantize_net_v2(net, calib_data=images, calib_mode="naive")
        small.hybridize(static_alloc=True)
        return small(data), net(data)

    assert 0 < error_of(*emmex(run)) < 0.03


def test_handles_that_a_monitor_keeps_hold_only_the_last_run(emmex):
    def run():
        executor, kept = mx.sym.square(mx.sym.var("x") + 1).simple_bind(mx.cpu(), x=(1,)), []
        executor.set_monitor_callback(lambda _, at: kept.append(mx.nd.NDArray(ctypes.c_void_p(at))))
        for x in (1, 2):
            executor.forward(x=mx.nd.array([x]))
        return [array.asscalar() for array in kept]

    assert emmex(run) == [3, 9, 3, 9]


def test_a_wrong_request_is_named(emmex):
    def run():
        symbol = quantization._quantize_symbol(network(), mx.cpu())[0]
        return [
            raised(quantization._quantize_symbol, network(), mx.cpu(), quantize_mode="all").message,
            raised(quantization._calibrate_quantized_sym, symbol, {"data": (0, np.inf)}).message,
        ]

    mode, infinite = emmex(run)
    assert "must be one of 'full', 'smart', not 'all'" in mode
    assert "'data' to reach from 0 to inf" in infinite
