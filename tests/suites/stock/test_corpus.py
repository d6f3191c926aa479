"""Published checkpoints from old versions of MXNet give stock's outputs."""

import mxnet as mx
import numpy as np
import pytest
from oracle import assert_same_outputs, stock_outputs


@pytest.mark.parametrize(
    ("model", "epoch", "shape"),
    [
        ("mtcnn/det1", 1, (1, 3, 12, 12)),
        ("mtcnn/det1", 1, (2, 3, 57, 83)),  # It slides over any image; odd sizes test the pooling.
        ("mtcnn/det2", 1, (5, 3, 24, 24)),
        ("mtcnn/det3", 1, (5, 3, 48, 48)),
        ("mobileface/MobileFace_Identification_V1", 0, (1, 1, 100, 100)),
        ("mobileface/MobileFace_Identification_V1", 0, (3, 1, 100, 100)),
        ("mobileface/MobileFace_Identification_V3", 0, (1, 3, 112, 112)),
        ("mobileface/MobileFace_Identification_V3", 0, (3, 3, 112, 112)),
    ],
    ids=str,
)
def test_a_checkpoint_gives_stocks_outputs(corpus, predict, model, epoch, shape):
    prefix = str(corpus / model)
    batch = np.random.default_rng(3).uniform(-1, 1, shape).astype(np.float32)
    wanted = stock_outputs(mx.model.load_checkpoint(prefix, epoch), batch)
    assert_same_outputs(predict(prefix, batch), wanted)
