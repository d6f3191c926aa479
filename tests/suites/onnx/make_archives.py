"""FOLDER: PyTorch saves small archives there, and their results at two batch sizes."""

import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(50, 8)
        self.recurrent = nn.LSTM(8, 12, num_layers=2, batch_first=True, bidirectional=True)

    def forward(self, words):
        steps, (hidden, _) = self.recurrent(self.embedding(words))
        return {"steps": steps, "last": hidden[-1]}


class Gate(nn.Module):
    def forward(self, x):
        return x.exp() if bool(x.sum() > 0) else -x


class Shade(nn.Module):
    def forward(self, pixels):
        return (pixels + 200).float()  # Bytes wrap around.


def convnet():
    norm = nn.BatchNorm2d(4)
    norm.running_mean.uniform_(-1, 1)
    norm.running_var.uniform_(0.5, 2)
    layers = [nn.Conv2d(3, 4, 3), norm, nn.ReLU(), nn.MaxPool2d(2)]
    layers += [nn.Upsample(scale_factor=2.0), nn.Upsample(size=(9, 9), mode="bilinear")]
    return nn.Sequential(*layers, nn.Flatten(), nn.Dropout(), nn.Linear(4 * 9 * 9, 5))


def segmenter():
    layers = [nn.Conv2d(3, 4, 3, stride=2), nn.GroupNorm(2, 4), nn.MaxPool2d(2, ceil_mode=True)]
    layers += [nn.Upsample(scale_factor=2.0), nn.Upsample(scale_factor=2.0, mode="bilinear")]
    return nn.Sequential(*layers, nn.ConvTranspose2d(4, 4, 2, stride=2), nn.PixelShuffle(2))


def save(name, module, draw, *, is_traced=False):
    module.eval()
    if is_traced:
        archive = torch.jit.trace(module, draw(2), check_trace=False)
    else:
        archive = torch.jit.script(module)
    archive.save(Path(sys.argv[1], f"{name}.pt"))
    for size in (1, 3):
        batch = draw(size)
        result = module(batch)
        outputs = result.values() if isinstance(result, dict) else [result]
        arrays = [x.detach().numpy() for x in (batch, *outputs)]
        np.savez(Path(sys.argv[1], f"{name}-{size}.npz"), *arrays)


torch.manual_seed(0)
save("scripted", convnet(), lambda n: torch.randn(n, 3, 8, 8))
save("traced", convnet(), lambda n: torch.randn(n, 3, 8, 8), is_traced=True)
save("tagger", Tagger(), lambda n: torch.randint(50, (n, 7)))
encoder = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True, activation="gelu")
save("encoder", encoder, lambda n: torch.randn(n, 5, 8), is_traced=True)
save("gate", Gate(), lambda n: torch.randn(n, 4))
save("shade", Shade(), lambda n: torch.randint(256, (n, 9), dtype=torch.uint8), is_traced=True)
save("segmenter", segmenter(), lambda n: torch.randn(n, 3, 8, 8))
