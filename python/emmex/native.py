"""Finds the compiled parts: inside the installed package, or in a checkout's build/."""

from __future__ import annotations

from pathlib import Path

from emmex.errors import EmmexError

PACKAGE = Path(__file__).resolve().parent


def find(relative_path: str) -> Path:
    checkout = PACKAGE.parent.parent
    if PACKAGE.parent.name == "python" and (checkout / "CMakeLists.txt").is_file():
        file, advice = checkout / "build" / relative_path, f"Run ./run build in {checkout}."
    else:
        file, advice = PACKAGE / "native" / relative_path, "Install the emmex package again."
    if not file.is_file():
        raise EmmexError(f"{file} is missing. {advice}")
    return file


def program() -> Path:
    return find("bin/emmex")


def library(api: str) -> Path:
    """The replacement for libmxnet.so that has this version of the C API."""
    return find(f"lib/mxnet-{api}/libmxnet.so")
