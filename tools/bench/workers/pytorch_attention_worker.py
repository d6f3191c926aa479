"""PyTorch's fused attention."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import torch
from torch.nn import attention, functional

from tools.bench.job import Job
from tools.bench.networks.attention import padding_mask
from tools.bench.workers.serving import Array, Step, serve


def make_step(job: Job, _variant: str, batches: Array) -> Step:
    torch.set_num_threads(job.threads)
    has_gradients = "gradients" in job.network
    # The fused kernel wants an axis of heads.
    *inputs, gradient = (torch.from_numpy(each[:, None]) for each in batches[0])
    inputs = [each.requires_grad_(has_gradients) for each in inputs]
    options = {"is_causal": "causal" in job.network}
    if "masked" in job.network:
        options["attn_mask"] = torch.from_numpy(padding_mask(*batches.shape[2:4])[:, None])

    def step(_index: int) -> Callable[[], Array]:
        # Where that kernel can't run, this fails rather than time a slower one.
        with attention.sdpa_kernel(attention.SDPBackend.FLASH_ATTENTION):
            output = functional.scaled_dot_product_attention(*inputs, **options)
        gradients = torch.autograd.grad(output, inputs, gradient) if has_gradients else ()
        return lambda: np.stack([each.detach()[:, 0] for each in (output, *gradients)])

    return step


if __name__ == "__main__":
    serve(make_step)
