"""Gloo, which conda-forge lacks, from the system's apt sources."""

from __future__ import annotations

import re
import shutil
import tempfile
from pathlib import Path

from tools.build.debian import unpack
from tools.build.paths import DEPS
from tools.build.process import RunError, say
from tools.build.stamps import once

PREFIX = DEPS / "gloo"
PACKAGE = "libgloo-dev"
# Libraries that Gloo needs, unless every system has them.
NEEDED = re.compile(r"lib(?!c\d|gcc|stdc\+\+)[\w.+-]+(?<!-dev)")


def install() -> None:
    say(f"unpacking {PACKAGE} into {PREFIX}")
    with tempfile.TemporaryDirectory() as name:
        tree = Path(name)
        packages = [PACKAGE]
        for package in packages:
            needs = filter(NEEDED.fullmatch, unpack(package, tree))
            packages += [each for each in needs if each not in packages]
        shutil.rmtree(PREFIX, ignore_errors=True)
        shutil.copytree(tree / "usr" / "include" / "gloo", PREFIX / "include" / "gloo")
        (PREFIX / "lib").mkdir()
        for library in tree.glob("**/lib*.so*"):
            if library.is_file():
                shutil.copyfile(library, PREFIX / "lib" / library.name)
        (PREFIX / "licences").mkdir()
        for licence in tree.glob("usr/share/doc/*/copyright"):
            shutil.copyfile(licence, PREFIX / "licences" / licence.parent.name)


def gloo() -> Path | None:
    """Returns the prefix, or none if this system can't supply it."""
    try:
        once(PREFIX, PACKAGE, install)
    except RunError as error:
        say(f"a distributed KVStore now needs the system's own Gloo, since {error}")
        return None
    return PREFIX
