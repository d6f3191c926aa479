"""Backends, partitioning, and the operator _CachedOp."""

import ctypes
import json

import mxnet as mx
import numpy as np
import pytest
from libraries import raised
from mxnet.base import _LIB, SymbolHandle, c_str_array, check_call


def grouped(symbol, operators):
    out = SymbolHandle()
    names = len(operators), c_str_array(operators)
    check_call(_LIB.MXBuildSubgraphByOpNames(symbol.handle, b"default", *names, ctypes.byref(out)))
    return mx.sym.Symbol(out)


def groups_in(symbol):
    """The operators in each of the symbol's subgraphs."""
    graphs = [node.get("subgraphs") for node in json.loads(symbol.tojson())["nodes"]]
    inner = [graph[0]["nodes"] for graph in graphs if graph]
    return [[node["op"] for node in nodes if node["op"] != "null"] for nodes in inner]


def diamond():
    first = mx.sym.exp(mx.sym.var("x", shape=(2, 3)))
    return mx.sym.BatchNorm(mx.sym.cos(first) + mx.sym.sin(first), name="norm")


def trained_once(symbol):
    """The outputs, the gradients and the states after a step, by name."""
    executor = symbol.simple_bind(mx.cpu())
    for name, array in sorted(executor.arg_dict.items()):
        array[:] = np.random.default_rng(len(name)).uniform(size=array.shape)
    outputs = executor.forward(is_train=True)
    executor.backward([mx.nd.arange(y.size).reshape(y.shape) for y in outputs])
    return [outputs, dict(sorted((executor.grad_dict | executor.aux_dict).items()))]


def test_a_group_never_closes_a_cycle(same):
    def run():
        symbol = grouped(diamond(), ["exp", "sin", "elemwise_add", "BatchNorm"])
        assert symbol.list_auxiliary_states() == ["norm_moving_mean", "norm_moving_var"]
        return sorted(op for group in groups_in(symbol) for op in group), len(groups_in(symbol))

    assert same(run) == (["BatchNorm", "elemwise_add", "exp", "sin"], 2)


def random_graph(draws):
    values = [mx.sym.var("x", shape=(2, 3)), mx.sym.var("y", shape=(2, 3))]
    for _ in range(draws.integers(3, 14)):
        a, b = (values[-min(draws.geometric(0.4), len(values))] for _ in "ab")
        steps = [mx.sym.sin(a), mx.sym.tanh(a), a + b, a * b, mx.sym.BatchNorm(a, eps=0.5)]
        values.append(steps[draws.integers(len(steps))])
    return mx.sym.Group([values[-1], values[draws.integers(2, len(values))]])


def test_any_partition_trains_as_its_graph_does(emmex):
    def run():
        pairs = []
        for seed in range(40):
            draws = np.random.default_rng(seed)
            symbol = random_graph(draws)
            names = draws.choice(["sin", "tanh", "_plus", "elemwise_mul", "BatchNorm"], 3).tolist()
            parts = mx.sym.load_json(grouped(symbol, names).tojson())
            pairs.append((len(groups_in(parts)), trained_once(symbol), trained_once(parts)))
        return pairs

    pairs = emmex(run)
    assert sum(groups for groups, *_ in pairs) > len(pairs)
    for _, (outputs, named), (new_outputs, new_named) in pairs:
        assert list(named) == list(new_named)
        for old, new in zip([*outputs, *named.values()], [*new_outputs, *new_named.values()]):
            np.testing.assert_allclose(new, old, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("suffix", ["", "V2"])
def test_a_default_backend_groups_the_operators_that_were_set(emmex, suffix):
    def run():
        names = 2, c_str_array(["exp", "cos"])
        check_call(getattr(_LIB, "MXSetSubgraphPropertyOpNames" + suffix)(b"default_v2", *names))
        made = [diamond().optimize_for("default_v2"), diamond().get_backend_symbol("default_v2")]
        check_call(getattr(_LIB, "MXRemoveSubgraphPropertyOpNames" + suffix)(b"default_v2"))
        return [*map(groups_in, made), raised(diamond().optimize_for, "default_v2").message]

    first, second, message = emmex(run)
    assert first == second == [["exp", "cos"]]
    assert "no operators to group" in message


def test_stocks_backends_are_known_and_others_are_not(emmex):
    def run():
        same_graph = [diamond().optimize_for(name) for name in ("MKLDNN", "ONEDNN", "static_shape")]
        outputs = [trained_once(symbol)[0] for symbol in (diamond(), *same_graph)]
        return outputs, raised(diamond().optimize_for, "TensorRT").message

    (wanted, *others), message = emmex(run)
    np.testing.assert_allclose(others, [wanted] * 3, rtol=1e-6)
    assert "there is no backend 'TensorRT'" in message


def test_a_cached_op_may_hold_what_no_plan_can(emmex):
    def run():
        inner = mx.sym.contrib.boolean_mask(mx.sym.var("x") * 2, mx.sym.var("mask"))
        x = mx.nd.array([1, 2, 3])
        x.attach_grad()
        with mx.autograd.record():
            y = mx.nd._internal._CachedOp(x, mx.nd.array([1, 0, 1]), subgraph=inner.tojson())
        y.backward()
        return y.asnumpy().tolist(), x.grad.asnumpy().tolist()

    assert emmex(run) == ([2, 6], [2, 0, 2])
