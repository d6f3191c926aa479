"""Arithmetic on sparse arrays gives NumPy's results and gradients, without dense copies."""

import itertools

import mxnet as mx
import numpy as np
import pytest
from mxnet import nd

STORAGES = ["default", "csr", "row_sparse"]


def mostly_zeros(draws, shape, dtype="float32"):
    is_stored = (draws.rand(*shape) < 0.4) & (draws.rand(shape[0], 1) < 0.7)
    return (draws.randint(-4, 5, shape) * is_stored).astype(dtype)


def stored(values, storage):
    return nd.array(values, dtype=values.dtype).tostype(storage)


def check_elementwise(dtype):
    draws = np.random.RandomState(0)
    x, y, z = (mostly_zeros(draws, (23, 19), dtype) for _ in range(3))
    for first, second, other in itertools.product(STORAGES, STORAGES, [x, y, 0 * x]):
        a, b = stored(x, first), stored(other, second)
        for got, wanted in [
            (nd.elemwise_add(a, b), x + other),
            (nd.elemwise_sub(a, b), x - other),
            (nd.elemwise_mul(a, b), x * other),
            (nd.broadcast_sub(a, b), x - other),
            (nd.broadcast_sub(a, nd.array(z[:1], dtype=dtype)), x - z[:1]),
            (nd.broadcast_sub(nd.array(z[:, :1], dtype=dtype), b), z[:, :1] - other),
            (nd.broadcast_add(stored(x[:1], first), b), x[:1] + other),
            (nd.add_n(a, b, stored(z, first), b), x + z + 2 * other),
        ]:
            np.testing.assert_array_equal(got.asnumpy(), wanted, f"{first}, {second}")
        np.testing.assert_array_equal(a.asnumpy(), x)
        nd.elemwise_sub(a, b, out=b)
        np.testing.assert_array_equal(b.asnumpy(), x - other)


@pytest.mark.parametrize("dtype", ["float32", "float16", "int64"])
def test_sums_and_products_of_any_storages(emmex, dtype):
    emmex(check_elementwise, dtype)


def test_a_dense_term_has_gradients_of_any_order(emmex):
    def derivatives():
        x = nd.array([[1, 2]])
        x.attach_grad()
        with mx.autograd.record():
            y = nd.broadcast_sub(nd.array([[0, 5], [3, 0]]).tostype("csr"), x) ** 3
            (first,) = mx.autograd.grad(y, [x], create_graph=True)
        first.backward()
        return first.asnumpy().tolist(), x.grad.asnumpy().tolist()

    # The differences are [[-1, 3], [2, -2]].
    assert emmex(derivatives) == ([[-15, -39]], [[6, 6]])


def check_products(width):
    draws = np.random.RandomState(1)
    x = mostly_zeros(draws, (70, 5000))
    for storage, is_transposed in itertools.product(["default", "row_sparse"], [False, True]):
        factor = x.T if is_transposed else x
        y = mostly_zeros(draws, (factor.shape[1], width))
        got = nd.dot(stored(x, "csr"), stored(y, storage), transpose_a=is_transposed)
        np.testing.assert_array_equal(got.asnumpy(), factor @ y)


@pytest.mark.parametrize("width", [1, 3, 5, 43])
def test_products_with_long_rows(emmex, width):
    emmex(check_products, width)


def test_only_zeros_are_left_out(emmex):
    def columns(dtype):
        values = np.zeros((2, 40), dtype)
        values[0, [1, 17, 39]], values[1, [0, 20]] = [-0.0, np.nan, 6e-8], [-0.0, -1]
        return stored(values, "csr").indices.asnumpy().tolist()

    for dtype in ("float16", "float32", "float64"):
        assert emmex(columns, dtype) == [17, 39, 20]
