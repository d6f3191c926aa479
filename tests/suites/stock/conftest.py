"""./run test stock sets the variables that these fixtures read."""

import gzip
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tools.bench.idx import paths_of, read_part


@pytest.fixture(scope="session")
def emmex():
    """Runs a command with --json, and gives what it printed."""
    program = Path(os.environ["EMMEX_BUILD_DIR"], "bin", "emmex")

    def run(*arguments):
        command = [program, *map(str, arguments), "--json"]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    return run


@pytest.fixture
def predict(emmex, tmp_path):
    """Gives the outputs of `emmex predict` by name."""

    def run(model, batch, *options):
        np.save(tmp_path / "batch.npy", batch)
        emmex("predict", model, tmp_path / "batch.npy", "--out", tmp_path / "out.npz", *options)
        with np.load(tmp_path / "out.npz") as outputs:
            return dict(outputs)

    return run


@pytest.fixture(scope="session")
def corpus():
    if not os.environ.get("EMMEX_CORPUS"):
        pytest.skip("EMMEX_CORPUS is unset")
    return Path(os.environ["EMMEX_CORPUS"])


@pytest.fixture(scope="session")
def fashion_subset(tmp_path_factory):
    """Gives a folder with the first images of each part of Fashion-MNIST."""
    whole = {
        part: read_part(Path(os.environ["EMMEX_FASHION_MNIST"]), part) for part in ("train", "t10k")
    }

    def write(train_count, test_count):
        folder = tmp_path_factory.mktemp("fashion")
        for part, count in (("train", train_count), ("t10k", test_count)):
            for path, array in zip(paths_of(folder, part), whole[part]):
                header = np.array([0x800 + array.ndim, count, *array.shape[1:]], ">u4")
                path.write_bytes(gzip.compress(header.tobytes() + array[:count].tobytes(), 1))
        return folder

    return write
