"""How much a case has to compute or move, whatever runs it."""

from __future__ import annotations

import json
import math
from typing import Any

import mxnet as mx

from tools.bench.cases import Case
from tools.bench.job import Job


def multiply_adds(op: str, inputs: list[tuple[int, ...]], output: tuple[int, ...]) -> int:
    if op in ("Convolution", "FullyConnected"):
        return math.prod(output) * math.prod(inputs[1][1:])
    if op == "RNN":
        return math.prod(inputs[0][:2]) * inputs[1][0]
    if "selfatt" in op:
        return math.prod(inputs[0]) // 3 * inputs[0][0]
    return 0


def flops(case: Case, job: Job) -> int:
    """Of the plain products alone. A training step counts as three forward passes."""
    internals: Any = mx.sym.load(job.symbol).get_internals()
    shapes = internals.infer_shape(data=case.shape)[1]
    graph = json.loads(internals.tojson())
    shape_of = {tuple(head[:2]): shape for head, shape in zip(graph["heads"], shapes)}
    total = sum(
        multiply_adds(
            node["op"], [shape_of[tuple(each[:2])] for each in node["inputs"]], shape_of[number, 0]
        )
        for number, node in enumerate(graph["nodes"])
    )
    return 2 * total * (3 if job.trains else 1)


def moved_bytes(case: Case, job: Job) -> int:
    """One read of the input and one write of the output."""
    (output,) = mx.sym.load(job.symbol).infer_shape(data=case.shape)[1]
    return 4 * int(math.prod(case.shape) + math.prod(output))
