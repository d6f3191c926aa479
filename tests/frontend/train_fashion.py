"""python train_fashion.py FOLDER STYLE...: prints each style's losses on Fashion-MNIST, as JSON.

It is written as a user's program would be: it knows nothing of Emmex, and has no main guard.
"""

import gzip
import json
import os
import sys

import mxnet as mx
import numpy as np
from mxnet import autograd, gluon

STEPS, BATCH_SIZE = 50, 64
OPTIMIZER = {"learning_rate": 0.01, "momentum": 0.9, "wd": 1e-4}


def read(name, header_bytes, *shape):
    with gzip.open(os.path.join(sys.argv[1], name)) as file:
        file.read(header_bytes)
        contents = file.read(STEPS * BATCH_SIZE * int(np.prod(shape)))
    return np.frombuffer(contents, np.uint8).reshape(-1, *shape)


class SeededWeights(mx.init.Initializer):
    """Draws from NumPy, since the libraries' own generators differ."""

    def _init_weight(self, name, array):
        generator = np.random.RandomState(array.size)
        array[:] = generator.normal(0, np.prod(array.shape[1:]) ** -0.5, array.shape)


def gluon_network():
    network = gluon.nn.HybridSequential()
    for channels in (8, 16):
        network.add(
            gluon.nn.Conv2D(channels, 3, padding=1, use_bias=False),
            gluon.nn.BatchNorm(),
            gluon.nn.Activation("relu"),
            gluon.nn.MaxPool2D(),
        )
    network.add(gluon.nn.Dense(64, activation="relu"), gluon.nn.Dense(10))
    network.initialize(SeededWeights())
    return network


def train_gluon(hybridize, workers=0):
    network, loss_of = gluon_network(), gluon.loss.SoftmaxCrossEntropyLoss()
    if hybridize:
        network.hybridize()
        loss_of.hybridize()
    trainer = gluon.Trainer(network.collect_params(), "sgd", OPTIMIZER)
    dataset = gluon.data.ArrayDataset(mx.nd.array(IMAGES, dtype="uint8"), LABELS.astype("int32"))
    # A lambda can reach a worker only through a fork.
    dataset = dataset.transform_first(lambda image: image.astype("float32") / 255)
    for batch in gluon.data.DataLoader(dataset, BATCH_SIZE, num_workers=workers):
        images, labels = (array.as_in_context(mx.cpu()) for array in batch)
        with autograd.record():
            loss = loss_of(network(images), labels)
        loss.backward()
        trainer.step(BATCH_SIZE)
        yield float(loss.mean().asscalar())


def symbol_network():
    x = mx.sym.var("data")
    for channels in (8, 16):
        x = mx.sym.Convolution(x, num_filter=channels, kernel=(3, 3), pad=(1, 1), no_bias=True)
        x = mx.sym.Activation(mx.sym.BatchNorm(x, fix_gamma=False), act_type="relu")
        x = mx.sym.Pooling(x, kernel=(2, 2), stride=(2, 2), pool_type="max")
    x = mx.sym.relu(mx.sym.FullyConnected(x, num_hidden=64))
    return mx.sym.SoftmaxOutput(mx.sym.FullyConnected(x, num_hidden=10), name="softmax")


def train_module():
    losses = []

    def note(batch):
        losses.append(float(batch.eval_metric.get()[1]))
        batch.eval_metric.reset()

    mx.mod.Module(symbol_network()).fit(
        mx.io.NDArrayIter(IMAGES / np.float32(255), LABELS.astype("float32"), BATCH_SIZE),
        eval_metric="ce",
        batch_end_callback=note,
        optimizer_params=OPTIMIZER,
        initializer=SeededWeights(),
        num_epoch=1,
    )
    return losses


IMAGES = read("train-images-idx3-ubyte.gz", 16, 1, 28, 28)
LABELS = read("train-labels-idx1-ubyte.gz", 8)
STYLES = {
    "eager": lambda: train_gluon(hybridize=False),
    "hybridized": lambda: train_gluon(hybridize=True),
    "workers": lambda: train_gluon(hybridize=True, workers=2),
    "module": train_module,
}
print(json.dumps({style: list(STYLES[style]()) for style in sys.argv[2:]}))
