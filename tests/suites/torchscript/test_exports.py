"""MXNet's graphs as archives, in PyTorch, against stock MXNet's outputs."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from running import relative_difference, run

from tools.build.environments import python_of

FAMILIES = """
alexnet densenet121 inceptionv3 mobilenet0.25 mobilenetv2_0.25 resnet18_v1 resnet18_v2 squeezenet1.1
vgg11_bn
"""
MODELS = [*FAMILIES.split(), "LSTM", "GRU", "RNN", "flow"]


def on_stock(script, *arguments):
    command = [*python_of("toolkits"), Path(__file__).parents[1] / script, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-3000:]


def tensors_in(path):
    with np.load(path) as arrays:
        return {name: torch.from_numpy(array) for name, array in arrays.items()}


def exported(prefix):
    path = prefix.with_name(f"{prefix.name}.pt")
    run(prefix, copy=path)
    return path


@pytest.fixture(scope="module")
def zoo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zoo")
    on_stock("onnx/make_models.py", folder, *MODELS)
    return folder


def assert_matches(results, wanted):
    for ours, theirs in zip(results if len(wanted) > 1 else [results], wanted, strict=True):
        difference = relative_difference(ours, theirs)
        print(f"differs by {difference:.1e} of the largest output")
        assert difference <= 1e-4


@pytest.mark.parametrize("name", MODELS)
def test_a_model_matches_in_pytorch_at_two_batch_sizes(zoo, name):
    path = exported(zoo / name)
    model = torch.jit.load(path)
    for size in (1, 3):
        batch, *wanted = tensors_in(zoo / f"{name}-{size}.npz").values()
        assert all(y.abs().max() > 0.01 for y in wanted)
        with torch.no_grad():
            assert_matches(model(batch), wanted)
    assert_matches(run(path, (batch,))[0], wanted)
    path.unlink()


def test_each_operators_form_matches_in_pytorch_and_here(tmp_path):
    on_stock("torchscript/make_graphs.py", tmp_path)
    wanted = tensors_in(tmp_path / "graph.npz")
    image = wanted.pop("image")
    path = exported(tmp_path / "graph")
    model = torch.jit.load(path)
    assert 'dense "é"\n_weight' in dict(model.named_parameters())
    for results in (model(image), run(path, (image,))[0]):
        torch.testing.assert_close(
            dict(zip(wanted, results, strict=True)), wanted, rtol=1e-4, atol=1e-5
        )
