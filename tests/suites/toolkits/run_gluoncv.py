"""LIBRARY MODEL SIZE: a GluonCV model's outputs, and one training step. Stock makes the weights."""

import pickle
import sys
from pathlib import Path

import gluoncv
import mxnet as mx
import numpy as np

from tools.conformance.libraries import require_library

library, name, size = sys.argv[1], sys.argv[2], int(sys.argv[3])
require_library(library, mx)
is_rcnn = "rcnn" in name
images = mx.nd.array(np.random.RandomState(0).randn(1 if is_rcnn else 2, 3, size, size))


def make_model():
    if name.startswith(("resnet", "mobilenet")):
        return gluoncv.model_zoo.get_model(name)
    options = {"crop_size": size} if name.startswith("deeplab") else {}
    return gluoncv.model_zoo.get_model(name, pretrained_base=False, **options)


def arrays_in(outputs):
    if isinstance(outputs, mx.nd.NDArray):
        return [outputs]
    return [array for item in outputs if item is not None for array in arrays_in(item)]


def training_outputs(net):
    boxes = mx.nd.array([[[10, 12, 70, 80], [30, 20, 90, 60]]] * len(images))
    if name.startswith("yolo"):
        anchors = 3 * sum((size // stride) ** 2 for stride in (8, 16, 32))
        draws = np.random.RandomState(2)
        targets = [draws.rand(len(images), anchors, width) < 0.2 for width in (1, 2, 2, 2, 20)]
        return [loss / anchors for loss in net(images, boxes, *map(mx.nd.array, targets))]
    if not is_rcnn:
        return arrays_in(net(images))
    outputs = net(images, boxes, mx.nd.array([[[1], [4]]]))
    # The first two are of regions that are drawn at random; the others are the region network's.
    return [outputs[5], outputs[6], outputs[0] * 0, outputs[1] * 0]


def make_weights(net):
    """Activations stay near 1, so that detections have distinct scores to be sorted by."""
    mx.random.seed(0)
    net.collect_params(".*weight").initialize(mx.init.Xavier(factor_type="in", magnitude=6))
    net.collect_params("(?!.*weight)").initialize()
    net(images)
    draws = np.random.RandomState(1)
    for parameter in net.collect_params(".*gamma").values():
        parameter.set_data(
            draws.uniform(0.8, 1.2, parameter.shape) * (0.7 if "resnet" in name else 1)
        )
    net.save_parameters("weights")


net = make_model()
if library == "stock":
    make_weights(net)
net.load_parameters("weights")
result = {"eager": [array.asnumpy() for array in arrays_in(net(images))]}
net.hybridize()
result["hybrid"] = [array.asnumpy() for array in arrays_in(net(images))]

trainer = mx.gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.01})
weights = net.collect_params(".*weight")
before = {key: weight.data().asnumpy() for key, weight in weights.items()}
# Predict mode leaves Dropout out, whose masks differ between the libraries.
train_mode = not name.startswith("deeplab")
net.hybridize()  # Detectors take other arguments in training.
with mx.autograd.record(train_mode):
    loss = mx.nd.add_n(*((array - 1).square().mean() for array in training_outputs(net)))
loss.backward(train_mode=train_mode)
trainer.step(1)
result["loss"] = loss.asscalar()
result["update"] = {key: weights[key].data().asnumpy() - old for key, old in before.items()}
Path(f"{library}.result").write_bytes(pickle.dumps(result))
