"""How near a network in int8 or bfloat16 stays to itself in float32."""

from __future__ import annotations

from typing import Any

import mxnet as mx
import numpy as np
from numpy.typing import NDArray

from tools.bench.job import Job
from tools.build.process import RunError

# Of the error's root mean square, as a part of the scores' deviation. Each framework rounds in its
# own way, so these show only that it runs the same network; another's scores would be off by 1.4.
TOLERANCES = {"int8": 0.7, "bfloat16": 0.3}
# By network, since all its cases have the same pictures.
KNOWN_SCORES: dict[str, NDArray[Any]] = {}


class Reference:
    """Stock MXNet's scores in float32."""

    def __init__(self, job: Job) -> None:
        self.tolerance = TOLERANCES[job.precision]
        self.scores = scores_of(job)

    def require_agreement(self, what: str, got: NDArray[Any]) -> float:
        error = float(np.sqrt(np.mean((got.reshape(self.scores.shape) - self.scores) ** 2)))
        difference = error / float(self.scores.std())
        if not difference <= self.tolerance:  # Written so that NaN fails.
            raise RunError(f"{what} differ from float32's by {difference:.2f} of their deviation")
        return difference

    def share_of_same_class(self, got: NDArray[Any]) -> float:
        classes = got.reshape(self.scores.shape).argmax(axis=1)
        return float(np.mean(classes == self.scores.argmax(axis=1)))


def scores_of(job: Job) -> NDArray[Any]:
    if job.network not in KNOWN_SCORES:
        batches = np.load(job.batches)
        images = mx.io.NDArrayIter(batches.reshape(-1, *batches.shape[2:]), batch_size=16)
        module = mx.mod.Module(mx.sym.load(job.symbol), label_names=[])
        module.bind(images.provide_data, for_training=False)
        module.load_params(job.params)
        KNOWN_SCORES[job.network] = module.predict(images).asnumpy()
    return KNOWN_SCORES[job.network]
