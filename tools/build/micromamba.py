"""Finds micromamba, which installs every environment, or installs it on a machine that has none."""

from __future__ import annotations

import shutil
import sys
import tempfile
from pathlib import Path

from tools.build import debian
from tools.build.paths import DEPS
from tools.build.process import Command, RunError, call, say, succeeds
from tools.build.stamps import once

CHANNEL = "conda-forge"
PACKAGE = "micromamba>=2"
RATTLER = "py-rattler>=0.25,<0.31"  # 0.25 is the last for Python 3.9.
INSTALL_ONE_PACKAGE = """
import asyncio, os, sys, rattler
async def install(channel, package, prefix):
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve([channel], [package], virtual_packages=machine)
    await rattler.install(records, target_prefix=prefix, show_progress=False)
asyncio.run(install(*sys.argv[1:]))
os._exit(0)  # Rattler's threads may outlive the interpreter's shutdown, and crash it.
"""


def find_pip(scratch: Path) -> Command:
    """Returns a command that runs pip. Debian's python3 comes with neither pip nor ensurepip."""
    if succeeds([sys.executable, "-m", "pip", "--version"]):
        return [sys.executable, "-m", "pip"]
    if succeeds([sys.executable, "-m", "venv", scratch / "venv"]):
        return [scratch / "venv" / "bin" / "python", "-m", "pip"]
    try:
        debian.unpack("python3-pip-whl", scratch / "debian")
    except RunError as error:
        raise RunError(
            f"cannot get pip: {error}\nEmmex needs micromamba or pip to install its dependencies."
        ) from error
    return [sys.executable, next(scratch.glob("debian/**/pip-*.whl")) / "pip"]


def micromamba() -> Path:
    """The one on PATH, or else one in .deps/ that the Python package py-rattler fetches."""
    if found := shutil.which("micromamba"):
        return Path(found)
    prefix = DEPS / "micromamba"

    def install() -> None:
        say(f"found no micromamba on PATH; installing it into {prefix}")
        shutil.rmtree(prefix, ignore_errors=True)
        with tempfile.TemporaryDirectory() as scratch:
            options = ["--no-user", "--only-binary=:all:", "--target", f"{scratch}/packages"]
            call([*find_pip(Path(scratch)), "install", *options, RATTLER], quiet=True)
            command: Command = [sys.executable, "-c", INSTALL_ONE_PACKAGE, CHANNEL, PACKAGE, prefix]
            call(command, env={"PYTHONPATH": f"{scratch}/packages"}, quiet=True)

    once(prefix, PACKAGE, install)
    return prefix / "bin" / "micromamba"
