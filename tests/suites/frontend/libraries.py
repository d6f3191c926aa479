"""Runs code on stock MXNet or on Emmex, each in processes of its own, and compares the results."""

import marshal
import pickle
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pytest

from tools.conformance.libraries import environment_of


class Library:
    def __init__(self, name, new_folder):
        self.name, self.new_folder = name, new_folder
        self.worker = subprocess.Popen(
            [sys.executable, Path(__file__).with_name("worker.py"), name, *sys.path],
            env=environment_of(name),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def close(self):
        self.worker.communicate()

    def __call__(self, function, *args, **kwargs):
        """Gives what the function returns, with NumPy's arrays in place of MXNet's."""
        __tracebackhide__ = True
        folder = self.new_folder(self.name)
        (folder / "work").mkdir()
        captured = [cell.cell_contents for cell in function.__closure__ or ()]
        code = marshal.dumps(function.__code__)
        call = (function.__module__, code, function.__defaults__, captured, args, kwargs)
        (folder / "call").write_bytes(pickle.dumps(call))
        print(folder, file=self.worker.stdin, flush=True)
        if not (status := self.worker.stdout.readline().strip()):
            pytest.fail(f"the frontend cannot be imported on {self.name}")
        output = (folder / "output").read_text(errors="replace")
        if status != "0" or not (folder / "result").exists():
            pytest.fail(f"no result on {self.name} (exit status {status}):\n{output}")
        print(output, end="")
        return pickle.loads((folder / "result").read_bytes())

    def script(self, text, *arguments, **variables):
        """Gives what a program prints, from its start to its exit, which must be a clean one."""
        __tracebackhide__ = True
        folder = self.new_folder(self.name)
        (folder / "script.py").write_text(textwrap.dedent(text))
        result = subprocess.run(
            [sys.executable, "script.py", *map(str, arguments)],
            env=environment_of(self.name) | variables,
            cwd=folder,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        if result.returncode != 0:
            pytest.fail(f"exit status {result.returncode} on {self.name}:\n{result.stderr}")
        return result.stdout


class Pair(NamedTuple):
    stock: Any
    emmex: Any


class Both(Pair):
    def __call__(self, function, *args, **kwargs):
        __tracebackhide__ = True
        return Pair(self.stock(function, *args, **kwargs), self.emmex(function, *args, **kwargs))

    def script(self, text, *arguments, **variables):
        return Pair(*(library.script(text, *arguments, **variables) for library in self))


def assert_same(ours, stocks, rtol=1e-5, atol=1e-6, where="result"):
    """The same structure, shapes and types. Only floating-point values may differ, and little."""
    __tracebackhide__ = True
    assert type(ours) is type(stocks), f"{where}: {ours!r}, but on stock {stocks!r}"
    if isinstance(stocks, dict):
        assert list(ours) == list(stocks), f"{where}: {list(ours)}, but on stock {list(stocks)}"
        for key in stocks:
            assert_same(ours[key], stocks[key], rtol, atol, f"{where}[{key!r}]")
    elif isinstance(stocks, (list, tuple)):
        assert len(ours) == len(stocks), f"{where}: {ours!r}, but on stock {stocks!r}"
        for index, pair in enumerate(zip(ours, stocks)):
            assert_same(*pair, rtol, atol, f"{where}[{index}]")
    elif isinstance(stocks, (np.ndarray, np.generic, float)):
        ours, stocks = np.asarray(ours), np.asarray(stocks)
        forms = [(array.shape, array.dtype) for array in (ours, stocks)]
        assert forms[0] == forms[1], f"{where}: {forms[0]}, but on stock {forms[1]}"
        if stocks.dtype.kind == "f":
            np.testing.assert_allclose(ours, stocks, rtol, atol, err_msg=where)
        else:
            np.testing.assert_array_equal(ours, stocks, err_msg=where)
    else:
        assert ours == stocks, f"{where}: {ours!r}, but on stock {stocks!r}"


class Raised(NamedTuple):
    kind: str
    message: str


def raised(function, *args, **kwargs):
    """The name of the class of the error that a call must raise, and its text."""
    try:
        function(*args, **kwargs)
    except Exception as error:
        return Raised(type(error).__name__, str(error))
    raise AssertionError("the call raised no error")
