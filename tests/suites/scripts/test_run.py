"""What ./run says and does before it installs anything."""

import shutil
import subprocess
import sys

import pytest

from tools.build import main
from tools.build.paths import ROOT


@pytest.fixture
def checkout(tmp_path):
    """A fresh copy of ./run, beside a bin/ that serves as the whole PATH."""
    shutil.copy(ROOT / "run", tmp_path)
    shutil.copytree(ROOT / "tools", tmp_path / "tools")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "dirname").symlink_to(shutil.which("dirname"))
    (tmp_path / "bin" / "python3").symlink_to(sys.executable)
    return tmp_path


def failure_of(checkout, *arguments, **env):
    env["PATH"] = checkout / "bin"
    command = [checkout / "run", *arguments]
    result = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert result.returncode != 0
    assert result.stdout == ""
    assert "Traceback" not in result.stderr
    assert not (checkout / ".deps").exists()
    return result.stderr


def test_it_says_that_python_is_missing(checkout):
    (checkout / "bin" / "python3").unlink()
    assert "needs Python 3.9" in failure_of(checkout, "train")


@pytest.mark.parametrize("command", ["build", "train", "test", "bench", "predict"])
def test_it_says_that_the_compiler_is_missing(checkout, command):
    assert "needs a C++20 compiler, and found no c++" in failure_of(checkout, command)


def test_it_says_that_the_compiler_is_too_old(checkout):
    assert "cannot build C++20" in failure_of(checkout, "build", CXX=shutil.which("false"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["lint", "nowhere"], "nowhere does not exist"), (["test", "nothing"], "invalid choice")],
)
def test_it_refuses_an_unknown_name(checkout, arguments, message):
    assert message in failure_of(checkout, *arguments)


@pytest.mark.parametrize(
    ("arguments", "added"),
    [
        ("train", True),
        ("train --epochs 1", True),
        ("train --data mine", False),
        ("train --data=mine", False),
        ("train --resume", False),  # The saved run knows its data.
        ("train --help", False),
        ("predict model image.png", False),
    ],
)
def test_the_default_data_is_added_only_where_needed(monkeypatch, arguments, added):
    monkeypatch.setattr(main, "fashion_mnist", lambda: "fashion")
    wanted = arguments.replace("train", "train --data fashion") if added else arguments
    assert main.with_data(arguments.split()) == wanted.split()
