"""Runs workers in turns. A worker is suspended outside its own, so its threads cannot spin.

A worker takes a job's file and the path for its output as its last arguments. It saves the outputs
of the checked batches as one .npy or JSON list, and prints a line. Then, for each line with a
number of seconds, it runs steps for that long and prints the seconds of each as a JSON list.

Where shapes change, it saves the outputs as .npz, and each line is a JSON list of calls to time.
"""

from __future__ import annotations

import json
import os
import re
import signal
import statistics
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tools.bench.job import Job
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

    def ask(self, request: float | list[int]) -> list[float]:
        assert self.process.stdin
        self.process.stdin.write(f"{request}\n".encode())
        os.killpg(self.process.pid, signal.SIGCONT)
        return list(json.loads(self.await_reply()))

    def take_turn(self, request: float | list[int]) -> list[float]:
        steps = self.ask(request)
        # The first step finds the caches full of another's data, which only a long one outlasts.
        return steps[1:] or steps

    def outputs(self) -> Any:
        """An array, or where shapes change, a list of them."""
        with self.output.open("rb") as file:
            is_json = file.read(1) == b"["
        saved = np.array(json.loads(self.output.read_text())) if is_json else np.load(self.output)
        return saved if isinstance(saved, np.ndarray) else list(saved.values())

    def memory_bytes(self, field: str) -> int:
        """The resident size: "VmRSS" for the present one, "VmHWM" for the peak."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(rf"{field}:\s*(\d+) kB", status)[0]) * 1024

    def close(self) -> None:
        with self.process, suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)


def rotation(workers: int, rounds: int, all_seconds: float) -> Iterator[tuple[int, int]]:
    """Yields the round and the worker of each turn. The order rotates from round to round."""
    deadline = time.monotonic() + all_seconds
    for number in range(rounds):
        if number >= LEAST_ROUNDS and time.monotonic() > deadline:
            return
        yield from ((number, (number + place) % workers) for place in range(workers))


def time_in_turns(
    workers: Sequence[Worker], rounds: int, turn_seconds: float, all_seconds: float
) -> list[list[float]]:
    """Returns the step times of each worker."""
    times: list[list[float]] = [[] for _ in workers]
    for _, index in rotation(len(workers), rounds, all_seconds):
        times[index] += workers[index].take_turn(turn_seconds)
    return times


def time_calls(
    workers: Sequence[Worker], turns: Sequence[Sequence[list[int]]], all_seconds: float
) -> list[list[float]]:
    """Takes each worker's calls for each turn, and returns it one time: the mean of its turns.

    They differ in their work, and a median would hide a compilation that only some of them pay for.
    """
    times: list[list[float]] = [[] for _ in workers]
    for number, index in rotation(len(workers), len(turns[0]), all_seconds):
        times[index].append(sum(workers[index].take_turn(turns[index][number])))
    return [[statistics.mean(each)] for each in times]


def time_first_calls(
    setups: Sequence[Setup], job_file: Path, rounds: int, all_seconds: float
) -> list[list[float]]:
    """Each step is the first call of a new worker."""
    job = replace(Job.load(job_file), checked_batches=[])
    job.save(job_file)
    times: list[list[float]] = [[] for _ in setups]
    for _, index in rotation(len(setups), rounds, all_seconds):
        with closing(Worker(setups[index], job_file, job.threads)) as worker:
            worker.await_reply()
            times[index] += worker.ask([0])
    return times
