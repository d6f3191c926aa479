"""Chooses C++ sources that can be checked as one file, which reads their headers only once."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

LARGEST_GROUP = 16
# Formatted code declares a name at namespace scope on a line without indentation.
DECLARED = re.compile(
    r"^(?!namespace|TEST|INSTANTIATE|using )(?:(?:struct|class|enum class|enum) (\w+)"
    r"|[A-Za-z\[][^(=\n]*?[ &*](\w+)(?:\(| =| ?\{))",
    re.MULTILINE,
)
STANDS_ALONE = re.compile(r"^(#define |using enum )", re.MULTILINE)


def joinable_groups(sources: Sequence[Path]) -> list[list[Path]]:
    """No two files of a group seem to declare the same name. That is a guess, and may be wrong."""
    alone: list[list[Path]] = []
    groups: list[tuple[list[Path], set[str]]] = []
    for source in sources:
        text = source.read_text(errors="replace")
        if source.suffix != ".cc" or STANDS_ALONE.search(text):
            alone.append([source])
            continue
        names = {"".join(found) for found in DECLARED.findall(text)}
        for files, taken in groups:
            if len(files) < LARGEST_GROUP and taken.isdisjoint(names):
                files.append(source)
                taken.update(names)
                break
        else:
            groups.append(([source], names))
    return [files for files, _ in groups] + alone
