"""libemmex.so exports what its headers declare and what Emmex's other binaries use, and no more."""

import re
import subprocess

import pytest

from tools.build.compiler import target_of
from tools.build.environments import environment
from tools.build.paths import ROOT


def symbols_of(file, *options):
    table = subprocess.check_output(["nm", "--dynamic", "--portability", *options, file], text=True)
    return {line.split()[0] for line in table.splitlines()}


@pytest.fixture(scope="module")
def exported(build):
    return symbols_of(build / "lib" / "libemmex.so", "--defined-only")


@pytest.fixture(scope="module")
def everything(build):
    return symbols_of(build / "tests" / "libemmex.so", "--defined-only")


def test_all_that_clang_finds_in_the_headers_is_exported(settings, exported, everything):
    headers = set(ROOT.glob("include/emmex/**/*.h")) - set(ROOT.glob("include/emmex/c/**/*.h"))
    command = [
        *(environment("clang") / "bin" / "clang++-22", "-std=c++20", f"-I{ROOT / 'include'}"),
        *(f"--target={target_of(settings['CMAKE_CXX_COMPILER'])}", "-fsyntax-only", "-xc++", "-"),
        *("-Xclang", "-ast-dump=json", "-Xclang", "-ast-dump-filter=emmex"),
    ]
    source = "".join(f'#include "{header}"\n' for header in sorted(headers))
    tree = subprocess.check_output(command, input=source, text=True)
    declared = set(re.findall(r'"mangledName": "(\w+)"', tree)) & everything
    assert any(name.startswith("_ZN5emmex7NDArray5zeros") for name in declared)
    assert declared - exported == set()


def test_a_program_can_catch_its_errors(exported):
    assert "_ZTIN5emmex5ErrorE" in exported  # The typeinfo of emmex::Error.


def test_internals_are_exported_only_if_another_binary_has_them(build, exported, everything):
    libraries = [*build.glob("lib/mxnet-*/libmxnet.so"), *build.glob("lib/libemmex-*.so")]
    shared = set()
    for binary in (build / "bin" / "emmex", *libraries):
        table = subprocess.check_output(["nm", "--portability", binary], text=True)
        shared |= set(re.findall(r"^\w+", table, re.MULTILINE))
    for namespace in ("_ZN5emmex2ir", "_ZN5emmex3ops", "_ZN5emmex7formats", "_ZNSt"):
        internals = {name for name in everything if name.startswith(namespace)} - shared
        assert internals
        assert internals & exported == set()
