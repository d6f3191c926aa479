"""`cmake --install` gives a folder that works by itself, wherever it is moved."""

import re
import subprocess
from pathlib import Path

import pytest

from scripts.paths import DEPS


def output_of(*command):
    return subprocess.check_output(command, text=True)


@pytest.fixture(scope="module")
def prefix(build, settings, tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    output_of(settings["CMAKE_COMMAND"], "--install", build, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


def test_the_program_runs(prefix, settings):
    assert settings["CMAKE_PROJECT_VERSION"] in output_of(prefix / "bin" / "emmex", "--version")


def test_nothing_is_loaded_from_the_checkout(prefix, build):
    found = re.findall(r"=> (.*) \(0x", output_of("ldd", prefix / "bin" / "emmex"))
    libraries = [Path(path).resolve() for path in found]
    assert prefix / "lib" / "libemmex.so" in libraries
    assert [path for path in libraries if {build, DEPS} & set(path.parents)] == []


def test_another_project_builds_against_it_and_runs(prefix, settings, tmp_path):
    cmake = settings["CMAKE_COMMAND"]
    tools = [f"-D{name}={settings[name]}" for name in ("CMAKE_CXX_COMPILER", "CMAKE_MAKE_PROGRAM")]
    folders = ["-S", Path(__file__).with_name("consumer"), "-B", tmp_path]
    output_of(cmake, *folders, "-G", "Ninja", *tools, f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of(cmake, "--build", tmp_path)
    assert output_of(tmp_path / "consumer").splitlines() == ["7 10 15 22", "caught the error"]
