"""PyTorch: eager, in either memory format, as frozen TorchScript, or through torch.compile."""

from __future__ import annotations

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

    def step(index: int) -> Array:
        optimizer.zero_grad()
        log_probabilities = model(inputs[index]).log_softmax(dim=1)
        torch.nn.functional.nll_loss(log_probabilities, labels[index]).backward()
        optimizer.step()
        return np.asarray(log_probabilities.detach().exp().numpy())

    return step


def make_step(job: Job, variant: str, batches: Array) -> Step:
    torch.set_num_threads(job.threads)
    torch.set_grad_enabled(job.trains)
    is_last = variant in ("channels-last", "compiled")
    layout = torch.channels_last if is_last else torch.contiguous_format
    model = to_torch(job).to(memory_format=layout)
    inputs = [torch.from_numpy(batch).to(memory_format=layout) for batch in batches]
    if variant == "frozen":
        model = torch.jit.optimize_for_inference(torch.jit.trace(model, inputs[0]))
    elif variant == "compiled":
        model = torch.compile(model)
    if job.labels:
        return training_step(job, model, inputs, torch.from_numpy(np.load(job.labels)).long())
    return lambda index: model(inputs[index]).numpy()


if __name__ == "__main__":
    serve(make_step)
