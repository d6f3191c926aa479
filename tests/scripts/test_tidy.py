"""A remembered pass of clang-tidy holds only while nothing that decided it has changed."""

import pytest

from scripts.tidy import fingerprint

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
