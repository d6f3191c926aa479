"""Each step runs the next of all sequence lengths: for the first time, or after a whole pass."""

from __future__ import annotations

import itertools
import sys
from pathlib import Path

import mxnet as mx
import numpy as np

from tools.bench.job import Job
from tools.bench.workers.mxnet_worker import hybridized
from tools.bench.workers.serving import open_replies, time_steps
from tools.conformance.libraries import require_library


def main() -> None:
    library, variant, job_file, output_file = sys.argv[1:]
    replies = open_replies()
    require_library(library, mx)
    job = Job.load(Path(job_file))
    block = hybridized(job, is_static=False)
    tokens = np.load(job.batches)[0]
    lengths = np.random.default_rng(0).permutation(tokens.shape[1]) + 1
    inputs = [mx.nd.array(tokens[:, :length]) for length in lengths]
    # A batch of two, which no timed step repeats.
    np.save(output_file, block(mx.nd.array(tokens[[0, 0], :16])).asnumpy())
    if variant == "warm":
        for each in inputs:
            block(each).wait_to_read()
    remaining = itertools.cycle(inputs)
    time_steps(lambda: block(next(remaining)).wait_to_read(), replies)


if __name__ == "__main__":
    main()
