"""Elementwise functions and reductions."""

from __future__ import annotations

from collections.abc import Iterator

from tools.bench.breadth.cases import Case, both, op
from tools.bench.breadth.inputs import CUBE, MAPS, MATRIX, real
from tools.bench.breadth.libraries import nd, torch


def cases() -> Iterator[Case]:
    for name, left, right in (
        ("rows", MATRIX, (1, 1024)),
        ("channels", MAPS, (1, 64, 1, 1)),
        ("narrow", (300_000, 3), (1, 3)),
        ("pairs", (512, 1, 4), (1, 512, 4)),
    ):
        yield from both(
            f"arithmetic/broadcast-{name}", [left, right], lambda a, b: a * b, lambda a, b: a * b
        )
    yield op("arithmetic/add", [MATRIX, MATRIX], lambda a, b: a + b, lambda a, b: a + b)
    for name, peer in (
        ("exp", "exp"),
        ("sin", "sin"),
        ("log2", "log2"),
        ("arctan", "atan"),
        ("erfinv", "erfinv"),
        ("gammaln", "lgamma"),
        ("round", "round"),
    ):
        yield op(
            f"arithmetic/{name}",
            [real(512, 512, low=0.01, high=0.99)],
            lambda x, f=name: getattr(nd, f)(x),
            lambda x, f=peer: getattr(torch, f)(x),
        )
    yield op("arithmetic/power", [real(512, 512, low=0.1)], lambda x: x**2.5, lambda x: x**2.5)
    yield op("arithmetic/modulo", [(512, 512)], lambda x: x % 0.3, lambda x: x % 0.3)
    for axis in (0, 1, 2):
        yield op(
            f"reduce/sum-axis{axis}", [CUBE], lambda x, a=axis: x.sum(a), lambda x, a=axis: x.sum(a)
        )
    yield from both("reduce/max-axis1", [CUBE], lambda x: x.max(1), lambda x: x.amax(1))
    yield op("reduce/sum-narrow", [(300_000, 3)], lambda x: x.sum(1), lambda x: x.sum(1))
    yield op("reduce/norm", [CUBE], lambda x: x.norm(), lambda x: x.norm())
    yield op(
        "reduce/prod",
        [real(*CUBE, low=0.99, high=1.01)],
        lambda x: x.prod(2),
        lambda x: x.prod(2),
        True,
    )
    yield from both(
        "reduce/softmax-channels",
        [(4, 21, 128, 128)],
        lambda x: nd.softmax(x, axis=1),
        lambda x: x.softmax(1),
    )
    yield op(
        "reduce/softmax-narrow", [(200_000, 2)], lambda x: nd.softmax(x), lambda x: x.softmax(1)
    )
