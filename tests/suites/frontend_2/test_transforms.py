"""Quantization, mixed precision and extension libraries through the frontend of 2.0."""

import json
import re
from pathlib import Path

import mxnet as mx
import numpy as onp
import pytest
from mxnet import amp, gluon, np, npx
from mxnet.contrib import quantization
from mxnet.gluon import nn

from tools.build.paths import BUILD


class Residual(nn.HybridBlock):
    def __init__(self):
        super().__init__()
        self.stem, self.norm = nn.Conv2D(16, 3, padding=1), nn.BatchNorm()
        self.branch, self.pool = nn.Conv2D(16, 1), nn.MaxPool2D()
        self.hidden, self.head = nn.Dense(32, activation="relu"), nn.Dense(10)

    def forward(self, x):
        x = self.pool(npx.relu(self.norm(self.stem(x))))
        return self.head(self.hidden(npx.relu(self.branch(x) + x)))


class Attention(nn.HybridBlock):
    def __init__(self):
        super().__init__()
        self.all_three = nn.Dense(48, flatten=False)

    def forward(self, x):
        parts = np.split(self.all_three(x.reshape(8, -1, 12)), 3, axis=-1)
        query, key, value = (npx.reshape(part, (-2, -2, 2, -1)).swapaxes(1, 2) for part in parts)
        mixed = npx.batch_dot(npx.softmax(npx.batch_dot(query, key, transpose_b=True)), value)
        return npx.reshape(mixed.transpose(0, 2, 1, 3), (-2, -2, -1))


def seeded(kind):
    draws = onp.random.default_rng(0)
    net, data = kind(), np.array(draws.normal(size=(8, 3, 12, 12)), "float32")
    net.initialize()
    net(data)
    for name, parameter in net.collect_params().items():
        if name.endswith(("weight", "bias")):
            shape = parameter.shape
            values = draws.normal(size=shape) / onp.sqrt(onp.prod(shape[1:]))
            parameter.set_data(np.array(values, "float32"))
    net.hybridize()
    return net, data


def error_of(got, wanted):
    return onp.sqrt(onp.mean((got - wanted) ** 2)) / wanted.std()


def operators_of(net):
    return {node["op"] for node in json.loads(net.export(None)[0].tojson())["nodes"]}


def quantized(kind, settings):
    net, data = seeded(kind)
    wanted = net(data)
    loader = gluon.data.DataLoader(data, batch_size=len(data))
    settings = {"calib_mode": "naive"} | settings
    return quantization.quantize_net(net, calib_data=loader, **settings), data, wanted


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"calib_mode": "none"},
        {"quantize_mode": "smart"},
        {"quantize_granularity": "channel-wise"},
    ],
    ids=str,
)
def test_a_quantized_network_stays_near_float32(emmex, settings):
    def run():
        small, data, wanted = quantized(Residual, settings)
        ranges = [
            each.get("min_calib_range") for each in small.export(None)[0].attr_dict().values()
        ]
        return small(data), wanted, operators_of(small), any(ranges)

    got, wanted, operators, is_calibrated = emmex(run)
    assert 0 < error_of(got, wanted) < 0.06
    assert not {"Convolution", "FullyConnected"} & operators
    assert is_calibrated == (settings.get("calib_mode") != "none")


@pytest.mark.parametrize(
    ("kind", "op"), [(Residual, "_sg_onednn_conv"), (Attention, "_sg_onednn_(selfatt|batch_dot)")]
)
def test_a_network_that_stock_quantized_runs(stock, emmex, tmp_path, kind, op):
    def save():
        small, data, wanted = quantized(kind, {})
        small(data)
        return small.export(str(tmp_path / "net")), data, wanted

    def load(files, data):
        return gluon.SymbolBlock.imports(files[0], ["data"], files[1])(np.array(data))

    files, data, wanted = stock(save)
    assert re.search(op, Path(files[0]).read_text())
    assert 0 < error_of(emmex(load, files, data), wanted) < 0.06


# The beta's frontend can't cast NumPy's arrays of parameters to bfloat16.
@pytest.mark.parametrize(
    ("dtype", "casts_parameters", "limit"),
    [("float16", False, 2e-3), ("float16", True, 2e-3), ("bfloat16", False, 2e-2)],
)
def test_a_converted_network_stays_near_float32(emmex, dtype, limit, casts_parameters):
    def run():
        net, data = seeded(Residual)
        wanted = net(data)
        # The beta's conversion finds only the parameters of an imported block.
        symbol_file, params_file = net.export("net")
        net = gluon.SymbolBlock.imports(symbol_file, ["data"], params_file)
        net(data)
        settings = {"device": mx.cpu(), "cast_optional_params": casts_parameters}
        return amp.convert_hybrid_block(net, dtype, **settings)(data).astype("float32"), wanted

    assert 0 < error_of(*emmex(run)) < limit


@pytest.mark.parametrize("backend", ["ONEDNN", "ONEDNN_QUANTIZE"])
def test_a_backend_keeps_the_results(same, backend):
    def run():
        net, data = seeded(Residual)
        net.optimize_for(data, backend=backend)
        return net(data)

    assert same(run, atol=1e-5).shape == (8, 10)


def test_an_extension_partitions_a_block(emmex):
    def run():
        mx.library.load(str(BUILD / "tests" / "libsample_extension.so"), verbose=False)
        net, x = nn.HybridLambda(lambda x: np.exp(x + 1)), np.array([-1, 0])
        net.optimize_for(x, backend="by_selector")
        return net(x), operators_of(net)

    output, operators = emmex(run)
    assert "held_exp" in operators
    onp.testing.assert_allclose(output, [1, onp.e], rtol=1e-6)
