"""Whole networks, eager and hybridized."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from tools.bench.breadth.cases import Case, Step, block, initialized
from tools.bench.breadth.inputs import arrays
from tools.bench.breadth.libraries import mx, nn
from tools.bench.breadth.networks import lenet, mlp, sequential, training, zoo


def generator_net() -> Any:
    """DCGAN's."""
    layers = [nn.Conv2DTranspose(256, 4, use_bias=False), nn.BatchNorm(), nn.Activation("relu")]
    for width in (128, 64):
        layers += [nn.Conv2DTranspose(width, 4, 2, 1), nn.BatchNorm(), nn.Activation("relu")]
    return sequential(*layers, nn.Conv2DTranspose(3, 4, 2, 1, activation="tanh"))


def acting_and_learning(net: Any, shape: tuple[int, ...]) -> Step:
    """Inference after each change of the weights, as in reinforcement learning."""
    (x,) = arrays(shape)
    net(x)
    weights = [parameter.data() for parameter in net.collect_params(".*weight").values()]

    def step() -> Any:
        for array in weights:
            array *= 0.999  # noqa: PLW2901
        return net(x)

    return step


def gradient_penalty() -> Step:
    layers = (
        nn.Dense(256),
        nn.HybridLambda("sin"),
        nn.Dense(256),
        nn.HybridLambda("sin"),
        nn.Dense(1),
    )
    net, (x,) = initialized(sequential(*layers)), arrays((64, 256))
    x.attach_grad()

    def step() -> Any:
        with mx.autograd.record():
            (slope,) = mx.autograd.grad(net(x), [x], create_graph=True, retain_graph=True)
            penalty = (slope * slope).sum()
        penalty.backward()
        return penalty

    return step


def cases() -> Iterator[Case]:
    yield from block("eager/mlp-small", [(8, 32)], lambda: mlp(32))
    yield from block("eager/mlp", [(128, 784)], lambda: mlp(1024))
    yield from block("eager/lenet", [(64, 1, 28, 28)], lenet)
    yield from block("eager/resnet18", [(4, 3, 112, 112)], zoo("resnet18_v1"), tolerance=0.05)
    yield from block("eager/mobilenetv2", [(2, 3, 112, 112)], zoo("mobilenetv2_1.0"), tolerance=0.1)
    yield from block("eager/resnet50-batch1", [(1, 3, 224, 224)], zoo("resnet50_v1"), modes=[False])
    yield from block("eager/dcgan", [(16, 100, 1, 1)], generator_net, tolerance=0.02)
    yield Case(
        "eager/mlp-adam-step", lambda: training(initialized(mlp(128)), (64, 784), 64, "adam")
    )
    yield Case("eager/gradient-penalty", gradient_penalty)
    yield from block("hybrid/dcgan", [(16, 100, 1, 1)], generator_net, hybrid=True, tolerance=0.02)
    for model in ("densenet121", "squeezenet1.1", "alexnet"):
        yield from block(
            f"hybrid/{model}", [(1, 3, 224, 224)], zoo(model), hybrid=True, modes=[False]
        )
    yield from block(
        "hybrid/densenet121",
        [(2, 3, 224, 224)],
        zoo("densenet121"),
        hybrid=True,
        modes=[True],
        tolerance=0.05,
    )
    yield Case(
        "hybrid/resnet18-changing-weights",
        lambda: acting_and_learning(initialized(zoo("resnet18_v1")(), True), (1, 3, 224, 224)),
    )
    yield Case(
        "hybrid/mlp-changing-weights",
        lambda: acting_and_learning(initialized(mlp(1024), True), (1, 256)),
    )
    yield Case(
        "hybrid/mlp-sgd-step", lambda: training(initialized(mlp(128), True), (64, 784), 64, "sgd")
    )
