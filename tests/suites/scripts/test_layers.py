"""The build's checks that a layer includes and links only what it may."""

import shutil
import subprocess

import pytest

from tools.build.compiler import find_compiler
from tools.build.environments import environment
from tools.build.paths import ROOT


def assert_verdict(script, complaint, **settings):
    cmake = environment("build") / "bin" / "cmake"
    options = [f"-D{name}={value}" for name, value in settings.items()]
    command = [cmake, *options, "-P", ROOT / "cmake" / script]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (result.returncode == 0) == (complaint is None)
    assert (complaint or "") in " ".join(result.stderr.split())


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
    assert_verdict("check_includes.cmake", complaint, ROOT=tmp_path, LAYERS="base;backend;ops")


CALL = "int f(); int use() { return f(); }"
DEFINE = "int f() { return 1; }"
TEMPLATE = "namespace emmex { template <class T> T f() { return {}; } } "
USE_INSTANCE = TEMPLATE + "extern template int emmex::f(); int use() { return emmex::f<int>(); }"
DEFINE_INSTANCE = TEMPLATE + "template int emmex::f();"


@pytest.mark.parametrize(
    ("base", "ops", "complaint"),
    [
        (DEFINE, CALL, None),
        (CALL, "", None),  # The linker will look in the dependencies.
        (CALL, DEFINE, "src/base links to f(), but base may not use ops"),
        ("extern int count; int use() { return count; }", "int count;", "links to count"),
        (USE_INSTANCE, DEFINE_INSTANCE, "emmex::f<int>()"),
        (f"{USE_INSTANCE} --- {DEFINE_INSTANCE}", DEFINE_INSTANCE, None),
    ],
)
def test_a_link_is_judged_by_its_layer(tmp_path, base, ops, complaint):
    """`---` separates the files of a layer."""
    compiler = find_compiler()
    lines = ["set(LAYERS base empty ops)"]
    for layer, sources in (("base", base), ("ops", ops)):
        for number, source in enumerate(sources.split("---")):
            file = tmp_path / f"{layer} {number}.o"
            command = [compiler, "-xc++", "-c", "-", "-o", file]
            subprocess.run(command, input=source, text=True, check=True)
            lines.append(f"list(APPEND OBJECTS_{layer} [[{file}]])")
    objects = tmp_path / "objects.cmake"
    objects.write_text("\n".join(lines))
    assert_verdict("check_links.cmake", complaint, NM=shutil.which("nm"), OBJECTS=objects)
