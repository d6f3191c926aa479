"""Runs clang-tidy in parallel, and not again on what has passed with the same contents."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile

from tools.build.build import build
from tools.build.compiler import target_of
from tools.build.joining import joinable_groups
from tools.build.paths import BUILD, ROOT
from tools.build.process import RunError, job_count, say

# Any quoted header counts, since Highway includes files through a macro.
HEADER = re.compile(r'^\s*#\s*(?:include|define\s+\w+)\s*["<]([^">]+)[">]', re.MULTILINE)

NEEDS_CUDA = (ROOT / "src" / "backend" / "cuda", ROOT / "tests" / "suites" / "gpu")


@cache
def direct_includes(file: Path, root: Path) -> list[Path]:
    folders = [file.parent, root / "src", root / "include", root / "tests"]
    names = HEADER.findall(file.read_text(errors="replace"))
    return [folder / name for name in names for folder in folders if (folder / name).is_file()]


def project_inputs(source: Path, root: Path = ROOT) -> set[Path]:
    """The file and every file of the project that it may include, directly or not."""
    found = {source}
    pending = [source]
    while pending:
        new = {file.resolve() for file in direct_includes(pending.pop(), root)} - found
        found |= new
        pending += new
    return found


def without_unbuilt(files: Sequence[Path], compiled: Sequence[Path]) -> list[Path]:
    """Leaves out what needs the CUDA toolkit's headers, in a build that has none."""
    if any(file.is_relative_to(NEEDS_CUDA[0]) for file in compiled):
        return list(files)
    return [file for file in files if not any(map(file.is_relative_to, NEEDS_CUDA))]


def choose_units(files: Sequence[Path], compiled: Sequence[Path]) -> list[Path]:
    """A header is checked as part of a source that includes it, and alone if there is none."""
    units = [file for file in files if file.suffix in (".c", ".cc")]
    covered = {file for unit in units for file in project_inputs(unit)}
    for header in files:
        if header not in covered:
            users = [source for source in compiled if header in project_inputs(source)]
            units.append(min(users, key=lambda user: user.stat().st_size, default=header))
            covered |= project_inputs(units[-1])
    return units


def fingerprint(unit: Path, settings: str, root: Path = ROOT) -> str:
    """Covers all that decides the verdict, but not the checkout's place, so clones share it."""
    digest = hashlib.sha256(settings.replace(str(root), "").encode())
    configs = [folder / ".clang-tidy" for folder in unit.parents if folder.is_relative_to(root)]
    for file in sorted(project_inputs(unit, root)) + [file for file in configs if file.exists()]:
        digest.update(f"\0{file.relative_to(root)}\0".encode() + file.read_bytes())
    return digest.hexdigest()


def toolchain(tools: Path, compiler: str) -> str:
    """The exact versions of clang-tidy, the compiler and the libraries whose headers we read."""
    prefixes = [tools.parent, tools.parent.with_name("build")]
    packages = sorted(file.stem for prefix in prefixes for file in prefix.glob("conda-meta/*.json"))
    return " ".join([*packages, subprocess.check_output([compiler, "--version"], text=True)])


def compile_commands() -> dict[Path, list[str]]:
    """The flags of each source, without GCC's precompiled headers, which Clang can't read."""
    build(["build.ninja"], terse=True)  # Brings compile_commands.json up to date.
    commands = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        words = words[: words.index("-o")]
        if "-Winvalid-pch" in words:
            start = words.index("-Winvalid-pch")
            del words[start : start + 3]
        file = Path(entry["file"])
        # A unity build's file lists the sources that it stands for.
        sources = map(Path, HEADER.findall(file.read_text())) if "Unity" in file.parts else [file]
        commands.update({each: words for each in sources if not each.is_relative_to(BUILD)})
    return commands


class Checker:
    """Checks files, and remembers those that pass."""

    def __init__(self, tools: Path, commands: dict[Path, list[str]]) -> None:
        compiler = next(iter(commands.values()))[0]
        self.commands = commands
        self.versions = toolchain(tools, compiler)
        self.program = [str(tools / "clang-tidy"), "--quiet"]
        self.target = f"--target={target_of(compiler)}"
        cache_home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        self.passes = cache_home / "emmex" / "tidy"
        self.passes.mkdir(parents=True, exist_ok=True)

    def record_of(self, unit: Path) -> Path:
        return self.passes / fingerprint(unit, f"{self.versions} {self.commands.get(unit)}")

    def run(self, file: Path, like: Path) -> subprocess.CompletedProcess[str]:
        command = [*self.program, f"--config-file={ROOT / '.clang-tidy'}", str(file)]
        if like in self.commands:
            command += ["--", *self.commands[like][1:], self.target]
        elif like.suffix == ".c":  # Only tests compile C, so CMake has no command for it.
            command += ["--", "-std=c11", f"-I{ROOT / 'include'}", self.target]
        else:  # No target has it, so it gets the flags of its nearest neighbour.
            near = max(self.commands, key=lambda each: len(os.path.commonpath([each, like])))
            command += ["--", "-x", "c++", *self.commands[near][1:], self.target]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    def check(self, group: list[Path]) -> bool:
        records = [self.record_of(unit) for unit in group]
        if len(group) == 1:
            result = self.run(group[0], group[0])
        else:
            with NamedTemporaryFile("w", suffix=".cc") as joined:
                joined.writelines(f'#include "{unit}"  // NOLINT\n' for unit in group)
                joined.flush()
                result = self.run(Path(joined.name), group[0])
            if "[clang-diagnostic-error]" in result.stdout:  # Two of them may clash after all.
                half = len(group) // 2
                return self.check(group[:half]) & self.check(group[half:])
        if result.returncode != 0:
            sys.stderr.write(result.stdout or result.stderr)
            return False
        for unit, record in zip(group, records):
            if record == self.record_of(unit):  # Else it was edited meanwhile.
                record.touch()
        return True


def tidy(tools: Path, files: Sequence[Path]) -> None:
    commands = compile_commands()
    checker = Checker(tools, commands)
    units = choose_units(without_unbuilt(files, list(commands)), list(commands))
    pending = [unit for unit in units if not checker.record_of(unit).exists()]
    say(f"{len(pending)} files to check; {len(units) - len(pending)} have passed before")
    alike = defaultdict(list)
    for unit in pending:
        alike[(unit.parent, *commands.get(unit, ()))].append(unit)
    groups = [group for sources in alike.values() for group in joinable_groups(sources)]
    with ThreadPoolExecutor(job_count()) as pool:
        if not all(list(pool.map(checker.check, sorted(groups, key=len, reverse=True)))):
            raise RunError("clang-tidy has findings")
