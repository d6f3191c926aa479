"""The operator listing, from which bindings generate their functions."""

import ctypes
import re

from mxnet.base import _LIB, check_call
from mxnet.operator import get_all_registered_operators, get_operator_arguments

TYPE = (
    r"boolean|int|long|float|double|string|Shape\(tuple\)|tuple of <(float|double|int|long)>"
    r"|(boolean|int|double|float|Shape) or None|\{(None|'[^']*')(, '[^']*')*\}"
)
GRAMMAR = re.compile(rf"(NDArray-or-)?Symbol(\[\])?|({TYPE})(, required|, ?optional, default=.+)")


def listing(names=None):
    names = names or get_all_registered_operators()
    return {name: tuple(get_operator_arguments(name))[1:] for name in names}


def test_every_type_string_follows_the_grammar(emmex):
    operators = emmex(listing)
    assert "Convolution" in operators
    for name, (arguments, types) in operators.items():
        assert len(set(arguments)) == len(arguments), name
        assert not {"out", "name", "attr"} & set(arguments), name
        assert [text for text in types if not GRAMMAR.fullmatch(text)] == [], name


def test_type_strings_are_spelled_as_stocks(same):
    same(lambda: listing(["FullyConnected", "Activation", "Concat", "sum", "transpose", "Pooling"]))


def test_a_list_of_inputs_names_its_count(same):
    def count_names():
        names = {}
        for op in ["Concat", "add_n", "stack", "relu", "Custom"]:
            handle, count = ctypes.c_void_p(), ctypes.c_char_p()
            check_call(_LIB.NNGetOpHandle(op.encode(), ctypes.byref(handle)))
            others = [ctypes.byref(ctypes.c_void_p()) for _ in range(6)]
            check_call(_LIB.MXSymbolGetAtomicSymbolInfo(handle, *others, ctypes.byref(count), None))
            names[op] = count.value
        return names

    same(count_names)
