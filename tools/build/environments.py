"""Environments under .deps/, each installed from a file in conda's format."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tools.build import conda
from tools.build.paths import DEPS, ROOT
from tools.build.process import RunError, call, say
from tools.build.stamps import once


@dataclass
class Packages:
    conda: list[str] = field(default_factory=list)
    pip: list[str] = field(default_factory=list)


def read_packages(file: Path) -> Packages:
    """Reads the dependencies from the plain subset of YAML that our environment files use."""
    packages = Packages()
    section = ""
    for number, text in enumerate(file.read_text().splitlines(), start=1):
        line = text.split("#")[0].rstrip()
        if line and not line.startswith(" "):
            section = line
        elif section != "dependencies:" or line in ("", "  - pip:"):
            continue
        elif line.startswith("  - "):
            packages.conda.append(line.removeprefix("  - "))
        elif line.startswith("      - "):
            packages.pip.append(line.removeprefix("      - "))
        else:
            raise RunError(f"{file}:{number}: expected '  - PACKAGE', but found {text!r}")
    return packages


def environment(name: str) -> Path:
    """Installs an environment unless it is up to date, and gives its prefix."""
    file = (
        ROOT / "environment.yml"
        if name == "build"
        else ROOT / "tools/build/dependencies" / f"{name}.yml"
    )
    packages = read_packages(file)
    prefix = DEPS / "envs" / name

    def install() -> None:
        say(f"installing {file.relative_to(ROOT)} into {prefix}")
        shutil.rmtree(prefix, ignore_errors=True)
        conda.create(prefix, packages.conda)
        if packages.pip:
            python = prefix / "bin" / "python"
            call([python, "-I", "-m", "pip", "install", "--no-user", *packages.pip], quiet=True)

    once(prefix, repr(packages), install)
    return prefix


def python_of(name: str) -> list[str]:
    """The command for an environment's Python, which the user's own packages cannot reach."""
    return [str(environment(name) / "bin" / "python"), "-E", "-s"]


def module_command(name: str, folder: Path, module: str, arguments: Sequence[str]) -> list[str]:
    """Like `python -m MODULE` in `folder`, but the working directory stays the caller's."""
    code = (
        "import runpy, sys; sys.path[0] = sys.argv.pop(1); "
        "runpy.run_module(sys.argv.pop(1), run_name='__main__')"
    )
    return [*python_of(name), "-c", code, str(folder), module, *arguments]
