import os
import re
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def build():
    return Path(os.environ["EMMEX_BUILD_DIR"])


@pytest.fixture(scope="session")
def settings(build):
    """CMake's cache, by name."""
    return dict(re.findall(r"^(\w+):\w+=(.*)$", (build / "CMakeCache.txt").read_text(), re.M))
