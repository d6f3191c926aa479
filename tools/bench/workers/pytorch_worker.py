"""PyTorch: eager, in either memory format, as frozen TorchScript, quantized, or compiled."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.ao.quantization import get_default_qconfig_mapping, quantize_fx

from tools.bench.job import Job
from tools.bench.workers.serving import Array, Step, serve
from tools.bench.workers.to_torch import to_torch


def sgd(job: Job, model: Any) -> Any:
    return torch.optim.SGD(
        model.parameters(),
        job.learning_rate,
        job.momentum,
        weight_decay=job.weight_decay,
        fused=True,
    )


def training_step(job: Job, model: Any, inputs: list[Any], labels: Any) -> Step:
    optimizer = sgd(job, model)

    def step(index: int) -> Callable[[], Array]:
        optimizer.zero_grad()
        logits = model(inputs[index])
        torch.nn.functional.cross_entropy(logits, labels[index]).backward()
        optimizer.step()
        return lambda: logits.detach().softmax(dim=1).numpy()

    return step


def quantized(job: Job, model: Any, example: Any) -> Any:
    prepared = quantize_fx.prepare_fx(model, get_default_qconfig_mapping("x86"), (example,))
    for batch in torch.from_numpy(np.load(job.calibration)):
        prepared(batch)
    return torch.jit.freeze(torch.jit.trace(quantize_fx.convert_fx(prepared), example).eval())


def bfloat16_step(variant: str, model: Any, inputs: list[Any]) -> Step:
    form = {"dtype": torch.bfloat16, "memory_format": torch.channels_last}
    model = model.to(**form)
    if variant == "frozen":
        model = torch.jit.freeze(torch.jit.trace(model, inputs[0].to(**form), check_trace=False))
    else:
        model = torch.compile(model)
    return lambda index: model(inputs[index].to(**form)).float().numpy


def make_step(job: Job, variant: str, batches: Array) -> Step:
    torch.set_num_threads(job.threads)
    torch.set_grad_enabled(job.trains)
    inputs = list(torch.from_numpy(batches))
    if variant == "archive":
        model = torch.jit.load(Path(job.symbol).with_name("model.pt"))
    else:
        model = to_torch(job)
    if job.precision == "bfloat16":
        return bfloat16_step(variant, model, inputs)
    if variant in ("channels-last", "compiled", "quantized") and inputs[0].dim() == 4:
        model = model.to(memory_format=torch.channels_last)
        inputs = [batch.to(memory_format=torch.channels_last) for batch in inputs]
    if variant == "frozen":
        traced = torch.jit.trace(model, inputs[0], check_trace=False)
        model = torch.jit.optimize_for_inference(traced)
    elif variant == "quantized":
        model = quantized(job, model, inputs[0])
    elif variant == "compiled":
        model = torch.compile(model)
    if job.labels:
        return training_step(job, model, inputs, torch.from_numpy(np.load(job.labels)).long())
    return lambda index: model(inputs[index]).numpy


if __name__ == "__main__":
    serve(make_step)
