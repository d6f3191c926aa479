"""Which files clang-tidy checks again, and which it checks together."""

import json
import time
from pathlib import Path

import pytest

from tools.build.tidy import Compilation, has_changed, write_database

FILES = {
    "src/ir/unit.cc": '#include "ir/near.h"\n',
    "src/ir/near.h": "#include <emmex/far.h>\n",
    "include/emmex/far.h": "",
    "src/ir/unrelated.h": "",
    ".clang-tidy": "",
    "cmake/flags.cmake": "",
    ".deps/envs/clang/.stamp": "",
}


@pytest.mark.parametrize("changed", FILES)
def test_a_change_counts_if_the_unit_depends_on_it(tmp_path, changed):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    passed_ns = max((tmp_path / name).stat().st_ctime_ns for name in FILES) + 1
    while (tmp_path / changed).stat().st_ctime_ns < passed_ns:
        time.sleep(0.005)
        (tmp_path / changed).touch()
    is_unrelated = changed == "src/ir/unrelated.h"
    assert has_changed(tmp_path / "src/ir/unit.cc", passed_ns, tmp_path) != is_unrelated


def test_only_what_the_build_joins_is_joined(tmp_path):
    known = {
        Path("/ir/a.cc"): Compilation(("c++",), is_unity=True),
        Path("/ir/b.cc"): Compilation(("c++",), is_unity=True),
        Path("/ir/alone.cc"): Compilation(("c++",)),
        Path("/ir/other_flags.cc"): Compilation(("c++", "-O3"), is_unity=True),
        Path("/ops/other_folder.cc"): Compilation(("c++",), is_unity=True),
    }
    write_database(list(known), known, tmp_path)
    entries = json.loads((tmp_path / "compile_commands.json").read_text())
    joined, *others = (Path(entry["file"]) for entry in entries)
    assert joined.read_text().split('"')[1::2] == ["/ir/a.cc", "/ir/b.cc"]
    assert others == list(known)[2:]
