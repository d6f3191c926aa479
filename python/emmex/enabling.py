"""Switches a whole Python environment to Emmex, with one file in its site-packages."""

from __future__ import annotations

import os
import sysconfig
from contextlib import suppress
from pathlib import Path

from emmex import frontend, native
from emmex.errors import EmmexError

# pip doesn't know the file, so it must be harmless once the package is uninstalled.
START = "try: from emmex import hook\nexcept ImportError: pass\nelse: hook.install()"


def switch_file() -> Path:
    return Path(sysconfig.get_path("purelib"), "emmex-enabled.pth")


def is_enabled() -> bool:
    return switch_file().exists()


def enable() -> None:
    native.library(frontend.find().api)
    file = switch_file()
    unfinished = file.with_suffix(f".{os.getpid()}")
    # An editable install puts the package on the path only after this file has run.
    folder = os.path.relpath(native.PACKAGE.parent, file.parent.resolve())
    try:
        unfinished.write_text(f"{folder}\nimport sys; exec({START!r})\n")
        unfinished.replace(file)
    except OSError as error:
        with suppress(OSError):
            unfinished.unlink()
        raise EmmexError(
            f"cannot write {file}: {error.strerror}. Use a virtual environment, or `emmex python`."
        ) from error


def disable() -> None:
    switch_file().unlink(missing_ok=True)
