import numpy as np
import pytest
from running import run_script


@pytest.fixture
def predict_on_stock(tmp_path):
    def run(prefix, inputs):
        paths = tmp_path / "stock-in.npz", tmp_path / "stock-out.npz"
        np.savez(paths[0], **inputs)
        run_script("toolkits", "run_on_stock.py", prefix, *paths)
        return list(np.load(paths[1]).values())

    return run
