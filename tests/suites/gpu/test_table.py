"""The packed GPU check on the simulator, and then NVRTC on every kernel that has run."""

import json
import shutil
import struct
import subprocess
import sys
import tarfile

import numpy as np
import pytest

from tools.build.environments import python_of
from tools.build.fashion_mnist import fashion_mnist
from tools.gpu_check import table
from tools.gpu_check.places import NATIVE, output_of

EMMEX = NATIVE / "bin" / "emmex"
MOST_PACKED_BYTES = 60e6
SIDE = 8


@pytest.fixture
def stripes(tmp_path):
    """MNIST files of small images, each with a bright row whose place is its class."""
    generator = np.random.default_rng(0)
    (folder := tmp_path / "stripes").mkdir()
    for split, count in (("train", 384), ("t10k", 64)):
        labels = generator.integers(2, size=count, dtype=np.uint8)
        images = generator.integers(64, size=(count, SIDE, SIDE), dtype=np.uint8)
        images[np.arange(count), 5 * labels + 1] = 255
        for name, array in (("images-idx3", images), ("labels-idx1", labels)):
            head = struct.pack(f">{array.ndim + 1}I", 0x800 + array.ndim, *array.shape)
            (folder / f"{split}-{name}-ubyte").write_bytes(head + array.tobytes())
    return folder


def test_the_commands_run_on_a_gpu_as_on_the_cpu(simulated, stripes, tmp_path):
    def run(*words):
        return json.loads(output_of([EMMEX, *words, "--json"]))

    start = tmp_path / "start"
    run("train", "--data", stripes, "--epochs", "0", "--out", start)
    np.save(
        images := tmp_path / "images.npy", np.linspace(0, 1, 2 * SIDE**2).reshape(2, 1, SIDE, -1)
    )
    run(
        "train",
        "--data",
        stripes,
        "--init",
        start,
        "--epochs",
        "1",
        "--device",
        "gpu:1",
        "--out",
        tmp_path / "model",
    )
    for suffix in ("", ".onnx", ".pt"):
        model = tmp_path / f"model{suffix}"
        if suffix:
            run("convert", tmp_path / "model", model)
        outputs = []
        for device in ("cpu", "gpu"):
            run("predict", model, images, "--device", device, "--out", tmp_path / "out.npz")
            outputs += np.load(tmp_path / "out.npz").values()
        np.testing.assert_allclose(*outputs, 1e-4, 1e-5)
    timed = run("bench", tmp_path / "model", "--device", "gpu", "--seconds", "0")
    assert timed["passes"] == 3
    for name, part in (("gpu:2", "the last GPU is gpu(1)"), ("tpu", "takes cpu, gpu or gpu:N")):
        refusal = subprocess.run(
            [EMMEX, "bench", start, "--device", name], capture_output=True, text=True, check=False
        )
        assert refusal.returncode != 0
        assert part in refusal.stderr


def test_the_packed_check_runs_the_table_and_trains(simulated, stripes, tmp_path, monkeypatch):
    archive = tmp_path / "check.tar.xz"
    output_of([sys.executable, "-m", "tools.gpu_check.pack", fashion_mnist(), archive])
    assert archive.stat().st_size < MOST_PACKED_BYTES
    with tarfile.open(archive) as packed:
        packed.extractall(tmp_path, filter="data")
    # The simulator must get the unpacked libemmex.so, which its own folder would not lead to.
    tests = tmp_path / "emmex-gpu-check" / "python" / "emmex" / "native" / "tests"
    simulator = shutil.copy(simulated.with_name("libemmex-simulated-gpu.so"), tests)
    monkeypatch.setenv("EMMEX_CUDA_LIBRARY", str(simulator))
    monkeypatch.delenv("LD_LIBRARY_PATH")
    monkeypatch.setenv("PYTHON", sys.executable)
    command = [tmp_path / "emmex-gpu-check" / "gpu-check", "--only", "table", "--only", "training"]
    report = json.loads(subprocess.check_output([*command, "--data", stripes], cwd=tmp_path))
    assert report["table"]["passed"] == len(table.runs_matching(""))
    assert report["training"]["gpu"]["test_accuracy"] > 0.9


def test_the_operators_of_2_0_agree_with_the_cpu(simulated):
    runs = list(table.from_tables("tables").RUNS_2)
    assert runs
    assert table.differences(runs, python_of("stock2")[0]) == {}


def test_a_wrong_result_is_a_difference():
    run = table.runs_matching("^relu-")[0]
    right = {"outputs": [np.ones(2, "f")], "devices": {"gpu"}}
    assert table.difference(run, right, right) is None
    assert "outputs[0]" in table.difference(run, right | {"outputs": [np.zeros(2, "f")]}, right)
    assert "not on the GPU" in table.difference(run, right | {"devices": {"cpu"}}, right)


def test_nvrtc_compiles_all_those_kernels_for_sm_80_and_sm_90(simulated):
    """It comes last, as it takes the kernels that the tests before it have left."""
    assert "[  PASSED  ] 4 tests" in output_of([NATIVE / "tests" / "test_nvrtc"])
