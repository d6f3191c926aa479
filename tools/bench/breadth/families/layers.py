"""Convolutions, pooling and normalization."""

from __future__ import annotations

from collections.abc import Iterator

from tools.bench.breadth.cases import Case, block, both, op
from tools.bench.breadth.inputs import MAPS, weight
from tools.bench.breadth.libraries import contrib, nd, nn, tf, torch


def cases() -> Iterator[Case]:
    def convolution(
        name: str,
        data: tuple[int, ...],
        filters: int,
        kernel: tuple[int, ...],
        stride: int = 1,
        dilate: int = 1,
        groups: int = 1,
        transposed: bool = False,
    ) -> Iterator[Case]:
        rank, pad = len(kernel), tuple((k - 1) // 2 * dilate for k in kernel)
        channels = (data[1], filters // groups) if transposed else (filters, data[1] // groups)
        ours, theirs = (
            ("Deconvolution", "conv_transpose") if transposed else ("Convolution", "conv")
        )
        yield from both(
            f"conv/{name}",
            [data, weight(*channels, *kernel)],
            lambda x, w: getattr(nd, ours)(
                x,
                w,
                kernel=kernel,
                stride=(stride,) * rank,
                dilate=(dilate,) * rank,
                pad=pad,
                num_filter=filters,
                num_group=groups,
                no_bias=True,
            ),
            lambda x, w: getattr(tf, f"{theirs}{rank}d")(
                x, w, stride=stride, padding=pad, dilation=dilate, groups=groups
            ),
        )

    yield from convolution("1d", (16, 128, 256), 128, (5,))
    yield from convolution("1d-audio", (4, 1, 16_000), 32, (251,), stride=4)
    yield from convolution("1d-depthwise-31", (8, 256, 256), 256, (31,), groups=256)
    yield from convolution("3d", (1, 32, 16, 28, 28), 32, (3, 3, 3))
    yield from convolution("3d-depthwise", (1, 64, 8, 28, 28), 64, (3, 3, 3), groups=64)
    yield from convolution("1x1", MAPS, 64, (1, 1))
    yield from convolution("3x3-batch1-512", (1, 512, 14, 14), 512, (3, 3))
    yield from convolution("grouped-32", (4, 128, 28, 28), 128, (3, 3), groups=32)
    yield from convolution("depthwise-3x3", MAPS, 64, (3, 3), groups=64)
    yield from convolution("depthwise-7x7", (4, 96, 28, 28), 96, (7, 7), groups=96)
    yield from convolution("dilated", (2, 128, 32, 32), 128, (3, 3), dilate=4)
    yield from convolution("7x7-stem", (4, 3, 224, 224), 64, (7, 7), stride=2)
    yield from convolution("one-channel", (4, 1, 256, 256), 1, (11, 11))
    yield from convolution("transposed", (8, 128, 16, 16), 64, (4, 4), stride=2, transposed=True)
    yield from convolution("transposed-1d", (4, 128, 256), 64, (16,), stride=8, transposed=True)
    yield from convolution(
        "transposed-depthwise", (1, 21, 32, 32), 21, (16, 16), stride=8, groups=21, transposed=True
    )
    yield from both(
        "conv/deformable",
        [(1, 64, 32, 32), (1, 18, 32, 32), weight(64, 64, 3, 3)],
        lambda x, o, w: contrib.DeformableConvolution(
            x, o, w, kernel=(3, 3), pad=(1, 1), num_filter=64, no_bias=True
        ),
    )

    yield from both(
        "pool/max-3x3",
        [MAPS],
        lambda x: nd.Pooling(x, (3, 3), stride=(2, 2)),
        lambda x: tf.max_pool2d(x, 3, 2),
    )
    yield from both(
        "pool/avg-3x3",
        [MAPS],
        lambda x: nd.Pooling(x, (3, 3), "avg"),
        lambda x: tf.avg_pool2d(x, 3, 1),
    )
    yield from both(
        "pool/global-avg",
        [MAPS],
        lambda x: nd.Pooling(x, pool_type="avg", global_pool=True),
        lambda x: x.mean((2, 3)),
    )
    yield from both(
        "pool/max-one-channel",
        [(8, 1, 256, 256)],
        lambda x: nd.Pooling(x, (3, 3)),
        lambda x: tf.max_pool2d(x, 3, 1),
    )
    yield op(
        "pool/max-13x13",
        [(1, 512, 19, 19)],
        lambda x: nd.Pooling(x, (13, 13), pad=(6, 6)),
        lambda x: tf.max_pool2d(x, 13, 1, 6),
        True,
    )
    yield op(
        "pool/max-3d",
        [(2, 32, 16, 28, 28)],
        lambda x: nd.Pooling(x, (2, 2, 2), stride=(2, 2, 2)),
        lambda x: tf.max_pool3d(x, 2),
        True,
    )
    yield op(
        "pool/lp",
        [MAPS],
        lambda x: nd.Pooling(x, (2, 2), "lp", stride=(2, 2), p_value=2),
        lambda x: tf.lp_pool2d(x, 2, 2),
    )
    yield from both(
        "pool/adaptive",
        [MAPS],
        lambda x: contrib.AdaptiveAvgPooling2D(x, output_size=6),
        lambda x: tf.adaptive_avg_pool2d(x, 6),
    )

    yield from block(
        "norm/batch",
        [MAPS],
        lambda: nn.BatchNorm(in_channels=64),
        lambda: torch.nn.BatchNorm2d(64),
        modes=[True],
    )
    yield from block(
        "norm/instance",
        [MAPS],
        lambda: nn.InstanceNorm(in_channels=64),
        lambda: torch.nn.InstanceNorm2d(64),
    )
    yield from block(
        "norm/group", [MAPS], lambda: nn.GroupNorm(8), lambda: torch.nn.GroupNorm(8, 64)
    )
    yield from both(
        "norm/lrn",
        [(4, 96, 27, 27)],
        lambda x: nd.LRN(x, nsize=5),
        lambda x: tf.local_response_norm(x, 5),
    )
    yield op(
        "norm/l2",
        [MAPS],
        lambda x: nd.L2Normalization(x, mode="channel"),
        lambda x: tf.normalize(x),
        True,
    )
