"""Arrays on their way to and from NumPy and files."""

from __future__ import annotations

import pickle
from collections.abc import Iterator, Sequence

from tools.bench.breadth.cases import Case, call, op
from tools.bench.breadth.inputs import MATRIX, TINY, Spec, arrays, host_arrays
from tools.bench.breadth.libraries import mx, nd, torch


def saved(shapes: Sequence[Spec]) -> list[str]:
    nd.save("saved.params", arrays(*shapes))
    return ["saved.params"]


def cases() -> Iterator[Case]:
    for label, shape in (("small", TINY), ("large", MATRIX)):
        yield op(
            f"host/asnumpy-{label}", [shape], lambda x: x.asnumpy(), lambda x: x.numpy().copy()
        )
        yield call(f"host/array-{label}", lambda s=shape: host_arrays([s]), lambda x: nd.array(x))
        yield op(
            f"host/ones-{label}", [], lambda s=shape: nd.ones(s), lambda s=shape: torch.ones(s)
        )
    yield op("host/asscalar", [(1000,)], lambda x: x[7].asscalar(), lambda x: x[7].item())
    yield call("host/pickle", lambda: arrays(MATRIX), lambda x: pickle.loads(pickle.dumps(x)))
    for label, shapes in (("large", [MATRIX] * 4), ("500-small", [TINY] * 500)):
        yield op(f"host/save-{label}", shapes, lambda *x: nd.save("saved.params", list(x)))
        yield call(f"host/load-{label}", lambda s=shapes: saved(s), lambda path: nd.load(path))
    yield call(
        "host/array-iterator",
        lambda: [mx.io.NDArrayIter(*host_arrays([(2048, 784), (2048,)]), 64)],
        lambda batches: (batches.reset(), list(batches)[-1].data)[1],
    )
