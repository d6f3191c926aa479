"""The functions of mx.np, with NumPy as their peer."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tools.bench.breadth.cases import Case, Function, Step
from tools.bench.breadth.families.indexing import assign
from tools.bench.breadth.inputs import MATRIX, Spec, arrays, definite, host_arrays, whole
from tools.bench.breadth.libraries import mx


def numpy_op(name: str, specs: Sequence[Spec], function: Function, **options: Any) -> Case:
    """A function of `mx.np`, or of NumPy as the peer, and arrays."""

    def build() -> Step:
        inputs = [x.as_np_ndarray() for x in arrays(*specs)]
        mx.npx.set_np()
        return lambda: function(mx.np, *inputs)

    return Case(
        "numpy/" + name,
        build,
        lambda: functools.partial(function, np, *host_arrays(specs)),
        **options,
    )


def cases() -> Iterator[Case]:
    half = (512, 512)
    yield numpy_op(
        "einsum-attention", [(4, 8, 64, 32)] * 2, lambda m, a, b: m.einsum("bhqd,bhkd->bhqk", a, b)
    )
    yield numpy_op(
        "einsum-three",
        [(64, 64)] * 3,
        lambda m, a, b, c: m.einsum("ij,jk,kl->il", a, b, c, optimize=True),
    )
    yield numpy_op(
        "tensordot", [(32, 32, 256), (256, 32, 32)], lambda m, a, b: m.tensordot(a, b, 1)
    )
    yield numpy_op(
        "matmul-int32", [whole(9, 128, 128, dtype="int32")] * 2, lambda m, a, b: m.matmul(a, b)
    )
    yield numpy_op("std", [MATRIX], lambda m, x: m.std(x, axis=0))
    yield numpy_op("percentile", [half], lambda m, x: m.percentile(x, 30, axis=1))
    yield numpy_op("unique", [whole(1000, 1 << 18)], lambda m, x: m.unique(x))
    yield numpy_op("nonzero", [whole(2, *half)], lambda m, x: m.nonzero(x))
    yield numpy_op("boolean-index", [half], lambda m, x: x[x > 0])
    yield numpy_op("boolean-assign", [half], lambda m, x: assign(x, x > 0, 0))
    yield numpy_op("bincount", [whole(1000, 1 << 18, dtype="int32")], lambda m, x: m.bincount(x))
    yield numpy_op("histogram", [(1 << 18,)], lambda m, x: m.histogram(x, 100, (-1, 1))[0])
    yield numpy_op("roll", [MATRIX], lambda m, x: m.roll(x, 5, 1))
    yield numpy_op("tril", [MATRIX], lambda m, x: m.tril(x))
    yield numpy_op("diff", [MATRIX], lambda m, x: m.diff(x))
    yield numpy_op("any", [MATRIX], lambda m, x: m.any(x > 0.999, axis=1))
    yield numpy_op(
        "bitwise-xor",
        [whole(1 << 20, *half, dtype="int32")] * 2,
        lambda m, a, b: m.bitwise_xor(a, b),
    )
    yield numpy_op(
        "solve-256", [definite(1, 256), (1, 256, 16)], lambda m, a, b: m.linalg.solve(a, b)
    )
    yield numpy_op("pinv-128", [(256, 128)], lambda m, a: m.linalg.pinv(a))
    yield numpy_op("eigvals-128", [definite(1, 128)], lambda m, a: m.sort(m.linalg.eigvals(a)))
    yield numpy_op(
        "choice", [], lambda m: m.random.choice(100_000, 1000, replace=False), tolerance=None
    )
