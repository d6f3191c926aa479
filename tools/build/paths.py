"""Where things are in a checkout."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DEPS = (ROOT / ".deps").resolve()  # It may be a link to the one of another checkout.
BUILD = ROOT / "build"
EMMEX = BUILD / "bin" / "emmex"
