"""Waits for `import mxnet`, and loads the rest of this package only then."""

from __future__ import annotations

import sys

TYPE_CHECKING = False  # Importing typing would cost every program several milliseconds.
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec


class Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] != "mxnet":
            return None
        from emmex import loading

        return loading.find_spec(name, path)


def is_installed() -> bool:
    return any(finder is Finder for finder in sys.meta_path)


def install() -> None:
    if not is_installed():
        sys.meta_path.insert(0, Finder)
