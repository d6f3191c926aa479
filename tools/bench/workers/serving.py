"""A Python worker's side of the exchange that tools/bench/turns.py describes."""

from __future__ import annotations

import itertools
import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from tools.bench.job import Job

Array = NDArray[Any]
# Runs the batch of that index to its end, updates included. What it returns fetches the output.
Step = Callable[[int], Callable[[], Array]]
# The same where shapes change, and a model may have several outputs.
Call = Callable[[int], Callable[[], list[Array]]]


def open_replies() -> TextIO:
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # What a framework prints belongs in the log.
    return replies


def time_steps(step: Callable[[], object], replies: TextIO) -> None:
    print("ready", file=replies)
    for line in sys.stdin:
        times: list[float] = []
        deadline = time.perf_counter() + float(line)
        while not times or time.perf_counter() < deadline:
            start = time.perf_counter()
            step()
            times.append(time.perf_counter() - start)
        print(json.dumps(times), file=replies)


def serve(make_step: Callable[[Job, str, Array], Step]) -> None:
    """`make_step` takes the job, the set-up's variant and the batches."""
    variant, job_file, output_file = sys.argv[-3:]
    replies = open_replies()
    job = Job.load(Path(job_file))
    batches = np.load(job.batches)
    step = make_step(job, variant, batches)
    np.save(output_file, [step(index)().copy() for index in job.checked_batches])
    indices = itertools.cycle(range(len(batches)))
    time_steps(lambda: step(next(indices)), replies)


def load_calls(file: str) -> list[list[Array]]:
    calls: dict[str, list[Array]] = {}
    for name, array in np.load(file).items():
        calls.setdefault(name.partition(".")[0], []).append(array)
    return list(calls.values())


def serve_calls(make_call: Callable[[Job, list[list[Array]]], Call]) -> None:
    """Where shapes change. `make_call` takes the job and the inputs of each call."""
    job_file, output_file = sys.argv[-2:]
    replies = open_replies()
    job = Job.load(Path(job_file))
    call = make_call(job, load_calls(job.calls))
    with open(output_file, "wb") as file:
        np.savez(file, *(output for index in job.checked_batches for output in call(index)()))
    print("ready", file=replies)
    for line in sys.stdin:
        times = []
        for index in json.loads(line):
            start = time.perf_counter()
            call(index)
            times.append(time.perf_counter() - start)
        print(json.dumps(times), file=replies)
