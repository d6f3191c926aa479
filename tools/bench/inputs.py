"""The arrays of one call, for the cases whose shapes change."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tools.bench.exports.scenes import scene
from tools.bench.networks.sizes import CLASSES, LSTM, SPEECH_FEATURES, DecoderSize

Arrays = list[NDArray[Any]]
# Takes a generator, and then the sizes that the case gives to one call.
Maker = Callable[..., Arrays]
Sizes = list[tuple[int, ...]]
Generator = np.random.Generator


def shuffled(*axes: Iterable[int]) -> Sizes:
    """Every combination, once."""
    sizes = list(itertools.product(*axes))
    return [sizes[index] for index in np.random.default_rng(0).permutation(len(sizes))]


def noise(generator: Generator, *shape: int) -> Arrays:
    return [generator.standard_normal(shape, np.float32)]


def tokens(generator: Generator, *shape: int) -> Arrays:
    return [generator.integers(0, LSTM.words, shape).astype(np.float32)]


def labelled(make: Maker) -> Maker:
    def with_labels(generator: Generator, batch: int, *rest: int) -> Arrays:
        labels = generator.integers(0, CLASSES, batch).astype(np.float32)
        return [*make(generator, batch, *rest), labels]

    return with_labels


def tokens_and_next(generator: Generator, *shape: int) -> Arrays:
    (words,) = tokens(generator, *shape)
    return [words, np.roll(words, -1, axis=1).T.flatten()]


def frames(generator: Generator, batch: int, length: int) -> Arrays:
    """With the steps along the first axis, as ONNX's recurrent layers take them."""
    return noise(generator, length, batch, SPEECH_FEATURES)


def sentences(generator: Generator, *shape: int) -> Arrays:
    """BERT's word numbers, attention mask and segments."""
    words = generator.integers(1000, 30000, shape)
    return [words, np.ones_like(words), np.zeros_like(words)]


def decoder_inputs(size: DecoderSize, generator: Generator, length: int, past: int) -> Arrays:
    cached = (1, size.key_heads, past, size.head_width)
    cache = [generator.standard_normal(cached, np.float32) for _ in range(2 * size.layers)]
    return [generator.integers(0, size.words, (1, length)), *cache]


def scenes(generator: Generator, height: int, width: int) -> Arrays:
    return [scene(height, width, int(generator.integers(1 << 32)))]
