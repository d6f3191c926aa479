"""Nodes that hold subgraphs, and outputs whose shape depends on the data."""

import mxnet as mx
import pytest
from libraries import assert_same


def scan():
    w = mx.sym.tanh(mx.sym.var("w"))

    def step(item, states):
        state = mx.sym.tanh(item * w + states[0])
        return state * 2, [state]

    outputs, states = mx.sym.contrib.foreach(step, mx.sym.var("x"), [mx.sym.var("s")])
    return mx.sym.Group([outputs, *states])


def repeat():
    outputs, states = mx.sym.contrib.while_loop(
        lambda s: s.sum() < 20,
        lambda s: ([s * mx.sym.var("x").sum(0)], [s + mx.sym.var("w")]),
        [mx.sym.var("s")],
        max_iterations=50,
    )
    return mx.sym.Group([outputs[0].slice_axis(0, 0, 2), *states])


def branch():
    x, w, s = map(mx.sym.var, "xws")
    return mx.sym.contrib.cond(x.sum() > 0, lambda: w * x.sum(0), lambda: s * s)


def run(json, sign):
    symbol = mx.sym.load_json(json)
    arrays = {"x": sign * mx.nd.arange(6).reshape(3, 2) / 5, "w": mx.nd.array([1, 2])}
    arrays["s"] = mx.nd.array([0.5, -0.5])
    inputs = [arrays[name] for name in symbol.list_arguments()]
    executor = symbol.bind(mx.cpu(), inputs, [array.zeros_like() for array in inputs])
    outputs = executor.forward(is_train=True)
    executor.backward([output.ones_like() for output in outputs])
    return outputs, executor.grad_arrays


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("make", ["scan", "branch"])
def test_each_library_runs_the_others_graph(both, same, make, sign):
    for json in both(lambda name: globals()[name]().tojson(), make):
        same(run, json, sign)


def test_a_while_loop_counts_every_step_in_the_gradient(both):
    for json in both(lambda: repeat().tojson()):
        (stocks, _), (outputs, gradients) = both(run, json, 1)
        assert_same(outputs, stocks)
        # Seven steps add w, and the second step's output holds it times x's column sums.
        assert gradients[2] == pytest.approx([7 + 1.2, 7 + 1.8])


def test_shapes_flow_through_a_body(same):
    same(lambda: scan().infer_shape(x=(3, 2)))


def test_a_branch_that_is_not_taken_gets_zeros(emmex):
    def both_ways():
        executor = branch().simple_bind(mx.cpu(), x=(1,), w=(1,), s=(1,))
        gradients = []
        for x in (3, -1):
            executor.forward(is_train=True, x=mx.nd.array([x]), s=mx.nd.array([2]))
            executor.backward()
            gradients.append([executor.grad_dict[name].asscalar() for name in "ws"])
        return gradients

    assert emmex(both_ways) == [[3, 0], [0, 4]]


def test_an_executors_output_may_change_its_shape(emmex):
    def select():
        net = mx.sym.contrib.boolean_mask(mx.sym.var("x"), mx.sym.var("mask")) * 2
        executor = net.simple_bind(mx.cpu(), {"x": "write"}, x=(3,), mask=(3,))
        results = []
        for mask in ([1, 0, 1], [0, 1, 0]):
            executor.forward(is_train=True, x=mx.nd.arange(3), mask=mx.nd.array(mask))
            executor.backward()
            results += [
                executor.outputs[0].asnumpy().tolist(),
                executor.grad_dict["x"].asnumpy().tolist(),
            ]
        return results

    assert emmex(select) == [[0, 4], [2, 0, 2], [2], [0, 2, 0]]
