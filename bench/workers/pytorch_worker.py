"""PyTorch: eager, in either memory format, as frozen TorchScript, or through torch.compile."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from bench.job import Job
from bench.workers.serving import Array, Step, serve
from bench.workers.to_torch import to_torch


def training_step(job: Job, model: Any, inputs: list[Any], labels: Any) -> Step:
    optimizer = torch.optim.SGD(
        model.parameters(),
        job.learning_rate,
        job.momentum,
        weight_decay=job.weight_decay,
        fused=True,
    )

    def step(index: int) -> Callable[[], Array]:
        optimizer.zero_grad()
        logits = model(inputs[index])
        torch.nn.functional.cross_entropy(logits, labels[index]).backward()
        optimizer.step()
        return lambda: logits.detach().softmax(dim=1).numpy()

    return step


def make_step(job: Job, variant: str, batches: Array) -> Step:
    torch.set_num_threads(job.threads)
    torch.set_grad_enabled(job.trains)
    inputs = list(torch.from_numpy(batches))
    if variant == "archive":
        model = torch.jit.load(Path(job.symbol).with_name("model.pt"))
    else:
        model = to_torch(job)
    if variant in ("channels-last", "compiled") and inputs[0].dim() == 4:
        model = model.to(memory_format=torch.channels_last)
        inputs = [batch.to(memory_format=torch.channels_last) for batch in inputs]
    if variant == "frozen":
        traced = torch.jit.trace(model, inputs[0], check_trace=False)
        model = torch.jit.optimize_for_inference(traced)
    elif variant == "compiled":
        model = torch.compile(model)
    if job.labels:
        return training_step(job, model, inputs, torch.from_numpy(np.load(job.labels)).long())
    return lambda index: model(inputs[index]).numpy


if __name__ == "__main__":
    serve(make_step)
