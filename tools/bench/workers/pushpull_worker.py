"""Worker 0 of a job on this machine that sums gradients. It starts the job's other processes."""

from __future__ import annotations

import json
import os
import secrets
import socket
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from tools.bench.workers.serving import Array, open_replies, time_steps

# DistributedDataParallel's default.
BUCKET_BYTES = 25 << 20
# Sums the gradients in place, and returns them.
Sum = Callable[[], list[Any]]


def start_others(library: str, variant: str) -> None:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    servers = {"1-server": 1, "2-servers": 2}.get(variant, 0)
    os.environ.update(
        DMLC_PS_ROOT_URI="127.0.0.1",
        DMLC_NODE_HOST="127.0.0.1",
        DMLC_PS_ROOT_PORT=str(port),
        DMLC_NUM_WORKER="2",
        DMLC_NUM_SERVER=str(servers),
        DMLC_ROLE="worker",
        EMMEX_JOB_TOKEN=secrets.token_hex(16),
        GLOO_SOCKET_IFNAME="lo",
        EMMEX_JOB_TIMEOUT="3600",  # The whole job is suspended outside its turns.
    )
    others = [] if library == "pytorch" else ["scheduler", *["server"] * servers]
    for role in ("worker", *others):
        command = [sys.executable, "-s", "-m", "tools.bench.workers.pushpull_worker", *sys.argv[1:]]
        subprocess.Popen(command, env={**os.environ, "DMLC_ROLE": role}, stdin=subprocess.DEVNULL)


def on_mxnet(library: str, gradients: list[Array]) -> Sum:
    import mxnet as mx  # A server or a scheduler stays inside this line.

    from tools.conformance.libraries import require_library

    require_library(library, mx)
    store = mx.kv.create("dist_sync")
    arrays = [mx.nd.array(gradient) for gradient in gradients]
    store.init(list(range(len(arrays))), arrays)

    def step() -> list[Any]:
        for key, array in enumerate(arrays):  # As Gluon's Trainer does.
            store.pushpull(key, array, priority=-key)
        mx.nd.waitall()
        return arrays

    return step


def on_pytorch(variant: str, rank: int, folder: Path, gradients: list[Array]) -> Sum:
    import torch
    import torch.distributed as job

    job.init_process_group("gloo", f"file://{folder}/{variant}.store", rank=rank, world_size=2)
    flat = torch.cat([torch.from_numpy(gradient).flatten() for gradient in gradients])
    arrays = flat.split([gradient.size for gradient in gradients])
    pieces = flat.split(BUCKET_BYTES // 4) if variant == "buckets" else arrays

    def step() -> list[Any]:
        for work in [job.all_reduce(piece, async_op=True) for piece in pieces]:
            work.wait()
        return list(arrays)

    return step


def main() -> None:
    library, variant, job_file, output_file = sys.argv[1:]
    replies = open_replies()
    rank = int("DMLC_ROLE" in os.environ)
    if rank == 0:
        start_others(library, variant)
    generator = np.random.default_rng(rank)
    shapes = json.loads(Path(job_file).read_text())
    gradients = [generator.standard_normal(shape, np.float32) for shape in shapes]
    if library == "pytorch":
        step = on_pytorch(variant, rank, Path(job_file).parent, gradients)
    else:
        step = on_mxnet(library, gradients)
    while rank == 1:
        step()
    sums = [each.numpy() if library == "pytorch" else each.asnumpy() for each in step()]
    np.save(output_file, np.concatenate([each.ravel()[::61] for each in sums]))
    time_steps(step, replies)


if __name__ == "__main__":
    main()
