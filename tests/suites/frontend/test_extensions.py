"""MXLoadLib, with the library in tests/support/sample_extension."""

import json
from pathlib import Path

import mxnet as mx
import numpy as np
import pytest
from libraries import raised

from tools.build.paths import BUILD

LIBRARY = str(BUILD / "tests" / "libsample_extension.so")


def load():
    mx.library.load(LIBRARY, verbose=False)


def test_an_operator_computes_and_has_its_gradient(same):
    def run():
        load()
        a, b = mx.nd.array([1, 2]), mx.nd.array([10, 20])
        a.attach_grad()
        b.attach_grad()
        with mx.autograd.record():
            y = mx.nd.scaled_sum(a * 2, b, scale=3)
        y.backward(mx.nd.array([1, 5]))
        return [y, a.grad, b.grad]

    np.testing.assert_array_equal(same(run), [[32, 64], [2, 10], [3, 15]])


def test_an_operator_is_a_node_that_infers_saves_and_loads(emmex):
    def run():
        load()
        made = mx.sym.scaled_sum(mx.sym.var("a"), mx.sym.var("b"), scale=0.5, name="y")
        symbol = mx.sym.load_json(made.tojson())
        executor = symbol.simple_bind(mx.cpu(), a=(2,))
        return symbol.list_outputs(), executor.forward(a=mx.nd.ones(2), b=mx.nd.array([2, 4]))[0]

    names, output = emmex(run)
    assert (names, output.tolist()) == (["y_output"], [2, 3])


def test_a_state_lasts_and_an_input_is_changed(same):
    def run():
        load()
        symbol = mx.sym.counted(mx.sym.var("x"), mx.sym.var("total"))
        executor = symbol.bind(mx.cpu(), [mx.nd.zeros(1)], aux_states=[mx.nd.zeros(1)])
        calls = [executor.forward()[0].asscalar() for _ in range(3)]
        return [*map(int, calls), int(executor.aux_dict["total"].asscalar())]

    assert same(run) == [1, 2, 3, 3]


@pytest.mark.parametrize("is_static", [False, True])
def test_a_cached_op_keeps_a_state_only_with_static_shapes(same, is_static):
    def run():
        load()
        symbol = mx.sym.counted(mx.sym.var("x"), mx.sym.var("total"))
        function = mx.nd.CachedOp(symbol, [("static_alloc", True), ("static_shape", is_static)])
        arrays = mx.nd.zeros(1), mx.nd.zeros(1)
        return [int(function(*arrays).asscalar()) for _ in range(3)]

    assert same(run) == ([1, 2, 3] if is_static else [1, 1, 1])


@pytest.mark.parametrize("storage", ["csr", "row_sparse"])
def test_sparse_arrays_go_in_and_out(same, storage):
    def run():
        load()
        y = mx.nd.doubled(mx.nd.array([[0, 1], [0, 0], [2, 3]]).tostype(storage))
        return y.stype, y.asnumpy().tolist()

    assert same(run) == (storage, [[0, 2], [0, 0], [4, 6]])


def test_the_generators_follow_the_seed(emmex):
    def run():
        def draws(seed):
            mx.random.seed(seed)
            return [mx.nd.noise(mx.nd.zeros(1)).asscalar() for _ in range(2)]

        load()
        return [draws(seed) for seed in (1, 1, 2)]

    first, again, other = emmex(run)
    assert first == again != other
    assert first[0] != first[1]


def exponentials():
    return mx.sym.exp(mx.sym.exp(mx.sym.var("x") + 1)) * 2


def held(symbol):
    return [node for node in json.loads(symbol.tojson())["nodes"] if node["op"] == "held_exp"]


@pytest.mark.parametrize(
    ("backend", "options", "groups"),
    [
        ("by_marks", {}, 1),
        ("by_marks", {"apart": True}, 2),
        ("by_marks", {"reject": True}, 0),
        ("by_selector", {}, 1),
    ],
)
def test_a_partitioner_groups_nodes(same, backend, options, groups):
    def run():
        load()
        arguments = {"x": mx.nd.array([[-1, 0]])}
        symbol = exponentials().optimize_for(backend, arguments, **options)
        output = symbol.bind(mx.cpu(), arguments).forward()[0]
        return [sorted(node["attrs"].items()) for node in held(symbol)], output

    attributes, output = same(run)
    noted = [("__ext_dtype__", "[0]"), ("__ext_shape__", "[[1,2]]"), ("shown", "x")]
    assert attributes == [noted] * groups
    np.testing.assert_allclose(output, 2 * np.exp(np.exp([[0, 1]])), rtol=1e-6)


def test_a_pass_reads_the_arguments_and_adds_one(same):
    def run():
        load()
        arguments = {"x": mx.nd.array([-1])}
        symbol = exponentials().optimize_for("by_marks").optimize_for("add_offset", arguments)
        return sorted(arguments), symbol.bind(mx.cpu(), arguments).forward()[0]

    names, output = same(run)
    assert names == ["offset", "x"]
    np.testing.assert_allclose(output, [2 * (np.e - 1)], rtol=1e-6)


def test_failures_carry_the_librarys_messages(emmex):
    def run():
        load()
        x = mx.nd.ones(1)
        x.attach_grad()
        with mx.autograd.record():
            y = mx.nd.noise(x)
        return [
            raised(mx.nd.scaled_sum, x, x).message,
            raised(mx.nd.noise, x.astype("float64")).message,
            raised(y.backward).message,
            raised(exponentials().optimize_for, "add_offset").message,
        ]

    causes = ["needs a scale", "only float32", "no backward pass", "needs the arguments"]
    for message, cause in zip(emmex(run), causes):
        assert cause in message


def test_a_library_that_does_not_suit_is_refused(emmex):
    def run():
        Path("text.so").write_text("no library")
        mx.base._LIB.MXSetEnv(b"SAMPLE_NEEDS_VERSION", b"1")
        paths = [str(Path("text.so").resolve()), str(BUILD / "lib/libemmex.so"), LIBRARY]
        return [raised(mx.library.load, path).message for path in paths]

    causes = ["cannot load", "no function '_opVersion'", "this is version 10901"]
    for message, cause in zip(emmex(run), causes):
        assert cause in message
