"""Every function of the three libraries, called as C calls it."""

import ctypes
import faulthandler
import importlib
import multiprocessing
import os
import re
import sys
import tempfile
import traceback
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import pytest
from api import ROOT, VERSIONS, Api, compile_c, declarations, exports, header_of

from tools.build.environments import environment

MODULES = [importlib.import_module(file.stem) for file in Path(__file__).parent.glob("checks_*.py")]
CHECKS = {
    f"{module.__name__.removeprefix('checks_')}.{name.removeprefix('check_')}": check
    for module in sorted(MODULES, key=lambda module: module.__name__)
    for name, check in vars(module).items()
    if name.startswith("check_")
}
RUNS = [
    (version, name)
    for name, check in CHECKS.items()
    for version in getattr(check, "versions", VERSIONS)
]


def in_child(function, version, *arguments):
    """A process can hold only one version, and a crash must spoil no other check."""
    declarations(version), exports(version)
    end_a_hang = partial(faulthandler.dump_traceback_later, 120, exit=True, file=sys.__stderr__)
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork"), end_a_hang) as pool:
        return pool.submit(function, version, *arguments).result()


def run_check(version, name):
    api = Api(version)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            CHECKS[name](api)
        except BaseException:
            return traceback.format_exc(), api.called
    return None, api.called


@cache
def outcome(version, name):
    return in_child(run_check, version, name)


@pytest.mark.parametrize(("version", "name"), RUNS)
def test_check(version, name):
    failure, _ = outcome(version, name)
    if failure:
        pytest.fail(failure, pytrace=False)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_check_calls_each_function(version):
    outcomes = [outcome(*run) for run in RUNS if run[0] == version]
    called = {name for failure, names in outcomes if not failure for name in names}
    assert sorted(exports(version) - called) == []


@pytest.mark.parametrize("version", VERSIONS)
def test_the_exports_are_the_versions_list(version):
    listed = ROOT / "src" / "c_api" / f"v{version.replace('.', '_')}" / "exports.txt"
    assert exports(version) == set(listed.read_text().split())
    declared = {*declarations(version), "MXGetLastError", "NNGetLastError"}
    # The header of 0.9 is that of 1.9 with four changes.
    assert exports(version) <= declared if version == "0.9" else exports(version) == declared


@pytest.mark.parametrize(
    ("version", "stock", "later"),
    [
        ("1.9", "stock", set()),
        ("2.0", "stock2", {"MXGetOptimizationConstraints", "MXSetOptimizationConstraints"}),
    ],
)
def test_the_exports_are_those_of_stocks_headers_and_frontend(version, stock, later):
    frontend = next(environment(stock).glob("lib/python3.*/site-packages/mxnet"))

    def names_in(files, pattern):
        return {name for file in files for name in re.findall(pattern, file.read_text())}

    headers = (frontend / "include" / "mxnet").rglob("c_*api*.h")
    declared = names_in(headers, r"MXNET_DLL[\w\s*]*?\b(MX\w+)\(")
    called = names_in(frontend.rglob("*.py"), r"_LIB\.(NN\w+)")
    assert {name for name in exports(version) if name.startswith("MX")} == declared | later
    assert called <= exports(version)


def test_0_9_has_what_the_haskell_binding_binds():
    corpus = os.environ.get("EMMEX_CORPUS")
    reference = corpus and Path(corpus).parent / "reference" / "c-api-0.9-haskell.txt"
    if not reference or not reference.exists():
        pytest.skip("the binding's reference is not beside EMMEX_CORPUS")
    bound = set(re.findall(r"(?m)^(?:mx|nn)[A-Z]\w+", reference.read_text()))
    assert len(bound) > 80
    exported = {name.lower() for name in exports("0.9")}
    assert {name for name in bound if name.lower() not in exported} == set()


@pytest.mark.parametrize("version", VERSIONS)
def test_the_header_is_plain_c(version):
    flags = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-fsyntax-only"]
    assert compile_c(*flags, "-include", header_of(version), os.devnull) == ""


def call_all(version, number):
    api = Api(version)
    for name, kinds in declarations(version).items():
        if api.has(name):
            print(name, file=sys.stderr, flush=True)
            are_numbers = [getattr(kind, "_type_", "P") in tuple("iIlLf?") for kind in kinds]
            getattr(api.library, name)(*(ctypes.c_int64(number * flag) for flag in are_numbers))
    return api.values(api.array([1]))


@pytest.mark.parametrize("number", [0, 1, -1])
@pytest.mark.parametrize("version", VERSIONS)
def test_no_function_crashes_on_null_pointers(version, number, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert in_child(call_all, version, number) == [1]
