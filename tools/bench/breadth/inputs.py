"""Seeded inputs, which are the same on every library."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, Union

import numpy as np
from numpy.typing import NDArray

from tools.bench.breadth.libraries import nd, torch

MATRIX = (1024, 1024)
CUBE = (64, 128, 128)
MAPS = (8, 64, 56, 56)
TINY = (16, 32)


@dataclasses.dataclass(frozen=True)
class Input:
    values: Callable[[np.random.Generator], NDArray[Any]]
    has_gradient: bool = False
    is_index: bool = False


Spec = Union[Input, tuple[int, ...]]  # A bare shape stands for real(*shape).


def real(*shape: int, dtype: str = "float32", low: float = -1, high: float = 1) -> Input:
    return Input(lambda g: (g.random(shape, "float32") * (high - low) + low).astype(dtype), True)


def weight(*shape: int, dtype: str = "float32") -> Input:
    bound = math.prod(shape[1:]) ** -0.5
    return real(*shape, dtype=dtype, low=-bound, high=bound)


def whole(high: int, *shape: int, dtype: str = "float32") -> Input:
    return Input(lambda g: g.integers(0, high, shape).astype(dtype))


def index(high: int, *shape: int) -> Input:
    return dataclasses.replace(whole(high, *shape), is_index=True)


def permutation(size: int, count: int) -> Input:
    return Input(lambda g: g.permutation(size)[:count].astype("float32"), is_index=True)


def definite(batch: int, n: int, dtype: str = "float32") -> Input:
    """Symmetric matrices near the identity."""

    def values(g: np.random.Generator) -> NDArray[Any]:
        noise = (g.random((batch, n, n)) - 0.5) * 0.3 / math.sqrt(n)
        return (noise + noise.swapaxes(1, 2) + np.eye(n)).astype(dtype)

    return Input(values, True)


def boxes(*shape: int, side: float = 1, lead: Sequence[Spec] = ()) -> Input:
    """Corners of boxes in a square, after the columns of `lead`."""

    def values(g: np.random.Generator) -> NDArray[Any]:
        start, size = g.random((*shape, 2)) * 0.7, g.random((*shape, 2)) * 0.25 + 0.04
        columns = [as_input(column).values(g) for column in lead]
        return np.concatenate([*columns, start * side, (start + size) * side], -1).astype("float32")

    return Input(values)


def as_input(spec: Spec) -> Input:
    return spec if isinstance(spec, Input) else real(*spec)


def host_arrays(specs: Sequence[Spec]) -> list[NDArray[Any]]:
    generator = np.random.default_rng(0)
    return [as_input(spec).values(generator) for spec in specs]


def arrays(*specs: Spec) -> list[Any]:
    return [nd.array(x, dtype=x.dtype) for x in host_arrays(specs)]


def tensors(*specs: Spec) -> list[Any]:
    made = [torch.from_numpy(x) for x in host_arrays(specs)]
    return [x.long() if as_input(spec).is_index else x for x, spec in zip(made, specs)]
