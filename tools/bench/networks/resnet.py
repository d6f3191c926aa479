"""ResNets with timm's trained weights, built and exported by stock MXNet's Gluon."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import mxnet as mx
from mxnet.gluon import nn
from safetensors.numpy import load_file

from tools.bench.networks.hub import download
from tools.build.process import RunError

REPOSITORIES = {"resnet18": "timm/resnet18.a1_in1k", "resnet50": "timm/resnet50.a1_in1k"}
IMAGE_SHAPE = (3, 224, 224)
WEIGHTS_FILE = "model.safetensors"


class Residual(nn.HybridBlock):
    def __init__(self, branch: Any, shortcut: Any) -> None:
        super().__init__()
        self.branch = branch
        self.shortcut = shortcut

    def hybrid_forward(self, ops: Any, x: Any) -> Any:
        shortcut = x if self.shortcut is None else self.shortcut(x)
        return ops.Activation(self.branch(x) + shortcut, act_type="relu")


def sequence(*layers: Any) -> Any:
    block = nn.HybridSequential()
    block.add(*layers)
    return block


class Builder:
    """Reads the depth and the widths off the weights, and uses each weight up."""

    def __init__(self, file: Path) -> None:
        weights = load_file(file).items()
        self.unused = {name: value for name, value in weights if "num_batches" not in name}

    def filled(self, layer: Any, name: str, **keys: str) -> Any:
        layer.initialize(mx.init.Zero())
        for parameter, key in keys.items():
            getattr(layer, parameter).set_data(mx.nd.array(self.unused.pop(f"{name}.{key}")))
        return layer

    def convolution(self, name: str, norm_name: str, stride: int) -> Any:
        filters, channels, size, _ = self.unused[f"{name}.weight"].shape
        convolution = nn.Conv2D(
            filters, size, stride, size // 2, use_bias=False, in_channels=channels
        )
        statistics = {"running_mean": "running_mean", "running_var": "running_var"}
        norm = nn.BatchNorm(epsilon=1e-5, in_channels=filters)
        return sequence(
            self.filled(convolution, name, weight="weight"),
            self.filled(norm, norm_name, gamma="weight", beta="bias", **statistics),
        )

    def unit(self, name: str, stride: int) -> Residual:
        # The first 3x3 convolution has the stride, in a bottleneck too.
        strides = [1, stride, 1] if f"{name}.conv3.weight" in self.unused else [stride, 1]
        layers = []
        for number, step in enumerate(strides, start=1):
            layer = self.convolution(f"{name}.conv{number}", f"{name}.bn{number}", step)
            layers += [layer, nn.Activation("relu")]
        shortcut = None
        if f"{name}.downsample.0.weight" in self.unused:
            shortcut = self.convolution(f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return Residual(sequence(*layers[:-1]), shortcut)

    def network(self) -> Any:
        stem = self.convolution("conv1", "bn1", stride=2)
        network = sequence(stem, nn.Activation("relu"), nn.MaxPool2D(3, 2, 1))
        for stage in range(1, 5):
            unit = 0
            while f"layer{stage}.{unit}.conv1.weight" in self.unused:
                network.add(self.unit(f"layer{stage}.{unit}", 2 if stage > 1 and unit == 0 else 1))
                unit += 1
        classes, features = self.unused["fc.weight"].shape
        head = self.filled(nn.Dense(classes, in_units=features), "fc", weight="weight", bias="bias")
        network.add(nn.GlobalAvgPool2D(), head)
        if self.unused:
            raise RunError(f"a ResNet has no place for the weights {', '.join(self.unused)}")
        return network


def export_resnet(name: str, prefix: Path) -> None:
    """Writes PREFIX-symbol.json and PREFIX-0000.params. The output is the logits."""
    network = Builder(download(REPOSITORIES[name], WEIGHTS_FILE)).network()
    network.hybridize()
    network(mx.nd.zeros((1, *IMAGE_SHAPE))).wait_to_read()  # Gluon exports the graph that it ran.
    network.export(str(prefix))
