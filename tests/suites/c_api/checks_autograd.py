"""Recording, and the ways to ask for gradients."""

import ctypes

import numpy as np
import pytest
from api import ApiError, callback, only, since_1_9
from checks_operators import callback_list


def variable(api, values):
    x = api.array(values)
    api.MXAutogradMarkVariables(1, [x], [1], [api.array(np.zeros_like(values))])
    api.MXAutogradSetIsRecording(1)
    return x


def gradient(api, x):
    return api.values(api.MXNDArrayGetGrad(x))


@since_1_9
def check_modes(api):
    for mode in ("Recording", "Training"):
        change, ask = getattr(api, f"MXAutogradSetIs{mode}"), getattr(api, f"MXAutogradIs{mode}")
        assert (change(1), ask(), change(0), ask()) == (0, True, 1, False)


@since_1_9
def check_backward(api):
    x = variable(api, [1, 2])
    api.MXAutogradComputeGradient(1, [api.invoke("square", x)])
    assert (gradient(api, x), api.MXNDArrayGetGradState(x)) == ([2, 4], 1)
    api.MXNDArraySetGradState(x, 0)
    assert api.MXNDArrayGetGradState(x) == 0
    product = api.invoke("elemwise_mul", x, api.MXNDArrayDetach(x))
    api.MXAutogradBackward(1, [product], [api.array([10, 10])], 0)
    assert gradient(api, x) == [10, 20]


@since_1_9
def check_a_recorded_gradient_becomes_a_symbol(api):
    x = variable(api, [1, 2])
    cube = api.invoke("_power_scalar", x, scalar=3)
    slope = api.MXAutogradBackwardEx(1, [cube], None, 1, [x], 1, 1, 1)[0][0]
    assert api.values(slope) == [3, 12]
    symbols = [api.MXAutogradGetSymbol(array) for array in (cube, slope)]
    api.MXAutogradSetIsRecording(0)
    assert api.evaluate(symbols[0], [3, 4]) == [[27, 64]]
    assert api.evaluate(symbols[1], [3, 4], [1, 10]) == [[27, 480]]


@since_1_9
def check_a_function_of_the_callers(api):
    address, number = ctypes.c_void_p, ctypes.c_int

    @callback(number, number, ctypes.POINTER(address), address, number, address, result=number)
    def backward(_outputs, _inputs, arrays, *_):
        api.MXNDArraySyncCopyFromCPU(arrays[1], 7 * api.numpy(arrays[0]), 2)
        return 1

    x, y = variable(api, [1, 2]), api.array([5, 5])
    api.MXCustomFunctionRecord(1, [x], 1, [y], callback_list(backward, None))
    api.MXAutogradComputeGradient(1, [y])
    assert gradient(api, x) == [7, 7]


@only("2.0")
def check_a_result_keeps_its_history_beside_its_gradient(api):
    x = variable(api, [3])
    middle = api.invoke("square", x)
    y = api.invoke("_mul_scalar", middle, scalar=5)
    api.MXAutogradMarkVariables(1, [middle], [1], [api.array([0])])
    api.MXAutogradBackward(1, [y], None, 1)
    assert (gradient(api, middle), gradient(api, x)) == ([5], [30])
    api.MXAutogradDropGrads(1, [middle])
    api.MXAutogradBackward(1, [y], [api.array([2])], 0)
    assert (api.MXNDArrayGetGrad(middle), gradient(api, x)) == (None, [60])
    with pytest.raises(ApiError, match="no gradient attached"):
        api.MXAutogradDropGrads(1, [middle])
