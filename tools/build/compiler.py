"""Finds a C++20 compiler."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from tools.build.process import RunError, succeeds

PROBE = """
#include <bit>
#include <ranges>
#include <span>
static_assert(std::ranges::contiguous_range<std::span<int>>);
int main() { return std::bit_cast<int>(0.0F); }
"""
ADVICE = "GCC 12 or later will do (on Debian or Ubuntu: apt install g++); set CXX to choose one."


def find_compiler() -> str:
    """Returns $CXX, or else the first usual compiler that builds a C++20 program."""
    names = [os.environ["CXX"]] if os.environ.get("CXX") else ["c++", "g++", "clang++"]
    found = [path for name in names if (path := shutil.which(name))]
    if not found:
        raise RunError(f"Emmex needs a C++20 compiler, and found no {' or '.join(names)}. {ADVICE}")
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "probe.cc"
        source.write_text(PROBE)
        for compiler in found:
            if succeeds([compiler, "-std=c++20", source, "-o", source.with_suffix("")]):
                return compiler
    raise RunError(f"Emmex needs a C++20 compiler, and {found[0]} cannot build C++20. {ADVICE}")


def target_of(compiler: str) -> str:
    """Without this, conda's Clang looks for conda's GCC, and so misses the standard library."""
    return subprocess.check_output([compiler, "-dumpmachine"], text=True).strip()
