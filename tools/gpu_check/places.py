"""Where the parts are, in a checkout and in an unpacked archive alike."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from tools.build.paths import BUILD, ROOT
from tools.build.process import Command, RunError

PACKED_NATIVE = Path("python", "emmex", "native")
PACKED_DATA = Path("fashion-mnist")
NATIVE = ROOT / PACKED_NATIVE if (ROOT / PACKED_NATIVE).is_dir() else BUILD
TABLES = ROOT / "tests" / "suites" / "operators"


def output_of(command: Command, given: str = "", variables: Mapping[str, str] | None = None) -> str:
    """Runs a program in which `import mxnet` loads the frontend on Emmex."""
    folders = [ROOT / "python" / "emmex" / "startup", ROOT, os.environ.get("PYTHONPATH", "")]
    path = {"PYTHONPATH": os.pathsep.join(str(folder) for folder in folders if folder)}
    result = subprocess.run(
        [str(word) for word in command],
        input=given,
        env={**os.environ, **path, **(variables or {})},
        capture_output=True,
        text=True,
        check=False,
    )
    if result.returncode != 0:
        sys.stderr.write(result.stdout + result.stderr)
        raise RunError(f"{' '.join(map(str, command))} ended with status {result.returncode}")
    return result.stdout
