"""Single operations on a large matrix, whose speed is bound by the memory's."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import mxnet as mx

sym = mx.sym


def chain(x: Any) -> Any:
    """Ten elementwise steps."""
    y = sym.relu(x * 1.5 + 0.25) * x
    return sym.square(sym.abs(y - 2) * 0.5) + x - 1


STREAMS: dict[str, Callable[[Any], Any]] = {
    "chain": chain,
    "softmax": sym.softmax,
    "layer-norm": lambda x: sym.LayerNorm(x, name="norm"),
    "sum-rows": lambda x: sym.sum(x, axis=1),
    "sum-columns": lambda x: sym.sum(x, axis=0),
    "transpose": sym.transpose,
}


def stream(name: str) -> Any:
    return STREAMS[name](sym.var("data"))
