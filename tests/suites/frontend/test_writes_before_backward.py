"""A backward pass uses the values that its forward pass saw, whatever was written since."""

import mxnet as mx
import numpy as np
import pytest
from libraries import raised
from mxnet import autograd, nd


def by_operators(w, x):
    return nd.sigmoid(w * x)


def by_block(w, x):
    return nd.CachedOp(mx.sym.sigmoid(mx.sym.var("w") * mx.sym.var("x")))(w, x)


def by_function(w, x):
    class Gate(autograd.Function):
        def forward(self, w, x):
            y = nd.sigmoid(w * x)
            self.save_for_backward(x, y)
            return y

        def backward(self, arriving):
            x, y = self.saved_tensors
            return arriving * x * y * (1 - y), nd.zeros_like(x)

    return Gate()(w, x)


def by_custom_operator(w, x):
    class Gate(mx.operator.CustomOp):
        def forward(self, is_train, req, in_data, out_data, aux):
            self.assign(out_data[0], req[0], nd.sigmoid(in_data[0] * in_data[1]))

        def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
            y = out_data[0]
            self.assign(in_grad[0], req[0], out_grad[0] * in_data[1] * y * (1 - y))

    @mx.operator.register("gate")
    class GateProp(mx.operator.CustomOpProp):
        def list_arguments(self):
            return ["w", "x"]

        def create_operator(self, *_):
            return Gate()

    return nd.Custom(w, x, op_type="gate")


def gradient_after_writes(way, storage):
    w, x = nd.array([[0.5, -1], [2, 1]]), nd.array([[1, 2], [0, 3]]).tostype(storage)
    w.attach_grad()
    with autograd.record():
        y = globals()[way](w, x)
    nd.full(x.shape, 7).copyto(x)
    y[:] = y > 0.5
    w[0] = 9
    y.backward()
    return w.grad.asnumpy(), x.asnumpy()


def gate_gradient():
    w, x = np.array([[0.5, -1], [2, 1]]), np.array([[1, 2], [0, 3]])
    y = 1 / (1 + np.exp(-w * x))
    return x * y * (1 - y)


def by_sparse_product(w, x):
    return nd.sigmoid(nd.elemwise_mul(w, x).tostype("default"))


@pytest.mark.parametrize(
    ("way", "storage"),
    [
        ("by_operators", "default"),
        ("by_block", "default"),
        ("by_function", "default"),
        ("by_custom_operator", "default"),
        ("by_sparse_product", "csr"),
        ("by_sparse_product", "row_sparse"),
    ],
)
def test_inputs_and_results_may_be_overwritten(emmex, way, storage):
    gradient, x = emmex(gradient_after_writes, way, storage)
    np.testing.assert_allclose(gradient, gate_gradient(), rtol=1e-5)
    assert (x == 7).all()


def executor_gradients(storage):
    w, x = nd.array([[0.5, -1], [2, 1]]), nd.array([[1, 2], [0, 3]]).tostype(storage)
    gate = mx.sym.sigmoid(mx.sym.cast_storage(mx.sym.var("w") * mx.sym.var("x"), "default"))
    executor = gate.bind(mx.cpu(), {"w": w, "x": x}, {"w": nd.zeros(w.shape)})
    executor.forward(is_train=True)
    nd.full(x.shape, 7).copyto(x)
    executor.backward(nd.ones(w.shape))
    first = executor.grad_dict["w"].asnumpy()
    executor.forward(is_train=True)
    executor.backward(nd.ones(w.shape))
    x *= 2
    w *= 2
    return first, raised(lambda: executor.backward(nd.ones(w.shape))).message


@pytest.mark.parametrize("storage", ["default", "csr"])
def test_an_executor_keeps_its_inputs_for_one_backward_pass(emmex, storage):
    gradient, refusal = emmex(executor_gradients, storage)
    np.testing.assert_allclose(gradient, gate_gradient(), rtol=1e-5)
    assert "run the forward pass again" in refusal
