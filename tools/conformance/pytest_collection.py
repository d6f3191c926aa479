"""Finds and calls a file's tests through pytest, which MXNet 2.0 wrote them for.

A test is a function with all its parametrized cases.
"""

from __future__ import annotations

import gc
import unittest
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pytest
from _pytest.runner import runtestprotocol

# Takes a test's name and the cases to leave out, or None to try all and give those that don't pass.
Call = Callable[[str, Sequence[str] | None], list[str]]
Serve = Callable[[list[str], Call], None]


class Plugin:
    """Takes the place of pytest's own loop."""

    def __init__(self, serve: Serve) -> None:
        self.serve = serve
        self.cases: dict[str, list[Any]] = {}
        self.error: BaseException | None = None

    def pytest_runtestloop(self, session: Any) -> bool:
        for item in session.items:
            name = item.nodeid.partition("[")[0].partition("::")[2].replace("::", ".")
            self.cases.setdefault(name, []).append(item)
        gc.freeze()  # A fixture collects garbage around each case, which takes most of the time.
        self.serve(list(self.cases), self.call)
        return True

    def pytest_runtest_makereport(self, call: Any) -> None:
        if call.excinfo and not self.error:
            self.error = call.excinfo.value

    def error_of(self, case: Any, following: Any) -> BaseException | None:
        self.error = None
        runtestprotocol(case, log=False, nextitem=following)
        if isinstance(self.error, (pytest.skip.Exception, pytest.xfail.Exception)):
            return unittest.SkipTest(str(self.error))
        if self.error:
            self.error.add_note(f"in the case {case.name}")
        return self.error

    def call(self, name: str, left_out: Sequence[str] | None) -> list[str]:
        unwanted = set(left_out or ())
        cases = [case for case in self.cases[name] if case.name not in unwanted]
        errors = {}
        for case, following in zip(cases, [*cases[1:], None]):
            if error := self.error_of(case, following):
                if left_out is not None:
                    raise error
                errors[case.name] = error
        if errors and len(errors) == len(cases):
            raise next(iter(errors.values()))
        return list(errors)


def serve_file(file: Path, serve: Serve) -> int:
    options = ["--capture=no", "--tb=native", "--assert=plain", "-Wignore", "-pno:cacheprovider"]
    return int(pytest.main([str(file), f"--rootdir={file.parents[3]}", *options], [Plugin(serve)]))
