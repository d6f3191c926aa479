"""python -m tools.conformance.generate NAME: makes the stand-in for a test's download."""

from __future__ import annotations

import bz2
import gzip
import io
import re
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import mxnet as mx
import numpy as np

from tools.build.stamps import locked
from tools.conformance.libraries import CACHE

REVISION = 1  # Raise it when the contents of a file change.
MNIST = [
    f"{part}-{kind}-ubyte" for part in ("train", "t10k") for kind in ("images-idx3", "labels-idx1")
]


def zipped(files: dict[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, contents in files.items():
            archive.writestr(name, contents)
    return buffer.getvalue()


def tarred(files: dict[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, contents in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(contents)
            archive.addfile(entry, io.BytesIO(contents))
    return gzip.compress(buffer.getvalue(), 1)


def picture(seed: int, height: int, width: int) -> Any:
    """Smooth like a photograph, so that resizing methods agree about as well."""
    corners = np.random.RandomState(seed).randint(0, 256, (4, 4, 3), np.uint8)
    return cv2.resize(corners, (width, height), interpolation=cv2.INTER_CUBIC)


def weights(name: str, model: str) -> bytes:
    mx.random.seed(0)
    network = mx.gluon.model_zoo.vision.get_model(model)
    network.initialize(mx.init.Xavier())
    side = 299 if "inception" in model else 224
    arrays = mx.np if mx.__version__.startswith("2.") else mx.nd
    network(arrays.zeros((1, 3, side, side)))
    with tempfile.NamedTemporaryFile() as file:
        network.save_parameters(file.name)
        return zipped({name.replace(".zip", ".params"): Path(file.name).read_bytes()})


def photographs() -> bytes:
    pictures = [picture(index, 300 + 13 * index, 500 - 11 * index) for index in range(16)]
    encoded = [cv2.imencode(".jpg", pixels)[1].tobytes() for pixels in pictures]
    return tarred({f"test_images/{index:02}.jpg": data for index, data in enumerate(encoded)})


def mnist_file(name: str) -> bytes:
    labels = np.random.RandomState(0).randint(0, 10, 60000 if "train" in name else 10000, np.uint8)
    digits = np.stack([picture(label, 28, 28)[..., 0] for label in range(10)])
    array = digits[labels] if "images" in name else labels
    return np.array([0x800 + array.ndim, *array.shape], ">u4").tobytes() + bytes(array.data)


def cifar_records() -> bytes:
    encoded = [cv2.imencode(".jpg", picture(label, 32, 32))[1].tobytes() for label in range(10)]
    files = {}
    for part, count in (("train", 50000), ("test", 10000)):
        with tempfile.NamedTemporaryFile() as file:
            records = mx.recordio.MXRecordIO(file.name, "w")
            for index in range(count):
                records.write(mx.recordio.pack((0, index % 10, index, 0), encoded[index % 10]))
            records.close()
            files[f"cifar/{part}.rec"] = Path(file.name).read_bytes()
        lines = (f"{index}\t{index % 10}\t{index}.jpg\n" for index in range(count))
        files[f"cifar/{part}.lst"] = "".join(lines).encode()
    return zipped(files)


def cifar_binary(label_bytes: int, counts: dict[str, int]) -> bytes:
    rows = [bytes([label] * label_bytes) + picture(label, 32, 32).tobytes() for label in range(10)]
    return tarred({name: b"".join(rows) * (count // 10) for name, count in counts.items()})


def news() -> bytes:
    generator = np.random.RandomState(0)
    lines = []
    for row in range(3993):
        columns = np.unique(generator.randint(1, 62061, 40))
        lines.append(" ".join([str(row % 20 + 1), *(f"{column}:1" for column in columns)]) + "\n")
    return bz2.compress("".join(lines).encode())


CIFAR_10 = {f"data_batch_{number}.bin": 10000 for number in range(1, 6)} | {"test_batch.bin": 10000}
MAKERS: dict[str, Callable[[], bytes]] = {
    "test_images.tar.gz": photographs,
    "mnist.zip": lambda: zipped({name: mnist_file(name) for name in MNIST}),
    "cifar10.zip": cifar_records,
    "cifar-10-binary.tar.gz": partial(cifar_binary, 1, CIFAR_10),
    "cifar-100-binary.tar.gz": partial(cifar_binary, 2, {"train.bin": 50000, "test.bin": 10000}),
    "news20.t.bz2": news,
    "README.md": lambda: b"A stand-in for a text that is downloaded.\n" * 10,
}


def maker_of(name: str) -> Callable[[], bytes] | None:
    # MXNet 2.0's names of all files carry a hash, and not only those of models.
    plain = re.sub(r"-[0-9a-f]{8}\b", "", name)
    if (model := plain.removesuffix(".zip")) in mx.gluon.model_zoo.model_store._model_sha1:
        return partial(weights, name, model)
    if name.removesuffix(".gz") in MNIST:
        return lambda: gzip.compress(mnist_file(name), 1)
    return MAKERS.get(plain)


def path_of(name: str) -> Path:
    return CACHE / f"downloads-{REVISION}" / name


def main(name: str) -> None:
    file, make = path_of(name), maker_of(name)
    assert make
    with locked(file):
        if not file.exists():
            unfinished = file.with_name(f"{name}.part")
            unfinished.write_bytes(make())
            unfinished.replace(file)


if __name__ == "__main__":
    main(sys.argv[1])
