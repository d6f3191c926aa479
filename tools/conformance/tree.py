"""Chooses the files of tests in a source tree of MXNet."""

from __future__ import annotations

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from tools.build.process import RunError

# Files in which nothing can pass on stock. Any other such file fails the run.
EXCLUDED_FILES = {
    "test_engine_import": "upstream skips its only test",
    "test_extensions": "it needs plug-ins that are built with MXNet",
}


def api_of(tree: Path) -> str:
    libinfo = tree / "python" / "mxnet" / "libinfo.py"
    version = libinfo.is_file() and re.search(r'^__version__ = "(.*)"', libinfo.read_text(), re.M)
    if version and not version[1].startswith(("1.9.", "2.0.")):
        raise RunError(f"{tree} is MXNet {version[1]}; only the tests of 1.9 and 2.0 can be run")
    return version[1][:3] if version else "1.9"


def choose_files(tree: Path, patterns: Sequence[str]) -> list[Path]:
    folder = tree.resolve() / "tests" / "python" / "unittest"
    files = sorted(folder.glob("test_*.py"))
    if not files:
        raise RunError(f"{tree} is not a source tree of MXNet: {folder} has no test_*.py")
    chosen = []
    for pattern in patterns or ["*"]:
        stem = "test_" + pattern.removeprefix("test_").removesuffix(".py")
        matches = [file for file in files if fnmatchcase(file.stem, stem)]
        if not matches:
            raise RunError(f"{folder} has no file {stem}.py")
        chosen += matches
    return list(dict.fromkeys(chosen))
