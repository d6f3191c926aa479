"""Runs workers in turns. A worker is suspended outside its own, so its threads cannot spin.

A worker takes a job's file and the path for its output as its last arguments. It saves the outputs
of the checked batches as one .npy or JSON list, and prints a line. Then, for each line with a
number of seconds, it runs steps for that long and prints the seconds of each as a JSON list.
"""

from __future__ import annotations

import json
import math
import os
import re
import signal
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tools.bench.setups import Setup
from tools.build.paths import ROOT
from tools.build.process import RunError

# The median of three drops a first turn that was still warming up.
LEAST_ROUNDS = 3


class Worker:
    def __init__(self, setup: Setup, job_file: Path, threads: int) -> None:
        self.setup = setup
        self.output = job_file.with_name(f"{setup.name}.npy")
        self.log = self.output.with_suffix(".log")
        thread_settings = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*setup.command(), str(job_file), str(self.output)],
                cwd=ROOT,
                env={**os.environ, **dict.fromkeys(thread_settings, str(threads)), **setup.env},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                # The kernel ends a suspended group of its own, should the driver be killed.
                process_group=0,
            )

    def await_reply(self) -> bytes:
        assert self.process.stdout
        reply: bytes = self.process.stdout.readline()
        if not reply:
            status = self.process.wait()
            log = self.log.read_text(errors="replace")
            raise RunError(f"{self.setup.name} ended with status {status}:\n{log}".rstrip())
        os.killpg(self.process.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        return reply

    def take_turn(self, seconds: float) -> list[float]:
        assert self.process.stdin
        self.process.stdin.write(f"{seconds}\n".encode())
        os.killpg(self.process.pid, signal.SIGCONT)
        steps = list(json.loads(self.await_reply()))
        # The first step finds the caches full of another's data, which only a long one outlasts.
        return steps[1:] or steps

    def outputs(self) -> NDArray[Any]:
        with self.output.open("rb") as file:
            is_json = file.read(1) == b"["
        return np.array(json.loads(self.output.read_text()) if is_json else np.load(self.output))

    def peak_bytes(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) * 1024

    def close(self) -> None:
        with self.process, suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)


def time_in_turns(
    workers: Sequence[Worker], rounds: int, turn_seconds: float, all_seconds: float
) -> list[list[float]]:
    """Returns the step times of each worker. The order rotates from round to round."""
    times: list[list[float]] = [[] for _ in workers]
    deadline = time.monotonic() + all_seconds
    for number in range(rounds):
        if number >= LEAST_ROUNDS and time.monotonic() > deadline:
            break
        for place in range(len(workers)):
            index = (number + place) % len(workers)
            times[index] += workers[index].take_turn(turn_seconds)
    return times


def time_step_by_step(workers: Sequence[Worker], steps: int) -> list[list[float]]:
    """For steps that differ. Returns each worker one time: that of all its steps."""
    return [[sum(each)] for each in time_in_turns(workers, steps, 0, math.inf)]
