"""How a row of the operator tables is written, and how its inputs and parameters are drawn."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

FLOATS = ("float32", "float64")
NUMBERS = ("float32", "float64", "int32", "int64")
INTEGERS = ("int8", "int32", "int64")
SINGLE = ("float32",)

STOCK, DIFFERENCES = "stock", "finite differences"


class Draws:
    """The choices of one run. Each letter in a shape stands for one dimension from 2 to 5."""

    def __init__(self, seed, dtypes):
        self.random = np.random.default_rng(zlib.crc32(seed.encode()))
        self.dtype = str(self.random.choice(dtypes))
        self.dimensions = {letter: int(self.random.integers(2, 6)) for letter in "abcdefgh"}
        self.letters_read = set()

    def shape(self, text):
        """From words such as "a 3 2*b"."""
        self.letters_read |= set(text)
        return tuple(
            int(np.prod([self.dimensions.get(part) or int(part) for part in word.split("*")]))
            for word in text.split()
        )


@dataclass(frozen=True)
class Array:
    shape: str
    low: float = -2
    high: float = 2
    whole: bool = False
    dtype: str | None = None
    differentiated: bool = True
    transform: Callable | None = None

    def draw(self, draws):
        dtype = np.dtype(self.dtype or draws.dtype)
        values = draws.random.uniform(self.low, self.high, draws.shape(self.shape))
        if self.whole or dtype.kind != "f":
            values = np.floor(values)
        return np.asarray(self.transform(values) if self.transform else values).astype(dtype)


def positive(shape):
    return Array(shape, 0.5, 3)


def within_one(shape):
    return Array(shape, -0.9, 0.9)


def indices(shape, count, dtype=None, low=0):
    return Array(shape, low, count, whole=True, dtype=dtype, differentiated=False)


def fixed(array):
    """An input whose gradient is not compared."""
    return replace(Array(array) if isinstance(array, str) else array, differentiated=False)


def given(values, dtype=None):
    return Array("", dtype=dtype, differentiated=False, transform=lambda _: np.array(values))


@dataclass(frozen=True)
class Drawn:
    """A parameter that depends on the run."""

    draw: Callable


def one_of(*choices):
    return Drawn(lambda draws: choices[draws.random.integers(len(choices))])


def shape(text):
    return Drawn(lambda draws: draws.shape(text))


def dimension(text):
    return Drawn(lambda draws: draws.shape(text)[0])


FLAG = one_of(False, True)


@dataclass(frozen=True)
class Case:
    operator: str
    inputs: tuple
    params: dict = field(default_factory=dict)
    dtypes: tuple = FLOATS
    # What its gradients are compared with: STOCK, DIFFERENCES or None.
    backward: str | None = STOCK
    # The inputs that are also given as the outputs.
    into: tuple = ()
    # Only the mean and the deviation of its results are compared.
    is_random: bool = False
    # Where stock can't run it on dense arrays on the CPU, or is wrong: its first output in NumPy.
    oracle: Callable | None = None
    # Where results are equal only up to an order or a sign: what to compare of them.
    summary: Callable | None = None

    def draw_params(self, draws):
        return {
            key: value.draw(draws) if isinstance(value, Drawn) else value
            for key, value in self.params.items()
        }

    def draw(self, seed):
        """After an "@", the seed changes only the dimensions that no parameter holds."""
        draws = Draws(seed.partition("@")[0], self.dtypes)
        arrays = [array.draw(draws) for array in self.inputs]
        draws.letters_read.clear()
        params = self.draw_params(draws)
        if "@" in seed:
            resized = Draws(seed, [draws.dtype])
            resized.dimensions |= {
                letter: size
                for letter, size in draws.dimensions.items()
                if letter in draws.letters_read
            }
            arrays = [array.draw(resized) for array in self.inputs]
        return arrays, params


def rows(
    operators,
    *inputs,
    _dtypes=FLOATS,
    _backward=STOCK,
    _into=(),
    _random=False,
    _oracle=None,
    _summary=None,
    **params,
):
    """A case for each of the names, which spaces separate. An input may be just its shape."""
    arrays = tuple(Array(array) if isinstance(array, str) else array for array in inputs)
    return [
        Case(name, arrays, params, _dtypes, _backward, _into, _random, _oracle, _summary)
        for name in operators.split()
    ]


def forward(operators, *inputs, **params):
    return rows(operators, *inputs, _backward=None, **params)


def draws_of(operators, *inputs, **params):
    return forward(operators, *inputs, _random=True, **params)


def own_gradient(operators, *inputs, **params):
    """For operators whose gradient stock lacks or gets wrong."""
    return rows(operators, *inputs, _backward=DIFFERENCES, _dtypes=("float64",), **params)
