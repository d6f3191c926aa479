"""Decoding, resizing and augmenting images."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tools.bench.breadth.cases import Case, Function, Step, call
from tools.bench.breadth.libraries import mx, nd, transforms


def picture(height: int = 375, width: int = 500) -> NDArray[Any]:
    y, x, channel = np.ogrid[:height, :width, :3]
    return np.array(127 + 60 * np.sin(x / (9 + channel)) + 60 * np.cos(y / 13 + x / 31), "uint8")


def encoded_picture(suffix: str) -> bytes:
    header = mx.recordio.IRHeader(0, 0, 0, 0)
    quality = 90 if suffix == ".jpg" else 3
    return bytes(mx.recordio.unpack(mx.recordio.pack_img(header, picture(), quality, suffix))[1])


def loader(*steps: Any, size: tuple[int, int], count: int) -> Step:
    images = nd.array(np.stack([picture(*size)] * count), dtype="uint8")
    dataset = mx.gluon.data.ArrayDataset(images, np.arange(count))
    batches = mx.gluon.data.DataLoader(dataset.transform_first(transforms.Compose(list(steps))), 16)
    return lambda: list(batches)[-1]


def augmented(image: Any, augmenters: Sequence[Function]) -> Any:
    return functools.reduce(lambda x, augment: augment(x), augmenters, image)


def cases() -> Iterator[Case]:
    def image() -> list[Any]:
        return [nd.array(picture(), dtype="uint8")]

    for suffix in (".jpg", ".png"):
        yield call(
            f"image/imdecode{suffix}",
            lambda s=suffix: [encoded_picture(s)],
            lambda b: mx.image.imdecode(b),
            tolerance=0.03,
        )
    for name, code in (("nearest", 0), ("linear", 1), ("cubic", 2), ("area", 3)):
        yield call(
            f"image/imresize-{name}",
            image,
            lambda x, c=code: mx.image.imresize(x, 224, 224, c),
            tolerance=0.02,
        )
    yield call("image/resize", image, lambda x: nd.image.resize(x, (800, 600)), tolerance=0.02)
    yield call("image/to_tensor", image, lambda x: nd.image.to_tensor(x))
    yield call("image/flip", image, lambda x: nd.image.flip_left_right(x))
    yield call("image/crop", image, lambda x: nd.image.crop(x, 10, 10, 224, 224))
    yield call("image/border", image, lambda x: mx.image.copyMakeBorder(x, 8, 8, 8, 8))
    yield call(
        "image/color-jitter",
        image,
        lambda x: nd.image.random_color_jitter(x, 0.4, 0.4, 0.4, 0.1),
        tolerance=None,
    )
    yield call(
        "image/augmenters",
        lambda: [*image(), mx.image.CreateAugmenter((3, 224, 224), 256, mean=True, std=True)],
        augmented,
        tolerance=0.03,
    )
    yield Case(
        "image/loader-cifar",
        tolerance=None,
        build=lambda: loader(
            transforms.RandomFlipLeftRight(),
            transforms.ToTensor(),
            transforms.Normalize(0.5, 0.2),
            size=(32, 32),
            count=64,
        ),
    )
    yield Case(
        "image/loader-imagenet-train",
        tolerance=None,
        build=lambda: loader(
            transforms.RandomResizedCrop(224),
            transforms.RandomFlipLeftRight(),
            transforms.ToTensor(),
            transforms.Normalize(0.5, 0.2),
            size=(375, 500),
            count=16,
        ),
    )
    yield Case(
        "image/loader-imagenet-test",
        tolerance=0.02,
        build=lambda: loader(
            transforms.Resize(256, keep_ratio=True),
            transforms.CenterCrop(224),
            transforms.ToTensor(),
            transforms.Normalize(0.5, 0.2),
            size=(375, 500),
            count=16,
        ),
    )
