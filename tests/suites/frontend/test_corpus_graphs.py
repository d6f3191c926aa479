"""Every published graph gives stock's outputs, or an error that lists the operators it lacks."""

import json
import os
from pathlib import Path

import mxnet as mx
import numpy as np
import pytest
from libraries import raised

CORPUS = Path(os.environ.get("EMMEX_CORPUS", ""))
pytestmark = pytest.mark.skipif(not os.environ.get("EMMEX_CORPUS"), reason="EMMEX_CORPUS is unset")


def image(channels, size):
    return {"data": (1, channels, size, size)}


DIN_INPUTS = {"ncomm": (2, 252), "comm": (2, 18), "indicator": (2,), "att_comm": (2, 1800, 18)}
DIN_INPUTS |= {f"dice_gamma_{i}": (1, 1) for i in range(1, 6)}

# The graph, the shapes of its inputs, and its weights if they were published.
RUNNABLE = [
    ("age-gender/model-symbol.json", image(3, 112), None),
    ("bmxnet/save_000800.json", {"data": (2, 20)}, None),
    ("dlforfun/caffenet-symbol.json", image(3, 99), None),
    ("dlforfun/cifar10_vgg16_acc_0.8772035-symbol.json", image(3, 32), None),
    ("dlforfun/fcn8s-symbol.json", image(3, 32), None),
    ("dlforfun/resnet-101-symbol.json", image(3, 224), None),
    ("dlforfun/resnext-101-64x4d-symbol.json", image(3, 224), None),
    ("dlforfun/squeezenet_v1.0-symbol.json", image(3, 224), None),
    ("dlforfun/test-symbol.json", image(1, 3), "dlforfun/test-0000.params"),
    ("lffd/symbol_10_320_20L_5scales_v2_deploy.json", image(3, 160), None),
    (
        "lffd/symbol_64_512_16L_3scales_v1_small_deploy.json",
        image(3, 256),
        "lffd/train_64_512_16L_3scales_v1_small_iter_1000000.params",
    ),
    ("lstm-ptb/lstm_ptb-symbol.json", {"data": (5, 2), "softmax_label": (5, 2)}, None),
    (
        "mobileface/MobileFace_Identification_V1-symbol.json",
        image(1, 100),
        "mobileface/MobileFace_Identification_V1-0000.params",
    ),
    (
        "mobileface/MobileFace_Identification_V3-symbol.json",
        image(3, 112),
        "mobileface/MobileFace_Identification_V3-0000.params",
    ),
    ("mobileface/mobilefacedet_v1_mxnet-symbol.json", {"data": (1, 256, 256, 3)}, None),
    ("mtcnn/det1-symbol.json", image(3, 12), "mtcnn/det1-0001.params"),
    ("mtcnn/det2-symbol.json", image(3, 24), "mtcnn/det2-0001.params"),
    ("mtcnn/det3-symbol.json", image(3, 48), "mtcnn/det3-0001.params"),
    ("mtcnn/det4-symbol.json", image(15, 24), None),
    ("mxnet-face/lightened_cnn-symbol.json", image(1, 128), None),
    ("sagemaker-linreg/model-symbol.json", {"data": (3, 2)}, "sagemaker-linreg/model-0000.params"),
    ("sagemaker-ssd/deploy_model_algo_1-symbol.json", image(3, 300), None),
    ("xdl/din.json", DIN_INPUTS, None),
    ("xdl/dnn.json", {"comm": (2, 450), "ncomm": (2, 450)}, "xdl/dnn.params"),
    ("xdl/mx_dnn.json", {"indata": (3, 8), "indicator": (2,), "fake": (1,)}, None),
    ("xdl/mx_test.json", {}, None),
]

# The graph and the size of its images. Their weights were not published with them.
QUANTIZED = {
    "gluoncv-int8/mobilenet1.0_int8-symbol.json": 224,
    "gluoncv-int8/ssd_300_vgg16_atrous_voc_int8-symbol.json": 300,
}

# Operators of forks, and Custom operators whose code is elsewhere.
REFUSED = {
    "bmxnet/binarized_mnist_32bit-symbol.json": ["QActivation", "QConvolution", "QFullyConnected"],
    "mxnet-face/lightened_moon_fuse-symbol.json": ["MoonOutput"],
    "dlforfun/cifar10_quantize_vgg16_acc_0.877504-symbol.json": [],
    "parabank/symbol.json": [],
}


def seeded(name, shape, draws):
    if name.endswith(("_var", "gamma")):
        return draws.uniform(0.5, 1, shape)
    fan_in = (
        np.prod(shape[1:]) if name.endswith("weight") else 100 if name.endswith("parameters") else 1
    )
    return (draws.random(shape, np.float32) - 0.5) * 3 / np.sqrt(fan_in)


def outputs_of(graph, shapes, weights):
    # Stock's own graph fusion changes the outputs of the LFFD models.
    mx.base._LIB.MXSetEnv(b"MXNET_SUBGRAPH_BACKEND", b"NONE")
    symbol = mx.sym.load(str(CORPUS / graph))
    saved = mx.nd.load(str(CORPUS / weights)) if weights else {}
    saved = {name.split(":")[-1]: array for name, array in saved.items()}
    shapes = {name: array.shape for name, array in saved.items()} | shapes
    executor = symbol.simple_bind(mx.cpu(), "null", **shapes)
    draws = np.random.default_rng(0)
    for name, array in (executor.arg_dict | executor.aux_dict).items():
        array[:] = saved[name] if name in saved else seeded(name, array.shape, draws)
    outputs = [output.asnumpy() for output in executor.forward()]
    if symbol.attr("op_name") == "_contrib_MultiBoxDetection":
        outputs[0][outputs[0][..., 0] < 0] = -1  # A row without a class holds nothing.
    return outputs


@pytest.mark.parametrize(("graph", "shapes", "weights"), RUNNABLE, ids=[row[0] for row in RUNNABLE])
def test_a_graph_gives_stocks_outputs(both, graph, shapes, weights):
    stocks, ours = both(outputs_of, graph, shapes, weights)
    assert len(ours) == len(stocks)
    for got, wanted in zip(ours, stocks):
        assert np.isfinite(wanted).all()
        np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-4 * np.abs(wanted).max())


def quantized_outputs(graph):
    """The model's, and the scores that a detector ranks: near-ties change its order."""
    symbol = mx.sym.load(str(CORPUS / graph))
    scores = [each for each in symbol.get_internals() if "softmax" in each.name] or [symbol]
    executor = mx.sym.Group([scores[0], symbol]).simple_bind(
        mx.cpu(), "null", **image(3, QUANTIZED[graph])
    )
    draws = np.random.default_rng(0)
    for name, array in (executor.arg_dict | executor.aux_dict).items():
        array[:] = seeded(name, array.shape, draws)
    return [output.asnumpy() for output in executor.forward()]


@pytest.mark.parametrize("graph", QUANTIZED)
def test_a_quantized_graph_is_near_stocks(both, graph):
    stocks, ours = both(quantized_outputs, graph)
    assert [each.shape for each in ours] == [each.shape for each in stocks]
    # Seeded weights fill only a few steps of the calibrated ranges, so rounding matters.
    assert np.corrcoef(ours[0].ravel(), stocks[0].ravel())[0, 1] > 0.98


@pytest.mark.parametrize("graph", REFUSED)
def test_a_graph_is_refused_with_all_that_it_lacks(emmex, graph):
    nodes = json.loads((CORPUS / graph).read_text())["nodes"]
    attrs = [node.get("attrs", node.get("attr")) for node in nodes if node["op"] == "Custom"]
    lacking = REFUSED[graph] + [attr["op_type"] for attr in attrs]
    message = emmex(lambda: raised(mx.sym.load, str(CORPUS / graph)).message)
    assert lacking
    assert [name for name in lacking if f"'{name}'" not in message] == []


def test_every_graph_has_a_row():
    graphs = {str(path.relative_to(CORPUS)) for path in CORPUS.rglob("*.json")}
    assert graphs == {row[0] for row in RUNNABLE} | {*QUANTIZED, *REFUSED}
