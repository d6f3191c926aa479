"""Each row of the tables at a million elements and in each dtype, for `./run bench --sweep`."""

import math
from dataclasses import replace
from functools import partial

import mxnet as mx
import numpy as np
from calling import bound_call, with_input_count
from cases import STOCK, Draws
from table_random import MANY
from tables import RUNS, RUNS_2

from tools.bench.breadth.cases import Case, head_gradient

ELEMENTS = 1 << 20
DTYPES = ("float32", "float64", "float16", "int32", "int64", "int8", "uint8", "bool")


def drawn(name, row, dtype, side):
    """With that size for every letter."""
    draws = Draws(name, [dtype])
    draws.dimensions = dict.fromkeys(draws.dimensions, side)
    params = row.draw_params(draws)  # First, so that they are the same at every size.
    values = [array.draw(draws) for array in row.inputs]
    return [mx.nd.array(x, dtype=x.dtype) for x in values], with_input_count(row, params)


def largest_size(name, row, dtype, side):
    arrays, params = drawn(name, row, dtype, side)
    return max(x.size for x in [*arrays, *bound_call(row, arrays, params, mx.cpu())()])


def enlarged(row, elements):
    """The rows that have no letters: draws, and functions of a few chosen values."""

    def grown(array):
        if array.shape == str(MANY[0]):
            return replace(array, shape=str(elements))
        if len(row.inputs) == 1 and not array.shape and not row.params.keys() & {"shape", "size"}:
            return replace(
                array,
                transform=lambda x: np.resize(
                    y := array.transform(x), (elements * len(y) // y.size, *y.shape[1:])
                ),
            )
        return array

    has_letters = any(letter.isalpha() for array in row.inputs for letter in array.shape)
    many = (elements // 1024,) if has_letters else (elements,)
    params = {key: many if value is MANY else value for key, value in row.params.items()}
    return replace(row, inputs=tuple(map(grown, row.inputs)), params=params)


def build(name, row, dtype, backward, elements=ELEMENTS):
    mx.set_np_shape(row.operator.startswith("_np"))
    row = enlarged(row, elements)
    # The largest input or output grows as a power of the letters' size.
    small, large = (largest_size(name, row, dtype, side) for side in (8, 16))
    power = round(math.log2(large / small))
    side = round(16 * (elements / large) ** (1 / power)) if power else 16
    arrays, params = drawn(name, row, dtype, max(side, 6))
    call = bound_call(row, arrays, params, mx.cpu())
    if not backward:
        return call
    varied = [
        x
        for x, array in zip(arrays, row.inputs)
        if array.differentiated and x.dtype == np.dtype(dtype)
    ]
    for array in varied:
        array.attach_grad()

    def step():
        with mx.autograd.record():
            outputs = call()
        mx.autograd.backward(outputs, [head_gradient(y.shape, y.dtype) for y in outputs])
        return [x.grad for x in varied]

    return step


def cases():
    for run, row in (RUNS_2 if mx.__version__.startswith("2.") else RUNS).items():
        name, _, repeat = run.rpartition("-")
        if repeat != "0":
            continue
        has_dtype = any(array.dtype is None for array in row.inputs)
        for dtype in DTYPES if has_dtype else row.dtypes[:1]:
            is_compared = dtype in row.dtypes and not (
                "random" in name or row.is_random or row.oracle or row.summary
            )
            make = partial(build, run, row, dtype)
            yield Case(
                f"{dtype}/{name}", partial(make, False), tolerance=0.02 if is_compared else None
            )
            if row.backward == STOCK and dtype == "float32" and has_dtype:
                yield Case(f"gradient/{name}", partial(make, True), tolerance=None)
