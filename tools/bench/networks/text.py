"""Networks on (batch, tokens) of word numbers, with the operators that GluonNLP builds them of."""

from __future__ import annotations

from typing import Any

import mxnet as mx

from tools.bench.networks.sizes import BERT, CLASSES, EPSILON, LSTM, POSITIONS, TRANSFORMER, Size

sym = mx.sym


def embedded(size: Size) -> Any:
    """Returns (tokens, batch, width)."""
    words = sym.transpose(sym.var("data"))
    return sym.Embedding(words, input_dim=size.words, output_dim=size.width, name="embedding")


def dense(x: Any, width: int, name: str) -> Any:
    return sym.FullyConnected(x, num_hidden=width, flatten=False, name=name)


def encoder_layer(x: Any, size: Size, name: str) -> Any:
    projected = dense(x, 3 * size.width, f"{name}_qkv")
    scores = sym.contrib.interleaved_matmul_selfatt_qk(projected, heads=size.heads)
    attended = sym.contrib.interleaved_matmul_selfatt_valatt(
        projected, sym.softmax(scores), heads=size.heads
    )
    x = x + dense(attended, size.width, f"{name}_merge")
    x = sym.LayerNorm(x, eps=EPSILON, name=f"{name}_attended")
    wide = sym.LeakyReLU(dense(x, 4 * size.width, f"{name}_widen"), act_type="gelu")
    x = x + dense(wide, size.width, f"{name}_narrow")
    return sym.LayerNorm(x, eps=EPSILON, name=f"{name}_done")


def encoder(size: Size) -> Any:
    x = embedded(size)
    table = sym.var("position_embedding_weight", shape=(POSITIONS, size.width))
    x = sym.broadcast_add(x, sym.expand_dims(sym.slice_like(table, x, axes=0), 1))
    x = sym.LayerNorm(x, eps=EPSILON, name="embedded")
    for number in range(size.layers):
        x = encoder_layer(x, size, f"layer{number}")
    return x


def bert() -> Any:
    return sym.swapaxes(encoder(BERT), 0, 1)


def transformer_classifier() -> Any:
    logits = dense(sym.mean(encoder(TRANSFORMER), axis=0), CLASSES, "head")
    return sym.SoftmaxOutput(logits, name="softmax")


def lstm() -> Any:
    """Returns (tokens, batch, width), from states of zero."""
    x = embedded(LSTM)
    zeros = sym.zeros_like(sym.slice_axis(x, axis=0, begin=0, end=LSTM.layers))
    options = {"state_size": LSTM.width, "num_layers": LSTM.layers, "mode": "lstm"}
    return sym.RNN(x, state=zeros, state_cell=zeros, name="lstm", **options)


def language_model() -> Any:
    rows = sym.reshape(lstm(), (-1, LSTM.width))
    return sym.SoftmaxOutput(dense(rows, LSTM.words, "head"), name="softmax")
