"""python -m tools.conformance.worker FILE LIBRARY: imports tests, and runs them on request.

It answers in lines of JSON: first the names of the tests, then a Result for each [name, timeout,
cases to leave out].
"""

from __future__ import annotations

import importlib
import json
import os
import random
import signal
import sys
import traceback
import unittest
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from types import ModuleType

import mxnet as mx
import numpy as np

from tools.conformance import downloads, pytest_collection
from tools.conformance.collection import call_test, names_of_tests
from tools.conformance.isolation import isolated
from tools.conformance.libraries import require_library
from tools.conformance.results import Result
from tools.conformance.watch import Watch

SEED = 1


def seed() -> None:
    os.environ["MXNET_MODULE_SEED"] = os.environ["MXNET_TEST_SEED"] = str(SEED)
    random.seed(SEED)
    np.random.seed(SEED)


def import_tests(file: Path) -> ModuleType:
    sys.path.insert(0, str(file.parent))
    return importlib.import_module(file.stem)


def hide_frontend_of(tree: Path) -> None:
    """common.py adds the tree's own frontend, which a spawned process would then import."""
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != tree / "python"]


def summary(error: BaseException) -> str:
    """One line. Stock's messages start with its stack, and NumPy's with an empty line."""
    kind = f"{type(error).__name__}: "
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    if not lines:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        lines = [f"{Path(frame.filename).name}:{frame.lineno}: {frame.line}"]
    line = lines[-1] if lines[0].startswith("Traceback") else " ".join(lines[:2])
    return kind + line.removeprefix(kind)[:300]


def run(test: Callable[[], list[str]]) -> Result:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    watch = Watch()
    try:
        seed()
        mx.random.seed(SEED)
        result = Result("passed", left_out=test())
    except unittest.SkipTest as skip:
        result = Result("skipped", " ".join(str(skip).split()))
    except BaseException as error:
        result = Result("failed", summary(error), traceback.format_exc()[-6000:])
    result.sparse, result.unimplemented = watch.sparse, watch.unimplemented
    return result


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # Unwinding ends the running test.
    requests, answers = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    require_library(sys.argv[2], mx)
    downloads.intercept()
    file = Path(sys.argv[1])

    def serve(names: list[str], call: pytest_collection.Call) -> None:
        hide_frontend_of(file.parents[3])
        print(json.dumps(names), file=answers, flush=True)
        for request in requests:
            name, timeout_seconds, left_out = json.loads(request)
            result = isolated(partial(run, partial(call, name, left_out)), timeout_seconds)
            print(json.dumps(asdict(result)), file=answers, flush=True)

    def call_nose_test(name: str, _left_out: Sequence[str] | None) -> list[str]:
        call_test(module, name)
        return []

    seed()
    # Also for pytest, which would report a failure to import in its own way.
    module = import_tests(file)
    if mx.__version__.startswith("2."):
        sys.exit(pytest_collection.serve_file(file, serve))
    serve(names_of_tests(module), call_nose_test)


if __name__ == "__main__":
    main()
