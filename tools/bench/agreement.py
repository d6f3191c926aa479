"""Whether two frameworks computed the same thing."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tools.build.process import RunError

TOLERANCE = 1e-4
# Rounding decides some of ReLU's signs and max pooling's winners, and with them whole terms of a
# gradient. The peers' own updates are up to 3e-3 from float64's, so this shows only that they do
# the same work. tests/suites/stock/test_updates.py holds Emmex to TOLERANCE against float64.
UPDATE_TOLERANCE = 1e-2


def require_agreement(
    what: str, got: NDArray[Any], wanted: NDArray[Any], tolerance: float = TOLERANCE
) -> float:
    """Returns the largest difference as a part of the largest wanted value, or fails."""
    if got.shape != wanted.shape:
        raise RunError(f"{what}: the shapes are {got.shape} and {wanted.shape}")
    largest = float(np.abs(wanted).max())
    if not 0 < largest < np.inf:
        raise RunError(f"{what}: the largest value is {largest}, which proves nothing")
    difference = float(np.abs(got - wanted).max()) / largest
    if not difference <= tolerance:  # Written so that NaN fails.
        raise RunError(f"{what}: they differ by {difference:.1e} of the largest, over {tolerance}")
    return difference


def require_same_training(what: str, got: NDArray[Any], wanted: NDArray[Any]) -> float:
    """Takes the outputs of successive steps on one batch; returns the first one's difference."""
    difference = require_agreement(what, got[0], wanted[0])
    changes = got[1:] - got[0], wanted[1:] - wanted[0]
    require_agreement(f"{what}, as the updates change them", *changes, UPDATE_TOLERANCE)
    return difference
