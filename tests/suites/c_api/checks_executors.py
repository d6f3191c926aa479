"""Executors and predictors, which 2.0 dropped."""

import ctypes
from pathlib import Path

import numpy as np
from api import BIAS, DENSE, WEIGHT, X, callback, only, texts, until_1_9

MONITOR = callback(ctypes.c_char_p, ctypes.c_void_p, ctypes.c_void_p)
NO_GROUPS = (0, None, None, None)


def output(api, executor):
    api.MXExecutorForward(executor, 1)
    return api.values(api.MXExecutorOutputs(executor)[1][0])


@until_1_9
def check_binding(api):
    for form, groups, shared in (("", (), ()), ("X", NO_GROUPS, ()), ("EX", NO_GROUPS, (None,))):
        arrays, gradient = [api.array(v) for v in (X, WEIGHT, BIAS)], api.empty([1, 3])
        bound = (3, arrays, [gradient, None, None], [1, 0, 0], 0, None)
        executor = getattr(api, f"MXExecutorBind{form}")(
            api.dense(), 1, 0, *groups, *bound, *shared
        )
        seen = []
        monitor = MONITOR(lambda name, *_, seen=seen: seen.append(name))
        api.MXExecutorSetMonitorCallback(executor, monitor, None)
        assert (output(api, executor), seen) == (DENSE, [b"fc_output"])
        api.MXExecutorBackward(executor, 1, [api.array([[1, 10]])])
        assert "MB allocated" in api.MXExecutorPrint(executor)
        api.MXExecutorFree(executor)
        assert api.values(gradient) == [[1, 20, 1]]


@only("1.9")
def check_simple_binding(api):
    for form in ("", "Ex", "Ex64"):
        shapes, no_types = (1, ["x"], [1, 3], [0, 2]), (0, None, None)
        count, arguments, gradients, _, _, executor = getattr(api, f"MXExecutorSimpleBind{form}")(
            *(api.dense(), 1, 0, *NO_GROUPS, 0, None, ["write"], *shapes, *no_types, *no_types),
            *(0, None, [-1], None, None, ..., ..., ..., ..., ..., ..., ..., None),
        )[2:]
        for array, values in zip(arguments[:count], (X, WEIGHT, BIAS)):
            api.MXNDArraySyncCopyFromCPU(array, np.array(values, "float32"), np.size(values))
        gradient, seen = gradients[1], []
        monitor = MONITOR(lambda name, *_, seen=seen: seen.append(name))
        api.MXExecutorSetMonitorCallbackEX(executor, monitor, None, True)
        assert output(api, executor) == DENSE
        assert b"fc_data" in seen
        api.MXExecutorBackwardEx(executor, 0, None, 1)
        assert api.values(gradient) == X * 2
    symbol = api.MXExecutorGetOptimizedSymbol(executor)
    assert texts(*api.MXSymbolListOutputs(symbol)) == ["fc_output"]
    for reshape in (api.MXExecutorReshape, api.MXExecutorReshapeEx):
        larger = reshape(0, 1, 1, 0, *NO_GROUPS, 1, ["x"], [4, 3], [0, 2], *[...] * 5, executor)
        api.MXNDArraySyncCopyFromCPU(larger[1][0], np.array(X * 4, "float32"), 12)
        assert output(api, larger[-1]) == DENSE * 4


def model(api):
    """The arguments that all ways to make a predictor start with."""
    weights = [api.array(WEIGHT), api.array(BIAS)]
    api.MXNDArraySave("params", 2, weights, ["arg:fc_weight", "arg:fc_bias"])
    graph, params = (
        api.MXSymbolSaveToJSON(api.node("negative", api.dense())),
        Path("params").read_bytes(),
    )
    return graph, params, len(params), 1, 0, 1, ["x"], [0, 2], [1, 3]


def prediction(api, predictor, rows=X):
    api.MXPredSetInput(predictor, "x", np.array(rows, "float32"), np.size(rows))
    api.MXPredForward(predictor)
    dimensions, rank = api.MXPredGetOutputShape(predictor, 0)
    result = np.empty(dimensions[:rank], "float32")
    api.MXPredGetOutput(predictor, 0, result, result.size)
    return result.tolist()


@until_1_9
def check_predictors(api):
    predictor = api.MXPredCreate(*model(api))
    assert prediction(api, predictor) == [[-14, -24]]
    assert api.MXPredPartialForward(predictor, 0) == 0
    api.MXPredFree(predictor)
    assert prediction(api, api.MXPredCreatePartialOut(*model(api), 1, ["fc"])) == DENSE
    listed, count = api.MXNDListCreate(*model(api)[1:3])
    name, values, dimensions, rank = api.MXNDListGet(listed, 1)
    assert (count, name, values[:2], dimensions[:rank]) == (2, "arg:fc_bias", BIAS, [2])
    api.MXNDListFree(listed)


@only("1.9")
def check_later_predictors(api):
    predictor, seen = api.MXPredCreateEx(*model(api), 1, ["x"], [0]), []
    assert api.MXPredGetOutputType(predictor, 0) == 0
    larger = api.MXPredReshape(1, ["x"], [0, 2], [2, 3], predictor)
    monitor = MONITOR(lambda name, *_: seen.append(name))
    api.MXPredSetMonitorCallback(larger, monitor, None, False)
    assert prediction(api, larger, X * 2) == [[-14, -24]] * 2
    assert seen == [b"fc_output", b"node_output"]
    both = (ctypes.c_void_p * 2)()
    api.MXPredCreateMultiThread(*model(api), 2, both)
    assert prediction(api, both[1]) == prediction(api, both[0]) == [[-14, -24]]
