"""Hatchling's hook: builds Emmex as ./run does, and puts the installed tree into the wheel."""

from __future__ import annotations

import os
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from tools.build.build import INSTALLED_TARGETS, build
from tools.build.notices import write_notices
from tools.build.paths import BUILD
from tools.build.process import call, exit_on_error


def install(prefix: Path) -> None:
    # pip's isolation hides pip itself, which a machine without micromamba needs to install that.
    os.environ.pop("PYTHONPATH", None)
    tools = build(INSTALLED_TARGETS)
    call([tools / "cmake", "--install", BUILD, "--prefix", prefix], quiet=True)
    write_notices(prefix, tools.parent)


class NativeHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        exit_on_error(lambda: install(Path(self.scratch.name)))
        if version != "editable":  # That one finds build/ by itself.
            build_data["force_include"][self.scratch.name] = "emmex/native"
        # The frontend uses ctypes, so any Python will do. The system's libstdc++ is not bundled.
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_")
        build_data["pure_python"] = False

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
