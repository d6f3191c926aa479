"""Runs a test in a forked process, so that it can spoil no other."""

from __future__ import annotations

import faulthandler
import os
import pickle
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from tools.conformance.results import Result

OUTPUT_TAIL_BYTES = 3000


def tail(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - OUTPUT_TAIL_BYTES))
        return file.read().decode(errors="replace").strip()


def describe_exit(code: int) -> str:
    return signal.strsignal(-code) or str(code) if code < 0 else f"exited with status {code}"


def be_child(test: Callable[[], Result], folder: Path) -> NoReturn:
    try:
        os.setsid()
        child = os.getpid()
        log = os.open(folder / "output", os.O_WRONLY | os.O_APPEND)
        os.dup2(log, 1)
        os.dup2(log, 2)
        faulthandler.enable(2, all_threads=False)
        faulthandler.register(signal.SIGUSR1, 2, all_threads=False)
        for name in ("work/data", "tmp"):  # Some tests count on earlier ones to make data/.
            (folder / name).mkdir(parents=True)
        os.chdir(folder / "work")
        tempfile.tempdir = os.environ["TMPDIR"] = str(folder / "tmp")
        result = test()
        if os.getpid() == child:  # The test's own forks may return here too.
            for stream in (sys.__stdout__, sys.__stderr__):
                assert stream
                stream.flush()
            (folder / "result").write_bytes(pickle.dumps(result))
    finally:
        os._exit(0)


def has_ended(child: int, seconds: float) -> bool:
    """Leaves the child unreaped, so that its id still names its process group."""
    deadline = time.monotonic() + seconds
    while not os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True


def isolated(test: Callable[[], Result], timeout_seconds: float) -> Result:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "output").touch()
        sys.stdout.flush()
        start = time.monotonic()
        if (child := os.fork()) == 0:
            be_child(test, folder)
        try:
            if not (ended := has_ended(child, timeout_seconds)):
                os.kill(child, signal.SIGUSR1)  # It then prints where it is.
                has_ended(child, 0.2)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child, signal.SIGKILL)
            code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

        if not ended:
            result = Result("hung", f"no result after {timeout_seconds:.0f} s")
        elif code != 0 or not (folder / "result").exists():
            result = Result("crashed", describe_exit(code))
        else:
            result = pickle.loads((folder / "result").read_bytes())
        result.seconds = round(time.monotonic() - start, 2)
        if result.status != "passed" and (output := tail(folder / "output")):
            result.details += f"end of its output:\n{output}\n"
        return result
