"""A data iterator, through MXNet's frontend on whichever library that has loaded."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path

import mxnet as mx
import numpy as np

from tools.bench.workers.serving import open_replies, time_steps
from tools.conformance.libraries import require_library


def main() -> None:
    library, variant, job_file, output_file = sys.argv[1:]
    replies = open_replies()
    require_library(library, mx)
    job = json.loads(Path(job_file).read_text())
    make = getattr(mx.io, job["iterator"])
    threads = int(os.environ["OMP_NUM_THREADS"]) * (2 if variant == "oversubscribed" else 1)
    # With one thread, stock keeps the order of the records.
    np.save(output_file, make(**job["params"], preprocess_threads=1).next().data[0].asnumpy())
    iterator = make(**job["params"], **job["timed_params"], preprocess_threads=threads)

    # A whole pass, since single batches come in bursts from what was read ahead.
    def step() -> None:
        iterator.reset()
        for batch in iterator:
            batch.data[0].wait_to_read()

    time_steps(step, replies)


if __name__ == "__main__":
    main()
