"""Stock MXNet loads what `emmex train` saves, and computes the same with it."""

from types import SimpleNamespace

import mxnet as mx
import numpy as np
import pytest
from oracle import assert_same_outputs, stock_outputs

from tools.bench.idx import read_part

# The numbers of images to train and to test on. Neither is a multiple of the batch size.
SMALL_MODELS = dict.fromkeys(["mlp", "lenet", "convnet"], (4000, 1000))
LARGE_MODELS = dict.fromkeys(["resnet18", "resnet50", "mobilenet"], (200, 100))
MODELS = SMALL_MODELS | LARGE_MODELS


@pytest.fixture(scope="module", params=list(MODELS))
def run(request, emmex, fashion_subset, tmp_path_factory):
    data = fashion_subset(*MODELS[request.param])
    prefix = tmp_path_factory.mktemp("trained") / request.param
    options = ["--model", request.param, "--data", data, "--epochs", 1, "--batch-size", 48]
    report = emmex("train", *options, "--out", prefix)
    images, labels = read_part(data, "t10k")
    return SimpleNamespace(
        model=request.param,
        report=report,
        checkpoint=mx.model.load_checkpoint(str(prefix), 1),
        images=images[:, None].astype(np.float32) / np.float32(255),
        labels=labels,
    )


def test_stock_gets_the_reported_accuracy(run):
    probabilities = stock_outputs(run.checkpoint, run.images)["softmax_output"]
    accuracy = np.mean(probabilities.argmax(axis=1) == run.labels)
    assert run.report["test_accuracy"] == pytest.approx(accuracy, abs=1e-9)
    if run.model in SMALL_MODELS:
        assert accuracy > 0.6, "the model should have learned"


def test_stock_gets_the_same_logits(run, predict, tmp_path):
    # A barely trained softmax is flat or saturated, and would hide a difference either way.
    symbol, weights, states = run.checkpoint
    logits = symbol.get_children()[0]
    logits.save(str(tmp_path / "logits-symbol.json"))
    ours = predict(tmp_path / "logits-symbol.json", run.images, "--params", run.report["params"])
    assert_same_outputs(ours, stock_outputs((logits, weights, states), run.images))
