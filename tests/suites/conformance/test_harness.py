"""./run conformance, on a small tree of our own whose tests end in known ways."""

import json
import os
import subprocess
import sys
import textwrap

import pytest

from tools.build.paths import ROOT

MIXED = """
import os, time, unittest
import mxnet as mx
from mxnet.test_utils import download

ON_EMMEX = "mxnet-1.9" in mx.base._LIB._name

def test_passes():
    with open(os.environ["VISITS"], "a") as file:
        print("emmex" if ON_EMMEX else "stock", file=file)

def test_fails_on_stock():
    assert ON_EMMEX, "not here"

def test_skipped():
    raise unittest.SkipTest("flaky")

def test_fails():
    assert not ON_EMMEX, "wrong value"

def test_crashes():
    if ON_EMMEX:
        os.abort()

def test_hangs():
    time.sleep(600 * ON_EMMEX)

def test_expects_an_error():
    try:
        raise mx.MXNetError("MXThing is not implemented" if ON_EMMEX else "bad shape")
    except mx.MXNetError:
        pass

def test_sparse():
    assert not ON_EMMEX
    mx.nd.sparse.zeros("csr", (2, 2))

def test_downloads():
    assert os.path.getsize(download("http://127.0.0.1/README.md")) > 0

class TestClass:
    @classmethod
    def setupClass(cls):
        cls.ready = True

    def test_is_set_up(self):
        assert self.ready
"""
FILES = {
    "test_mixed.py": MIXED,
    "test_hopeless.py": "def test_it():\n    assert False\n",
    "test_extensions.py": "",
}


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    root = tmp_path_factory.mktemp("mxnet")
    folder = root / "tests" / "python" / "unittest"
    folder.mkdir(parents=True)
    for name, text in FILES.items():
        (folder / name).write_text(textwrap.dedent(text))
    return root


def conformance(tree, *arguments):
    return subprocess.run(
        [sys.executable, "-m", "tools.conformance.main", tree, *arguments],
        env=os.environ | {"XDG_CACHE_HOME": str(tree / "cache"), "VISITS": str(tree / "visits")},
        cwd=ROOT,
        capture_output=True,
        text=True,
        check=False,
    )


@pytest.fixture(scope="module")
def summary(tree):
    result = conformance(tree, "mixed", "extensions", "--timeout=3", "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_it_counts_what_passes_on_stock(summary):
    assert [summary[key] for key in ("passed", "baseline", "crashed")] == [3, 8, 2]
    assert summary["sparse_aside"] == {"passed": 3, "baseline": 7, "crashed": 2}


def test_each_failure_has_its_cause(summary):
    assert summary["files"]["test_mixed"]["failed"] == {
        "test_fails": "failed: AssertionError: wrong value",
        "test_crashes": "crashed: Aborted",
        "test_hangs": "hung: no result after 3 s",
        "test_expects_an_error": "failed: passes only by catching: MXThing is not implemented",
        "test_sparse": "failed: AssertionError: test_mixed.py:35: assert not ON_EMMEX",
    }


def test_each_exclusion_is_named(summary):
    assert summary["files"]["test_mixed"]["excluded"] == {
        "test_fails_on_stock": "failed: AssertionError: not here",
        "test_skipped": "skipped: flaky",
    }
    assert list(summary["excluded_files"]) == ["test_extensions"]


@pytest.mark.usefixtures("summary")
def test_stock_runs_once(tree):
    result = conformance(tree, "mixed", "-k", "test_passes")
    assert result.stdout.splitlines()[-2].split() == ["total", "1", "1", "100.0%", "0"]
    assert (tree / "visits").read_text().split() == ["stock", "emmex", "emmex"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["hopeless"], "no test passes on stock in test_hopeless"),
        (["absent"], "has no file test_absent.py"),
        (["mixed", "-k", "nothing"], "no test was chosen"),
        (["-k", "("], "no regular expression"),
    ],
)
def test_a_run_that_measures_nothing_fails(tree, arguments, message):
    result = conformance(tree, *arguments)
    assert result.returncode != 0
    assert message in result.stderr


def test_it_refuses_a_folder_that_is_no_tree(tmp_path):
    assert "is not a source tree of MXNet" in conformance(tmp_path).stderr
