"""A hybridized block on inputs of changing shapes, on either library."""

from __future__ import annotations

import sys
from collections.abc import Callable

import mxnet as mx

from tools.bench.job import SEEN_SIZES, Job
from tools.bench.workers.mxnet_worker import hybridized
from tools.bench.workers.serving import Array, Call, serve_calls
from tools.conformance.libraries import require_library


def make_call(job: Job, calls: list[list[Array]]) -> Call:
    require_library(sys.argv[1], mx)
    block = hybridized(job, is_static=False)
    inputs = [[mx.nd.array(array) for array in call] for call in calls]
    if job.trains:
        sgd = {"learning_rate": job.learning_rate, "momentum": job.momentum, "wd": job.weight_decay}
        trainer = mx.gluon.Trainer(block.collect_params(), "sgd", sgd, kvstore=None)
    mx.nd.waitall()

    def call(index: int) -> Callable[[], list[Array]]:
        if job.trains:
            with mx.autograd.record():
                output = block(*inputs[index])
            output.backward()
            if index >= SEEN_SIZES:
                trainer.step(len(output))
        else:
            output = block(*inputs[index])
        mx.nd.waitall()
        return lambda: [output.asnumpy()]

    return call


if __name__ == "__main__":
    serve_calls(make_call)
