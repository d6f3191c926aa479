"""Checkpoints with seeded weights, scaled so that values neither grow nor die out."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

import mxnet as mx
import numpy as np
from numpy.typing import NDArray


def seeded(
    name: str, shape: tuple[int, ...], generator: np.random.Generator, trains: bool
) -> NDArray[Any]:
    noise = generator.random(shape, np.float32) * 2 - 1
    if name.endswith(("gamma", "var")):
        return 0.9 + noise * 0.1
    if name.endswith("beta") and trains:
        # With half of its ReLUs off, a deep network would magnify rounding a thousandfold.
        return 1 + noise * 0.05
    if name.endswith("embedding_weight"):
        return noise
    if name.endswith("weight"):
        return noise * math.sqrt((6 if len(shape) > 2 else 3) / math.prod(shape[1:]))
    return noise * 0.05


def save_seeded(symbol: Any, data_shape: tuple[int, ...], prefix: Path) -> None:
    """Writes PREFIX-symbol.json and PREFIX-0000.params."""
    generator = np.random.default_rng(0)
    trains = "softmax_label" in symbol.list_arguments()
    argument_shapes, _, state_shapes = symbol.infer_shape(data=data_shape)

    def arrays(names: list[str], shapes: list[tuple[int, ...]]) -> dict[str, Any]:
        return {
            name: mx.nd.array(seeded(name, shape, generator, trains))
            for name, shape in zip(names, shapes)
            if name not in ("data", "softmax_label")
        }

    arguments = arrays(symbol.list_arguments(), argument_shapes)
    states = arrays(symbol.list_auxiliary_states(), state_shapes)
    mx.model.save_checkpoint(str(prefix), 0, symbol, arguments, states)
