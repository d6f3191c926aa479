"""python train_fashion.py FOLDER STYLE...: prints each style's losses on Fashion-MNIST, as JSON.

It is written as a user's program would be: it knows nothing of Emmex, and has no main guard.

The networks are LeNet, and LeNet with BatchNorm and average pooling. With BatchNorm before ReLU and
max pooling, rounding flips enough choices that stock in float32 ends 1e-2 from itself in float64.
"""

import gzip
import json
import os
import sys
from functools import partial

import mxnet as mx
import numpy as np
from mxnet import autograd, gluon
from mxnet.gluon import nn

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


def gluon_network(normalized):
    network = nn.HybridSequential()
    for channels in (8, 16):
        network.add(nn.Conv2D(channels, 3, padding=1, use_bias=not normalized))
        if normalized:
            network.add(nn.BatchNorm())
        network.add(nn.Activation("tanh"), nn.AvgPool2D() if normalized else nn.MaxPool2D())
    network.add(nn.Dense(64, activation="tanh"), nn.Dense(10))
    network.initialize(SeededWeights())
    return network


def train_gluon(normalized, hybridize, workers=0):
    network, loss_of = gluon_network(normalized), gluon.loss.SoftmaxCrossEntropyLoss()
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


def symbol_network(normalized):
    x = mx.sym.var("data")
    for channels in (8, 16):
        x = mx.sym.Convolution(
            x, num_filter=channels, kernel=(3, 3), pad=(1, 1), no_bias=normalized
        )
        x = mx.sym.tanh(mx.sym.BatchNorm(x, fix_gamma=False) if normalized else x)
        x = mx.sym.Pooling(
            x, kernel=(2, 2), stride=(2, 2), pool_type="avg" if normalized else "max"
        )
    x = mx.sym.tanh(mx.sym.FullyConnected(x, num_hidden=64))
    return mx.sym.SoftmaxOutput(mx.sym.FullyConnected(x, num_hidden=10), name="softmax")


def train_module(normalized):
    losses = []

    def note(batch):
        losses.append(float(batch.eval_metric.get()[1]))
        batch.eval_metric.reset()

    mx.mod.Module(symbol_network(normalized)).fit(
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
    "eager": partial(train_gluon, hybridize=False),
    "hybridized": partial(train_gluon, hybridize=True),
    "workers": partial(train_gluon, hybridize=True, workers=2),
    "module": train_module,
}
curves = {
    f"{style} {name}": list(STYLES[style](normalized))
    for style in sys.argv[2:]
    for name, normalized in (("LeNet", False), ("with BatchNorm", True))
}
print(json.dumps(curves))
