"""Imports the frontend once, and runs each call that it is sent in a forked process of its own."""

import faulthandler
import importlib
import marshal
import os
import pickle
import sys
import traceback
from pathlib import Path
from types import CellType, FunctionType

import mxnet as mx

from tools.conformance.libraries import require_library

TIMEOUT_SECONDS = 300


def plain(value):
    """Arrays travel as NumPy's, since only one of the libraries could load the other's."""
    if isinstance(value, mx.nd.NDArray):
        return value.asnumpy()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(plain, value))
    return value


def answer(folder):
    module, code, defaults, captured, args, kwargs = pickle.loads((folder / "call").read_bytes())
    names = vars(importlib.import_module(module))
    cells = tuple(map(CellType, captured))
    function = FunctionType(marshal.loads(code), names, None, defaults, cells)
    (folder / "result").write_bytes(pickle.dumps(plain(function(*args, **kwargs))))


def be_child(folder):
    try:
        output = os.open(folder / "output", os.O_WRONLY | os.O_CREAT)
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.chdir(folder / "work")
        faulthandler.enable()
        faulthandler.dump_traceback_later(TIMEOUT_SECONDS, exit=True)
        answer(folder)
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        os._exit(0)


if __name__ == "__main__":
    require_library(sys.argv[1], mx)
    sys.path += sys.argv[2:]  # Where the tests' modules are.
    for line in sys.stdin:
        if (child := os.fork()) == 0:
            be_child(Path(line.rstrip("\n")))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
