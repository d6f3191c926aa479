"""Reductions of sparse arrays give the dense results, without the dense array."""

import itertools

import mxnet as mx
import numpy as np
import pytest
from mxnet import nd


def disagreements(storage, dtype):
    draws, wrong = np.random.RandomState(0), []
    shape = (9, 11) if storage == "csr" else (9, 3, 4)
    values = draws.randint(-3, 4, shape) * (draws.rand(*shape) < 0.4)
    values[[0, 4]], values[5] = 0, -2
    arrays = [values, np.abs(values), np.zeros(shape), np.full(shape, -1)]
    several = [None, 0, 1, -1, (0, 1), (0, -1)]
    calls = [(name, {"axis": axis}) for name in ("argmax", "argmin") for axis in several[:4]]
    for name in ("sum", "nansum", "mean", "prod", "nanprod", "max", "min", "norm"):
        calls += [(name, {"axis": axis, "keepdims": axis == 1}) for axis in several]
    calls += [("moments", {"axes": axes}) for axes in [None, (0,), (1,)]]
    calls += [("sum", {"axis": 1, "exclude": True}), ("norm", {"axis": 0, "ord": 1})]
    calls += [("argmax_channel", {})]
    for array, (name, options) in itertools.product(arrays, calls):
        dense = nd.array(array, dtype=dtype)
        got, wanted = (getattr(nd, name)(x, **options) for x in (dense.tostype(storage), dense))
        got, wanted = (nd.stack(*x) if name == "moments" else x for x in (got, wanted))
        if (got.shape, got.dtype) != (wanted.shape, wanted.dtype) or not np.allclose(
            got.asnumpy(), wanted.asnumpy(), rtol=1e-5, atol=1e-6
        ):
            wrong.append((name, options))
    return wrong


@pytest.mark.parametrize("dtype", ["float32", "int32"])
@pytest.mark.parametrize("storage", ["csr", "row_sparse"])
def test_each_reduction_agrees_with_the_dense_one(emmex, storage, dtype):
    assert emmex(disagreements, storage, dtype) == []


def totals_of_huge_arrays():
    side = 1_000_000
    starts = np.minimum(np.arange(side + 1) * 2, 4)
    matrix = mx.nd.sparse.csr_matrix(([1, 2, 3, -4], [0, 5, 5, 7], starts), shape=(side, side))
    rows = mx.nd.sparse.row_sparse_array((np.ones((1, side)), [3]), shape=(side, side))
    return [
        [float(reduce(x, axis=axis).sum().asscalar()) for axis in (0, 1, None)]
        for x in (matrix, rows)
        for reduce in (nd.sum, nd.max, nd.mean)
    ]


def test_the_dense_array_may_be_four_terabytes(emmex):
    of_matrix = [[2, 2, 2], [4, 5, 3], [2e-6, 2e-6, 2e-12]]
    of_rows = [[1e6, 1e6, 1e6], [1e6, 1, 1], [1, 1, 1e-6]]
    np.testing.assert_allclose(emmex(totals_of_huge_arrays), of_matrix + of_rows, rtol=1e-4)
