"""The frontend's own `import` statement, which gives it views of some modules."""

from __future__ import annotations

import builtins
import re
import sys
from collections.abc import Mapping, Sequence
from functools import cache, partial
from types import ModuleType
from typing import Any

from emmex.compat import numpy_names


def view_of(module: ModuleType, names: Mapping[str, object]) -> ModuleType:
    view = ModuleType(module.__name__)
    vars(view).update(vars(module), __getattr__=lambda name: getattr(module, name), **names)
    return view


@cache
def numpy_view(numpy: ModuleType) -> ModuleType:
    return view_of(numpy, numpy_names.removed(numpy)) if release_of(numpy) >= (1, 24) else numpy


@cache
def scipy_view(scipy: ModuleType) -> ModuleType:
    """SciPy warns of scipy.sparse.csr, which every call of mx.nd.array looks into."""
    sparse = view_of(scipy.sparse, {"csr": scipy.sparse})
    return view_of(scipy, {"sparse": sparse})


@cache
def forking_view(multiprocessing: ModuleType) -> ModuleType:
    """Python 3.14 starts workers from a server, which would run most training scripts again."""

    def get_context(method: str | None = None) -> Any:
        # Any use of the default fixes it as chosen, so a chosen forkserver can't be told from it.
        spawns = multiprocessing.get_start_method(allow_none=True) == "spawn"
        return multiprocessing.get_context(method or ("spawn" if spawns else "fork"))

    def make(name: str, /, *args: object, **kwargs: object) -> object:
        return getattr(get_context(), name)(*args, **kwargs)

    names = {name: partial(make, name) for name in ("Pool", "Process")}
    return view_of(multiprocessing, {**names, "get_context": get_context})


def version_numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", text)[:3]))


def release_of(module: ModuleType) -> tuple[int, ...]:
    return version_numbers(module.__version__)


def distutils_version() -> ModuleType:
    """Python 3.12 dropped distutils, with which the frontend only compares NumPy's version."""
    module = ModuleType("distutils.version")
    vars(module).update(LooseVersion=version_numbers, StrictVersion=version_numbers)
    return module


def frontend_import(
    name: str,
    globals: Mapping[str, object] | None = None,
    locals: Mapping[str, object] | None = None,
    fromlist: Sequence[str] | None = (),
    level: int = 0,
) -> ModuleType:
    if name == "distutils.version" and fromlist:
        return distutils_version()
    module = builtins.__import__(name, globals, locals, fromlist, level)
    if module is sys.modules.get("numpy"):
        return numpy_view(module)
    if name == "scipy.sparse" and not fromlist:
        return scipy_view(module)
    if sys.version_info >= (3, 14) and module is sys.modules.get("multiprocessing"):
        return forking_view(module)
    return module


@cache
def frontend_builtins() -> dict[str, object]:
    return {**vars(builtins), "__import__": frontend_import}
