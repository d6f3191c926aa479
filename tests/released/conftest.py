"""The fixtures of tests/suites/frontend."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "suites" / "frontend"))
from fixtures import both, emmex, same, stock

__all__ = ["both", "emmex", "same", "stock"]
