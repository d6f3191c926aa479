"""The commands of ./run."""

from __future__ import annotations

import sys

from scripts.build import build
from scripts.paths import EMMEX
from scripts.process import RunError, become, say


def main() -> None:
    try:
        if sys.argv[1:2] == ["build"]:
            build(sys.argv[2:])
        else:
            build(["emmex_cli"])
            become([EMMEX, *sys.argv[1:]])
    except RunError as error:
        say(str(error))
        sys.exit(1)
