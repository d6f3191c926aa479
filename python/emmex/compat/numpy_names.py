"""The names that the frontend uses and NumPy has removed since 1.23."""

from __future__ import annotations

import math
from collections.abc import Callable
from types import ModuleType, SimpleNamespace
from typing import Any

ALWAYS = {"bool": bool, "int": int, "compat": SimpleNamespace(basestring=str)}
CONSTANTS = {
    "Inf": math.inf,
    "PINF": math.inf,
    "NINF": -math.inf,
    "NAN": math.nan,
    "NaN": math.nan,
    "PZERO": 0.0,
    "NZERO": -0.0,
}
RENAMED = {
    "alltrue": "all",
    "sometrue": "any",
    "product": "prod",
    "round_": "round",
    "trapz": "trapezoid",
}
FINANCIAL = ("mirr", "npv", "pmt", "ppmt", "pv", "rate")

Function = Callable[..., Any]


def alias(numpy: ModuleType, name: str) -> Function:
    """A function of its own, since the frontend keys its dispatch table by function."""

    def call(*args: object, **kwargs: object) -> object:
        return getattr(numpy, name)(*args, **kwargs)

    return call


def refusal(name: str) -> Function:
    """NumPy 1.23 has the name, but refuses a call in the same way."""

    def refuse(*args: object, **kwargs: object) -> None:
        raise RuntimeError(f"NumPy 1.20 removed {name}. The numpy-financial package has it.")

    return refuse


def functions(numpy: ModuleType) -> dict[str, Function]:
    found: dict[str, Function] = {
        **{old: alias(numpy, new) for old, new in RENAMED.items()},
        **{name: refusal(name) for name in FINANCIAL},
        "msort": lambda a: numpy.sort(a, axis=0),
        "in1d": lambda *args, **kwargs: numpy.isin(*args, **kwargs).reshape(-1),
    }
    for name, function in found.items():
        function.__name__ = function.__qualname__ = name
        function.__doc__ = f"Stands in for numpy.{name}, which NumPy has removed."
    return found


def removed(numpy: ModuleType) -> dict[str, object]:
    candidates = {**CONSTANTS, **functions(numpy)}
    names = {name: value for name, value in candidates.items() if name not in vars(numpy)}
    if utilities := getattr(numpy.lib, "array_utils", None):  # NumPy 2 warns of numpy.core.
        names["core"] = SimpleNamespace(numeric=utilities)
    return {**names, **ALWAYS}
