import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from tools.build.environments import python_of
from tools.conformance.libraries import environment_of


def results_of(library, request, folders, python=sys.executable):
    """The library's listing, and its results for the cases that were selected."""
    marks = [getattr(item, "callspec", None) for item in request.session.items]
    names = [mark.params["run"] for mark in marks if mark and "run" in mark.params]
    file = folders.mktemp(library) / "results"
    command = [python, Path(__file__).with_name("driver.py"), library, file]
    subprocess.run(
        command, input="\n".join(names), text=True, env=environment_of(library), check=True
    )
    return pickle.loads(file.read_bytes())


@pytest.fixture(scope="session")
def stock(request, tmp_path_factory):
    return results_of("stock", request, tmp_path_factory)


@pytest.fixture(scope="session")
def emmex(request, tmp_path_factory):
    return results_of("emmex", request, tmp_path_factory)


@pytest.fixture(scope="session")
def stock_2(request, tmp_path_factory):
    return results_of("stock", request, tmp_path_factory, python_of("stock2")[0])


@pytest.fixture(scope="session")
def emmex_2(request, tmp_path_factory):
    return results_of("emmex", request, tmp_path_factory, python_of("stock2")[0])
