"""Operators whose work depends on the data, against NumPy, on sizes that take each path."""

import mxnet as mx
import numpy as np
import pytest
from mxnet import nd


def of(values):
    return mx.np.array(values, dtype=values.dtype)


def check_unique(dtype, distinct):
    values = (np.random.RandomState(0).randint(0, distinct, 70_001) - distinct // 2).astype(dtype)
    for got, wanted in zip(
        mx.np.unique(of(values), True, True, True), np.unique(values, True, True, True)
    ):
        np.testing.assert_array_equal(got.asnumpy(), wanted)


@pytest.mark.parametrize("distinct", [1, 300, 10**9])
@pytest.mark.parametrize("dtype", ["float32", "float64", "int64"])
def test_unique_with_few_and_many_values(emmex, dtype, distinct):
    emmex(check_unique, dtype, distinct)


def test_unique_joins_zeros_and_keeps_each_nan(emmex):
    def first_places():
        values = np.array([np.nan, 0.0, -np.inf, -0.0, -np.nan, np.inf], "float32")
        return mx.np.unique(of(values), return_index=True)[1].asnumpy().tolist()

    assert emmex(first_places) == [2, 1, 5, 0, 4]


def check_counting():
    draws = np.random.RandomState(1)
    for shape, share in [((3, 5, 9001), 0.5), ((70_001, 2), 0.001), ((7,), 1)]:
        flags = draws.rand(*shape) < share
        got = mx.npx.nonzero(of(flags.astype("float32")))
        np.testing.assert_array_equal(got.asnumpy(), np.argwhere(flags))
    values = draws.randint(-40, 41, 200_001) / 8  # Many lie on an edge.
    for edges in (np.linspace(-4, 4, 17), np.array([-5, -1, -1, 0, 0.125, 5])):
        for dtype in ("float32", "float64"):
            got = nd.histogram(nd.array(values, dtype=dtype), nd.array(edges, dtype=dtype))[0]
            np.testing.assert_array_equal(got.asnumpy(), np.histogram(values, edges)[0])
    bins = draws.randint(0, 999, values.size).astype("int32")
    np.testing.assert_array_equal(mx.np.bincount(of(bins)).asnumpy(), np.bincount(bins))
    np.testing.assert_array_equal(
        mx.np.bincount(of(bins), of(values), 1200).asnumpy(), np.bincount(bins, values, 1200)
    )


def test_nonzero_and_counts(emmex):
    emmex(check_counting)
