"""Debian's GHC, for the test of the 0.9 library. It is unpacked unless it is installed."""

from __future__ import annotations

import shutil

from tools.build.debian import unpack
from tools.build.paths import DEPS
from tools.build.process import call, say
from tools.build.stamps import once

PREFIX = DEPS / "ghc"
PACKAGES = ("ghc", "libgmp-dev", "libgmp10", "libffi-dev", "libffi8")
HOME = PREFIX / "usr" / "lib" / "ghc"


def install() -> None:
    say(f"unpacking GHC into {PREFIX}")
    shutil.rmtree(PREFIX, ignore_errors=True)
    PREFIX.mkdir(parents=True)
    for package in PACKAGES:
        unpack(package, PREFIX)
    # Its list of libraries holds the paths of an installation.
    database = HOME / "package.conf.d"
    database.unlink()
    shutil.move(PREFIX / "var" / "lib" / "ghc" / "package.conf.d", database)
    for entry in database.glob("*.conf"):
        entry.write_text(entry.read_text().replace("/usr/lib/ghc", str(HOME)))
    call([HOME / "bin" / "ghc-pkg", "--global-package-db", database, "recache"], quiet=True)


def ghc() -> list[str]:
    """The command that compiles Haskell."""
    if installed := shutil.which("ghc"):
        return [installed]
    once(PREFIX, " ".join(PACKAGES), install)
    libraries = [f"-L{folder}" for folder in PREFIX.glob("usr/lib/*-linux-gnu")]
    return [str(HOME / "bin" / "ghc"), f"-B{HOME}", *libraries]
