"""The cases that time a data iterator, and the files that they read."""

from __future__ import annotations

import io
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import mxnet as mx
import numpy as np
from PIL import Image

Params = Mapping[str, Any]


@dataclass(frozen=True)
class FeedingJob:
    iterator: str
    # These give the same batches on every library, and the first one is compared.
    params: Params
    # These are added for the timing.
    timed_params: Params


@dataclass(frozen=True)
class FeedingCase:
    iterator: str
    # Writes the data, so many times its usual size, and returns the parameters that read it.
    write: Callable[[Path, int], Params]
    # How far a value may be from stock's, as a part of the largest.
    tolerance: float
    timed_params: Params = field(default_factory=dict)

    def job(self, folder: Path, scale: int) -> dict[str, Any]:
        return asdict(FeedingJob(self.iterator, self.write(folder, scale), self.timed_params))


def photograph(generator: np.random.Generator) -> bytes:
    """A JPEG of ImageNet's usual size and bytes. As in a photograph, each octave has detail."""
    size = (500, 375) if generator.random() < 0.75 else (375, 500)
    pixels = np.full((size[1], size[0], 3), 128.0)
    for step in (1, 2, 4, 8, 16, 32, 64, 128):
        shape = (size[1] // step + 1, size[0] // step + 1, 3)
        coarse = generator.integers(0, 256, shape, np.uint8)
        layer = Image.fromarray(coarse).convert("RGB" if step > 4 else "L").convert("RGB")
        pixels += (np.asarray(layer.resize(size, Image.Resampling.BICUBIC)) - 128.0) * 0.22
    file = io.BytesIO()
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=95)
    return file.getvalue()


def write_photographs(folder: Path, scale: int) -> Params:
    generator = np.random.default_rng(0)
    files = [photograph(generator) for _ in range(32)]
    index, records = str(folder / "photos.idx"), str(folder / "photos.rec")
    writer = mx.recordio.MXIndexedRecordIO(index, records, "w")
    for key in range(512 * scale):
        writer.write_idx(key, mx.recordio.pack((0, key % 1000, key, 0), files[key % len(files)]))
    writer.close()
    return {
        "path_imgrec": records,
        "path_imgidx": index,
        "data_shape": (3, 224, 224),
        "batch_size": 64,
    }


def write_table(folder: Path, scale: int) -> Params:
    generator = np.random.default_rng(0)
    for name, columns, form in (("data", 100, "%.6f"), ("label", 1, "%d")):
        rows = io.BytesIO()
        np.savetxt(rows, generator.standard_normal((4096, columns)) * 10, form, ",")
        with (folder / f"{name}.csv").open("wb") as file:
            file.writelines([rows.getvalue()] * 16 * scale)
    return {
        "data_csv": str(folder / "data.csv"),
        "label_csv": str(folder / "label.csv"),
        "data_shape": (100,),
        "batch_size": 256,
    }


IMAGENET_TRAINING = {
    "shuffle": True,
    "random_resized_crop": True,
    "min_random_area": 0.08,
    "max_random_area": 1,
    "min_aspect_ratio": 3 / 4,
    "max_aspect_ratio": 4 / 3,
    "rand_mirror": True,
    **dict.fromkeys(("brightness", "contrast", "saturation"), 0.4),
    "pca_noise": 0.1,
    "mean_r": 123.68,
    "mean_g": 116.78,
    "mean_b": 103.94,
    "std_r": 58.39,
    "std_g": 57.12,
    "std_b": 57.38,
}

FEEDING_CASES = {
    "image-records": FeedingCase("ImageRecordIter", write_photographs, 2 / 255, IMAGENET_TRAINING),
    "csv": FeedingCase("CSVIter", write_table, 1e-6),
}
