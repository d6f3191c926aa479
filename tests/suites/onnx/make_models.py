"""FOLDER NAME...: stock MXNet saves each model there, and its results at two batch sizes."""

import sys
from pathlib import Path

import mxnet as mx
import numpy as np

SIDES = {"inceptionv3": 299, "ssd_300_mobilenet0.25_voc": 300, "yolo3_mobilenet0.25_voc": 128}


class Tagger(mx.gluon.HybridBlock):
    def __init__(self, layer):
        super().__init__()
        self.embedding = mx.gluon.nn.Embedding(50, 8)
        self.recurrent = layer(12, num_layers=2, bidirectional=True, layout="NTC", input_size=8)
        self.dense = mx.gluon.nn.Dense(5, flatten=False)

    def hybrid_forward(self, _, words):
        return self.dense(self.recurrent(self.embedding(words)))


class Flow(mx.gluon.HybridBlock):
    """A loop over time, a loop that stops early, and both sides of a branch."""

    def __init__(self):
        super().__init__()
        self.dense = mx.gluon.nn.Dense(4, in_units=4, activation="tanh")

    def hybrid_forward(self, f, x):
        def advance(item, state):
            state = self.dense(item + state)
            return state, state

        def double(count, state):
            return state, (count + 1, state * 2)

        steps, last = f.contrib.foreach(advance, x.swapaxes(0, 1), x.sum(axis=1))
        doubled, (_, end) = f.contrib.while_loop(
            lambda count, _: count < 3, double, (f.zeros(1), last), max_iterations=5
        )
        size = x.abs().mean()
        first = f.contrib.cond(size > 0.1, end.cos, lambda: -end)
        second = f.contrib.cond(size > 10, end.cos, lambda: -end)
        # Stock leaves the rows after the last step unset.
        return steps, doubled.slice_axis(0, 0, 3), first, second


def model_named(name):
    """The network, and a function that draws a batch for it."""
    draws = np.random.RandomState(0)
    if name in ("LSTM", "GRU", "RNN"):
        return Tagger(getattr(mx.gluon.rnn, name)), lambda n: draws.randint(50, size=(n, 7))
    if name == "flow":
        return Flow(), lambda n: draws.randn(n, 6, 4)
    if name.endswith("_voc"):
        import gluoncv  # It takes seconds to load.

        net = gluoncv.model_zoo.get_model(name, pretrained_base=False)
    else:
        net = mx.gluon.model_zoo.vision.get_model(name, classes=10)
    side = SIDES.get(name, 224 if name.startswith(("dense", "squeeze", "alex")) else 64)
    return net, lambda n: draws.randn(n, 3, side, side)


def initialize(net, batch):
    """Activations stay near 1, and no BatchNorm is the identity."""
    mx.random.seed(0)
    net.collect_params(".*weight").initialize(mx.init.Xavier(factor_type="in", magnitude=6))
    net.collect_params("(?!.*weight)").initialize()
    net(batch)
    draws = np.random.RandomState(1)
    for pattern, low, high in (
        (".*(gamma|_var)", 0.8, 1.2),
        (".*(beta|bias|_mean)", -0.1, 0.1),
    ):
        for parameter in net.collect_params(pattern).values():
            parameter.set_data(draws.uniform(low, high, parameter.shape))


def calibrate(ssd, batch):
    """Each predictor's outputs spread by about 1. Else all the best scores round to 1."""

    def rescale(layer, _, output):
        layer.weight.set_data(layer.weight.data() / float(output.asnumpy().std()))

    layers = [head.predictor for head in (*ssd.class_predictors, *ssd.box_predictors)]
    hooks = [layer.register_forward_hook(rescale) for layer in layers]
    ssd(batch)
    for hook in hooks:
        hook.detach()


folder = Path(sys.argv[1])
for name in sys.argv[2:]:
    net, draw = model_named(name)
    initialize(net, mx.nd.array(draw(1)))
    if name.startswith("ssd"):
        calibrate(net, mx.nd.array(draw(1)))
    net.hybridize()
    for size in (1, 3):
        batch = mx.nd.array(draw(size))
        outputs = net(batch)
        outputs = outputs if isinstance(outputs, (list, tuple)) else [outputs]
        np.savez(folder / f"{name}-{size}.npz", batch.asnumpy(), *(y.asnumpy() for y in outputs))
    net.export(str(folder / name))
