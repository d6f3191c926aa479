"""Writes a PyTorch module as ONNX, with some dimensions open."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch

# The names of the open dimensions, by axis.
Axes = Mapping[int, str]


def save(
    model: Any, inputs: Mapping[str, tuple[Any, Axes]], outputs: Mapping[str, Axes], target: str
) -> None:
    """Each input has an example and its open dimensions."""
    torch.onnx.export(
        model.eval(),
        tuple(example for example, _ in inputs.values()),
        target,
        input_names=list(inputs),
        output_names=list(outputs),
        dynamic_axes={**{name: axes for name, (_, axes) in inputs.items()}, **outputs},
        opset_version=20,
        dynamo=False,
    )
