"""Quantization, mixed precision, partitioning and extension libraries."""

import ctypes
import json
import os

import numpy as np
import pytest
from api import BIAS, DENSE, WEIGHT, ApiError, X, converted, only, pairs, since_1_9, texts

EXTENSION = f"{os.environ.get('EMMEX_BUILD_DIR')}/tests/libsample_extension.so"
FLOAT16 = 2
# Halfway between two values of float16.
ODD = 2049


def operators_of(api, symbol):
    nodes = json.loads(api.MXSymbolSaveToJSON(symbol))["nodes"]
    return [node["op"] for node in nodes if node["op"] != "null"]


def counted(items):
    return len(items), items


@since_1_9
def check_quantization(api):
    def quantized(excluded):
        lists = (*counted(excluded), 0, None, 0, None)
        return api.MXQuantizeSymbol(api.dense(), ..., [1], *lists, "int8", 1, "full", "tensor-wise")

    symbol, count, names = quantized([])
    observed = texts(count, names)
    assert "_contrib_quantized_fully_connected" in operators_of(api, symbol)
    np.testing.assert_allclose(api.evaluate(symbol, X, WEIGHT, BIAS), [DENSE], atol=0.2)

    # The input is clipped to 1, and the other ranges are wide enough.
    highs = [1 if name in ("x", "fc_data") else 32 for name in observed]
    table = (len(observed), observed, [-high for high in highs], highs)
    calibrated = api.MXSetCalibTableToQuantizedSymbol(symbol, *table)
    np.testing.assert_allclose(api.evaluate(calibrated, X, WEIGHT, BIAS), [[[12, 22]]], atol=0.3)
    assert operators_of(api, quantized(["fc"])[0]) == ["FullyConnected"]


def assert_rounds_to_float16(api, symbol):
    widened = api.node("Cast", symbol, dtype="float32")
    assert api.evaluate(widened, [[ODD]], [[1], [-1]], [0, 0]) == [[[2048, -2048]]]


@since_1_9
def check_mixed_precision_with_23_arguments(api):
    # The header of 2.0 declares the other form, so these are converted here.
    def listed(kind, *items):
        return converted(items, ctypes.POINTER(kind))

    out, narrow = ctypes.c_void_p(), listed(ctypes.c_char_p, "FullyConnected")
    head = (ctypes.c_void_p(api.dense()), ctypes.byref(out), 0, None, 0, None)
    counts, lists = (1, 0, 0, 0, 0, 0), (narrow, *[None] * 8)
    api.called.add("MXReducePrecisionSymbol")
    status = api.library.MXReducePrecisionSymbol(
        *head, listed(ctypes.c_int, FLOAT16), 0, *counts, *lists
    )
    assert status == 0, api.last_error()
    assert_rounds_to_float16(api, out.value)


def reduced(api, symbol, names, offline=0):
    inputs, dtypes = (*counted(names[:1]), *counted(names)), [0] * len(names)
    operators = (*counted(["FullyConnected", "square"]), 0, None, 0, None)
    return api.MXReducePrecisionSymbol(
        symbol, ..., FLOAT16, offline, "__cast__", *inputs, dtypes, *operators
    )


@only("2.0")
def check_mixed_precision_with_16_arguments(api):
    names = ["x", "fc_weight", "fc_bias"]
    assert_rounds_to_float16(api, reduced(api, api.dense(), names))
    nodes = json.loads(api.MXSymbolSaveToJSON(reduced(api, api.dense(), names, 1)))["nodes"]
    marks = {node["name"]: node.get("attrs", {}).get("__cast__") for node in nodes}
    assert [marks[name] for name in names] == [None, "float16", "float16"]


@only("2.0")
def check_a_constraint_keeps_float32(api):
    def square_under(constraints):
        x = api.array([0])
        api.MXNDArraySetDeferredComputeVariable([x], [api.MXSymbolCreateVariable("x")], 1)
        api.MXNDArraySetIsDeferredCompute(1)
        assert api.MXSetOptimizationConstraints(constraints) == 0
        assert api.MXGetOptimizationConstraints() == constraints
        y = api.invoke("square", x)
        assert api.MXSetOptimizationConstraints(0) == constraints
        api.MXNDArraySetIsDeferredCompute(0)
        symbol = api.MXNDArrayGetDeferredComputeSymbol([y], 1)
        return api.evaluate(reduced(api, symbol, ["x"]), [47])

    assert (square_under(0), square_under(1)) == ([[2208]], [[2209]])
    with pytest.raises(ApiError, match="must be 0, or 1"):
        api.MXSetOptimizationConstraints(2)


@only("2.0")
def check_the_layout_flag(api):
    assert not api.MXGetOptimizeLayout()
    api.MXSetOptimizeLayout(True)
    assert api.MXGetOptimizeLayout()


def optimized(api, symbol, backend, arguments=(), **options):
    arrays = [api.array(values) for values in arguments]
    shapes, others = (0, None, None, [0]), (0, None, None) * 2
    return api.MXOptimizeForBackend(
        symbol, backend, 1, ..., *counted(arrays), 0, None, *pairs(options), *shapes, *others, False
    )


@since_1_9
def check_grouping_by_operator(api):
    symbol, names = api.node("square", api.dense()), counted(["FullyConnected"])
    grouped = [api.MXBuildSubgraphByOpNames(symbol, "default", *names)]
    for suffix in ("", "V2"):
        getattr(api, f"MXSetSubgraphPropertyOpNames{suffix}")("default", *names)
        grouped += [api.MXGenBackendSubgraph(symbol, "default")]
        grouped += [optimized(api, symbol, "default", [X, WEIGHT, BIAS])[0]]
        getattr(api, f"MXRemoveSubgraphPropertyOpNames{suffix}")("default")
        with pytest.raises(ApiError, match="no operators to group"):
            api.MXGenBackendSubgraph(symbol, "default")
    for each in grouped:
        assert operators_of(api, each) == ["_CachedOp", "square"]
        assert api.evaluate(each, X, WEIGHT, BIAS) == [[[196, 576]]]
    with pytest.raises(ApiError, match="no backend 'TensorRT'"):
        api.MXGenBackendSubgraph(symbol, "TensorRT")


@since_1_9
def check_an_extension_library(api):
    handle = api.MXLoadLib(EXTENSION, 0)
    if api.version == "2.0":
        assert ctypes.CDLL(None).dlclose(ctypes.c_void_p(handle)) == 0
    assert api.values(api.invoke("scaled_sum", api.array([1]), api.array([2]), scale=3)) == [7]

    held = api.MXGenBackendSubgraph(api.node("exp", api.MXSymbolCreateVariable("x")), "by_marks")
    symbol, count, arrays, names, *_ = optimized(api, held, "add_offset", [[1]])
    assert (texts(count, names), api.values(arrays[0])) == (["offset"], [1])
    np.testing.assert_allclose(api.evaluate(symbol, [1], [1]), [[np.e + 1]], rtol=1e-6)
    with pytest.raises(ApiError, match="cannot load"):
        api.MXLoadLib("./absent.so", 0)
