"""Times a case in a forked child, so that its caches are empty and a crash costs only that case."""

from __future__ import annotations

import dataclasses
import json
import math
import os
import resource
import select
import signal
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from tools.bench.breadth.cases import Builder

MOST_SAMPLES = 11
SAMPLE_SECONDS = 0.001
LONG_CALL_SECONDS = 0.15
# Of CPU time, for the set-up, the first call and the other calls each.
LIMIT_SECONDS = 6
HANG_SECONDS = 120
MEMORY_BYTES = 4 << 30
ONE_THREAD = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    "MXNET_ENGINE_TYPE": "NaiveEngine",
    "MXNET_STORAGE_FALLBACK_LOG_VERBOSE": "0",
    # Stock and PyTorch then keep freed memory, as Emmex's pool does, so page faults don't decide.
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(MEMORY_BYTES),
}


@dataclasses.dataclass
class Timing:
    """In seconds of CPU time."""

    first: float | None = None
    steady: float | None = None
    # For the first few outputs: the shape, the largest and the mean magnitude, and some elements.
    digests: list[tuple[list[int], list[float]]] = dataclasses.field(default_factory=list)
    error: str = ""


def digests(outputs: Any) -> list[tuple[list[int], list[float]]]:
    if outputs is None:
        return []
    if isinstance(outputs, (list, tuple)):
        return [digest for output in outputs[:3] for digest in digests(output)]
    if getattr(outputs, "stype", "default") != "default":
        outputs = np.sort(outputs.data.asnumpy(), axis=None)  # Stock leaves indices in any order.
    array = np.asarray(outputs.asnumpy() if hasattr(outputs, "asnumpy") else outputs)
    flat = array.ravel() if array.size else np.zeros(1)
    sizes = np.abs(flat.astype("float32", copy=False))
    places = np.random.default_rng(4).integers(0, flat.size, 14)
    return [(list(array.shape), [float(x) for x in (sizes.max(), sizes.mean(), *flat[places])])]


def phases(
    build: Builder, wait: Callable[[], None] | None, budget_seconds: float
) -> Iterator[Timing]:
    """What is known after each phase. A library with nothing to wait for is not MXNet."""
    step = build()

    def timed(call: Callable[[], Any], count: int = 1) -> tuple[float, Any]:
        start = time.process_time()
        for _ in range(count):
            outputs = call()
            if wait:
                wait()
        return (time.process_time() - start) / count, outputs

    timed(list)
    yield Timing()
    first, outputs = timed(step)
    timing = Timing(first, digests=digests(outputs) if wait else [])
    yield timing
    del outputs
    samples = [timed(step)[0]]
    count = math.ceil(SAMPLE_SECONDS / max(samples[0], 1e-6))
    # The second call may still touch new pages, so only a long one stands alone.
    least = 3 if samples[0] < LONG_CALL_SECONDS else 1
    while len(samples) < least or (
        len(samples) < MOST_SAMPLES and (sum(samples) + samples[-1]) * count < budget_seconds
    ):
        samples.append(timed(step, count)[0])
    yield dataclasses.replace(timing, steady=statistics.median_low(samples))


def run_child(timings: Iterator[Timing], pipe: int) -> NoReturn:
    def send(timing: Timing) -> None:
        os.write(pipe, json.dumps(dataclasses.asdict(timing)).encode() + b"\n")

    try:
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
        signal.alarm(HANG_SECONDS)
        for timing in timings:
            send(timing)
    except Exception as error:
        lines = str(error).strip().splitlines() or [""]
        send(Timing(error=f"{type(error).__name__}: {lines[-1][:200]}"))
    finally:
        os._exit(0)


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure(timings: Iterator[Timing]) -> Timing:
    """The parent keeps the limit, since a CPU timer would coarsen the child's clock to ticks."""
    reader, writer = os.pipe()
    pid = os.fork()
    if pid == 0:
        run_child(timings, writer)
    os.close(writer)
    text, phase_start, is_stopped = b"{}\n", 0.0, False
    while not is_stopped:
        if select.select([reader], [], [], 0.1)[0]:
            if not (chunk := os.read(reader, 1 << 16)):
                break
            text, phase_start = text + chunk, cpu_seconds(pid)
        elif is_stopped := cpu_seconds(pid) - phase_start > LIMIT_SECONDS:
            os.kill(pid, signal.SIGKILL)
    os.close(reader)
    status = os.waitpid(pid, 0)[1]
    if is_stopped:
        return Timing(error=f"stopped after {LIMIT_SECONDS} s")
    if os.WIFSIGNALED(status):
        return Timing(error=f"ended by {signal.Signals(os.WTERMSIG(status)).name}")
    timing = Timing(**json.loads(text.splitlines()[-1]))
    return timing if timing.steady or timing.error else Timing(error="the process exited")
