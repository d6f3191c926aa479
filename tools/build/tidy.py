"""Runs run-clang-tidy on some files, or on all that changed since the whole tree last passed."""

from __future__ import annotations

import json
import os
import re
import shlex
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tools.build.build import build
from tools.build.compiler import target_of
from tools.build.paths import BUILD, ROOT
from tools.build.process import call, job_count, say

# Any quoted header counts, since Highway includes files through a macro.
HEADER = re.compile(r'^\s*#\s*(?:include|define\s+\w+)\s*["<]([^">]+)[">]', re.MULTILINE)
NEEDS_CUDA = (ROOT / "src" / "backend" / "cuda", ROOT / "tests" / "suites" / "gpu")
# Holds the time at which the last passing check of the whole tree started.
PASSED = BUILD / "tidy.passed"


class Compilation(NamedTuple):
    command: tuple[str, ...]
    is_unity: bool = False


@cache
def direct_includes(file: Path, root: Path) -> list[Path]:
    folders = [file.parent, root / "src", root / "include", root / "tests"]
    names = HEADER.findall(file.read_text(errors="replace"))
    return [folder / name for name in names for folder in folders if (folder / name).is_file()]


@cache
def project_inputs(source: Path, root: Path = ROOT) -> set[Path]:
    """The file and every file of the project that it may include, directly or not."""
    found = {source}
    pending = [source]
    while pending:
        new = {file.resolve() for file in direct_includes(pending.pop(), root)} - found
        found |= new
        pending += new
    return found


def has_changed(source: Path, since_ns: int, root: Path = ROOT) -> bool:
    """Whether the source, a header that it includes, or a setting of the build is newer."""
    settings = [root / "CMakeLists.txt", *root.glob("cmake/*")]
    settings += [root / ".deps" / "envs" / name / ".stamp" for name in ("build", "clang")]
    settings += [folder / ".clang-tidy" for folder in source.parents]
    inputs = [*project_inputs(source, root), *filter(Path.exists, settings)]
    return any(file.stat().st_ctime_ns >= since_ns for file in inputs)


def compilations() -> dict[Path, Compilation]:
    """The command for each source, without GCC's precompiled headers, which Clang can't read."""
    build(["build.ninja"], terse=True)  # Brings compile_commands.json up to date.
    found = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        words = words[: words.index("-o")]
        if "-Winvalid-pch" in words:
            start = words.index("-Winvalid-pch")
            del words[start : start + 3]
        file = Path(entry["file"])
        is_unity = "Unity" in file.parts
        for source in map(Path, HEADER.findall(file.read_text())) if is_unity else [file]:
            if not source.is_relative_to(BUILD):
                found[source] = Compilation(tuple(words), is_unity)
    return found


def compilation_of(file: Path, known: dict[Path, Compilation]) -> Compilation:
    """A file that no target has gets the flags of its nearest neighbour."""
    if file in known:
        return known[file]
    if file.suffix == ".c":
        return Compilation(("cc", "-std=c11", f"-I{ROOT / 'include'}"))
    near = max(known, key=lambda source: len(os.path.commonpath([source, file])))
    return Compilation((*known[near].command, "-x", "c++"))


def choose_units(files: Sequence[Path], compiled: Sequence[Path]) -> list[Path]:
    """A header is checked as part of a source that includes it, and alone if there is none."""
    if not any(file.is_relative_to(NEEDS_CUDA[0]) for file in compiled):
        files = [file for file in files if not any(map(file.is_relative_to, NEEDS_CUDA))]
    units = [file for file in files if file.suffix in (".c", ".cc")]
    covered = {file for unit in units for file in project_inputs(unit)}
    for header in files:
        if header not in covered:
            users = [source for source in compiled if header in project_inputs(source)]
            units.append(min(users, key=lambda user: user.stat().st_size, default=header))
            covered |= project_inputs(units[-1])
    return units


def write_database(units: Sequence[Path], known: dict[Path, Compilation], folder: Path) -> None:
    """Joins a folder's unity-built sources, so that their headers are parsed only once."""
    groups = defaultdict(list)
    for unit in units:
        command, is_unity = compilation_of(unit, known)
        groups[unit.parent if is_unity else unit, command].append(unit)
    entries: list[dict[str, object]] = []
    for (_, command), sources in groups.items():
        file = sources[0]
        if len(sources) > 1:
            file = folder / f"{file.parent.name}_{len(entries)}.cc"
            file.write_text("".join(f'#include "{source}"  // NOLINT\n' for source in sources))
        arguments = [*command, str(file)]
        entries.append({"directory": str(BUILD), "file": str(file), "arguments": arguments})
    (folder / "compile_commands.json").write_text(json.dumps(entries))


def tidy(tools: Path, files: Sequence[Path], *, is_whole_tree: bool) -> None:
    known = compilations()
    start_ns = time.time_ns() - 10**9  # The file system's clock may be coarser.
    units = choose_units(files, list(known))
    if is_whole_tree and PASSED.is_file():
        units = [unit for unit in units if has_changed(unit, int(PASSED.read_text()))]
    say(f"{len(units)} files to check")
    compiler = next(iter(known.values())).command[0]
    with tempfile.TemporaryDirectory() as folder:
        write_database(units, known, Path(folder))
        call(
            [
                *(tools / "python", tools / "run-clang-tidy", "-quiet", "-hide-progress"),
                *("-clang-tidy-binary", tools / "clang-tidy", "-j", str(job_count())),
                *("-config-file", ROOT / ".clang-tidy", "-p", folder),
                f"-extra-arg=--target={target_of(compiler)}",
            ],
            quiet=True,
        )
    if is_whole_tree:
        PASSED.write_text(str(start_ns))
