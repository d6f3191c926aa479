"""Common operators in the dtypes other than float32."""

from __future__ import annotations

import functools
from collections.abc import Iterator

from tools.bench.breadth.cases import Case, block, both, op
from tools.bench.breadth.inputs import MATRIX, real
from tools.bench.breadth.libraries import nd, nn, tf, torch
from tools.bench.breadth.networks import sequential


def cases() -> Iterator[Case]:
    for dtype in ("float64", "float16", "int32", "int64", "uint8"):
        x = real(*MATRIX, dtype=dtype, low=0, high=3)
        yield op(
            f"dtype/{dtype}-multiply-add",
            [x, x],
            lambda a, b: a * b + a,
            lambda a, b: a * b + a,
            tolerance=0.02,
        )
        yield op(
            f"dtype/{dtype}-max-rows", [x], lambda a: a.max(1), lambda a: a.amax(1), tolerance=0.02
        )
        yield op(
            f"dtype/{dtype}-to-float32",
            [x],
            lambda a: a.astype("float32"),
            lambda a: a.float(),
            tolerance=0.02,
        )
    double = functools.partial(real, dtype="float64")
    yield from both(
        "dtype/float64-dot", [double(512, 512)] * 2, lambda a, b: nd.dot(a, b), lambda a, b: a @ b
    )
    yield from block(
        "dtype/float64-mlp",
        [double(128, 784)],
        lambda: sequential(nn.Dense(512, "relu", dtype="float64"), nn.Dense(10, dtype="float64")),
        lambda: torch.nn.Sequential(
            torch.nn.Linear(784, 512), torch.nn.ReLU(), torch.nn.Linear(512, 10)
        ).double(),
        hybrid=True,
        modes=[True],
    )
    yield op("dtype/float64-exp", [double(512, 512)], lambda x: nd.exp(x), lambda x: x.exp())
    yield op(
        "dtype/float64-softmax", [double(512, 512)], lambda x: nd.softmax(x), lambda x: x.softmax(1)
    )
    yield from both(
        "dtype/float64-convolution",
        [double(4, 32, 28, 28), double(32, 32, 3, 3)],
        lambda x, w: nd.Convolution(x, w, kernel=(3, 3), num_filter=32, no_bias=True),
        lambda x, w: tf.conv2d(x, w),
    )
    for dtype in ("float64", "float16"):
        for kind in ("max", "avg"):
            yield op(
                f"dtype/{dtype}-{kind}-pool",
                [real(4, 32, 56, 56, dtype=dtype)],
                lambda x, k=kind: nd.Pooling(x, (2, 2), k, stride=(2, 2)),
                lambda x, k=kind: getattr(tf, f"{k}_pool2d")(x, 2),
                True,
            )
