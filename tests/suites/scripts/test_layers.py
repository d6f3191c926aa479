"""The build's check that a layer includes only what it may."""

import subprocess

import pytest

from tools.build.environments import environment
from tools.build.paths import ROOT


@pytest.mark.parametrize(
    ("file", "header", "complaint"),
    [
        ("src/ops/a.cc", '"base/error.h"', None),
        ("src/backend/a.cc", "<hwy/highway.h>", None),
        ("src/base/a.cc", '"ops/registry.h"', "base may not use ops"),
        ("src/base/a.cc", '"../ops/registry.h"', "spell it from"),
        ("src/ops/a.cc", "<hwy/highway.h>", "only src/backend may use"),
        ("src/attic/a.cc", "<vector>", "is in no layer"),
        ("include/emmex/a.h", '"base/error.h"', "a public header may not use base"),
        ("include/emmex/a.h", "<fmt/core.h>", "users of the library may lack"),
    ],
)
def test_an_include_is_judged_by_its_layer(tmp_path, file, header, complaint):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(f"#include {header}\n")
    cmake = environment("build") / "bin" / "cmake"
    script = ROOT / "cmake" / "check_includes.cmake"
    command = [cmake, f"-DROOT={tmp_path}", "-DLAYERS=base;backend;ops", "-P", script]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (result.returncode == 0) == (complaint is None)
    assert (complaint or "") in " ".join(result.stderr.split())
