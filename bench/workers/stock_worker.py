"""Stock MXNet, through Module. It fuses for oneDNN by itself when it binds for inference."""

from __future__ import annotations

from typing import Any

import mxnet as mx
import numpy as np

from bench.job import Job
from bench.workers.serving import Array, Step, serve


def bound_module(job: Job, shape: tuple[int, ...]) -> Any:
    symbol = mx.sym.load(job.symbol)
    labels = [name for name in symbol.list_arguments() if name == "softmax_label"]
    module = mx.mod.Module(symbol, label_names=labels)
    label_shapes = [(name, shape[:1]) for name in labels] or None
    module.bind([("data", shape)], label_shapes, for_training=job.trains)
    saved = mx.nd.load(job.params).items()
    module.set_params(
        {name[4:]: array for name, array in saved if name.startswith("arg:")},
        {name[4:]: array for name, array in saved if name.startswith("aux:")},
    )
    return module


def make_step(job: Job, _variant: str, batches: Array) -> Step:
    module = bound_module(job, batches.shape[1:])
    labels = np.load(job.labels) if job.labels else np.zeros(batches.shape[:2])
    feeds = [
        mx.io.DataBatch([mx.nd.from_numpy(batch, zero_copy=True)], [mx.nd.array(label)])
        for batch, label in zip(batches, labels)
    ]
    if job.trains:
        optimizer = mx.optimizer.SGD(
            learning_rate=job.learning_rate,
            momentum=job.momentum,
            wd=job.weight_decay,
            rescale_grad=1 / batches.shape[1],
        )
        module.init_optimizer(kvstore=None, optimizer=optimizer)

    def step(index: int) -> Array:
        module.forward(feeds[index], is_train=job.trains)
        if job.trains:
            module.backward()
            module.update()
            mx.nd.waitall()
        return np.asarray(module.get_outputs()[0].asnumpy())

    return step


if __name__ == "__main__":
    serve(make_step)
