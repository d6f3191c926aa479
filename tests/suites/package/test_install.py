"""`cmake --install` gives a folder that works by itself, wherever it is moved."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tools.build.paths import DEPS

PKG_CONFIG = shutil.which("pkg-config")
CONSUMER = Path(__file__).with_name("consumer")
PRINTED = {"consumer.cc": r"7 10 15 22\ncaught the error\n", "consumer.c": r"10901\n.*absent.*\n"}


def output_of(*command, **variables):
    return subprocess.check_output(command, text=True, env=os.environ | variables)


@pytest.fixture(scope="module")
def prefix(build, settings, tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    output_of(settings["CMAKE_COMMAND"], "--install", build, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


def test_the_program_runs(prefix, settings):
    assert settings["CMAKE_PROJECT_VERSION"] in output_of(prefix / "bin" / "emmex", "--version")


@pytest.mark.parametrize("file", ["bin/emmex", "lib/mxnet-1.9/libmxnet.so"])
def test_nothing_is_loaded_from_the_checkout(prefix, build, file):
    found = re.findall(r"=> (.*) \(0x", output_of("ldd", prefix / file))
    libraries = [Path(path).resolve() for path in found]
    assert prefix / "lib" / "libemmex.so" in libraries
    assert [path for path in libraries if {build, DEPS} & set(path.parents)] == []


def test_another_project_builds_against_it_and_runs(prefix, settings, tmp_path):
    cmake = settings["CMAKE_COMMAND"]
    tools = [f"-D{name}={settings[name]}" for name in ("CMAKE_CXX_COMPILER", "CMAKE_MAKE_PROGRAM")]
    folders = ["-S", CONSUMER, "-B", tmp_path]
    output_of(cmake, *folders, "-G", "Ninja", *tools, f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of(cmake, "--build", tmp_path)
    assert re.fullmatch(PRINTED["consumer.cc"], output_of(tmp_path / "consumer"))
    assert re.fullmatch(PRINTED["consumer.c"], output_of(tmp_path / "c_consumer"))


@pytest.mark.skipif(not PKG_CONFIG, reason="pkg-config is not installed")
@pytest.mark.parametrize(
    ("package", "source", "language"),
    [
        ("emmex", "consumer.cc", ["-std=c++20"]),
        ("emmex-mxnet-1.9", "consumer.c", ["-xc", "-std=c99", "-pedantic-errors"]),
    ],
)
def test_pkg_config_gives_flags_that_work(prefix, settings, tmp_path, package, source, language):
    ask = [PKG_CONFIG, "--cflags", "--libs", package]
    flags = shlex.split(output_of(*ask, PKG_CONFIG_PATH=str(prefix / "lib" / "pkgconfig")))
    [folder] = [flag.removeprefix("-L") for flag in flags if flag.startswith("-L")]
    program = tmp_path / "program"
    output_of(settings["CMAKE_CXX_COMPILER"], *language, CONSUMER / source, *flags, "-o", program)
    assert re.fullmatch(PRINTED[source], output_of(program, LD_LIBRARY_PATH=folder))
