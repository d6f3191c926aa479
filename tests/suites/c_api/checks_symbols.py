"""Symbols, their inference and gradients, CachedOps and deferred compute."""

import ctypes
import json

import pytest
from api import BIAS, DENSE, WEIGHT, ApiError, X, callback, only, pairs, since_1_9, texts


def outputs_of(api, symbol):
    return texts(*api.MXSymbolListOutputs(symbol))


def check_composition(api):
    dense = api.dense()
    assert texts(*api.MXSymbolListArguments(dense)) == ["x", "fc_weight", "fc_bias"]
    assert api.MXSymbolGetName(dense) == ("fc", 1)
    assert api.evaluate(api.MXSymbolCopy(dense), X, WEIGHT, BIAS) == [DENSE]
    create = api.MXSymbolCreateAtomicSymbol
    if api.has("NNSymbolCreateAtomicSymbol"):
        create = api.NNSymbolCreateAtomicSymbol
    norm = create(api.NNGetOpHandle("BatchNorm"), *pairs({"eps": 0.1}))
    api.NNSymbolCompose(norm, "bn", 1, ["data"], [dense])
    assert texts(*api.MXSymbolListAuxiliaryStates(norm)) == ["bn_moving_mean", "bn_moving_var"]
    group = api.MXSymbolCreateGroup(2, [dense, norm])
    api.MXSymbolFree(dense)
    api.NNSymbolFree(norm)
    assert outputs_of(api, group) == ["fc_output", "bn_output"]
    assert outputs_of(api, api.MXSymbolGetOutput(group, 1)) == ["bn_output"]
    assert outputs_of(api, api.MXSymbolGetInternals(group))[:2] == ["x", "fc_weight"]
    assert "Op:BatchNorm" in api.MXSymbolPrint(group)


def check_attributes(api):
    dense = api.dense()
    api.MXSymbolSetAttr(dense, "__mood__", "calm")
    assert api.MXSymbolGetAttr(dense, "__mood__") == ("calm", 1)
    assert api.MXSymbolGetAttr(dense, "absent") == (None, 0)
    count, listed = api.MXSymbolListAttrShallow(dense)
    assert texts(2 * count, listed) == ["__mood__", "calm", "num_hidden", "2"]
    count, listed = api.MXSymbolListAttr(dense)
    assert "fc$__mood__" in texts(2 * count, listed)


def check_json(api):
    text = api.MXSymbolSaveToJSON(api.dense())
    assert json.loads(text)["attrs"]["mxnet_version"][1] == (
        20000 if api.version == "2.0" else 10901
    )
    api.MXSymbolSaveToFile(api.MXSymbolCreateFromJSON(text), "net.json")
    assert api.evaluate(api.MXSymbolCreateFromFile("net.json"), X, WEIGHT, BIAS) == [DENSE]


@since_1_9
def check_parts(api):
    dense = api.dense()
    names = ["x", "fc_weight", "fc_bias"]
    assert api.MXSymbolGetNumOutputs(dense) == api.NNSymbolGetNumOutputs(dense) == 1
    assert texts(*api.NNSymbolListInputNames(api.MXShallowCopySymbol(dense), 0)) == names
    assert outputs_of(api, api.MXSymbolGetChildren(dense)) == names
    symbols, count = api.MXSymbolGetInputSymbols(dense)
    assert [api.MXSymbolGetName(symbol)[0] for symbol in symbols[:count]] == names
    atom = api.MXGenAtomicSymbolFromSymbol(dense)
    api.MXSymbolCompose(atom, "again", 0, None, None)
    assert api.evaluate(atom, X, WEIGHT, BIAS) == [DENSE]
    plain = api.MXSymbolRemoveAmpCast(api.node("amp_cast", dense, dtype="float16"))
    assert outputs_of(api, plain) == ["fc_output"]
    inner = api.node("relu", dense, __subgraph_name__="body")
    symbols, count = api.MXSymbolCutSubgraph(inner)
    assert [outputs_of(api, symbol) for symbol in symbols[:count]] == [["fc_output"]]
    assert api.evaluate(inner, [-1, 2]) == [[0, 2]]
    if api.version == "2.0":
        assert outputs_of(api, api.MXSymbolGetInputs(dense)) == names
        assert api.MXCheckDynamicShapeOp(dense) is False
        assert api.MXCheckDynamicShapeOp(api.node("_npi_unique", dense)) is True


def check_inference(api):
    def shapes(count, ranks, dimensions):
        return [dimensions[i][: ranks[i]] for i in range(count)]

    for form in {"0.9": [""], "1.9": ["", "Ex", "Ex64"], "2.0": ["", "64"]}[api.version]:
        whole = getattr(api, f"MXSymbolInferShape{form}")
        found = whole(api.dense(), 1, ["x"], [0, 2], [5, 3])
        assert (shapes(*found[:3]), shapes(*found[3:6])) == ([[5, 3], [2, 3], [2]], [[5, 2]])
        assert (found[-1], whole(api.dense(), 0, None, [0], None)[-1]) == (1, 0)
        found = getattr(api, f"MXSymbolInferShapePartial{form}")(
            api.dense(), 1, ["x"], [0, 2], [0, 3]
        )
        assert (shapes(*found[3:6]), found[-1]) == ([[0, 2]], 1)
    for form in ("", "Partial") if api.version != "0.9" else ("",):
        count, dtypes, *_ = getattr(api, f"MXSymbolInferType{form}")(api.dense(), 1, ["x"], [1])
        assert dtypes[:count] == [1, 1, 1]


def check_gradient_symbols(api):
    x, y = api.MXSymbolCreateVariable("x"), api.MXSymbolCreateVariable("y")
    product = api.node("elemwise_mul", api.node("_power_scalar", x, scalar=3), y)
    first = api.MXSymbolGrad(product, 2, ["y", "x"])
    assert texts(*api.MXSymbolListArguments(first)) == ["x", "y"]
    assert api.evaluate(first, [1, 2], [5, 7]) == [[1, 8], [15, 84]]
    saved = api.MXSymbolCreateFromJSON(api.MXSymbolSaveToJSON(api.MXSymbolGetOutput(first, 1)))
    second = api.MXSymbolGrad(saved, 2, ["x", "y"])
    assert api.evaluate(second, [1, 2], [5, 7]) == [[30, 84], [3, 12]]
    assert api.MXSymbolInferShape(second, 1, ["x"], [0, 1], [4])[-1] == 1
    with pytest.raises(ApiError, match="no argument 'z'"):
        api.MXSymbolGrad(product, 1, ["z"])


def check_the_gradient_of_a_layer_that_ignores_its_head(api):
    x, label = api.MXSymbolCreateVariable("x"), api.MXSymbolCreateVariable("label")
    loss = api.node("SoftmaxOutput", x, label)
    assert api.evaluate(api.MXSymbolGrad(loss, 1, ["x"]), [[0, 0]], [1]) == [[[0.5, -0.5]]]


@since_1_9
def check_cached_ops(api):
    inputs = (3, [api.array(values) for values in (X, WEIGHT, BIAS)])
    flags = pairs({"static_alloc": True})
    if api.version == "2.0":
        function = api.MXCreateCachedOp(api.dense(), *flags, ..., True)
        assert outputs_of(api, api.MXCachedOpGetOptimizedSymbol(function)) == ["fc_output"]
        ones = api.MXCreateCachedOp(api.node("_ones", shape=(1,)), *flags, ..., False)
        assert api.MXNDArrayGetContext(api.MXInvokeCachedOp(ones, 0, None, 1, 3)[1][0]) == (1, 3)
        inputs += (1, 0)
    else:
        function = api.MXCreateCachedOp(api.dense())
        others = api.MXCreateCachedOpEx(api.dense(), *flags)
        for other in (others, api.MXCreateCachedOpEX(api.dense(), *flags, ..., True)):
            assert api.values(api.MXInvokeCachedOpEx(other, *inputs)[1][0]) == DENSE
    seen = []
    hook = callback(ctypes.c_char_p, ctypes.c_char_p, ctypes.c_void_p)(lambda *a: seen.append(a))
    api.MXCachedOpRegisterOpHook(function, hook, False)
    result = api.MXInvokeCachedOp(function, *inputs)[1][0]
    api.MXFreeCachedOp(function)
    assert api.values(result) == DENSE
    assert [(*names, api.values(y)) for *names, y in seen] == [
        (b"fc_output", b"FullyConnected", DENSE)
    ]


@only("2.0")
def check_deferred_compute(api):
    x, stranger = api.array([[1, 2], [3, 4]]), api.array([1])
    api.MXNDArraySetDeferredComputeVariable([x], [api.MXSymbolCreateVariable("x")], 1)
    assert (api.MXNDArraySetIsDeferredCompute(1), api.MXNDArrayIsDeferredCompute()) == (0, 1)
    row = api.MXNDArrayAt(api.MXNDArrayReshape(api.invoke("square", x), 2, [1, -1]), 0)
    never_read = api.invoke("_random_normal", scale=-1, shape=(1,))
    assert (api.shape(row), api.shape(never_read)) == ((4,), (1,))
    with pytest.raises(ApiError, match="input 0 is neither a variable"):
        api.invoke("square", stranger)
    api.MXNDArraySetIsDeferredCompute(0)
    api.MXNDArrayWaitAll()
    symbol = api.MXNDArrayGetDeferredComputeSymbol([row], 1)
    assert api.evaluate(symbol, [[5], [6]]) == [[25, 36]]
    api.MXNDArrayClearDeferredCompute([x, row], 2)
    assert api.values(row) == [1, 4, 9, 16]
    with pytest.raises(ApiError, match="neither a variable"):
        api.MXNDArrayGetDeferredComputeSymbol([row], 1)


@only("2.0")
def check_a_long_deferred_chain(api):
    y = x = api.array([0])
    api.MXNDArraySetDeferredComputeVariable([x], [api.MXSymbolCreateVariable("x")], 1)
    api.MXNDArraySetIsDeferredCompute(1)
    for _ in range(5000):
        y, before = api.invoke("_plus_scalar", y, scalar=1), y
        api.MXNDArrayFree(before)
    assert api.values(y) == [5000]
    api.MXNDArrayFree(y)
