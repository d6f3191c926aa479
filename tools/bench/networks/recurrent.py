"""Recurrent layers with little or nothing around them."""

from __future__ import annotations

from typing import Any

import mxnet as mx

from tools.bench.networks.sizes import BILSTM, CLASSES
from tools.bench.networks.text import dense, embedded

sym = mx.sym


def layer(mode: str, width: int) -> Any:
    """From (batch, steps, width) to (steps, batch, width), from states of zero."""
    x = sym.swapaxes(sym.var("data"), 0, 1)
    zeros = sym.zeros_like(sym.slice_axis(x, axis=0, begin=0, end=1))
    states = {"state": zeros, "state_cell": zeros} if mode == "lstm" else {"state": zeros}
    return sym.RNN(x, state_size=width, num_layers=1, mode=mode, name="layer", **states)


def bilstm_classifier() -> Any:
    width = BILSTM.width
    lstm = mx.gluon.rnn.LSTM(
        width, BILSTM.layers, bidirectional=True, input_size=width, prefix="lstm_"
    )
    logits = dense(sym.mean(lstm(embedded(BILSTM)), axis=0), CLASSES, "head")
    return sym.SoftmaxOutput(logits, name="softmax")
