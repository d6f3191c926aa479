"""Autograd, CachedOp and operators of the host language through the C API."""

from concurrent.futures import ThreadPoolExecutor

import mxnet as mx
import numpy as np
import pytest
from libraries import raised
from mxnet import autograd


def variable(*values, grad_req="write"):
    x = mx.nd.array(values)
    x.attach_grad(grad_req)
    return x


@pytest.mark.parametrize("grad_req", ["write", "add"])
def test_a_retained_graph_serves_twice(same, grad_req):
    def twice():
        x = variable(1, 2, 3, grad_req=grad_req)
        with autograd.record():
            y = (x[1:] * x[:2]).reshape((2, 1)).exp()
        y.backward(retain_graph=True)
        y.backward(mx.nd.array([[2], [3]]))
        return x.grad, x._fresh_grad, raised(y.backward).kind

    same(twice)


def test_gradients_of_any_order(emmex):
    def derivatives():
        x, results = variable(2), []
        with autograd.record():
            y = x**4
            for _ in range(4):
                (y,) = autograd.grad(y, [x], create_graph=True)
                results.append(y.asscalar())
        return results

    assert emmex(derivatives) == pytest.approx([32, 48, 48, 24])


def test_the_modes_belong_to_a_thread(same):
    def modes():
        def current():
            return autograd.is_recording(), autograd.is_training()

        with autograd.record(), ThreadPoolExecutor(1) as pool:
            with autograd.predict_mode():
                inner = current()
            return current(), inner, pool.submit(current).result()

    same(modes)


def test_the_recorded_symbol_computes_the_same(same):
    def replay():
        x = variable(1, 2)
        with autograd.record():
            y = mx.nd.tanh(x * x + 1)
        symbol = autograd.get_symbol(y)
        return len(symbol.list_arguments()), symbol.bind(mx.cpu(), [x]).forward()

    same(replay)


def test_a_function_gives_its_own_gradient(same):
    def differentiate():
        class Pair(autograd.Function):
            def forward(self, a, b):
                self.save_for_backward(a, b)
                return a * b, a - b

            def backward(self, product, difference):
                a, b = self.saved_tensors
                return 10 * product * b + difference, product * a

        x, y = variable(1, 2), variable(3, 4)
        with autograd.record():
            total = mx.nd.add_n(*Pair()(x * 2, y))
        total.backward()
        return total, x.grad, y.grad

    same(differentiate)


def register_scale():
    class Scale(mx.operator.CustomOp):
        def __init__(self, factor):
            self.factor = factor

        def forward(self, is_train, req, in_data, out_data, aux):
            if self.factor < 0:
                raise ValueError("negative")
            aux[0] += 1
            self.assign(out_data[0], req[0], in_data[0].asnumpy() * self.factor + is_train)

        def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
            self.assign(in_grad[0], req[0], out_grad[0] * self.factor * in_data[0])

    @mx.operator.register("scale")
    class ScaleProperty(mx.operator.CustomOpProp):
        def __init__(self, factor):
            super().__init__(need_top_grad=True)
            self.factor = float(factor)

        def list_auxiliary_states(self):
            return ["calls"]

        def infer_shape(self, in_shape):
            return in_shape, in_shape, [(1,)]

        def create_operator(self, ctx, shapes, dtypes):
            return Scale(self.factor)


def test_a_custom_operator_runs_eagerly_and_in_a_graph(same):
    def run():
        register_scale()
        x, calls = variable(1, 2), mx.nd.zeros(1)
        with autograd.record():
            y = mx.nd.Custom(x + 1, calls, op_type="scale", factor=3)
        y.backward()
        net = mx.sym.Custom(mx.sym.var("x") + 1, op_type="scale", factor=2, name="s") * 5
        executor = net.simple_bind(mx.cpu(), x=(2,), grad_req="add")
        for _ in range(2):
            executor.forward(is_train=True, x=x)
            executor.backward(mx.nd.ones(2))
        mx.nd.waitall()
        return y, x.grad, calls, executor.outputs, executor.grad_dict, executor.aux_dict

    same(run)


def test_a_custom_operators_exception_becomes_an_error(same):
    def fail():
        def call():
            mx.nd.Custom(mx.nd.ones(1), mx.nd.zeros(1), op_type="scale", factor=-1).wait_to_read()

        register_scale()
        return raised(call).kind, mx.nd.ones(1)

    same(fail)


def test_custom_operators_leave_nothing_behind(emmex):
    def growth():
        register_scale()
        before = len(mx.operator._registry.ref_holder)
        for _ in range(5):
            mx.nd.Custom(mx.nd.ones(1), mx.nd.zeros(1), op_type="scale", factor=1)
        mx.nd.waitall()
        return len(mx.operator._registry.ref_holder) - before

    assert emmex(growth) == 0


def dense_function(flags=()):
    x = mx.sym.FullyConnected(mx.sym.var("x"), num_hidden=2, no_bias=True, name="fc")
    return mx.nd.CachedOp(mx.sym.Activation(x, act_type="tanh", name="act"), flags)


@pytest.mark.parametrize("flags", [[], [("static_alloc", True), ("inline_limit", 0)]])
def test_a_cached_op_is_recorded(same, flags):
    def differentiate():
        function, weight = dense_function(flags), variable([0.1, 0.2], [0.3, 0.4])
        out = mx.nd.zeros((1, 2))
        function(mx.nd.ones((1, 2)), weight, out=out)
        with autograd.record():
            y = function(function(mx.nd.ones((3, 2)), weight), weight)
        y.backward()
        return out, y, weight.grad, raised(dense_function, [("no_such_flag", 1)]).kind

    same(differentiate)


def test_threads_share_a_cached_op(emmex):
    def from_threads():
        function, weight = dense_function(), mx.nd.full((2, 2), 0.001)

        def call(rows):
            return function(mx.nd.full((rows, 2), rows), weight).asnumpy()

        with ThreadPoolExecutor(8) as pool:
            return list(pool.map(call, [1 + i % 20 for i in range(200)]))

    for result in emmex(from_threads):
        np.testing.assert_allclose(result, np.tanh(0.002 * len(result)), rtol=1e-5)


@pytest.mark.parametrize("monitor_all", [False, True])
def test_a_hook_sees_each_node(same, monitor_all):
    def watch():
        def note(name, op, handle):
            seen.append((name, op, mx.nd.NDArray(mx.base.NDArrayHandle(handle)).copy()))

        function, seen = dense_function(), []
        function._register_op_hook(note, monitor_all)
        function(mx.nd.ones((1, 2)), mx.nd.ones((2, 2))).wait_to_read()
        return seen

    same(watch)


def test_an_assignment_keeps_its_gradient_or_is_refused(emmex):
    def assign():
        x, y = mx.nd.ones((2, 2)), variable(1, 2)
        with autograd.record():
            refusals = [raised(y.copyto, view).message for view in (x[0], mx.nd.ones((1, 2))[0])]
            x[0] = y
            total = (3 * x).sum()
        total.backward()
        return y.grad.asnumpy().tolist(), ["into a view" in message for message in refusals]

    assert emmex(assign) == ([3, 3], [True, True])
