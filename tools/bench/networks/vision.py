"""Networks on images, as symbols."""

from __future__ import annotations

import json
from typing import Any

import mxnet as mx
from mxnet.gluon.model_zoo import vision

from tools.bench.networks.sizes import CLASSES

sym = mx.sym


def from_zoo(name: str) -> Any:
    return vision.get_model(name)(sym.var("data"))


def vgg16_features() -> Any:
    """Without the two dense layers and their dropout, which fix the size of the images."""
    return vision.vgg16().features[:-4](sym.var("data"))


def with_pooled_head(classifier: Any) -> Any:
    """Replaces what follows the last pooling by a head that takes any size."""
    nodes = json.loads(classifier.tojson())["nodes"]
    last = [node["name"] for node in nodes if node["op"] == "Pooling"][-1]
    x = sym.Pooling(classifier.get_internals()[f"{last}_output"], global_pool=True, pool_type="avg")
    return sym.SoftmaxOutput(sym.FullyConnected(x, num_hidden=CLASSES), name="softmax")


def classifier(name: str) -> Any:
    return sym.SoftmaxOutput(from_zoo(name), name="softmax")


def darknet_layer(x: Any, filters: int, size: int, stride: int = 1) -> Any:
    window = {"kernel": (size, size), "stride": (stride, stride), "pad": (size // 2, size // 2)}
    x = sym.Convolution(x, num_filter=filters, no_bias=True, **window)
    return sym.LeakyReLU(sym.BatchNorm(x, eps=1e-5, fix_gamma=False), slope=0.1)


def yolo_v3() -> Any:
    """Darknet-53 and the three heads, for 80 classes. The boxes are left undecoded."""
    x = darknet_layer(sym.var("data"), 32, 3)
    stages = []
    for filters, units in ((64, 1), (128, 2), (256, 8), (512, 8), (1024, 4)):
        x = darknet_layer(x, filters, 3, stride=2)
        for _ in range(units):
            x = x + darknet_layer(darknet_layer(x, filters // 2, 1), filters, 3)
        stages.append(x)
    heads: list[Any] = []
    for filters, stage in zip((512, 256, 128), reversed(stages)):
        if heads:
            larger = sym.UpSampling(darknet_layer(x, filters, 1), scale=2, sample_type="nearest")
            x = sym.concat(larger, stage, dim=1)
        for _ in range(2):
            x = darknet_layer(darknet_layer(x, filters, 1), filters * 2, 3)
        x = darknet_layer(x, filters, 1)
        head = sym.Convolution(darknet_layer(x, filters * 2, 3), num_filter=255, kernel=(1, 1))
        heads.append(sym.flatten(head))
    return sym.concat(*heads, dim=1)


def gradient_shapes(name: str, batch_shape: tuple[int, ...]) -> list[tuple[int, ...]]:
    symbol = from_zoo(name)
    shapes = zip(symbol.list_arguments(), symbol.infer_shape(data=batch_shape)[0])
    return [shape for argument, shape in shapes if argument != "data"]
