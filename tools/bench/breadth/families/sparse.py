"""Sparse arrays, which only stock has too."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from tools.bench.breadth.cases import Case, Step, call
from tools.bench.breadth.inputs import Spec, arrays, whole
from tools.bench.breadth.libraries import mx, nd


def csr(rows: int, columns: int, per_row: int) -> Any:
    generator = np.random.default_rng(1)
    band = columns // per_row
    indices = generator.integers(0, band, (rows, per_row)) + np.arange(per_row) * band
    parts = (
        generator.random(indices.size, "float32"),
        indices.ravel(),
        np.arange(rows + 1) * per_row,
    )
    return nd.sparse.csr_matrix(parts, shape=(rows, columns))


def row_sparse(rows: int, columns: int, stored: int, seed: int = 2) -> Any:
    generator = np.random.default_rng(seed)
    indices = np.sort(generator.choice(rows, stored, replace=False))
    values = generator.random((stored, columns), "float32")
    return nd.sparse.row_sparse_array((values, indices), shape=(rows, columns))


def pulled_rows() -> Step:
    store, output = mx.kv.create("local"), nd.sparse.zeros("row_sparse", (200_000, 64))
    store.init(0, row_sparse(200_000, 64, 200_000))
    (rows,) = arrays(whole(200_000, 4096, dtype="int64"))
    return lambda: (store.row_sparse_pull(0, output, row_ids=rows), output)[1]


def cases() -> Iterator[Case]:
    def features(*dense: Spec) -> Step:
        return lambda: [csr(1024, 100_000, 40), *arrays(*dense)]

    yield call("sparse/csr-dot-vector", features((100_000, 1)), lambda a, b: nd.dot(a, b))
    yield call("sparse/csr-dot-matrix", features((100_000, 64)), lambda a, b: nd.dot(a, b))
    yield call(
        "sparse/csrT-dot-vector", features((1024, 1)), lambda a, b: nd.dot(a, b, transpose_a=True)
    )
    yield call(
        "sparse/csrT-dot-matrix", features((1024, 64)), lambda a, b: nd.dot(a, b, transpose_a=True)
    )
    yield call(
        "sparse/csr-dot-graph",
        lambda: [csr(20_000, 20_000, 25), *arrays((20_000, 64))],
        lambda a, b: nd.dot(a, b),
    )
    yield call(
        "sparse/dense-dot-csr",
        lambda: [*arrays((64, 2000)), csr(2000, 2000, 20)],
        lambda a, b: nd.dot(a, b, forward_stype="default"),
    )
    yield call("sparse/csr-slice", features(), lambda a: a[100:612])
    yield call("sparse/csr-sum-rows", features(), lambda a: nd.sum(a, axis=1))
    yield call("sparse/csr-mean-columns", features(), lambda a: nd.mean(a, axis=0))
    yield call(
        "sparse/csr-slice-columns", features(), lambda a: nd.slice(a, (0, 1000), (1024, 50_000))
    )
    yield call("sparse/csr-add", features(), lambda a: nd.elemwise_add(a, a))
    yield call("sparse/csr-create", list, lambda: csr(1024, 100_000, 40))
    yield call(
        "sparse/dense-to-csr",
        lambda: [csr(1000, 2000, 20).tostype("default")],
        lambda a: a.tostype("csr"),
    )
    yield call("sparse/csr-to-dense", lambda: [csr(1000, 2000, 20)], lambda a: a.tostype("default"))
    yield call(
        "sparse/rows-add",
        lambda: [row_sparse(100_000, 64, 5000, seed) for seed in (1, 2)],
        lambda a, b: nd.elemwise_add(a, b),
    )
    yield call(
        "sparse/rows-add-to-dense",
        lambda: [*arrays((100_000, 64)), row_sparse(100_000, 64, 1000)],
        lambda a, b: nd.elemwise_add(a, b, out=a),
    )
    yield call(
        "sparse/rows-square-sum",
        lambda: [row_sparse(100_000, 64, 5000)],
        lambda a: nd._internal._square_sum(a, axis=1, keepdims=True),
    )
    yield Case("sparse/rows-pull", pulled_rows)
    yield call(
        "sparse/rows-retain",
        lambda: [row_sparse(100_000, 64, 20_000), nd.arange(0, 100_000, 10)],
        lambda a, i: nd.sparse.retain(a, i),
    )
