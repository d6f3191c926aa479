"""Writes the job of one timed case: NETWORK MODE BATCH LENGTH FOLDER."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import mxnet as mx
import numpy as np

from tools.bench.job import Job
from tools.bench.networks import text, vision
from tools.bench.networks.seeded import save_seeded
from tools.bench.networks.sizes import BERT

CLASSES = 1000


def write_job(network: str, trains: bool, batch: int, length: int, folder: Path) -> None:
    generator = np.random.default_rng(0)
    batches: Any
    if network == "bert":
        symbol, batches = text.bert(), generator.integers(BERT.words, size=(1, batch, length))
    else:
        symbol = (vision.classifier if trains else vision.from_zoo)(network)
        batches = generator.normal(size=(1, batch, 3, length, length))
    save_seeded(symbol, batches.shape[1:], folder / "model")
    job = Job(
        network=network,
        symbol=str(folder / "model-symbol.json"),
        params=str(folder / "model-0000.params"),
        weights=str(folder / "weights.npz"),
        batches=str(folder / "batches.npy"),
        labels=str(folder / "labels.npy") if trains else None,
        checked_batches=[0],
        threads=1,
    )
    arrays = mx.nd.load(job.params).items()
    np.savez(job.weights, **{name.split(":")[1]: array.asnumpy() for name, array in arrays})
    np.save(job.batches, batches.astype(np.float32))
    if job.labels:
        np.save(job.labels, generator.integers(CLASSES, size=(1, batch)).astype(np.float32))
    job.save(folder / "job.json")


if __name__ == "__main__":
    name, mode, count, dimension, place = sys.argv[1:]
    write_job(name, mode == "training", int(count), int(dimension), Path(place))
