"""Changes of NumPy that a view of the module cannot undo."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable
from types import CodeType, ModuleType
from typing import Any

from emmex.compat.imports import release_of

SCALAR = re.compile(r"\bnp\.(?:(?:u?int\d+|float\d+|str_)\(([^()]*)\)|(True|False)_)")


def with_tobytes(code: CodeType) -> CodeType:
    """The same code, calling an array's tobytes in place of tostring, which NumPy 2.3 removed."""
    names = tuple("tobytes" if name == "tostring" else name for name in code.co_names)
    constants = tuple(with_tobytes(c) if isinstance(c, CodeType) else c for c in code.co_consts)
    return code.replace(co_names=names, co_consts=constants)


def with_plain_scalars(text: str) -> str:
    """NumPy 2 prints a tuple of its scalars as (np.int64(2),), where MXNet's files have (2,)."""
    if "np." not in text or not text.startswith(("(", "[")):
        return text
    return SCALAR.sub(lambda match: match[1] or match[2], text)


def send_plain_scalars(base: Any) -> None:
    """Every parameter and attribute reaches the library through these two of mxnet.base."""
    c_str, c_str_array = base.c_str, base.c_str_array

    def one(string: str) -> Any:
        return c_str(with_plain_scalars(string) if isinstance(string, str) else string)

    def many(strings: Iterable[str]) -> Any:
        return c_str_array([with_plain_scalars(s) if "np." in s else s for s in strings])

    base.c_str, base.c_str_array = one, many


def as_numpy(self: Any, dtype: object = None, copy: bool | None = None) -> object:
    """NumPy up to 1.23 took an NDArray as nested sequences, as in np.mean(losses)."""
    if copy is False:
        raise ValueError("an MXNet array becomes a NumPy array only as a copy")
    values = self.asnumpy()
    return values if dtype is None else values.astype(dtype, copy=False)


def repair_code(name: str, code: CodeType) -> CodeType:
    return with_tobytes(code) if name == "mxnet.recordio" else code


def repair_module(module: ModuleType) -> None:
    if module.__name__ == "mxnet.base" and release_of(sys.modules["numpy"]) >= (2,):
        send_plain_scalars(module)
    elif module.__name__ == "mxnet.ndarray.ndarray" and release_of(sys.modules["numpy"]) >= (1, 24):
        module.NDArray.__array__ = as_numpy
