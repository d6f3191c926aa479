"""PyTorch's eager mode at its best: with TF32, as Emmex has it, and with tuned convolutions."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from tools.bench.job import Job
from tools.bench.workers.serving import Array, Step, serve
from tools.bench.workers.to_torch import to_torch


def make_step(job: Job, variant: str, batches: Array) -> Step:
    """The variant is a device and a memory format, such as "cuda/channels_last"."""
    device, _, form = variant.partition("/")
    torch.backends.cuda.matmul.allow_tf32 = True
    torch.backends.cudnn.benchmark = True
    torch.set_grad_enabled(job.trains)
    model, batch = (
        each.to(device, memory_format=getattr(torch, form))
        for each in (to_torch(job), torch.from_numpy(batches[0]))
    )
    if job.labels:
        labels = torch.from_numpy(np.load(job.labels)[0]).long().to(device)
        optimizer = torch.optim.SGD(
            model.parameters(), job.learning_rate, job.momentum, weight_decay=job.weight_decay
        )

    def step(_index: int) -> Any:
        output = model(batch)
        if job.trains:
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(output, labels).backward()
            optimizer.step()
        if batch.is_cuda:
            torch.cuda.synchronize()
        return lambda: (output.softmax(dim=1) if job.trains else output).detach().cpu().numpy()

    return step


if __name__ == "__main__":
    serve(make_step)
