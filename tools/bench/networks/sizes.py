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


@dataclass(frozen=True)
class DecoderSize:
    words: int
    layers: int
    key_heads: int
    head_width: int


BERT = Size(words=30522, layers=12, width=768)
TRANSFORMER = Size(words=10000, layers=6, width=512)
LSTM = Size(words=10000, layers=2, width=650)
BILSTM = Size(words=10000, layers=2, width=128)
DISTILGPT2 = DecoderSize(words=50257, layers=6, key_heads=12, head_width=64)
LLAMA = DecoderSize(words=8000, layers=4, key_heads=2, head_width=32)
RECURRENT_WIDTHS = {"small": 32, "large": 512}
FIRST_CALL_WIDTH = 64
SPEECH_FEATURES = 80
POSITIONS = 512
CLASSES = 10
EPSILON = 1e-12
