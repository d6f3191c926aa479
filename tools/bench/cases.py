"""The cases that run a network. To add one, add a line to CASES."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import mxnet as mx
import numpy as np
from numpy.typing import NDArray

from tools.bench.idx import read_part
from tools.bench.job import Job
from tools.bench.networks import attention, recurrent, text, vision
from tools.bench.networks.resnet import IMAGE_SHAPE, export_resnet
from tools.bench.networks.seeded import save_seeded
from tools.bench.networks.sizes import CLASSES, LSTM, RECURRENT_WIDTHS
from tools.bench.networks.streams import STREAMS, stream
from tools.build.fashion_mnist import fashion_mnist
from tools.build.paths import EMMEX
from tools.build.process import call

Shape = tuple[int, ...]
Batches = tuple[NDArray[np.float32], NDArray[np.float32]]
Kind = Literal[
    "inference",
    "int8",
    "bfloat16",
    "training",
    "stream",
    "archive",
    "first-result",
    "recurrent",
    "attention",
    "penalty",
]
NARROW_KINDS = ("int8", "bfloat16")
CHECKED_PICTURES, CALIBRATION_PICTURES = 512, 64
# Writes epoch 0 of a checkpoint under a prefix, for batches of a shape.
Saver = Callable[[Shape, Path], None]


def noise(shape: Shape) -> Batches:
    generator = np.random.default_rng(0)
    labels = generator.integers(0, CLASSES, (2, shape[0])).astype(np.float32)
    return generator.standard_normal((2, *shape), np.float32), labels


def one_batch(shape: Shape) -> Batches:
    batches, labels = noise(shape)
    return batches[:1], labels[:1]


def words(shape: Shape) -> Batches:
    tokens = np.random.default_rng(0).integers(0, LSTM.words, (8, *shape)).astype(np.float32)
    return tokens, tokens[:, :, 0] % CLASSES


def next_words(shape: Shape) -> Batches:
    tokens = words(shape)[0]
    return tokens, np.roll(tokens, -1, axis=2).swapaxes(1, 2).reshape(len(tokens), -1)


def fashion(shape: Shape, count: int = 64) -> Batches:
    """Many batches, since the gradients of one learned by heart would sink into denormals."""
    images, labels = (part[: count * shape[0]] for part in read_part(fashion_mnist(), "train"))
    pixels = images.reshape(count, *shape).astype(np.float32)
    return pixels / np.float32(255), labels.reshape(count, -1).astype(np.float32)


def pictures(shape: Shape, part: str = "t10k", count: int = CHECKED_PICTURES) -> Batches:
    """Fashion-MNIST's items, enlarged, each in a colour of its own on another."""
    images, labels = (each[:count] for each in read_part(fashion_mnist(), part))
    small = mx.nd.array(images.reshape(count, 1, 28, 28) / 255)
    shades = mx.nd.contrib.BilinearResize2D(small, height=shape[2], width=shape[3]).asnumpy()
    # About the range of ImageNet's pixels once they are normalised.
    item, ground = np.random.default_rng(0).uniform(-2, 2, (2, count, 3, 1, 1)).astype(np.float32)
    pixels = ground + shades * (item - ground)
    return pixels.reshape(-1, *shape), labels.reshape(-1, shape[0]).astype(np.float32)


@dataclass(frozen=True)
class Case:
    kind: Kind
    network: str
    # None where the workers build the network themselves.
    save: Saver | None
    shape: Shape
    # Returns inputs and labels, each with the batches along the first axis.
    make_batches: Callable[[Shape], Batches] = noise
    # An update that overshoots would magnify rounding in the checked steps, and a tiny one would
    # drown in it.
    learning_rate: float = Job.learning_rate


def seeded(make_symbol: Callable[..., Any], *arguments: object) -> Saver:
    return lambda shape, prefix: save_seeded(make_symbol(*arguments), shape, prefix)


def save_trained(name: str, _shape: Shape, prefix: Path) -> None:
    export_resnet(name, prefix)


def save_built_in(model: str, _shape: Shape, prefix: Path) -> None:
    options = ["--model", model, "--epochs", "0", "--data", str(fashion_mnist())]
    call([EMMEX, "train", *options, "--out", prefix], quiet=True)


def save_convnet_of_any_size(shape: Shape, prefix: Path) -> None:
    save_built_in("convnet", shape, prefix)
    save_seeded(vision.with_pooled_head(mx.sym.load(f"{prefix}-symbol.json")), shape, prefix)


IMAGE = (1, *IMAGE_SHAPE)
INFERENCE = [
    Case("inference", "resnet18", partial(save_trained, "resnet18"), IMAGE),
    Case("inference", "resnet50", partial(save_trained, "resnet50"), IMAGE),
    Case("inference", "vgg16", seeded(vision.from_zoo, "vgg16"), IMAGE),
    Case("inference", "mobilenetv2", seeded(vision.from_zoo, "mobilenetv2_1.0"), IMAGE),
    Case("inference", "yolov3", seeded(vision.yolo_v3), (1, 3, 320, 320)),
    Case("inference", "bert", seeded(text.bert), (1, 128), words),
    Case("inference", "lstm", seeded(text.lstm), (1, 35), words),
]
IMAGES = (16, *IMAGE_SHAPE)
TRAINING = [
    Case("training", "convnet", partial(save_built_in, "convnet"), (64, 1, 28, 28), fashion),
    Case("training", "resnet18", seeded(vision.classifier, "resnet18_v1"), IMAGES),
    Case("training", "resnet50", seeded(vision.classifier, "resnet50_v1"), IMAGES),
    Case("training", "mobilenetv2", seeded(vision.classifier, "mobilenetv2_1.0"), IMAGES),
    Case("training", "transformer", seeded(text.transformer_classifier), (8, 128), words),
    Case("training", "language-model", seeded(text.language_model), (32, 35), next_words, 1),
]


def batched(case: Case, size: int) -> Case:
    return replace(case, shape=(size, *case.shape[1:]))


CASES = {f"{case.network}-inference": case for case in INFERENCE}
CASES |= {f"{case.network}-inference-32": batched(case, 32) for case in INFERENCE}
for narrow in (
    replace(CASES["resnet50-inference"], kind="int8", make_batches=pictures),
    replace(CASES["resnet50-inference"], kind="bfloat16", make_batches=pictures),
):
    CASES |= {f"resnet50-{narrow.kind}": narrow, f"resnet50-{narrow.kind}-32": batched(narrow, 32)}
CASES |= {f"{case.network}-training": case for case in TRAINING}
CASES |= {name: Case("stream", name, seeded(stream, name), (32768, 1024)) for name in STREAMS}
CASES |= {
    "resnet18-archive": replace(CASES["resnet18-inference"], kind="archive"),
    "resnet18-archive-32": replace(CASES["resnet18-inference-32"], kind="archive"),
    "resnet50-first-result": replace(CASES["resnet50-inference"], kind="first-result"),
    "gradient-penalty": Case("penalty", "perceptron", None, (4, 32)),
}
for mode, (size, width) in itertools.product(("lstm", "gru"), RECURRENT_WIDTHS.items()):
    name = f"{mode}-{size}"
    layer = Case("recurrent", name, seeded(recurrent.layer, mode, width), (1, 100, width))
    CASES |= {f"{name}-inference": layer, f"{name}-inference-32": batched(layer, 32)}
# Queries, keys, values and the output's gradient.
CASES |= {
    name: Case("attention", name, None, (4, 8, 4096, 64), one_batch) for name in attention.NAMES
}


def checked_batches(case: Case) -> list[int]:
    if case.kind == "training":
        return [0, 0]  # On one batch, what changes from step to step is the update's work.
    if case.kind in NARROW_KINDS:
        return list(range(CHECKED_PICTURES // case.shape[0]))
    # A second batch shows that the output follows the input; for a large one, the first will do.
    return [0, 1] if case.shape[0] == 1 else [0]


def prepare(case: Case, folder: Path, threads: int) -> Job:
    """Writes the files that all workers read."""
    job = Job(
        network=case.network,
        symbol=str(folder / "model-symbol.json"),
        params=str(folder / "model-0000.params"),
        weights=str(folder / "weights.npz"),
        batches=str(folder / "batches.npy"),
        labels=str(folder / "labels.npy") if case.kind == "training" else None,
        checked_batches=checked_batches(case),
        threads=threads,
        learning_rate=case.learning_rate,
        precision=case.kind if case.kind in NARROW_KINDS else "float32",
        calibration=str(folder / "calibration.npy") if case.kind == "int8" else "",
    )
    if case.save:
        case.save(case.shape, folder / "model")
        arrays = (mx.nd.load(job.params) or {}).items()
        np.savez(job.weights, **{key.partition(":")[2]: array.asnumpy() for key, array in arrays})
    batches, labels = case.make_batches(case.shape)
    np.save(job.batches, batches)
    if job.labels:
        np.save(job.labels, labels)
    if job.calibration:
        np.save(job.calibration, pictures(case.shape, "train", CALIBRATION_PICTURES)[0])
    return job
