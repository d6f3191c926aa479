import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from tools.conformance.libraries import environment_of


@pytest.fixture
def run(tmp_path):
    """Runs a script of this folder on a library, and gives what it pickled to `LIBRARY.result`."""

    def call(library, script, *arguments, **variables):
        result = subprocess.run(
            [sys.executable, Path(__file__).with_name(script), library, *arguments],
            env=environment_of(library) | variables,
            cwd=tmp_path,
            capture_output=True,
            text=True,
            check=False,
        )
        assert result.returncode == 0, f"on {library}:\n{result.stderr[-3000:]}"
        return pickle.loads((tmp_path / f"{library}.result").read_bytes())

    return call
