"""The gradient of a gradient's norm, through a Gluon block that is hybridized or eager."""

from __future__ import annotations

import sys
from collections.abc import Callable

import mxnet as mx
import numpy as np

from tools.bench.job import Job
from tools.bench.workers.serving import Array, Step, serve
from tools.conformance.libraries import require_library

LAYERS = 12


def make_step(_job: Job, variant: str, batches: Array) -> Step:
    require_library(sys.argv[1], mx)
    width = batches.shape[-1]
    block = mx.gluon.nn.HybridSequential()
    block.add(*(mx.gluon.nn.Dense(width, "tanh", in_units=width) for _ in range(LAYERS)))
    mx.random.seed(0)
    block.initialize(mx.init.Xavier())
    block.hybridize(variant == "hybridized")
    parameters = block.collect_params().values()
    inputs = [mx.nd.array(batch) for batch in batches]
    for each in inputs:
        each.attach_grad()

    def step(index: int) -> Callable[[], Array]:
        with mx.autograd.record():
            (slope,) = mx.autograd.grad(block(inputs[index]), [inputs[index]], create_graph=True)
            penalty = slope.square().sum()
        penalty.backward()
        mx.nd.waitall()
        return lambda: np.concatenate([each.grad().asnumpy().ravel() for each in parameters])

    return step


if __name__ == "__main__":
    serve(make_step)
