"""Unmodified GluonCV and GluonTS on Emmex."""

import numpy as np
import pytest

# In the two small detectors a few ReLUs sit on their kink: noise of 1e-6 in the images moves
# stock's own update by 1% and 9%. There, only the layers after the last ReLU are compared.
MODELS = [
    ("resnet18_v1b", 64, ""),
    ("mobilenet0.5", 96, ""),
    ("ssd_300_mobilenet0.25_voc", 300, "predictor"),
    ("yolo3_mobilenet0.25_voc", 128, "output"),
    ("faster_rcnn_resnet50_v1b_voc", 240, ""),
    ("deeplab_resnet50_ade", 64, ""),
    ("simple_pose_resnet18_v1b", 64, ""),
]


@pytest.mark.parametrize(("model", "size", "layers"), MODELS, ids=[row[0] for row in MODELS])
def test_a_gluoncv_model_gives_stocks_outputs_and_update(run, model, size, layers):
    # Stock's oneDNN gradients are up to 3% from its plain ones, which are too slow for R-CNN.
    onednn = "1" if "rcnn" in model else "0"
    stocks = run("stock", "run_gluoncv.py", model, str(size), MXNET_MKLDNN_ENABLED=onednn)
    ours = run("emmex", "run_gluoncv.py", model, str(size))
    for mode in ("eager", "hybrid"):
        assert len(ours[mode]) == len(stocks[mode])
        for got, wanted in zip(ours[mode], stocks[mode]):
            np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-4 * np.abs(wanted).max())
    assert ours["loss"] == pytest.approx(stocks["loss"], rel=1e-4)
    got, wanted = (
        np.concatenate([array.ravel() for key, array in side["update"].items() if layers in key])
        for side in (ours, stocks)
    )
    assert np.linalg.norm(got - wanted) < 1e-2 * np.linalg.norm(wanted)


def test_deepar_trains_and_forecasts(run):
    forecast, truth = run("emmex", "run_deepar.py")
    # The series' mean would be off by 3.2.
    assert np.abs(forecast - truth).mean() < 0.7
