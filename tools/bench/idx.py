"""The files of MNIST and Fashion-MNIST."""

from __future__ import annotations

import gzip
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]


def paths_of(folder: Path, part: str) -> tuple[Path, Path]:
    return folder / f"{part}-images-idx3-ubyte.gz", folder / f"{part}-labels-idx1-ubyte.gz"


def read_idx(path: Path) -> Bytes:
    contents = gzip.decompress(path.read_bytes())
    rank = contents[3]
    shape = np.frombuffer(contents, ">u4", count=rank, offset=4)
    return np.frombuffer(contents, np.uint8, offset=4 + 4 * rank).reshape(shape)


def read_part(folder: Path, part: str) -> tuple[Bytes, Bytes]:
    """The images and the labels of "train" or "t10k"."""
    images, labels = paths_of(folder, part)
    return read_idx(images), read_idx(labels)
