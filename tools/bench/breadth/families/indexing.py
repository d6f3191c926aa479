"""Indexing, writing to slices, and ordering."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from tools.bench.breadth.cases import Case, both, op
from tools.bench.breadth.inputs import MATRIX, index, permutation, whole
from tools.bench.breadth.libraries import contrib, nd, torch


def assign(x: Any, where: Any, value: Any) -> Any:
    x[where] = value
    return x


def cases() -> Iterator[Case]:
    yield from both(
        "index/take-rows",
        [MATRIX, index(1024, 2048)],
        lambda x, i: nd.take(x, i),
        lambda x, i: x[i],
    )
    yield from both(
        "index/take-columns",
        [MATRIX, index(1024, 512)],
        lambda x, i: nd.take(x, i, axis=1),
        lambda x, i: x.index_select(1, i),
    )
    yield from both(
        "index/gather_nd",
        [MATRIX, index(1024, 2, 200_000)],
        lambda x, i: nd.gather_nd(x, i),
        lambda x, i: x[i[0], i[1]],
    )
    yield op(
        "index/scatter_nd",
        [(100_000,), permutation(1 << 20, 100_000)],
        lambda x, i: nd.scatter_nd(x, i.reshape(1, -1), shape=(1 << 20,)),
        lambda x, i: torch.zeros(1 << 20).index_put_((i,), x),
    )
    yield from both(
        "index/boolean_mask",
        [(20_000, 64), whole(2, 20_000)],
        lambda x, m: contrib.boolean_mask(x, m),
        lambda x, m: x[m.bool()],
    )
    yield from both(
        "index/where",
        [whole(2, *MATRIX), MATRIX, MATRIX],
        lambda c, a, b: nd.where(c, a, b),
        lambda c, a, b: torch.where(c.bool(), a, b),
    )
    yield op(
        "index/one_hot",
        [index(10_000, 256)],
        lambda i: nd.one_hot(i, 10_000),
        lambda i: torch.zeros(256, 10_000).scatter_(1, i[:, None], 1),
    )
    yield from both(
        "index/pick",
        [(256, 10_000), index(10_000, 256)],
        lambda x, i: nd.pick(x, i),
        lambda x, i: x.gather(1, i[:, None]),
    )
    yield op(
        "index/set-row",
        [(8192, 1024), (1024,)],
        lambda x, v: assign(x, 5, v),
        lambda x, v: assign(x, 5, v),
    )
    yield op(
        "index/set-column",
        [(8192, 1024), (8192, 1)],
        lambda x, v: assign(x, np.s_[:, 5:6], v),
        lambda x, v: assign(x, np.s_[:, 5:6], v),
    )
    yield op(
        "index/set-element",
        [(8192, 1024)],
        lambda x: assign(x, (5, 7), 1.0),
        lambda x: assign(x, (5, 7), 1.0),
    )
    yield op(
        "index/set-rows-by-index", [(8192, 1024), permutation(8192, 8), (8, 1024)], assign, assign
    )
    for name in ("SequenceMask", "SequenceReverse", "SequenceLast"):
        yield op(
            f"index/{name}",
            [(100, 32, 256), whole(99, 32)],
            lambda x, n, name=name: getattr(nd, name)(x, n + 1, use_sequence_length=True),
            backward=True,
        )

    yield op("order/sort-rows", [(256, 1024)], lambda x: nd.sort(x), lambda x: x.sort())
    yield op("order/sort-columns", [(1024, 256)], lambda x: nd.sort(x, axis=0), lambda x: x.sort(0))
    yield op(
        "order/argsort-long",
        [permutation(1 << 18, 1 << 18)],
        lambda x: nd.argsort(x),
        lambda x: x.argsort(),
    )
    yield from both(
        "order/topk-5-of-30k",
        [(32, 30_000)],
        lambda x: nd.topk(x, k=5, ret_typ="value"),
        lambda x: x.topk(5),
    )
    yield op(
        "order/topk-2000-of-250k",
        [(1, 250_000)],
        lambda x: nd.topk(x, k=2000, ret_typ="value"),
        lambda x: x.topk(2000),
    )
    for axis in (0, 1):
        yield op(
            f"order/argmax-axis{axis}",
            [MATRIX],
            lambda x, a=axis: nd.argmax(x, a),
            lambda x, a=axis: x.argmax(a),
        )
        yield op(
            f"order/cumsum-axis{axis}",
            [MATRIX],
            lambda x, a=axis: nd.cumsum(x, axis=a),
            lambda x, a=axis: x.cumsum(a),
        )
