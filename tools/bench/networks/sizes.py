"""The sizes of the networks on text, which each framework builds in its own way."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Size:
    words: int
    layers: int
    width: int

    @property
    def heads(self) -> int:
        return self.width // 64


BERT = Size(words=30522, layers=12, width=768)
TRANSFORMER = Size(words=10000, layers=6, width=512)
LSTM = Size(words=10000, layers=2, width=650)
POSITIONS = 512
CLASSES = 10
EPSILON = 1e-12
