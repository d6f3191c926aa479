"""Random numbers."""

from __future__ import annotations

import functools
from collections.abc import Iterator

from tools.bench.breadth.cases import Case, op
from tools.bench.breadth.inputs import MATRIX, real
from tools.bench.breadth.libraries import nd, tf, torch


def cases() -> Iterator[Case]:
    sample = functools.partial(op, tolerance=None)
    n = 1 << 18
    yield sample("random/uniform", [], lambda: nd.random.uniform(shape=n), lambda: torch.rand(n))
    yield sample("random/normal", [], lambda: nd.random.normal(shape=n), lambda: torch.randn(n))
    yield sample(
        "random/randint",
        [],
        lambda: nd.random.randint(0, 1000, n),
        lambda: torch.randint(1000, (n,)),
    )
    yield sample("random/gamma", [], lambda: nd.random.gamma(2.5, shape=n))
    yield sample(
        "random/poisson",
        [],
        lambda: nd.random.poisson(4, shape=n),
        lambda: torch.poisson(torch.full((n,), 4.0)),
    )
    yield sample(
        "random/multinomial-1",
        [real(64, 10_000, low=0, high=2e-4)],
        lambda p: nd.random.multinomial(p),
        lambda p: p.multinomial(1),
    )
    yield sample(
        "random/multinomial-1000",
        [real(10_000, low=0, high=2e-4)],
        lambda p: nd.random.multinomial(p, 1000),
        lambda p: p.multinomial(1000, True),
    )
    yield sample("random/shuffle", [(n,)], lambda x: nd.shuffle(x), lambda x: x[torch.randperm(n)])
    yield sample(
        "random/dropout", [MATRIX], lambda x: nd.Dropout(x, 0.5), lambda x: tf.dropout(x, 0.5), True
    )
