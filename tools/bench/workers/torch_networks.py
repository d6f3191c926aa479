"""The networks on text and the single operations, as one would write them in PyTorch."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from tools.bench.networks.sizes import (
    BERT,
    BILSTM,
    EPSILON,
    LSTM,
    RECURRENT_WIDTHS,
    TRANSFORMER,
    Size,
)

Weights = Mapping[str, Any]


def filled(module: Any, arrays: list[Any]) -> Any:
    """Takes the arrays in the order of the module's own."""
    module.load_state_dict(dict(zip(module.state_dict(), arrays)), strict=False, assign=True)
    return module


def linear(weight: Any, bias: Any) -> Any:
    return filled(nn.Linear(*reversed(weight.shape), device="meta"), [weight, bias])


def dense(weights: Weights, name: str) -> Any:
    return linear(weights[f"{name}_weight"], weights[f"{name}_bias"])


def layer_norm(weights: Weights, name: str, epsilon: float = EPSILON) -> Any:
    arrays = [weights[f"{name}_gamma"], weights[f"{name}_beta"]]
    return filled(nn.LayerNorm(len(arrays[0]), epsilon), arrays)


class EncoderLayer(nn.Module):
    def __init__(self, weights: Weights, size: Size, name: str) -> None:
        super().__init__()
        self.heads = size.heads
        # MXNet has a query, a key and a value for one head after the other.
        weight = weights[f"{name}_qkv_weight"].reshape(size.heads, 3, -1, size.width)
        bias = weights[f"{name}_qkv_bias"].reshape(size.heads, 3, -1)
        self.qkv = linear(weight.transpose(0, 1).flatten(0, 2), bias.transpose(0, 1).flatten())
        self.merge = dense(weights, f"{name}_merge")
        self.attended = layer_norm(weights, f"{name}_attended")
        self.widen = dense(weights, f"{name}_widen")
        self.narrow = dense(weights, f"{name}_narrow")
        self.done = layer_norm(weights, f"{name}_done")

    def forward(self, x: Any) -> Any:
        projected = self.qkv(x).reshape(*x.shape[:2], 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(*projected.unbind())
        x = self.attended(x + self.merge(attended.transpose(1, 2).reshape(x.shape)))
        return self.done(x + self.narrow(functional.gelu(self.widen(x))))


class Encoder(nn.Module):
    def __init__(self, weights: Weights, size: Size) -> None:
        super().__init__()
        self.embedding = nn.Embedding.from_pretrained(weights["embedding_weight"], freeze=False)
        self.positions = nn.Parameter(weights["position_embedding_weight"])
        layers = [EncoderLayer(weights, size, f"layer{number}") for number in range(size.layers)]
        self.layers = nn.Sequential(layer_norm(weights, "embedded"), *layers)
        self.head = dense(weights, "head") if "head_weight" in weights else None

    def forward(self, tokens: Any) -> Any:
        x = self.layers(self.embedding(tokens.long()) + self.positions[: tokens.shape[1]])
        return x if self.head is None else self.head(x.mean(1))


def unpacked(layer: Any, parameters: Any) -> Any:
    """MXNet has all the weights of a recurrent layer first, and then all the biases."""
    named = sorted(layer.named_parameters(), key=lambda each: each[0].startswith("bias"))
    for (_, parameter), part in zip(named, parameters.split([each.numel() for _, each in named])):
        parameter.data.copy_(part.reshape(parameter.shape))
    return layer


class RecurrentLayer(nn.Module):
    def __init__(self, kind: Any, width: int, weights: Weights) -> None:
        super().__init__()
        self.layer = unpacked(kind(width, width), weights["layer_parameters"])

    def forward(self, x: Any) -> Any:
        return self.layer(x.transpose(0, 1))[0]


class BiLstmClassifier(nn.Module):
    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.embedding = nn.Embedding.from_pretrained(weights["embedding_weight"], freeze=False)
        self.lstm = nn.LSTM(BILSTM.width, BILSTM.width, BILSTM.layers, bidirectional=True)
        parts = ("i2h_weight", "h2h_weight", "i2h_bias", "h2h_bias")
        names = itertools.product(range(BILSTM.layers), "lr", parts)
        for parameter, (layer, direction, part) in zip(self.lstm.parameters(), names):
            parameter.data.copy_(weights[f"lstm_{direction}{layer}_{part}"])
        self.head = dense(weights, "head")

    def forward(self, tokens: Any) -> Any:
        return self.head(self.lstm(self.embedding(tokens.long().T))[0].mean(0))


class Recurrent(nn.Module):
    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.embedding = nn.Embedding.from_pretrained(weights["embedding_weight"], freeze=False)
        lstm = nn.LSTM(LSTM.width, LSTM.width, LSTM.layers)
        self.lstm = unpacked(lstm, weights["lstm_parameters"])
        self.head = dense(weights, "head") if "head_weight" in weights else None

    def forward(self, tokens: Any) -> Any:
        x = self.lstm(self.embedding(tokens.long().T))[0]
        return x if self.head is None else self.head(x.flatten(0, 1))


class Function(nn.Module):
    def __init__(self, function: Callable[[Any], Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, x: Any) -> Any:
        return self.function(x)


def chain(x: Any) -> Any:
    y = torch.relu(x * 1.5 + 0.25) * x
    return torch.square(torch.abs(y - 2) * 0.5) + x - 1


NETWORKS: dict[str, Callable[[Weights], Any]] = {
    "bert": lambda weights: Encoder(weights, BERT),
    "transformer": lambda weights: Encoder(weights, TRANSFORMER),
    "lstm": Recurrent,
    "language-model": Recurrent,
    "bilstm": BiLstmClassifier,
    **{
        f"{mode}-{size}": partial(RecurrentLayer, kind, width)
        for mode, kind in (("lstm", nn.LSTM), ("gru", nn.GRU))
        for size, width in RECURRENT_WIDTHS.items()
    },
    "chain": lambda _: Function(chain),
    "softmax": lambda _: nn.Softmax(-1),
    "layer-norm": lambda weights: layer_norm(weights, "norm", 1e-5),
    "sum-rows": lambda _: Function(lambda x: x.sum(1)),
    "sum-columns": lambda _: Function(lambda x: x.sum(0)),
    "transpose": lambda _: Function(lambda x: x.T.contiguous()),
}
