"""The sides of each comparison: the emmex command, ONNX Runtime and the other oracles."""

import json
import os
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import onnxruntime
import safetensors
import safetensors.numpy

from tools.build.environments import python_of

DTYPES = {
    "BF16": ml_dtypes.bfloat16, "BOOL": "?", "F16": "f2", "F32": "f4", "F64": "f8",
    "I8": "i1", "I16": "i2", "I32": "i4", "I64": "i8",
    "U8": "u1", "U16": "u2", "U32": "u4", "U64": "u8",
}  # fmt: skip


class RefusalError(Exception):
    """The command failed in good order, with a message."""


def emmex(*arguments):
    """Runs a command with --json, and gives what it printed."""
    program = Path(os.environ["EMMEX_BUILD_DIR"], "bin", "emmex")
    command = [program, *map(str, arguments), "--json"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode in (1, 2):
        raise RefusalError(json.loads(result.stdout)["error"])
    assert result.returncode == 0, f"{command} ended with {result.returncode}: {result.stderr}"
    return json.loads(result.stdout)


def run_script(environment, script, *arguments):
    """Stock MXNet and PyTorch live in environments of their own."""
    command = [*python_of(environment), Path(__file__).with_name(script), *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr[-3000:]


def sample(folder, name, size):
    batch, *outputs = np.load(folder / f"{name}-{size}.npz").values()
    return batch, outputs


def save_inputs(folder, inputs):
    path = folder / "inputs.safetensors"
    safetensors.numpy.save_file({name: np.array(x, order="C") for name, x in inputs.items()}, path)
    return path


def load_arrays(path):
    return {
        name: np.frombuffer(entry["data"], DTYPES[entry["dtype"]]).reshape(entry["shape"])
        for name, entry in safetensors.deserialize(path.read_bytes())
    }


def predict(model, inputs, folder):
    """The outputs of `emmex predict`, in order."""
    out = folder / "outputs.safetensors"
    report = emmex("predict", model, save_inputs(folder, inputs), "--out", out)
    arrays = load_arrays(out)
    return [arrays[output["name"]] for output in report["results"][0]["outputs"]]


def session_of(model):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(str(model), options)


def assert_close(got, wanted, share=1e-4):
    """Each output is within that share of the largest number in it."""
    assert len(got) == len(wanted)
    for ours, theirs in zip(got, wanted):
        assert ours.shape == theirs.shape
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=share * np.abs(theirs).max())
