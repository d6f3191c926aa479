"""Unpacks a package of the system's apt sources into a folder, without root."""

from __future__ import annotations

import re
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from tools.build.process import RunError, call


def private_lists(folder: Path) -> list[str]:
    """Fetches package lists into a folder, and returns the options that make apt use them."""
    (folder / "lists" / "partial").mkdir(parents=True)
    (folder / "cache").mkdir()
    settings = folder / "apt.conf"
    settings.write_text(
        f'Dir::State::Lists "{folder}/lists";\n'
        f'Dir::Cache "{folder}/cache";\n'
        # The system's hooks maintain the system's lists, which we leave alone.
        "#clear APT::Update::Pre-Invoke;\n"
        "#clear APT::Update::Post-Invoke;\n"
        "#clear APT::Update::Post-Invoke-Success;\n"
    )
    options = ["--config-file", str(settings)]
    with suppress(RunError):  # One source may be unreachable while another has the package.
        call(["apt-get", *options, "update"], quiet=True)
    return options


def unpack(package: str, target: Path) -> list[str]:
    """Returns the names of the packages that it depends on."""
    if not (shutil.which("apt-get") and shutil.which("dpkg-deb")):
        raise RunError("this system has no apt")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        try:
            call(["apt-get", "download", package], cwd=folder, quiet=True)
        except RunError:  # The system's lists are empty or stale, as in most containers.
            call(["apt-get", *private_lists(folder), "download", package], cwd=folder, quiet=True)
        archive = next(folder.glob("*.deb"))
        call(["dpkg-deb", "--extract", archive, target], quiet=True)
        depends = subprocess.check_output(["dpkg-deb", "--field", archive, "Depends"], text=True)
        return re.findall(r"(?:^|,)\s*([\w.+-]+)", depends)
