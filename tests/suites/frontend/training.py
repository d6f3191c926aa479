"""What train_fashion.py must print, wherever it runs."""

import os
from pathlib import Path

import numpy as np

SCRIPT = Path(__file__).with_name("train_fashion.py")
STYLES = ("eager", "hybridized", "workers", "module")


def arguments_for(*styles):
    return [os.environ["EMMEX_FASHION_MNIST"], *styles]


def assert_follows(ours, stocks):
    assert list(ours) == list(stocks)
    for style, wanted in stocks.items():
        assert len(wanted) == 50, style
        assert np.mean(wanted[-5:]) < wanted[0] / 2, f"{style} doesn't learn"
        np.testing.assert_allclose(ours[style], wanted, rtol=0, atol=1e-3, err_msg=style)
        print(f"{style}: at most {np.abs(np.subtract(ours[style], wanted)).max():.1e} from stock")
