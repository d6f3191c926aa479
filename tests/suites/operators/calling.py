"""Calls an operator by its name, on the library that the environment selects."""

import ctypes
from functools import partial

from mxnet._ctypes.ndarray import _imperative_invoke
from mxnet.base import _LIB, check_call


def handle_of(name):
    handle = ctypes.c_void_p()
    check_call(_LIB.NNGetOpHandle(name.encode(), ctypes.byref(handle)))
    return handle


def describe(name):
    """The operator's own name, the parameter that counts its inputs, and its arguments' types."""
    own, doc, counter, result = (ctypes.c_char_p() for _ in range(4))
    count = ctypes.c_uint()
    names, types, docs = (ctypes.POINTER(ctypes.c_char_p)() for _ in range(3))
    places = (own, doc, count, names, types, docs, counter, result)
    check_call(_LIB.MXSymbolGetAtomicSymbolInfo(handle_of(name), *map(ctypes.byref, places)))
    arguments = {names[i].decode(): types[i].decode() for i in range(count.value)}
    return own.value.decode(), counter.value.decode(), arguments


def with_input_count(case, params):
    counter = describe(case.operator)[1]
    return {counter: len(case.inputs)} | params if counter else params


def bound_call(case, arrays, params, device):
    """A function that runs the case, and returns its outputs."""
    arguments = describe(case.operator)[2]
    into = [arrays[index] for index in case.into] or None
    # An operator without inputs gets the arrays only to write to.
    inputs = arrays if any("NDArray" in text for text in arguments.values()) or not into else []
    if not inputs and "ctx" in arguments:
        params = params | {"ctx": device}
    call = (inputs, list(params), list(params.values()), into, False, True)
    return partial(_imperative_invoke, handle_of(case.operator).value, *call)
