"""The build's check that a room includes only what it may."""

import subprocess

import pytest

from scripts.environments import environment
from scripts.paths import ROOT


@pytest.mark.parametrize(
    ("file", "header", "complaint"),
    [
        ("src/ops/a.cc", '"base/error.h"', None),
        ("src/backend/a.cc", "<hwy/highway.h>", None),
        ("src/base/a.cc", '"ops/registry.h"', "ops is not above base"),
        ("src/base/a.cc", '"../ops/registry.h"', "spell it from"),
        ("src/ops/a.cc", "<hwy/highway.h>", "only src/backend may use"),
        ("src/attic/a.cc", "<vector>", "is in no room"),
        ("include/emmex/a.h", '"base/error.h"', "not above the public headers"),
        ("include/emmex/a.h", "<fmt/core.h>", "users of the library may lack"),
    ],
)
def test_an_include_is_judged_by_its_room(tmp_path, file, header, complaint):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(f"#include {header}\n")
    cmake = environment("build") / "bin" / "cmake"
    script = ROOT / "cmake" / "check_includes.cmake"
    command = [cmake, f"-DROOT={tmp_path}", "-DROOMS=base;backend;ops", "-P", script]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (result.returncode == 0) == (complaint is None)
    assert (complaint or "") in " ".join(result.stderr.split())
