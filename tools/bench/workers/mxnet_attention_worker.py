# mypy: disallow-subclassing-any=False
"""Attention as a Gluon program spells it, with batch_dot and softmax."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import mxnet as mx
import numpy as np

from tools.bench.job import Job
from tools.bench.networks.attention import HIDDEN, padding_mask
from tools.bench.workers.serving import Array, Step, serve
from tools.conformance.libraries import require_library


class Attention(mx.gluon.HybridBlock):
    def __init__(self, width: int, *, is_causal: bool) -> None:
        super().__init__()
        self.scale = width**-0.5
        self.is_causal = is_causal

    def hybrid_forward(self, ops: Any, query: Any, key: Any, value: Any, mask: Any = None) -> Any:
        scores = ops.batch_dot(query, key, transpose_b=True) * self.scale
        if self.is_causal:
            places = ops.contrib.arange_like(query, axis=1)
            is_later = ops.broadcast_greater(places.reshape((1, 1, -1)), places.reshape((1, -1, 1)))
            mask = is_later * HIDDEN
        if mask is not None:
            scores = ops.broadcast_add(scores, mask)
        return ops.batch_dot(ops.softmax(scores), value)


def make_step(job: Job, _variant: str, batches: Array) -> Step:
    require_library(sys.argv[1], mx)
    *inputs, gradient = (mx.nd.from_numpy(each, zero_copy=True) for each in batches[0])
    batch, length, width = gradient.shape
    masks = [mx.nd.array(padding_mask(batch, length))] if "masked" in job.network else []
    block = Attention(width, is_causal="causal" in job.network)
    block.hybridize()

    def forward(_index: int) -> Callable[[], Array]:
        output = block(*inputs, *masks)
        output.wait_to_read()
        return lambda: output.asnumpy()[None]

    def with_gradients(_index: int) -> Callable[[], Array]:
        with mx.autograd.record():
            output = block(*inputs, *masks)
        output.backward(gradient)
        mx.nd.waitall()
        return lambda: np.stack([output.asnumpy(), *(each.grad.asnumpy() for each in inputs)])

    if "gradients" not in job.network:
        return forward
    for each in inputs:
        each.attach_grad()
    return with_gradients


if __name__ == "__main__":
    serve(make_step)
