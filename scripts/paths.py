"""Where things are in a checkout."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DEPS = ROOT / ".deps"
BUILD = ROOT / "build"
EMMEX = BUILD / "bin" / "emmex"
