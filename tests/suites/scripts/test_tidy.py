"""A remembered pass of clang-tidy holds only while nothing that decided it has changed."""

import pytest

from tools.build.joining import joinable_groups
from tools.build.tidy import fingerprint

FILES = {
    "src/ir/unit.cc": '#include "ir/near.h"\n',
    "src/ir/near.h": "#include <emmex/far.h>\n",
    "include/emmex/far.h": "",
    "src/ir/unrelated.h": "",
    ".clang-tidy": "",
}


def fingerprint_of(root, changed=None):
    for name, text in FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + ("// changed" if name == changed else ""))
    return fingerprint(root / "src/ir/unit.cc", f"-I{root}/src", root)


@pytest.mark.parametrize("changed", FILES)
def test_a_change_counts_if_the_unit_depends_on_it(tmp_path, changed):
    is_same = fingerprint_of(tmp_path / "a") == fingerprint_of(tmp_path / "b", changed)
    assert is_same == (changed == "src/ir/unrelated.h")


def test_files_that_declare_one_name_are_not_joined(tmp_path):
    texts = {
        "a.cc": "using Int = long;\nint run(int x) {\n  return x;\n}\n",
        "b.cc": "using Int = long;\nstruct Part {};\n",
        "c.cc": "const char* run() {\n  return nullptr;\n}\n",
        "d.cc": "#define INCLUDED_TWICE\n",
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    groups = joinable_groups([tmp_path / name for name in texts])
    assert [[file.stem for file in group] for group in groups] == [["a", "b"], ["c"], ["d"]]
