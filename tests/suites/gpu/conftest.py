"""The simulated GPUs, for programs that a test starts."""

import json
import sys

import pytest

from tools.build.paths import BUILD
from tools.gpu_check.places import output_of

SIMULATOR = BUILD / "tests" / "libemmex-simulated-gpu.so"


@pytest.fixture
def simulated(monkeypatch):
    """Gives the folder of the kernels, which the C++ tests fill too."""
    if not SIMULATOR.is_file():
        pytest.skip("this build has no CUDA back end")
    kernels = SIMULATOR.with_name("kernels")
    monkeypatch.setenv("EMMEX_CUDA_LIBRARY", str(SIMULATOR))
    # The simulator calls internals, which only the libemmex.so beside it exports.
    monkeypatch.setenv("LD_LIBRARY_PATH", str(SIMULATOR.parent), prepend=":")
    monkeypatch.setenv("EMMEX_SIMULATED_KERNELS", str(kernels))
    monkeypatch.setenv("EMMEX_KERNEL_CACHE", "")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return kernels


@pytest.fixture
def on_emmex(request):
    """Calls a function of the test's module in a new process, and gives its result as JSON does."""

    def call(function, **variables):
        code = (
            "import json, runpy, sys; print(json.dumps(runpy.run_path(sys.argv[1])[sys.argv[2]]()))"
        )
        command = [sys.executable, "-c", code, request.path, function.__name__]
        return json.loads(output_of(command, variables=variables))

    return call
