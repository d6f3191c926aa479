"""PyTorch on inputs of changing shapes: eager training, or a TorchScript archive."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import torch

from tools.bench.job import SEEN_SIZES, Job
from tools.bench.workers.pytorch_worker import sgd
from tools.bench.workers.serving import Array, Call, serve_calls
from tools.bench.workers.to_torch import to_torch


def make_call(job: Job, calls: list[list[Array]]) -> Call:
    torch.set_num_threads(job.threads)
    torch.set_grad_enabled(job.trains)
    inputs = [torch.from_numpy(call[0]) for call in calls]
    if not job.trains:
        archive = torch.jit.load(Path(job.calls).with_name("model.pt"))
        return lambda index: [archive(inputs[index]).numpy()].copy
    labels = [torch.from_numpy(call[1]).long() for call in calls]
    model = to_torch(job)
    optimizer = sgd(job, model)

    def call(index: int) -> Callable[[], list[Array]]:
        optimizer.zero_grad()
        logits = model(inputs[index])
        torch.nn.functional.cross_entropy(logits, labels[index]).backward()
        if index >= SEEN_SIZES:
            optimizer.step()
        return lambda: [logits.detach().softmax(dim=1).numpy()]

    return call


if __name__ == "__main__":
    serve_calls(make_call)
