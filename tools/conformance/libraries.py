"""The two libraries, as the environments in which the frontend loads them."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any, Literal

from tools.build.paths import ROOT

Library = Literal["stock", "emmex"]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "emmex", "conformance")


def environment_of(library: Library) -> dict[str, str]:
    """The caller's settings for MXNet and Python are left out, since baselines are shared."""
    env = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("MXNET_", "DMLC_", "PYTHON"))
    }
    activation = [ROOT / "python" / "emmex" / "startup"] if library == "emmex" else []
    return env | {
        "PYTHONPATH": os.pathsep.join(map(str, [*activation, ROOT])),
        "PYTHONHASHSEED": "0",
        "PYTHONNOUSERSITE": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }


def require_library(library: str, mx: Any) -> None:
    """The frontend falls back on its own library without a word, which would pass every test."""
    loaded = Path(mx.base._LIB._name)
    if (loaded.parent == Path(mx.__file__).parent) != (library == "stock"):
        sys.exit(f"the frontend loaded {loaded}, which is not {library}'s library")
