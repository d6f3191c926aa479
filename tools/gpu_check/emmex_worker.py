"""MXNet's Module on gpu(0), with its batch there already."""

from __future__ import annotations

from typing import Any

import mxnet as mx
import numpy as np

from tools.bench.job import Job
from tools.bench.workers.serving import Array, Step, serve


def make_step(job: Job, _variant: str, batches: Array) -> Step:
    data = [mx.nd.array(batches[0], mx.gpu())]
    labels = [mx.nd.array(np.load(job.labels)[0], mx.gpu())] if job.labels else []
    names = ["softmax_label"] * len(labels)
    module = mx.mod.Module(mx.sym.load(job.symbol), label_names=names, context=mx.gpu())
    described = [(name, label.shape) for name, label in zip(names, labels)]
    module.bind([("data", data[0].shape)], described or None, for_training=job.trains)
    module.load_params(job.params)
    if job.trains:
        rates = {"learning_rate": job.learning_rate, "momentum": job.momentum}
        module.init_optimizer(None, "sgd", {**rates, "wd": job.weight_decay})

    def step(_index: int) -> Any:
        module.forward(mx.io.DataBatch(data, labels))
        if job.trains:
            module.backward()
            module.update()
        mx.nd.waitall()
        return module.get_outputs()[0].asnumpy

    return step


if __name__ == "__main__":
    serve(make_step)
