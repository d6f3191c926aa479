"""What is timed. To add a case, add a line to CASES."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import mxnet as mx
import numpy as np
from numpy.typing import NDArray

from bench.idx import read_part
from bench.job import Job
from bench.resnet import IMAGE_SHAPE, export_resnet
from scripts.fashion_mnist import fashion_mnist
from scripts.paths import EMMEX
from scripts.process import call

Batches = tuple[NDArray[np.float32], NDArray[np.float32]]


@dataclass(frozen=True)
class Case:
    # Writes epoch 0 of a checkpoint under the prefix that it is given.
    save_model: Callable[[Path], None]
    # Gives inputs and labels, each with the batches along the first axis.
    make_batches: Callable[[], Batches]
    trains: bool = False


def save_built_in(model: str, prefix: Path) -> None:
    options = ["--model", model, "--epochs", "0", "--data", str(fashion_mnist())]
    call([EMMEX, "train", *options, "--out", prefix], quiet=True)


def noise(batch_size: int) -> Batches:
    images = np.random.default_rng(0).standard_normal((2, batch_size, *IMAGE_SHAPE), np.float32)
    return images, np.zeros((2, batch_size), np.float32)


def fashion(batch_size: int, count: int = 64) -> Batches:
    """Many batches, since the gradients of one learned by heart would sink into denormals."""
    images, labels = (part[: count * batch_size] for part in read_part(fashion_mnist(), "train"))
    pixels = images.reshape(count, batch_size, 1, *images.shape[1:]).astype(np.float32)
    return pixels / np.float32(255), labels.reshape(count, batch_size).astype(np.float32)


CASES = {
    "resnet50-inference": Case(partial(export_resnet, "resnet50"), partial(noise, 1)),
    "resnet18-inference": Case(partial(export_resnet, "resnet18"), partial(noise, 1)),
    "convnet-training": Case(partial(save_built_in, "convnet"), partial(fashion, 64), trains=True),
}


def prepare(case: Case, folder: Path, threads: int) -> Job:
    """Writes the files that all workers read."""
    job = Job(
        symbol=str(folder / "model-symbol.json"),
        params=str(folder / "model-0000.params"),
        weights=str(folder / "weights.npz"),
        batches=str(folder / "batches.npy"),
        labels=str(folder / "labels.npy") if case.trains else None,
        # On one batch, what changes from step to step is the work of the updates.
        checked_batches=[0, 0, 0] if case.trains else [0, 1],
        threads=threads,
    )
    case.save_model(folder / "model")
    arrays = mx.nd.load(job.params).items()
    np.savez(job.weights, **{name.partition(":")[2]: array.asnumpy() for name, array in arrays})
    batches, labels = case.make_batches()
    np.save(job.batches, batches)
    if job.labels:
        np.save(job.labels, labels)
    return job
