"""Recurrent layers, unrolled cells and loops."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from tools.bench.breadth.cases import Case, Step, block
from tools.bench.breadth.inputs import arrays
from tools.bench.breadth.libraries import mx, nn, rnn, torch


def unrolled(cell: Any, length: int) -> Any:
    class Unrolled(mx.gluon.HybridBlock):  # type: ignore[name-defined,misc]
        def __init__(self) -> None:
            super().__init__()
            self.cell = cell

        def hybrid_forward(self, _frontend: Any, x: Any) -> Any:
            return self.cell.unroll(length, x, layout="TNC", merge_outputs=True)[0]

    return Unrolled()


def looped(kind: str, length: int, width: int) -> Any:
    """A plain recurrent layer, as one of the control-flow operators."""

    class Looped(mx.gluon.HybridBlock):  # type: ignore[name-defined,misc]
        def __init__(self) -> None:
            super().__init__()
            self.layer = nn.Dense(width, "tanh", in_units=width)

        def hybrid_forward(self, frontend: Any, x: Any, state: Any) -> Any:
            def for_body(row: Any, states: list[Any]) -> Any:
                new = self.layer(row + states[0])
                return new, [new]

            def while_body(i: Any, old: Any) -> Any:
                new = self.layer(frontend.take(x, i).reshape((-1, width)) + old)
                return [new], [i + 1, new]

            if kind == "foreach":
                return frontend.contrib.foreach(for_body, x, [state])[0]
            start = [frontend.zeros((1,)), state]
            return frontend.contrib.while_loop(lambda i, _: i < length, while_body, start, length)[
                0
            ]

    return Looped()


def bucketing(lengths: Sequence[int]) -> Step:
    """A training pass of a BucketingModule over unrolled LSTM cells."""

    def symbol_of(length: int) -> Any:
        cell = mx.rnn.LSTMCell(64, prefix="lstm_")
        outputs, _ = cell.unroll(length, mx.sym.var("data"), merge_outputs=True)
        return mx.sym.MakeLoss(mx.sym.mean(outputs)), ["data"], []

    module = mx.mod.BucketingModule(symbol_of, max(lengths))
    module.bind([("data", (16, max(lengths), 64))])
    module.init_params(mx.init.Constant(0.01))
    module.init_optimizer()
    batches = [
        mx.io.DataBatch(arrays((16, n, 64)), bucket_key=n, provide_data=[("data", (16, n, 64))])
        for n in lengths
    ]

    def step() -> Any:
        for batch in batches:
            module.forward_backward(batch)
            module.update()
        return module.get_outputs()

    return step


def cases() -> Iterator[Case]:
    def fused(
        kind: str, length: int, batch: int, width: int, suffix: str = "", **settings: Any
    ) -> Iterator[Case]:
        yield from block(
            f"rnn/{kind.lower()}-T{length}-N{batch}-H{width}{suffix}",
            [(length, batch, width)],
            lambda: getattr(rnn, kind)(width, input_size=width, **settings),
            lambda: getattr(torch.nn, kind)(width, width, **settings),
            hybrid=True,
        )

    for length in (35, 200, 1000):
        yield from fused("LSTM", length, 16, 128)
        yield from fused("GRU", length, 16, 128)
    yield from fused("RNN", 200, 16, 128)
    yield from fused("LSTM", 200, 1, 32)
    yield from fused("LSTM", 200, 16, 128, "-bi-2layers", bidirectional=True, num_layers=2)
    yield from block(
        "rnn/lstm-T35-eager",
        [(35, 16, 128)],
        lambda: rnn.LSTM(128, input_size=128),
        lambda: torch.nn.LSTM(128, 128),
    )
    yield from block(
        "rnn/lstm-T1-N1-H512-eager",
        [(1, 1, 512)],
        lambda: rnn.LSTM(512, input_size=512),
        lambda: torch.nn.LSTM(512, 512),
        modes=[False],
    )
    for length, hybrid in ((35, False), (35, True), (200, True)):
        yield from block(
            f"rnn/cells-T{length}-{'hybrid' if hybrid else 'eager'}",
            [(length, 16, 128)],
            lambda n=length: unrolled(rnn.LSTMCell(128, input_size=128), n),
            hybrid=hybrid,
        )
    yield Case("rnn/bucketing-module", lambda: bucketing([10, 20, 30, 40, 50]))
    for kind in ("foreach", "while_loop"):
        yield from block(
            f"control/{kind}-T200",
            [(200, 16, 64), (16, 64)],
            lambda kind=kind: looped(kind, 200, 64),
            hybrid=True,
        )
