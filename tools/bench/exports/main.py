"""Writes the model of a name to a file."""

from __future__ import annotations

import sys

import torch
from torch import nn

from tools.bench.exports import decoders, detectors
from tools.bench.exports.saving import save
from tools.bench.networks.sizes import SPEECH_FEATURES


def save_gru(target: str) -> None:
    axes = {0: "steps", 1: "batch"}
    inputs = {"data": (torch.zeros(5, 1, SPEECH_FEATURES), axes)}
    model = nn.GRU(SPEECH_FEATURES, 256, bidirectional=True)
    save(model, inputs, {"output": axes, "state": {1: "batch"}}, target)


SAVERS = {
    "gru": save_gru,
    "distilgpt2": decoders.save_distilgpt2,
    "llama": decoders.save_llama,
    "ssdlite": detectors.save_ssdlite,
    "retinanet": detectors.save_retinanet,
}

if __name__ == "__main__":
    name, target = sys.argv[1:]
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    SAVERS[name](target)
