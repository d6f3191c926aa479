"""Embeddings, and the updates of weights."""

from __future__ import annotations

import collections
from collections.abc import Iterator, Sequence
from typing import Any

from tools.bench.breadth.cases import Case, Step, both, initialized, op
from tools.bench.breadth.inputs import Spec, arrays, index, real, tensors
from tools.bench.breadth.libraries import mx, nd, nn, tf, torch


def embedding_training(words: int, sparse: bool, optimizer: str) -> Step:
    net = initialized(nn.Embedding(words, 64, sparse_grad=sparse))
    trainer = mx.gluon.Trainer(net.collect_params(), optimizer, {"learning_rate": 0.01})
    batches = collections.deque(arrays(*[index(words, 64, 64)] * 8))

    def step() -> Any:
        batches.rotate()
        with mx.autograd.record():
            output = net(batches[0])
        output.backward()
        trainer.step(1)
        return output

    return step


def updates(optimizer: str, shapes: Sequence[Spec], **settings: Any) -> Step:
    weights, gradients = arrays(*shapes), arrays(*shapes)
    update = mx.optimizer.get_updater(mx.optimizer.create(optimizer, **settings))
    keys = list(range(len(shapes)))
    return lambda: (update(keys, gradients, weights), weights[0])[1]


def torch_updates(optimizer: str, shapes: Sequence[Spec], **settings: Any) -> Step:
    weights = tensors(*shapes)
    for parameter, gradient in zip(weights, tensors(*shapes)):
        parameter.grad = gradient
    step: Step = getattr(torch.optim, optimizer)(weights, lr=0.01, **settings).step
    return step


def cases() -> Iterator[Case]:
    yield from both(
        "embedding/200k",
        [index(200_000, 64, 64), (200_000, 64)],
        lambda i, w: nd.Embedding(i, w, 200_000, 64),
        lambda i, w: tf.embedding(i, w),
    )
    yield Case("embedding/200k-dense-sgd", lambda: embedding_training(200_000, False, "sgd"))
    for name in ("sgd", "adam", "adagrad"):
        yield Case(
            f"embedding/200k-sparse-{name}",
            lambda name=name: embedding_training(200_000, True, name),
        )

    large, many = [(512, 1024)] * 4, [(64, 16 + i) for i in range(100)]
    for name, peer in (
        ("adam", "Adam"),
        ("rmsprop", "RMSprop"),
        ("adagrad", "Adagrad"),
        ("adadelta", "Adadelta"),
        ("nadam", "NAdam"),
        ("ftrl", ""),
        ("lamb", ""),
    ):
        yield Case(
            f"optimizer/{name}",
            lambda name=name: updates(name, large),
            (lambda peer=peer: torch_updates(peer, large)) if peer else None,
        )
    yield Case(
        "optimizer/adam-100-small",
        lambda: updates("adam", many),
        lambda: torch_updates("Adam", many, fused=True),
    )
    yield Case(
        "optimizer/multi-sgd-100-small",
        lambda: updates("sgd", many, momentum=0.9),
        lambda: torch_updates("SGD", many, momentum=0.9, fused=True),
    )
    yield Case("optimizer/multi-lamb-100-small", lambda: updates("lamb", many))
    yield Case(
        "optimizer/sgd-float16-master",
        lambda: updates(
            "sgd", [real(512, 1024, dtype="float16")] * 4, momentum=0.9, multi_precision=True
        ),
    )
    yield op(
        "optimizer/clip-global-norm",
        large + many,
        lambda *x: mx.gluon.utils.clip_global_norm(x, 1e9),
    )
