"""Environments under .deps/, each installed by micromamba from a file in conda's format."""

from __future__ import annotations

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from tools.build.micromamba import CHANNEL, micromamba
from tools.build.paths import DEPS, ROOT
from tools.build.process import call, say
from tools.build.stamps import once

# micromamba runs pip, which must neither see nor change the user's own packages.
ISOLATED_PIP = {"PIP_USER": "0", "PYTHONNOUSERSITE": "1", "PYTHONPATH": "", "PYTHONHOME": ""}


def file_of(name: str) -> Path:
    if name == "build":
        return ROOT / "environment.yml"
    return ROOT / "tools" / "build" / "dependencies" / f"{name}.yml"


def recipe_of(file: Path) -> str:
    """An environment's file without its comments, so that editing one installs nothing."""
    return re.sub(r"\s*#.*", "", file.read_text()).strip()


def environment(name: str) -> Path:
    """Installs an environment unless it is up to date, and returns its prefix."""
    file = file_of(name)
    prefix = DEPS / "envs" / name

    def install() -> None:
        installer = micromamba()
        say(f"installing {file.relative_to(ROOT)} into {prefix}")
        shutil.rmtree(prefix, ignore_errors=True)
        options = ["--yes", "--override-channels", "--channel", CHANNEL]
        places = ["--file", str(file), "--prefix", str(prefix)]
        call([installer, "create", *options, *places], env=ISOLATED_PIP, quiet=True)

    once(prefix, recipe_of(file), install)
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
