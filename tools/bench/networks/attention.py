"""What the frameworks share of the attention cases."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

NAMES = [
    f"attention{mask}{direction}"
    for direction in ("", "-gradients")
    for mask in ("", "-masked", "-causal")
]
# Added to a score, it leaves the key no weight.
HIDDEN = -1e9


def padding_mask(batch: int, length: int) -> NDArray[np.float32]:
    """Returns (batch, 1, length), for sequences from the full length down to half of it."""
    lengths = np.linspace(length, length // 2, batch).reshape(batch, 1, 1)
    return np.where(np.arange(length) < lengths, 0, HIDDEN).astype(np.float32)
