"""The fixtures of tests/suites/frontend, in the environment of MXNet's 2.0 beta."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "frontend"))
from fixtures import both, emmex, same, stock

__all__ = ["both", "emmex", "same", "stock"]
