"""./run lint: clang-format and clang-tidy for C++, ruff and mypy for Python."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from tools.build.environments import environment
from tools.build.paths import ROOT
from tools.build.process import Check, RunError, call, run_all
from tools.build.tidy import tidy

FOLDERS = ("include", "src", "tests", "examples", "tools", "python")


def find_files(paths: Sequence[Path]) -> list[Path]:
    found: set[Path] = set()
    for path in paths:
        if not path.exists():
            raise RunError(f"{path} does not exist")
        if not path.resolve().is_relative_to(ROOT):
            raise RunError(f"{path} is outside {ROOT}")
        found.update(path.resolve().rglob("*") if path.is_dir() else [path.resolve()])
    folders = [ROOT / folder for folder in FOLDERS]
    return sorted(
        file
        for file in found
        if any(map(file.is_relative_to, folders)) and "CMakeFiles" not in file.parts
    )


def python_checks(tools: Path, files: list[Path], *, fix: bool) -> list[Check]:
    run = partial(call, cwd=ROOT)
    ruff = [str(tools / "ruff"), "--quiet"]
    checks: list[Check] = [
        ("ruff format", lambda: run([*ruff, "format", *([] if fix else ["--diff"]), *files])),
        ("ruff check", lambda: run([*ruff, "check", "--fix" if fix else "--no-fix", *files])),
    ]
    if typed := [file for file in files if not file.is_relative_to(ROOT / "tests")]:
        checks.append(("mypy", lambda: run([tools / "mypy", "--strict", *typed])))
    return checks


def cpp_checks(tools: Path, files: list[Path], *, fix: bool, is_whole_tree: bool) -> list[Check]:
    mode = ["-i"] if fix else ["--dry-run", "--Werror"]
    return [
        ("clang-format", lambda: call([tools / "clang-format", *mode, *files])),
        ("clang-tidy", lambda: tidy(tools, files, is_whole_tree=is_whole_tree)),
    ]


def lint(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="./run lint", description=__doc__, epilog="example: ./run lint --fix src/ops"
    )
    parser.add_argument("--fix", action="store_true", help="reformat, and apply ruff's fixes")
    parser.add_argument("paths", nargs="*", type=Path, help="files or folders (default: all)")
    parsed = parser.parse_args(arguments)
    files = find_files(parsed.paths or [ROOT / name for name in FOLDERS if (ROOT / name).exists()])

    python = [file for file in files if file.suffix == ".py"]
    cpp = [file for file in files if file.suffix in (".c", ".cc", ".h")]
    if not python and not cpp:
        raise RunError("found no C++ or Python source there")
    tools = environment("clang") / "bin"
    checks = python_checks(tools, python, fix=parsed.fix) if python else []
    checks += cpp_checks(tools, cpp, fix=parsed.fix, is_whole_tree=not parsed.paths) if cpp else []
    run_all("lint", checks)
