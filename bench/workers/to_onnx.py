"""Rewrites an MXNet checkpoint as an ONNX model with fixed shapes."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from bench.job import Job
from bench.workers.layers import Layer, read_layers

PLAIN = {
    "relu": "Relu",
    "elemwise_add": "Add",
    "global_avg_pool": "GlobalAveragePool",
    "Flatten": "Flatten",
}


def nodes_of(layer: Layer) -> list[Any]:
    def node(op: str, inputs: list[str] = layer.inputs, **attributes: Any) -> Any:
        return helper.make_node(op, inputs, [layer.name], **attributes)

    window = {
        "kernel_shape": layer.get("kernel"),
        "strides": layer.get("stride", (1, 1)),
        "pads": layer.get("pad", (0, 0)) * 2,
    }
    if layer.kind == "Convolution":
        dilations = layer.get("dilate", (1, 1))
        return [node("Conv", dilations=dilations, group=layer.get("num_group", 1), **window)]
    if layer.kind == "max_pool":
        return [node("MaxPool", **window)]
    if layer.kind == "BatchNorm":
        return [node("BatchNormalization", epsilon=layer.get("eps", 1e-3))]
    if layer.kind == "FullyConnected":
        rows = f"{layer.name}_rows"
        flatten = helper.make_node("Flatten", layer.inputs[:1], [rows])
        return [flatten, node("Gemm", [rows, *layer.inputs[1:]], transB=1)]
    if layer.kind == "SoftmaxOutput":
        return [node("Softmax", layer.inputs[:1])]
    if layer.kind not in PLAIN:
        raise NotImplementedError(f"{layer.kind} has no ONNX form in {__file__} yet")
    return [node(PLAIN[layer.kind])]


def save_onnx(job: Job, shape: tuple[int, ...], path: str) -> None:
    layers = read_layers(job.symbol)
    graph = helper.make_graph(
        [node for layer in layers for node in nodes_of(layer)],
        "model",
        [helper.make_tensor_value_info("data", onnx.TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info(layers[-1].name, onnx.TensorProto.FLOAT, None)],
        [numpy_helper.from_array(array, name) for name, array in np.load(job.weights).items()],
    )
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model_gen_version(graph, opset_imports=opsets), path)
