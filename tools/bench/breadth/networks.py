"""The Gluon networks that several families run."""

from __future__ import annotations

from typing import Any

from tools.bench.breadth.cases import Step
from tools.bench.breadth.inputs import Spec, arrays, index
from tools.bench.breadth.libraries import mx, nn


def sequential(*layers: Any) -> Any:
    net = nn.HybridSequential()
    net.add(*layers)
    return net


def mlp(width: int) -> Any:
    return sequential(nn.Dense(width, "relu"), nn.Dense(width, "relu"), nn.Dense(10))


def lenet() -> Any:
    return sequential(
        nn.Conv2D(20, 5, activation="tanh"),
        nn.MaxPool2D(),
        nn.Conv2D(50, 5, activation="tanh"),
        nn.MaxPool2D(),
        nn.Dense(500, "tanh"),
        nn.Dense(10),
    )


def zoo(model: str) -> Step:
    return lambda: mx.gluon.model_zoo.vision.get_model(model, classes=10)


def training(net: Any, data: Spec, batch: int, optimizer: str) -> Step:
    """A whole step as tutorials write it, with a metric."""
    x, label = arrays(data, index(10, batch))
    trainer = mx.gluon.Trainer(net.collect_params(), optimizer, {"learning_rate": 0.01})
    loss_of, metric = mx.gluon.loss.SoftmaxCrossEntropyLoss(), mx.metric.Accuracy()

    def step() -> Any:
        with mx.autograd.record():
            output = net(x)
            loss = loss_of(output, label)
        loss.backward()
        trainer.step(batch)
        metric.update(label, output)
        return loss.mean().asnumpy()

    return step
