"""The packed functions of 2.0's frontend, eager and hybridized, against stock's results."""

import math
from fractions import Fraction

import mxnet as mx
import numpy as onp
import pytest
from libraries import assert_same
from mxnet import np, npx
from mxnet._ffi.function import list_global_func_names

UNARY = """abs arccos arccosh arcsin arcsinh arctan arctanh cbrt ceil copy cos cosh deg2rad
degrees exp expm1 fix floor isfinite isinf isnan isneginf isposinf log log10 log1p log2
logical_not negative rad2deg radians reciprocal rint sign sin sinh sqrt square tan tanh trunc"""
BINARY = """add arctan2 copysign equal floor_divide fmax fmin fmod greater greater_equal hypot
ldexp less less_equal logaddexp logical_and logical_or logical_xor maximum minimum mod multiply
not_equal power subtract true_divide"""
BITWISE = "bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor gcd lcm"
REDUCING = "all amax amin any argmax argmin max mean min prod sum"
# x is (2, 3), v is (3,), m is positive definite, n holds int32, and t is (2, 2, 4, 4).
FORMULAS = [
    *(f"np.{name}(x)" for name in UNARY.split()),
    *(f"np.{name}(x, v), np.{name}(x, 2), np.{name}(1.5, x)" for name in BINARY.split()),
    *(f"np.{name}(n, n), np.{name}(n, 2), np.{name}(3, n)" for name in BITWISE.split()),
    *(
        f"np.{name}(x), np.{name}(n, axis=0), np.{name}(x, axis=-1, keepdims=True)"
        for name in REDUCING.split()
    ),
    *(
        f"np.{name}(5), np.{name}(4, 'float64')"
        for name in ("blackman", "hamming", "hanning", "identity")
    ),
    *(
        f"np.{name}([x, x * 2])"
        for name in ["column_stack", "concatenate", "dstack", "hstack", "stack", "vstack"]
    ),
    *(f"np.atleast_{rank}d(v), *np.atleast_{rank}d(x, v)" for rank in (1, 2, 3)),
    *(
        f"np.linalg.{name}(m)"
        for name in ["cholesky", "det", "eigvalsh", "inv", "matrix_rank", "norm"]
    ),
    "mx.nd.np.dstack([x, x * 2])",
    "np.bitwise_not(n), n + 0.5, n * 2, n / 2, n / n, n + x, np.sqrt(n)",
    "np.arange(5), np.arange(1, 7, 2, 'int32'), np.linspace(0, 1, 4, False), np.logspace(0, 2, 3)",
    "np.zeros((2, 1)), np.ones(3, 'int8'), np.full((2,), 7), np.full(1, 0.5), np.full_like(n, 4)",
    "np.eye(2, 3, 1), np.indices((2, 3)), np.tri(3, 2), *np.tril_indices(3, 1)",
    "*np.tril_indices(2, 0, -1)",
    "np.argsort(x), np.argsort(x, None), np.sort(x, 0), np.sort(x, descending=True)",
    "np.around(x, 1), np.clip(x, None, 0.5), np.clip(x, 0.3, None), np.nan_to_num(x / 0, posinf=9)",
    "*np.array_split(v, 2), *np.split(x, [1], 1), *np.hsplit(x, 3), *np.vsplit(x, 2)",
    "*np.dsplit(t, [1])",
    "np.average(x, 1, v), *np.average(x, returned=True), np.cumsum(x), np.cumsum(n, 0, 'float32')",
    "np.bincount(n.astype('int64')), np.bincount(n, v, 7), np.std(x), np.std(x, 0, ddof=1)",
    "np.var(x, -1, keepdims=True)",
    "np.broadcast_to(v, (2, 3)), np.expand_dims(v, 0), np.squeeze(x[:1]), np.reshape(x, (3, -1))",
    "np.cross(x, x[::-1]), np.dot(x, v), np.kron(x, v), np.matmul(x, m)",
    "np.einsum('ij,j->i', x, v)",
    "np.tensordot(x, m, 1), np.tensordot(t, t, ((0, 2), (1, 3))), np.tensordot(x, x, (0, 0))",
    "np.delete(x, 1, 1), np.delete(v, slice(0, 2)), np.delete(t, n.astype('int64')[:1], 2)",
    "np.diag(m, 1), np.diagflat(v), np.diagonal(t, 0, 2, 3), np.trace(m), np.tril(m)",
    "np.triu(m, 1)",
    "np.diff(x), np.ediff1d(x, 7, v), np.ediff1d(x, v), np.ediff1d(x, v, x)",
    "np.ediff1d(x, to_begin=1)",
    "np.flip(x), np.flip(x, 0), np.roll(x, 1), np.roll(x, (1, 2), (0, 1)), np.rot90(x)",
    "np.tile(v, 2)",
    "np.moveaxis(t, 0, 2), np.rollaxis(t, 2), np.transpose(x), np.transpose(t, (1, 3, 0, 2))",
    "np.interp(x, np.sort(v), v), np.interp(0.5, np.sort(v), v), np.polyval(v, x)",
    "np.pad(x, ((1, 0), (2, 1)), constant_values=3), np.pad(x, ((1, 1), (0, 2)), 'reflect')",
    "np.percentile(x, 30), np.percentile(x, v * 100, 1)",
    "np.quantile(x, 0.5, interpolation='lower')",
    "np.repeat(x, 2), np.repeat(x, [1, 0, 2], 1), np.take(t, n, 2), np.take(x, n, mode='wrap')",
    "np.unique(n), *np.unique(n, True, True, True), *np.unravel_index(n, (2, 2))",
    "np.where(x > 0.5, x, v), np.where(x > 0.5, x, 2), np.where(x > 0.5, 1, x)",
    "np.where(x > 0.5, 1, 2)",
    "np.abs(np.linalg.eigh(m)[1]), np.sort(np.linalg.eigvals(m)), np.sort(np.linalg.eig(m)[0])",
    "*np.linalg.qr(x), *np.linalg.slogdet(m), np.linalg.svd(x)[1], *np.linalg.lstsq(x.T, v, None)",
    "np.linalg.solve(m, v), np.linalg.tensorinv(m, 1), np.linalg.tensorsolve(m, v)",
    "np.linalg.norm(x, 1, 1), np.linalg.norm(m, 'nuc'), np.linalg.matrix_rank(m, v[0])",
    "np.linalg.pinv(x, v[0] / 9)",
    "npx.activation(x, 'softrelu'), npx.leaky_relu(x - 1), npx.leaky_relu(-x, v, 'prelu')",
    "npx.dropout(x)",
    "npx.arange_like(x), npx.arange_like(x, 2, 3, axis=1), npx.broadcast_like(x[:1], x)",
    "npx.batch_dot(t, t, True)",
    "npx.batch_norm(x, v, v, v, v + 1, fix_gamma=False), npx.layer_norm(x, v, v)",
    "npx.group_norm(t, v[:2], v[1:], 1)",
    "npx.convolution(t, t, v[:2], (4, 4), num_filter=2)",
    "npx.deconvolution(t, t * 2, None, (4, 4), num_filter=2, no_bias=True)",
    "npx.embedding(n - 1, m, 3, 3), npx.one_hot(n, 4), npx.pick(m, n - 1), npx.topk(x, k=2)",
    "*npx.topk(x, ret_typ='both')",
    "npx.fully_connected(x, m, v, 3, False)",
    "npx.pooling(t, (2, 2), (2, 2), (1, 1), 'avg', count_include_pad=False)",
    "npx.softmax(x), npx.softmax(m, n, use_length=True), npx.log_softmax(x, 0, temperature=2.0)",
    "npx.masked_softmax(x, x > 0.1), npx.masked_log_softmax(x, x > 0.1)",
    "npx.rnn(*steps_of(x, t, v), None, None, 'rnn_tanh', 1, 1)",
    "*npx.while_loop(lambda y: y.sum() < 9, lambda y: (y, y * 2), [v], 9)[1]",
    "npx.cond(lambda y: y.sum() > 0, lambda y: y * 2, lambda y: y - 1, [v])",
    "npx.foreach(lambda item, total: (item * total, total + item), x, v)[0]",
]
# Stock crashes on most of these, fails, or truncates to an integer.
AS_IN_NUMPY = [
    "np.interp(np.arange(7) / 2, np.arange(4), np.array([1, 2, np.inf, 4]))",
    "np.linalg.pinv(m), np.cross(x, v), np.std(n), np.var(n, axis=0)",
    "*np.histogram(x, 3, (0, 1)), *np.histogram(x, np.sort(v))",
    "np.insert(x, 1, 9, 1), np.insert(v, slice(0, 2), v[:2])",
    "np.insert(t, n.astype('int64'), 5.0, 2)",
]
EAGER = [
    "*np.nonzero(x > 0.5), np.shares_memory(x, x[0]), np.shares_memory(x, v)",
    "*np.diag_indices_from(m)",
    "np.add(x, v, out=x) is x, x, np.sin(v, out=v) is v, v, np.fill_diagonal(m, [1, 2]), m",
    "np.array(npx.random.uniform_n(x, 1, 4).shape)",
    "np.array(npx.random.normal_n(0, v, (1, 2)).shape)",
    "x[x > 0.5], x[1, ::2], t[n % 2], m[n - 1, n % 2], x[None, ..., 1]",
]
RANDOM = [
    "choice(5, 9)",
    "choice(v, 2, False, v / v.sum())",
    "exponential(x)",
    "gamma(x, 2)",
    "gumbel(v, x)",
    "laplace(0, x)",
    "logistic(size=2)",
    "multinomial(9, [0.5, 0.5], 2)",
    "normal(x, 1, (4, 2, 3))",
    "pareto(x)",
    "power(2, 3)",
    "randint(7, size=2)",
    "rayleigh(v)",
    "shuffle(x)",
    "uniform(x, x, dtype='float64')",
    "weibull(2.0, (1, 2))",
]


def operands():
    generator = onp.random.default_rng(0)
    x, v, t = (generator.uniform(0.1, 0.9, shape) for shape in ((2, 3), 3, (2, 2, 4, 4)))
    values = [x, v, x.T @ x + onp.eye(3), t]
    return [*(np.array(each, "float32") for each in values), np.array([3, 1, 3], "int32")]


def steps_of(x, t, v):
    """An RNN's data, weights and state."""
    return x.reshape(2, 3, 1), t.reshape(-1)[:4], v.reshape(1, 3, 1)


def evaluated(formula, is_hybrid):
    """It also gives the names of the packed functions that it calls."""
    called = set()
    call = mx._ffi.function.Function.__call__
    mx._ffi.function.Function.__call__ = lambda f, *a: (called.add(f.__name__), call(f, *a))[1]

    def compute(x, v, m, t, n):
        return eval(f"[{formula}]", globals(), {"x": x, "v": v, "m": m, "t": t, "n": n})

    block = mx.gluon.nn.HybridLambda(compute)
    block.hybridize(is_hybrid)
    return list(block(*operands())), called


@pytest.fixture(scope="module")
def called():
    return set()


@pytest.mark.parametrize("formula", FORMULAS + EAGER)
def test_results(stock, emmex, called, formula):
    wanted, _ = stock(evaluated, formula, False)
    for is_hybrid in (False, True) if formula in FORMULAS else (False,):
        ours, names = emmex(evaluated, formula, is_hybrid)
        assert_same(ours, wanted, rtol=1e-4, atol=1e-5)
        called.update(names)


@pytest.mark.parametrize("formula", AS_IN_NUMPY)
def test_results_that_stock_lacks(emmex, called, formula):
    arrays = dict(zip("xvmtn", emmex(operands), strict=True))
    ours, names = emmex(evaluated, formula, False)
    for mine, wanted in zip(ours, eval(f"[{formula}]", {"np": onp, **arrays}), strict=True):
        onp.testing.assert_allclose(mine, wanted, rtol=1e-4, atol=1e-5)
    called.update(names)


def test_arange_with_numpys_default_dtypes(emmex):
    def dtypes():
        with mx.util.np_default_dtype(True):
            return [np.arange(3, 7, step).dtype.name for step in (2, 0.5)]

    assert emmex(dtypes) == ["int64", "float64"]


def test_two_imports_of_the_same_memory_share_it(same):
    def answers():
        memory = onp.ones(8, "float32")
        parts = [npx.from_numpy(part) for part in (memory[:4], memory[2:], memory[4:])]
        return [bool(np.shares_memory(parts[0], other)) for other in parts[1:]]

    assert same(answers) == [True, False]


def test_stocks_graphs_open_in_spite_of_its_slips(stock, emmex):
    formula = (
        "np.sort(x), np.argsort(x), np.around(x, 1), np.hstack([x, x]), np.full((2,), 7) * v[0]"
    )

    def traced():
        block = mx.gluon.nn.HybridLambda(lambda x, v: eval(formula))
        block.hybridize()
        return block(*operands()[:2]), block._cached_graph[1].tojson()

    def run(text):
        arguments = dict(zip(("data0", "data1"), operands()))
        return mx.sym.fromjson(text)._bind(mx.cpu(), arguments).forward()

    wanted, text = stock(traced)
    assert_same(emmex(run, text), list(wanted))


@pytest.mark.parametrize("call", RANDOM)
def test_draws_have_stocks_shape_and_dtype(both, called, call):
    (stocks, _), (ours, names) = both(evaluated, f"np.random.{call}", False)
    assert_same(*([onp.zeros_like(x) for x in each] for each in (ours, stocks)))
    called.update(names)


def test_the_functions_are_stocks(same, called):
    names = same(lambda: sorted(list_global_func_names()))
    operators = {name.partition(".")[2] for name in names if name.startswith("_np")}
    assert not called or sorted(operators - called) == []


def test_binomial_draws_of_many_trials_follow_the_formula(emmex):
    def counts():
        mx.random.seed(0)
        return mx.nd.random.binomial(300, 0.3, 100_000).asnumpy().astype("int64")

    chances = [math.comb(300, k) * 0.3**k * 0.7 ** (300 - k) for k in range(301)]
    shares = onp.bincount(emmex(counts), minlength=301) / 100_000
    onp.testing.assert_allclose(shares.cumsum(), onp.cumsum(chances), atol=0.007)


def test_a_gamma_draw_moves_with_its_shape_as_the_mean_does(emmex):
    def slopes():
        shapes = np.array([0.3, 1, 7, 400, 1e7], "float64")
        shapes.attach_grad()
        with mx.autograd.record():
            means = np.random.gamma(shapes, 2, (40000, 5)).mean(0)
        means.backward()
        return shapes.grad

    onp.testing.assert_allclose(emmex(slopes), 2, rtol=0.04)


@pytest.mark.parametrize("hybridizes", [False, True])
def test_an_integer_scalar_keeps_all_its_digits(emmex, hybridizes):
    formula = (
        "x + n, n - x, x * -n, x + 2**53 == n, x + 2**53 > 2**53, np.maximum(x, n), "
        "np.where(x > 0, x, -n), np.full((2,), n, 'int64') + x, np.full_like(x, -n)"
    )

    def run():
        names = {"np": np, "n": 2**53 + 1}
        block = mx.gluon.nn.HybridLambda(lambda x: eval(formula, names | {"x": x}))
        block.hybridize(hybridizes)
        with pytest.raises(ValueError, match="float64 would round"):
            np.clip(np.array([0, 1], "int64"), 2**53 + 1, None)
        return list(block(np.array([0, 1], "int64")))

    wanted = eval(formula, {"np": onp, "x": onp.array([0, 1]), "n": 2**53 + 1})
    assert [x.tolist() for x in emmex(run)] == [x.tolist() for x in wanted]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_floor_divide_is_exact_where_the_quotient_rounds_up(emmex, dtype):
    info = onp.finfo(dtype)
    x = onp.array([1, -1, 6, -6, 0.7, -info.tiny, -info.max], dtype)
    y = onp.array([0.1, -0.1, 0.1, 3, 0.1, info.max, info.max / 1.5], dtype)
    pairs = zip(x.tolist(), y.tolist(), strict=True)
    wanted = [math.floor(Fraction(a) / Fraction(b)) for a, b in pairs]
    assert emmex(lambda: np.floor_divide(np.array(x, dtype), np.array(y, dtype))).tolist() == wanted


def test_a_number_is_false_in_a_dtype_that_rounds_it_to_zero(same):
    def flags():
        zeros = np.zeros(1, "float32")
        return [bool(np.logical_or(zeros, number)) for number in (0.5, 1e-60, 1e-20, 0)]

    assert same(flags) == [True, False, True, False]


@pytest.mark.parametrize("first", [2**30, -1])
def test_unravel_index_is_exact_for_a_float_above_2_to_the_53(emmex, first):
    position, rest = 2**60 + 256, (2**30 - 1, 7)

    def unravel():
        return mx.nd.unravel_index(mx.nd.array([position], dtype="float64"), shape=(first, *rest))

    assert emmex(unravel).ravel().tolist() == list(onp.unravel_index(position, (2**30, *rest)))
