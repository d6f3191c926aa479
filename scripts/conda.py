"""Installs packages from conda-forge, with whichever installer the machine has."""

from __future__ import annotations

import shutil
from pathlib import Path

from scripts.process import RunError, call

CHANNEL = "conda-forge"


def create(prefix: Path, specs: list[str]) -> None:
    for name in ("micromamba", "mamba", "conda"):
        if installer := shutil.which(name):
            options = ["--yes", "--override-channels", "--channel", CHANNEL]
            call([installer, "create", *options, "--prefix", prefix, *specs], quiet=True)
            return
    raise RunError("found none of micromamba, mamba and conda")
