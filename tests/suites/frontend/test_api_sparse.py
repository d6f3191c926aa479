"""Sparse arrays: their parts, their files, and operators with their storage and gradients."""

import pickle
import resource
from pathlib import Path

import mxnet as mx
import numpy as np
import pytest
from libraries import raised
from mxnet import autograd

KINDS = ["csr", "row_sparse"]


def matrix(kind, seed=0, shape=(6, 5)):
    draws = np.random.RandomState(seed)
    values = draws.uniform(0.1, 0.9, shape) * (draws.rand(*shape) < 0.5)
    values[draws.rand(shape[0]) < 0.4] = 0
    return mx.nd.array(values).tostype(kind)


def parts(array):
    indptr = [array.indptr] if array.stype == "csr" else []
    return [array.stype, array.shape, array.data, array.indices, *indptr]


@pytest.mark.parametrize("kind", KINDS)
def test_parts_and_files_are_stocks(same, kind):
    def round_trips():
        x = matrix(kind)
        arrays = [x, x.astype("float64")]
        mx.nd.waitall()  # Stock writes the count of stored values before it waits for them.
        mx.nd.save("file", arrays)
        copies = [x, x.copyto(mx.cpu(1)), *mx.nd.load("file"), pickle.loads(pickle.dumps(x))]
        return [parts(copy) for copy in copies], Path("file").read_bytes()

    same(round_trips)


CASES = [
    ("mx.nd.square(a)", "csr row_sparse"),
    ("mx.nd.exp(a)", "csr row_sparse"),
    ("a * 3", "csr row_sparse"),
    ("a + 1", "csr row_sparse"),
    ("mx.nd.clip(a, -1, 0.5)", "csr row_sparse"),
    ("a < 0.5", "csr row_sparse"),
    ("mx.nd.elemwise_sub(a, b)", "csr,csr row_sparse,row_sparse default,csr row_sparse,default"),
    ("mx.nd.elemwise_mul(a, b)", "csr,csr row_sparse,row_sparse default,csr row_sparse,default"),
    ("mx.nd.add_n(a, b, a)", "row_sparse,row_sparse"),
    ("mx.nd.broadcast_mul(a, b[0])", "csr,default"),
    ("mx.nd.dot(a, b.T)", "csr,default"),
    ("mx.nd.dot(a, b, transpose_a=True)", "csr,default csr,row_sparse"),
    ("mx.nd.dot(a, b, transpose_b=True)", "default,csr"),
    ("mx.nd.dot(a, b, transpose_b=True, forward_stype='default')", "default,csr csr,csr"),
    ("mx.nd.sparse.retain(a, mx.nd.array([0, 2, 3]))", "row_sparse"),
    ("mx.nd._internal._square_sum(a, axis=1, keepdims=True)", "row_sparse"),
    ("mx.nd._internal._square_sum(a, axis=0)", "row_sparse"),
    ("mx.nd.slice(a, begin=(1, 1), end=(5, 4))", "csr"),
    ("mx.nd.concat(a, b, dim=0)", "csr,csr"),
    ("mx.nd.norm(a)", "csr row_sparse"),
    ("mx.nd.cast_storage(a, 'csr')", "default"),
]
ROWS = [(formula, kinds.split(",")) for formula, choices in CASES for kinds in choices.split()]


def evaluate(formula, kinds):
    operands = dict(zip("ab", (matrix(kind, seed) for seed, kind in enumerate(kinds))))
    return eval(formula, {"mx": mx, **operands})


@pytest.mark.parametrize(("formula", "kinds"), ROWS, ids=str)
def test_values_and_storage_are_stocks(same, formula, kinds):
    same(lambda: (evaluate(formula, kinds), evaluate(formula, kinds).stype))


@pytest.mark.parametrize("head_kind", ["default", "row_sparse"])
@pytest.mark.parametrize(("formula", "kinds"), ROWS, ids=str)
def test_gradients_are_those_of_dense_arrays(emmex, formula, kinds, head_kind):
    def gradients(kinds, head_kind):
        operands = dict(zip("ab", (matrix(kind, seed) for seed, kind in enumerate(kinds))))
        for operand in operands.values():
            operand.attach_grad()
        with autograd.record():
            result = eval(formula, {"mx": mx, **operands})
        result.backward(matrix(head_kind, 7, result.shape))
        return [operand.grad for operand in operands.values()]

    dense = emmex(gradients, ["default"] * len(kinds), "default")
    np.testing.assert_allclose(emmex(gradients, kinds, head_kind), dense, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("kind", ["default", "row_sparse"])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("sgd", {"wd": 0.1}),
        ("sgd", {"wd": 0.1, "momentum": 0.9}),
        ("sgd", {"wd": 0.1, "momentum": 0.9, "lazy_update": False}),
        ("adam", {"wd": 0.1}),
        ("adagrad", {}),
    ],
    ids=str,
)
def test_updates_are_lazy_as_stocks(same, name, options, kind):
    def update():
        weight = (matrix("default") + 1).tostype(kind)
        updater = mx.optimizer.get_updater(mx.optimizer.create(name, **options))
        for seed in range(3):
            updater(0, matrix("row_sparse", seed), weight)
        return weight

    same(update)


@pytest.mark.parametrize("hybrid", [False, True])
def test_an_embedding_sends_its_gradient_to_few_rows(same, hybrid):
    def differentiate():
        layer = mx.gluon.nn.Embedding(10, 2, sparse_grad=True)
        layer.initialize(mx.init.One())
        layer.hybridize(hybrid)
        with autograd.record():
            y = layer(mx.nd.array([[7, 1], [7, 3]])) * mx.nd.arange(8).reshape(2, 2, 2)
        y.backward()
        return parts(layer.weight.grad())

    same(differentiate)


def test_an_executor_infers_storage(same):
    def run():
        x, w = mx.sym.var("x", stype="csr"), mx.sym.var("w", stype="row_sparse")
        net = mx.sym.Group([mx.sym.tanh(mx.sym.dot(x, w)), x * 2])
        executor = net.simple_bind(mx.cpu(), {"w": "write"}, x=(6, 5), w=(5, 3))
        executor.forward(is_train=True, x=matrix("csr"), w=matrix("row_sparse", 1, (5, 3)))
        executor.backward([mx.nd.ones((6, 3)), mx.nd.ones((6, 5))])
        arrays = [*executor.outputs, executor.grad_dict["w"]]
        return arrays, [array.stype for array in arrays]

    same(run)


def test_the_store_pulls_chosen_rows(same):
    def pull():
        store, out = mx.kv.create(), mx.nd.sparse.zeros("row_sparse", (6, 5))
        store.init("w", matrix("row_sparse"))
        store.push("w", [matrix("row_sparse", 1), matrix("row_sparse", 2)])
        store.row_sparse_pull("w", out, row_ids=mx.nd.array([[4, 0], [4, 2]]))
        return parts(out)

    same(pull)


def test_memory_follows_the_stored_values(emmex):
    def train():
        rows, before = 10**10, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        ids = mx.nd.array([5, rows - 1], dtype="int64")
        x = mx.nd.sparse.csr_matrix(([2.0, 3.0], ids, [0, 1, 2]), shape=(2, rows))
        weight = mx.nd.sparse.row_sparse_array((mx.nd.ones((2, 4)), ids), shape=(rows, 4))
        state = mx.nd.sparse.zeros("row_sparse", weight.shape)
        weight.attach_grad()
        with autograd.record():
            looked_up = mx.nd.Embedding(ids, weight, rows, 4, sparse_grad=True)
            y = mx.nd.dot(x * 2 + x, weight * 2) + looked_up
        y.backward()
        mx.nd.sgd_mom_update(weight, weight.grad, state, lr=1, momentum=0.9, out=weight)
        growth_kib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
        return weight.data[:, 0], growth_kib

    values, growth_kib = emmex(train)
    assert values.tolist() == [1 - 13, 1 - 19]
    assert growth_kib < 100_000


def test_a_product_stores_only_shared_columns_in_order(emmex):
    def product():
        a = mx.nd.sparse.csr_matrix(([1, 2, 3, 4], [0, 2, 5, 6], [0, 4]), shape=(1, 7))
        b = mx.nd.sparse.csr_matrix(([5, 6, 7], [6, 3, 2], [0, 3]), shape=(1, 7))
        return (a * b).indices, (a * b).data

    assert [part.tolist() for part in emmex(product)] == [[2, 6], [14, 20]]


@pytest.mark.parametrize(
    ("indices", "indptr", "cause"),
    [
        ([0, 1], [0, 2], "needs 3 entries in indptr"),
        ([0, 1], [0, 3, 2], "must rise"),
        ([0, 10], [0, 1, 2], "index 10 is out of range"),
        ([1, 1], [0, 2, 2], "one index twice"),
        ([0], [0, 1, 1], "1 indices, but values of shape (2,)"),
    ],
)
def test_a_malformed_array_is_refused(emmex, indices, indptr, cause):
    def use():
        x = mx.nd.sparse.csr_matrix(([1, 2], indices, indptr), shape=(2, 10))
        return [raised(mx.nd.dot, x, mx.nd.ones((10, 1))).message, raised(x.asnumpy).message]

    assert [cause in message for message in emmex(use)] == [True, True]


def test_going_through_dense_warns_once(emmex):
    script = """
        import os, mxnet as mx
        os.dup2(1, 2)
        x = mx.nd.ones((2, 2)).tostype("csr")
        mx.nd.square(x).asnumpy(), mx.nd.exp(x), mx.nd.cos(x)
    """
    (line,) = emmex.script(script).splitlines()
    assert "exp has no sparse kernel" in line


def test_a_custom_operator_chooses_its_storage(same):
    def run():
        class Double(mx.operator.CustomOp):
            def forward(self, is_train, req, in_data, out_data, aux):
                self.assign(out_data[0], req[0], in_data[0] * 2)

            def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
                seen.extend(type(array).__name__ for array in (in_data[0], in_grad[0]))
                self.assign(in_grad[0], req[0], mx.nd.elemwise_mul(in_data[0], out_grad[0]))

        @mx.operator.register("double")
        class DoubleProperty(mx.operator.CustomOpProp):
            def infer_storage_type(self, in_stype):
                return in_stype, in_stype, []

            def infer_storage_type_backward(self, ograd, inputs, outputs, igrad, aux):
                return ograd, inputs, outputs, inputs, []

            def create_operator(self, ctx, shapes, dtypes):
                return Double()

        x, seen = matrix("csr"), []
        x.attach_grad()
        with autograd.record():
            y = mx.nd.Custom(x, op_type="double")
        y.backward(mx.nd.ones(y.shape))
        return parts(y), parts(x.grad), seen

    same(run)
