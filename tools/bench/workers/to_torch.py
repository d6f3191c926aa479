"""Rebuilds an MXNet checkpoint from the torch.nn modules that one would write it with."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
import torch
from torch import fx, nn

from tools.bench.job import Job
from tools.bench.workers.layers import Layer, read_layers
from tools.bench.workers.torch_networks import NETWORKS, Weights, filled, linear


def module_of(layer: Layer, arrays: list[Any]) -> Any:
    """MXNet lists a layer's arrays in PyTorch's order."""
    kernel, stride, pad = layer.get("kernel"), layer.get("stride", 1), layer.get("pad", 0)
    if layer.kind == "Convolution":
        filters, channels = arrays[0].shape[:2]
        groups = layer.get("num_group", 1)
        geometry = kernel, stride, pad, layer.get("dilate", 1), groups
        return filled(nn.Conv2d(channels * groups, filters, *geometry, len(arrays) > 1), arrays)
    if layer.kind == "BatchNorm":
        momentum = 1 - layer.get("momentum", 0.9)
        return filled(nn.BatchNorm2d(len(arrays[0]), layer.get("eps", 1e-3), momentum), arrays)
    if layer.kind == "FullyConnected":
        return nn.Sequential(nn.Flatten(), linear(*arrays))
    if layer.kind == "clip":
        return nn.Hardtanh(float(layer.get("a_min")), float(layer.get("a_max")), inplace=True)
    plain = {
        "relu": lambda: nn.ReLU(inplace=True),
        "LeakyReLU": lambda: nn.LeakyReLU(layer.get("slope"), inplace=True),
        "max_pool": lambda: nn.MaxPool2d(kernel, stride, pad),
        "global_avg_pool": lambda: nn.AdaptiveAvgPool2d(1),
        "UpSampling": lambda: nn.Upsample(scale_factor=layer.get("scale")),
        "Dropout": lambda: nn.Dropout(layer.get("p")),
        "Flatten": nn.Flatten,
        "SoftmaxOutput": lambda: nn.Softmax(dim=1),
    }
    if layer.kind not in plain:
        raise NotImplementedError(f"{layer.kind} has no PyTorch form in {__file__} yet")
    return plain[layer.kind]()


def from_symbol(job: Job, weights: Weights) -> Any:
    layers = read_layers(job.symbol)[: -1 if job.trains else None]
    graph = fx.Graph()
    values = {"data": graph.placeholder("data")}
    modules = {}
    for layer in layers:
        inputs = tuple(values[name] for name in layer.inputs if name in values)
        if layer.kind == "elemwise_add":
            values[layer.name] = graph.call_function(operator.add, inputs)
        elif layer.kind == "Concat":
            values[layer.name] = graph.call_function(torch.cat, (inputs, layer.get("dim")))
        else:
            arrays = [weights[name] for name in layer.inputs if name in weights]
            modules[layer.name] = module_of(layer, arrays)
            values[layer.name] = graph.call_module(layer.name, inputs)
    graph.output(values[layers[-1].name])
    return fx.GraphModule(modules, graph)


def to_torch(job: Job) -> Any:
    """For training the model returns logits, since PyTorch's loss includes the softmax."""
    weights = {name: torch.from_numpy(array) for name, array in np.load(job.weights).items()}
    build = NETWORKS.get(job.network)
    return (build(weights) if build else from_symbol(job, weights)).train(job.trains)
