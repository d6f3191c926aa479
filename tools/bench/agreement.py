"""Whether two frameworks computed the same thing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tools.build.process import RunError

Arrays = Sequence[NDArray[Any]]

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


def require_same_calls(what: str, got: Arrays, wanted: Arrays) -> float:
    """Takes the outputs of calls on different shapes; returns the largest difference."""
    if len(got) != len(wanted):
        raise RunError(f"{what}: there are {len(got)} and {len(wanted)}")
    pairs = enumerate(zip(got, wanted))
    return max(require_agreement(f"{what}, number {number}", *pair) for number, pair in pairs)


def require_same_updates(what: str, got: Arrays, wanted: Arrays) -> float:
    """As require_same_calls, where the last call repeats the one before, after an update."""
    difference = require_same_calls(what, got[:-1], wanted[:-1])
    require_same_training(what, np.array(got[-2:]), np.array(wanted[-2:]))
    return difference


def require_same_detections(what: str, got: Arrays, wanted: Arrays) -> float:
    """Takes the boxes, scores and labels of one image after the other."""

    def by_place(outputs: Arrays) -> Arrays:
        """Rounding may swap two boxes of nearly the same score. It can't change the scores."""
        arrays = []
        for boxes, scores, labels in zip(outputs[::3], outputs[1::3], outputs[2::3]):
            order = np.lexsort((boxes.sum(axis=1), labels))
            arrays += [scores, boxes[order], scores[order], labels[order]]
        return arrays

    return require_same_calls(what, by_place(got), by_place(wanted))
