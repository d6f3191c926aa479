"""Small arrays, where a call's overhead counts; shapes that are new; and building graphs."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tools.bench.breadth.cases import Case, Function, Step, both, call, initialized, mxnet_step
from tools.bench.breadth.inputs import TINY
from tools.bench.breadth.libraries import mx, nd, rnn
from tools.bench.breadth.networks import mlp, zoo


def first_result(symbol: Any, request: str) -> None:
    """Binding alone would flatter a library that compiles at the first run."""
    executor = symbol.simple_bind(mx.cpu(), request, data=(1, 3, 224, 224))
    (output,) = executor.forward(is_train=request != "null")
    if request != "null":
        executor.backward(nd.ones_like(output))


def zoo_symbol(model: str) -> list[Any]:
    return [zoo(model)()(mx.sym.var("data"))]


def new_shapes(
    name: str,
    make: Function,
    shapes: Sequence[tuple[int, ...]],
    backward: bool = False,
    **options: Any,
) -> Case:
    """The first pass over shapes that are new, after one call with the first of them."""

    def build() -> Step:
        function = make()
        warm_up, *steps = [mxnet_step(function, [shape], backward) for shape in shapes]
        warm_up()
        return lambda: [step() for step in steps][-1]

    return Case(f"new-shape/{name}" + "+grad" * backward, build, cold=True, **options)


def cases() -> Iterator[Case]:
    small: dict[str, Function] = {
        "add": lambda x: x + x,
        "sum": lambda x: x.sum(1),
        "dot": lambda x: nd.dot(x, x, transpose_b=True),
        "softmax": lambda x: nd.softmax(x),
        "slice": lambda x: x[:, 1:5],
        "concat": lambda x: nd.concat(x, x),
        "topk": lambda x: nd.topk(x, k=3, ret_typ="value"),
        "convolution": lambda x: nd.Convolution(
            x.reshape(1, 1, -1, 32),
            x[:2].reshape(4, 1, 4, 4),
            kernel=(4, 4),
            num_filter=4,
            no_bias=True,
        ),
    }
    rows = [(n, 32) for n in range(8, 59)]
    for name, function in small.items():
        yield from both(f"small/{name}", [TINY], function)
        yield new_shapes(f"{name}-x50", lambda f=function: f, rows)
    yield new_shapes("softmax-x50", lambda: small["softmax"], rows, backward=True)
    yield new_shapes("mlp-x50", lambda: initialized(mlp(64), True), rows, backward=True)
    sentences = [(n, 16, 128) for n in range(20, 61, 4)]
    for backward in (False, True):
        yield new_shapes(
            "lstm-x10",
            lambda: initialized(rnn.LSTM(128, input_size=128), True),
            sentences,
            backward,
        )
    utterances = [(n, 4, 64) for n in (50, 200, 250)]
    yield new_shapes(
        "bilstm-2layers-speech-x2",
        lambda: initialized(rnn.LSTM(64, 2, bidirectional=True, input_size=64)),
        utterances,
        backward=True,
    )
    images = [(1, 3, 96, width) for width in (96, 128, 160)]
    for model, hybrid in (("resnet18_v1", True), ("resnet18_v1", False), ("mobilenetv2_1.0", True)):
        yield new_shapes(
            f"{model}-{'hybrid' if hybrid else 'eager'}-x2",
            lambda m=model, h=hybrid: initialized(zoo(m)(), h),
            images,
        )
    yield new_shapes(
        "resnet18_v1-hybrid-x2",
        lambda: initialized(zoo("resnet18_v1")(), True),
        images,
        True,
        tolerance=0.1,
    )

    shape = (1, 3, 224, 224)
    for model in ("resnet50_v1", "densenet121"):
        graph = functools.partial(zoo_symbol, model)
        for request in ("null", "write"):
            yield call(
                f"graph/bind-and-run-{model}-{request}",
                graph,
                functools.partial(first_result, request=request),
                cold=True,
            )
        yield call(
            f"graph/bind-{model}",
            graph,
            lambda s: s.simple_bind(mx.cpu(), data=shape).outputs[0].size,
            cold=True,
        )
    graph = functools.partial(zoo_symbol, "densenet121")
    yield call("graph/infer-shape", graph, lambda s: np.array(s.infer_shape(data=shape)[1]))
    yield call("graph/json", graph, lambda s: len(mx.sym.load_json(s.tojson()).list_arguments()))
    yield call(
        "graph/compose-lstm-T200",
        list,
        lambda: len(
            mx.rnn.LSTMCell(64)
            .unroll(200, mx.sym.var("data"), merge_outputs=True)[0]
            .list_arguments()
        ),
    )
