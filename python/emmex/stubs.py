"""Stands in for the gen_*.py files of MXNet's wheel.

They hold a function for each of stock's operators, for editors to complete. The frontend replaces
those that the library has, and the others would silently return (0,).
"""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Callable
from importlib.abc import Loader
from pathlib import Path
from types import ModuleType

MODULE = re.compile(r"mxnet\.(ndarray|symbol)\.gen_\w+")


def stub(owner: str, name: str) -> Callable[..., object]:
    def call(*args: object, **kwargs: object) -> object:
        # The frontend keeps a reference to some stubs, though the operator exists.
        function = getattr(sys.modules[owner], name, call)
        if function is call:
            message = f"the operator {owner}.{name} is not implemented in Emmex"
            raise sys.modules["mxnet.base"].MXNetError(message)
        return function(*args, **kwargs)

    call.__name__ = call.__qualname__ = name
    call.__doc__ = "Raises an error unless Emmex has this operator."  # The frontend edits some.
    return call


class StubLoader(Loader):
    def __init__(self, file: str) -> None:
        self.file = Path(file)

    def exec_module(self, module: ModuleType) -> None:
        _, found, listed = self.file.read_bytes().rpartition(b"\n__all__ = ")
        names = ast.literal_eval(listed.decode()) if found else []
        owner = module.__name__.replace(".gen_", ".")
        vars(module).update({name: stub(owner, name) for name in names}, __all__=names)
