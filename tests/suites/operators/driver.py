"""Runs the cases that standard input names, on the library that the environment selects."""

import contextlib
import ctypes
import pickle
import sys

import mxnet as mx
import numpy as np
from calling import bound_call, describe, handle_of, with_input_count
from cases import STOCK
from mxnet._ctypes.symbol import _symbol_creator
from mxnet.base import _LIB, check_call
from tables import RESIZED_RUNS, RUNS_2

from tools.conformance.libraries import require_library

LIBRARY, RESULT_FILE = sys.argv[1:3]
DEVICE = mx.Context(sys.argv[3] if len(sys.argv) > 3 else "cpu")


def listing():
    count, names = ctypes.c_uint(), ctypes.POINTER(ctypes.c_char_p)()
    check_call(_LIB.MXListAllOpNames(ctypes.byref(count), ctypes.byref(names)))
    return {name.decode(): describe(name.decode()) for name in names[: count.value]}


def invoke(case, arrays, params):
    return bound_call(case, arrays, params, DEVICE)()


def heads_for(outputs):
    random = np.random.default_rng(0)
    return [mx.nd.array(random.uniform(-1, 1, y.shape), dtype=y.dtype) for y in outputs]


def slopes(case, arrays, params, varied):
    """Along a random direction for each input: the slope by its gradient, and by differences."""
    step = 1e-6
    for array in varied:
        direction = np.random.default_rng(1).uniform(-1, 1, array.shape)
        totals = []
        for sign in (1, -1):
            moved = mx.nd.array(array.asnumpy() + sign * step * direction, dtype=array.dtype)
            outputs = invoke(case, [moved if x is array else x for x in arrays], params)
            pairs = zip(outputs, heads_for(outputs))
            totals.append(sum(np.sum(y.asnumpy() * head.asnumpy()) for y, head in pairs))
        yield np.sum(array.grad.asnumpy() * direction), (totals[0] - totals[1]) / (2 * step)


def run_eagerly(case, values, params):
    arrays = [mx.nd.array(value, dtype=value.dtype) for value in values]
    differentiates = case.backward == STOCK or (case.backward and LIBRARY == "emmex")
    varied = [
        array
        for array, declared in zip(arrays, case.inputs)
        if differentiates and declared.differentiated and np.dtype(array.dtype).kind == "f"
    ]
    for array in varied:
        array.attach_grad()
    with mx.autograd.record() if varied else mx.autograd.train_mode():
        outputs = invoke(case, arrays, params)
    results = {"outputs": [output.asnumpy() for output in outputs]}
    # Nothing tells the other operators where to run.
    if arrays or "ctx" in describe(case.operator)[2]:
        results["devices"] = {output.context.device_type for output in outputs}
    if varied:
        mx.autograd.backward(outputs, heads_for(outputs))
    if case.backward == STOCK:
        results["gradients"] = [array.grad.asnumpy() for array in varied]
    else:
        results["slopes"] = list(slopes(case, arrays, params, varied))
    results["inputs"] = [array.asnumpy() for array in arrays]
    return results


def symbol_of(case, values, shapes, params):
    variables = [
        mx.sym.var(f"x{i}", shape=shape, dtype=x.dtype)
        for i, (x, shape) in enumerate(zip(values, shapes))
    ]
    call = (variables, {}, list(params), [str(value) for value in params.values()], "node")
    return _symbol_creator(handle_of(case.operator).value, *call, False, False)


def as_symbol(case, values, params):
    symbol = symbol_of(case, values, [x.shape for x in values], params)
    return {"names": symbol.list_outputs(), "states": symbol.list_auxiliary_states()}


def without_batch(case, values, params):
    """The outputs' shapes if the first axis of the data is unknown; None for what they lack."""
    unknown = -1 if mx.is_np_shape() else 0
    batch = case.inputs[0].shape.split()[:1]
    shapes = [
        (unknown, *x.shape[1:]) if x.ndim and declared.shape.split()[:1] == batch else x.shape
        for x, declared in zip(values, case.inputs)
    ]
    outputs = symbol_of(case, values, shapes, params).infer_shape_partial()[1]
    return [[None if size == unknown else size for size in shape or ()] for shape in outputs or ()]


def run(name, case):
    values, params = case.draw(name)
    for device in (mx.cpu(), DEVICE):
        mx.random.seed(1, device)
    params = with_input_count(case, params)
    with DEVICE, mx.np_shape(case.operator.startswith("_np")):
        results = run_eagerly(case, values, params)
        # Stock has no working symbols for its oldest functions and for some updates.
        with contextlib.suppress(*[mx.MXNetError] * (LIBRARY == "stock")):
            if (
                results["outputs"]
                and not case.oracle
                and "NDArray" not in describe(case.operator)[2].values()
            ):
                results["symbol"] = as_symbol(case, values, params)
                if values and not case.into and "@" not in name:
                    results["partial"] = without_batch(case, values, params)
    return results


def attempt(name, case):
    """The results, or else a text about the failure."""
    try:
        return run(name, case)
    except mx.MXNetError as error:
        return str(error)


if __name__ == "__main__":
    require_library(LIBRARY, mx)
    mx.npx.reset_np()
    cases = RUNS_2 if mx.__version__.startswith("2.") else RESIZED_RUNS
    # An oracle stands in for stock.
    runs = {
        name: attempt(name, cases[name])
        for name in sys.stdin.read().split()
        if name in cases and not (cases[name].oracle and LIBRARY == "stock")
    }
    with open(RESULT_FILE, "wb") as file:
        pickle.dump({"listing": listing(), "runs": runs}, file)
