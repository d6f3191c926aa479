"""Has PyTorch export a job's network, by the file's extension: as ONNX or as a traced archive."""

from __future__ import annotations

import sys
from pathlib import Path

import numpy as np
import torch

from tools.bench.job import Job
from tools.bench.workers.to_torch import to_torch


def main() -> None:
    job_file, target = sys.argv[1:]
    job = Job.load(Path(job_file))
    model = to_torch(job)
    batch = torch.from_numpy(np.load(job.batches)[0])
    torch.set_grad_enabled(False)
    if target.endswith(".pt"):
        torch.jit.trace(model, batch, check_trace=False).save(target)
    else:
        torch.onnx.export(
            model, (batch,), target, input_names=["data"], opset_version=20, dynamo=False
        )


if __name__ == "__main__":
    main()
