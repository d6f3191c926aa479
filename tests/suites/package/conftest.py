import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.suites.package.venvs import Venv
from tools.build.paths import ROOT


@pytest.fixture(scope="session")
def build():
    return Path(os.environ["EMMEX_BUILD_DIR"])


@pytest.fixture(scope="session")
def settings(build):
    """CMake's cache, by name."""
    return dict(re.findall(r"^(\w+):\w+=(.*)$", (build / "CMakeCache.txt").read_text(), re.M))


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([ROOT / "run", "wheel", folder], check=True)
    [file] = folder.glob("emmex-*.whl")
    return file


@pytest.fixture(scope="session")
def new_venv(tmp_path_factory):
    def make(base, *options):
        return Venv(tmp_path_factory.mktemp(base) / "with space", base, *options)

    return make


@pytest.fixture(scope="session")
def oldest(new_venv, wheel):
    """A user's working MXNet, on NumPy 1.23, to which the wheel is added."""
    venv = new_venv("stock")
    venv.install("mxnet==1.9.1", "numpy==1.23.5")
    venv.install(wheel)
    return venv


@pytest.fixture(scope="session")
def newest(new_venv, wheel):
    """The newest Python, NumPy, SciPy and OpenCV, with the wheel and then the frontend."""
    venv = new_venv("newest")
    venv.install(wheel, "scipy", "opencv-python-headless")
    venv.install_frontend()
    return venv


@pytest.fixture(scope="session", params=["oldest", "newest"])
def venv(request):
    return request.getfixturevalue(request.param)
