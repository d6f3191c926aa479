"""Switches this process, and those that it starts, to Emmex."""

from __future__ import annotations

import os
import sys

from emmex import hook, native
from emmex.errors import EmmexError


def activate_in_children() -> None:
    """Every Python that starts with this environment then runs startup/sitecustomize.py."""
    startup = str(native.PACKAGE / "startup")
    if os.pathsep in startup:
        raise EmmexError(f"PYTHONPATH cannot hold {startup}, which has a {os.pathsep!r} in it")
    inherited = os.environ.get("PYTHONPATH")
    others = (
        [entry for entry in inherited.split(os.pathsep) if entry != startup] if inherited else []
    )
    os.environ["PYTHONPATH"] = os.pathsep.join([startup, *others])


def activate() -> None:
    if "mxnet" in sys.modules and not hook.is_installed():
        raise EmmexError(
            "mxnet is already imported, with its own library. Call emmex.activate() before "
            "`import mxnet`, or start the program with `emmex python`."
        )
    activate_in_children()
    hook.install()
