"""docs/variables.md says of each MXNET_* variable what the sources do."""

import re
from pathlib import Path

import mxnet as mx

from tools.build.paths import ROOT


def listed_under(heading):
    page = (ROOT / "docs" / "variables.md").read_text()
    return set(re.findall(r"`(MXNET_\w+)`", page.split(f"## {heading}\n")[1].split("\n#")[0]))


def found_in(folder, suffixes, pattern):
    files = [file for file in folder.rglob("*") if file.suffix in suffixes and file.is_file()]
    return {name for file in files for name in re.findall(pattern, file.read_text())}


def test_the_variables_are_listed_as_the_sources_use_them():
    ours = found_in(ROOT / "src", (".cc", ".h"), r'"(MXNET_\w+)"')
    ours.remove("MXNET_C_API")  # A heading in the profiler's tables.
    ours |= found_in(ROOT / "python", (".py",), r'"(MXNET_\w+)"')
    reading = r"""(?:environ\.get|getenv)\(["'](MXNET_\w+)"""
    frontends = found_in(Path(mx.__file__).parent, (".py",), reading)
    # The frontend only logs the first, and reads the second only with Cython on.
    idle = {"MXNET_CPU_WORKER_NTHREADS", "MXNET_ENFORCE_CYTHON"}

    assert listed_under("Honoured") == ours | (frontends - idle)
    assert listed_under("Without effect") >= idle
    assert not listed_under("Without effect") & listed_under("Honoured")
