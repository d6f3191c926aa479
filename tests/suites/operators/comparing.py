"""How closely two results of an operator must agree."""

import numpy as np

# Stock computes some functions of float64 in float32, so one tolerance serves both.
TOLERANCE = 1e-4


def assert_close(ours, wanted, what):
    assert (ours.shape, ours.dtype) == (wanted.shape, wanted.dtype), what
    if wanted.dtype.kind != "f":
        np.testing.assert_array_equal(ours, wanted, what)
        return
    tolerance = max(TOLERANCE, 2 * np.finfo(wanted.dtype).eps)
    scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=1e-2)
    np.testing.assert_allclose(ours, wanted, tolerance, tolerance * scale, err_msg=what)
