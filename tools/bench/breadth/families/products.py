"""Matrix products and attention."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from tools.bench.breadth.cases import Case, both, op
from tools.bench.breadth.inputs import weight
from tools.bench.breadth.libraries import contrib, nd, tf


def attention(q: Any, k: Any, v: Any) -> Any:
    return nd.batch_dot(nd.softmax(nd.batch_dot(q, k, transpose_b=True) / 8), v)


def interleaved_attention(qkv: Any) -> Any:
    scores = nd.softmax(contrib.interleaved_matmul_selfatt_qk(qkv, heads=8))
    return contrib.interleaved_matmul_selfatt_valatt(qkv, scores, heads=8)


def cases() -> Iterator[Case]:
    for batch, m, k, n in ((64, 128, 64, 128), (20_000, 4, 4, 4), (512, 1, 256, 64)):
        yield from both(
            f"product/batch_dot-{batch}x{m}x{k}x{n}",
            [(batch, m, k), (batch, k, n)],
            lambda a, b: nd.batch_dot(a, b),
            lambda a, b: a @ b,
        )
    yield op(
        "product/matrix-vector",
        [(2048, 2048), (2048,)],
        lambda a, b: nd.dot(a, b),
        lambda a, b: a @ b,
    )
    yield op(
        "product/vector-vector",
        [(1 << 20,), (1 << 20,)],
        lambda a, b: nd.dot(a, b),
        lambda a, b: a @ b,
    )
    yield from both(
        "product/dense-batch1",
        [(1, 2048), weight(2048, 2048)],
        lambda x, w: nd.FullyConnected(x, w, num_hidden=2048, no_bias=True),
        lambda x, w: tf.linear(x, w),
    )
    yield from both(
        "product/attention-512",
        [(8, 512, 64)] * 3,
        attention,
        lambda *x: tf.scaled_dot_product_attention(*(t[None] for t in x)),
    )
    yield from both("product/interleaved-attention", [(128, 4, 1536)], interleaved_attention)
