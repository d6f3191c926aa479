"""Installs packages from conda-forge, with whichever installer the machine has, or with none."""

from __future__ import annotations

import shutil
import sys
import tempfile
from pathlib import Path

from tools.build import debian
from tools.build.paths import DEPS, ROOT
from tools.build.process import Command, RunError, call, say, succeeds
from tools.build.stamps import once

CHANNEL = "conda-forge"
RATTLER = "py-rattler>=0.25,<0.31"  # 0.25 is the last for Python 3.9.


def find_pip(scratch: Path) -> Command:
    """Gives a command that runs pip. Debian's python3 comes with neither pip nor ensurepip."""
    if succeeds([sys.executable, "-m", "pip", "--version"]):
        return [sys.executable, "-m", "pip"]
    if succeeds([sys.executable, "-m", "venv", scratch / "venv"]):
        return [scratch / "venv" / "bin" / "python", "-m", "pip"]
    try:
        debian.unpack("python3-pip-whl", scratch / "debian")
    except RunError as error:
        raise RunError(
            f"cannot get pip: {error}\n"
            "Emmex needs one of pip, micromamba, mamba and conda to install its dependencies."
        ) from error
    return [sys.executable, next(scratch.glob("debian/**/pip-*.whl")) / "pip"]


def rattler_folder() -> Path:
    """Installs py-rattler, a conda installer in the form of a Python package."""
    folder = DEPS / "rattler"

    def install() -> None:
        say("found no micromamba, mamba or conda; installing py-rattler in their place")
        shutil.rmtree(folder, ignore_errors=True)
        with tempfile.TemporaryDirectory() as scratch:
            options = ["--no-user", "--only-binary=:all:", "--target", str(folder)]
            call([*find_pip(Path(scratch)), "install", *options, RATTLER], quiet=True)

    once(folder, f"{RATTLER} {sys.version_info[:2]}", install)
    return folder


def create(prefix: Path, specs: list[str]) -> None:
    for name in ("micromamba", "mamba", "conda"):
        if installer := shutil.which(name):
            options = ["--yes", "--override-channels", "--channel", CHANNEL]
            call([installer, "create", *options, "--prefix", prefix, *specs], quiet=True)
            return
    call(
        [sys.executable, "-m", "tools.build.rattler_create", prefix, CHANNEL, *specs],
        env={"PYTHONPATH": str(rattler_folder())},
        cwd=ROOT,
        quiet=True,
    )
