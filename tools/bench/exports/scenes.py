"""Images for the detectors: a few rectangles on a plain ground."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray


def scene(height: int, width: int, seed: int) -> NDArray[np.float32]:
    """Returns (3, height, width), from 0 to 1. Its grain keeps neighbouring boxes from tying."""
    generator = np.random.default_rng(seed)
    image = np.ones((3, height, width)) * generator.uniform(0.3, 0.7, (3, 1, 1))
    for _ in range(generator.integers(4, 12)):
        top, bottom = np.sort(generator.integers(0, height, 2))
        left, right = np.sort(generator.integers(0, width, 2))
        image[:, top:bottom, left:right] = generator.uniform(0.1, 0.9, (3, 1, 1))
    return (image + generator.uniform(-0.1, 0.1, image.shape)).astype(np.float32)
