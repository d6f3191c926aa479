"""Imports the frontend's modules, from their own files, so that they run on Emmex."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType, FrameType, ModuleType

from emmex import frontend, indexes, native, serving, stubs
from emmex.compat import imports, repairs


def choose_library(found: frontend.Frontend) -> None:
    os.environ["MXNET_LIBRARY_PATH"] = str(native.library(found.api))
    # Cython modules are linked with the library beside them.
    os.environ["MXNET_ENABLE_CYTHON"] = "0"


class FrontendLoader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType | None:
        code = super().get_code(fullname)
        return code and repairs.repair_code(fullname, code)

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ == "mxnet" and module.__spec__:
            choose_library(frontend.describe(module.__spec__))
        vars(module)["__builtins__"] = imports.frontend_builtins()
        if module.__name__ == "mxnet.recordio":
            vars(module)["open"] = indexes.open_index
        if module.__name__.endswith(".kvstore_server"):  # A server serves inside this import.
            with serving.failing_with_callbacks():
                super().exec_module(module)
        else:
            super().exec_module(module)
        repairs.repair_module(module)


def is_probe() -> bool:
    """Whether the caller only asks importlib.util.find_spec if a module exists."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_name != "_find_and_load_unlocked":
        if frame.f_globals.get("__name__") in ("importlib.util", "pkgutil"):
            return True
        frame = frame.f_back
    return frame is None


def find_spec(name: str, path: Sequence[str] | None) -> ModuleSpec | None:
    spec = frontend.plain_spec(name, path)
    if spec is None and name == "mxnet" and not is_probe():
        raise ModuleNotFoundError(frontend.missing_message(), name=name)
    if spec is None or spec.origin is None:
        return spec
    if stubs.MODULE.fullmatch(name):
        spec.loader = stubs.StubLoader(spec.origin)
    elif spec.origin.endswith(".py"):
        spec.loader = FrontendLoader(name, spec.origin)
    return spec
