"""libemmex.so loads into a host that has already loaded the system's older libstdc++."""

import os
import subprocess
import sys

import pytest

HOST = """
import ctypes, sys
ctypes.CDLL(sys.argv[1], getattr(ctypes, sys.argv[2]))
emmex = ctypes.CDLL(sys.argv[3])
print(emmex._ZN5emmex12thread_countEv())
print(open("/proc/self/maps").read())
"""


@pytest.mark.parametrize("mode", ["RTLD_LOCAL", "RTLD_GLOBAL"])
def test_it_loads_after_the_systems_libstdcxx(build, settings, mode):
    ask = [settings["CMAKE_CXX_COMPILER"], "-print-file-name=libstdc++.so.6"]
    systems = os.path.realpath(subprocess.check_output(ask, text=True).strip())
    host = [sys.executable, "-c", HOST, systems, mode, build / "lib" / "libemmex.so"]
    words = subprocess.check_output(host, text=True, env={"OMP_NUM_THREADS": "5"}).split()

    assert words[0] == "5"
    assert {word for word in words if "libstdc++.so" in word} == {systems}
    assert any("libdnnl" in word for word in words)
