"""Each step is a new process that imports the frontend, loads a model and runs one batch."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from tools.bench.job import Job
from tools.bench.workers.serving import Array, Step, serve

PROGRAM = """\
import sys, numpy, pathlib
from tools.bench.job import Job
from tools.bench.workers.mxnet_worker import make_step
job = Job.load(pathlib.Path(sys.argv[2]))
step = make_step(job, "module", numpy.load(job.batches))
numpy.save(sys.argv[4], step(int(sys.argv[3]))())
"""


def make_step(job: Job, variant: str, _batches: Array) -> Step:
    library, _, job_file, _ = sys.argv[1:]
    result = Path(job.symbol).with_name(f"result-{library}-{variant}.npy")

    def step(index: int) -> Callable[[], Array]:
        arguments = [library, job_file, str(index), str(result)]
        subprocess.run([sys.executable, "-s", "-c", PROGRAM, *arguments], check=True)
        return lambda: np.load(result)

    return step


if __name__ == "__main__":
    serve(make_step)
