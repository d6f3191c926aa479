"""Trained ResNets that stock MXNet exported give its logits."""

import mxnet as mx
import numpy as np
import pytest
from oracle import assert_same_outputs, stock_outputs
from PIL import Image

from tools.bench.networks.resnet import REPOSITORIES, export_resnet

MEAN = (0.485, 0.456, 0.406)
STD = (0.229, 0.224, 0.225)


@pytest.fixture(scope="module", params=list(REPOSITORIES))
def prefix(request, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("exported") / request.param
    export_resnet(request.param, prefix)
    return str(prefix)


@pytest.mark.parametrize("shape", [(1, 3, 224, 224), (3, 3, 224, 224), (2, 3, 97, 131)], ids=str)
def test_an_array_gives_stocks_logits(prefix, predict, shape):
    batch = np.random.default_rng(1).standard_normal(shape, np.float32)
    wanted = stock_outputs(mx.model.load_checkpoint(prefix, 0), batch)
    assert [logits.shape for logits in wanted.values()] == [(shape[0], 1000)]
    assert_same_outputs(predict(prefix, batch), wanted)


def test_an_image_gives_stocks_logits(prefix, emmex, tmp_path):
    patches = np.random.default_rng(2).integers(0, 256, (7, 7, 3), np.uint8)
    image = Image.fromarray(patches).resize((224, 224), Image.Resampling.BICUBIC)
    image.save(tmp_path / "image.png")
    normalization = ["--mean", ",".join(map(str, MEAN)), "--std", ",".join(map(str, STD))]
    emmex("predict", prefix, tmp_path / "image.png", *normalization, "--out", tmp_path / "out.npz")

    batch = ((np.asarray(image) / 255 - MEAN) / STD).transpose(2, 0, 1)[None].astype(np.float32)
    wanted = stock_outputs(mx.model.load_checkpoint(prefix, 0), batch)
    assert_same_outputs(dict(np.load(tmp_path / "out.npz")), wanted)
