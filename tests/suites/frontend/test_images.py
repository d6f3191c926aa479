"""Resizing against OpenCV, which Apache MXNet calls; colour jitter; and pooled regions."""

import mxnet as mx
import numpy as np
import pytest

SIZES = [(17, 23), (90, 131), (20, 150), (41, 9), (1, 1), (82, 134)]


def resized_noise(method, dtype):
    draws = np.random.RandomState(0)
    images = [mx.nd.array(draws.randint(0, 256, (41, 67, n)), dtype=dtype) for n in (1, 3, 4)]
    results = [mx.image.imresize(x, w, h, method).asnumpy() for x in images for h, w in SIZES]
    return np.concatenate([y.ravel() for y in results]).astype("float64")


@pytest.mark.parametrize("method", range(5), ids=["nearest", "linear", "cubic", "area", "lanczos"])
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_each_method(emmex, stock, method, dtype):
    # OpenCV's weights have 11 bits for bytes, and its positions are float32.
    tolerance = 0 if method == 0 else (1 if dtype == "uint8" else 0.01)
    got, wanted = (run(resized_noise, method, dtype) for run in (emmex, stock))
    np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance)
    assert abs(np.mean(got - wanted)) < 0.15


@pytest.mark.parametrize("hue", [0, 1e-9])
def test_jitter_applies_each_change_once(emmex, hue):
    def factors(hue):
        mx.random.seed(0)
        x = np.random.RandomState(0).rand(5, 7, 3)
        gray = np.broadcast_to((x @ [0.299, 0.587, 0.114])[..., None], x.shape)
        terms = np.stack([x - gray, gray - gray.mean(), np.full(x.shape, gray.mean())], -1)
        image = mx.nd.array(x, dtype="float64")
        results = [mx.nd.image.random_color_jitter(image, 0.1, 0.2, 0.4, hue) for _ in range(300)]
        results = np.stack([y.asnumpy().ravel() for y in results], 1)
        (colour, detail, level), errors = np.linalg.lstsq(terms.reshape(-1, 3), results, None)[:2]
        assert errors.max() < 1e-9
        return np.array([level, detail / level, colour / detail])

    found = emmex(factors, hue)
    np.testing.assert_allclose(np.abs(found - 1).max(1), [0.1, 0.2, 0.4], rtol=0.05)
    assert np.all(np.abs(found - 1) > 1e-6)


def pooled_with_gradient(name, regions):
    """Few regions leave the channels where they are, and many move them last."""
    draws = np.random.RandomState(0)
    x = mx.nd.array(draws.randn(2, 76, 12, 15))
    corners = draws.rand(regions, 2) * 9
    rois = np.c_[np.arange(regions) % 2, corners, corners + draws.rand(regions, 2) * 8]
    x.attach_grad()
    with mx.autograd.record():
        if name == "max":
            y = mx.nd.ROIPooling(x, mx.nd.array(rois), (2, 3), 1)
        elif name == "align":
            y = mx.nd.contrib.ROIAlign(x, mx.nd.array(rois), (2, 3), 1)
        else:
            y = mx.nd.contrib.PSROIPooling(x, mx.nd.array(rois), 1, 19, 2)
    y.backward(mx.nd.array(draws.randn(*y.shape)))
    return np.r_[y.asnumpy().ravel(), x.grad.asnumpy().ravel()]


@pytest.mark.parametrize("regions", [2, 60])
@pytest.mark.parametrize("name", ["max", "align", "position-sensitive"])
def test_regions_of_many_channels(emmex, stock, name, regions):
    got, wanted = (run(pooled_with_gradient, name, regions) for run in (emmex, stock))
    np.testing.assert_allclose(got, wanted, atol=2e-5)
