"""MXNet's frontend, on either library. Stock fuses for oneDNN when Module binds for inference."""

from __future__ import annotations

import sys
from typing import Any

import mxnet as mx
import numpy as np
from mxnet.contrib import amp, quantization

from tools.bench.job import Job
from tools.bench.workers.serving import Array, Step, serve
from tools.conformance.libraries import require_library


def converted(job: Job) -> tuple[Any, Any, Any]:
    """The symbol, its arguments and its auxiliary states in the job's narrow precision."""
    model = mx.model.load_checkpoint(job.symbol.removesuffix("-symbol.json"), 0)
    if job.precision == "bfloat16":
        symbol, *arrays = amp.convert_model(*model, "bfloat16", cast_optional_params=True)
        return mx.sym.amp_cast(symbol, "float32"), arrays[0], arrays[1]
    batches = np.load(job.calibration)
    images = mx.io.NDArrayIter(np.concatenate(batches), batch_size=batches.shape[1])
    settings = {"calib_mode": "naive", "calib_data": images, "quantized_dtype": "auto"}
    symbol, *arrays = quantization.quantize_model_mkldnn(*model, label_names=(), **settings)
    return symbol, arrays[0], arrays[1]


def bound_module(job: Job, shape: tuple[int, ...]) -> Any:
    symbol, *arrays = [mx.sym.load(job.symbol)] if job.precision == "float32" else converted(job)
    arguments = zip(symbol.list_arguments(), symbol.infer_shape(data=shape)[0])
    labels = [each for each in arguments if each[0] == "softmax_label"]
    module = mx.mod.Module(symbol, label_names=[name for name, _ in labels])
    # No axis counts as the batch, since the rows of a language model's labels are its tokens.
    described = [mx.io.DataDesc(*each, layout="") for each in [("data", shape), *labels]]
    described[0] = mx.io.DataDesc("data", shape)
    module.bind(described[:1], described[1:] or None, for_training=job.trains)
    if arrays:
        module.set_params(*arrays)
    else:
        module.load_params(job.params)
    return module


def hybridized(job: Job, *, is_static: bool) -> Any:
    inputs = ["data", "softmax_label"] if job.trains else ["data"]
    block = mx.gluon.SymbolBlock(mx.sym.load(job.symbol), [mx.sym.var(name) for name in inputs])
    if block.collect_params().keys():
        block.collect_params().load(job.params)
    block.hybridize(static_alloc=is_static, static_shape=is_static)
    return block


def gluon_step(job: Job, batches: Array) -> Step:
    block = hybridized(job, is_static=True)
    inputs = [mx.nd.from_numpy(batch, zero_copy=True) for batch in batches]

    def step(index: int) -> Any:
        output = block(inputs[index])
        output.wait_to_read()
        return output.asnumpy

    return step


def module_step(job: Job, batches: Array) -> Step:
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
            rescale_grad=1 / len(labels[0]),
        )
        module.init_optimizer(kvstore=None, optimizer=optimizer)

    def step(index: int) -> Any:
        module.forward(feeds[index], is_train=job.trains)
        if job.trains:
            module.backward()
            module.update()
        mx.nd.waitall()
        return module.get_outputs()[0].asnumpy

    return step


def make_step(job: Job, variant: str, batches: Array) -> Step:
    require_library(sys.argv[1], mx)
    return (gluon_step if variant == "gluon" else module_step)(job, batches)


if __name__ == "__main__":
    serve(make_step)
