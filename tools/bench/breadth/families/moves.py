"""Transposes, joins, padding and other copies."""

from __future__ import annotations

from collections.abc import Iterator

from tools.bench.breadth.cases import Case, both, op
from tools.bench.breadth.inputs import MAPS
from tools.bench.breadth.libraries import nd, tf, torch


def cases() -> Iterator[Case]:
    for axes in ((0, 2, 3, 1), (0, 2, 1, 3), (3, 2, 1, 0)):
        yield op(
            f"move/transpose-{''.join(map(str, axes))}",
            [MAPS],
            lambda x, a=axes: nd.transpose(x, a),
            lambda x, a=axes: x.permute(a).contiguous(),
        )
    yield from both(
        "move/concat-channels", [MAPS, MAPS], lambda *x: nd.concat(*x), lambda *x: torch.cat(x, 1)
    )
    yield op(
        "move/concat-narrow",
        [(100_000, 1)] * 4,
        lambda *x: nd.concat(*x),
        lambda *x: torch.cat(x, 1),
    )
    yield from both(
        "move/stack-256", [(32, 64)] * 256, lambda *x: nd.stack(*x), lambda *x: torch.stack(x)
    )
    yield from both(
        "move/split-256",
        [(32, 256, 64)],
        lambda x: nd.add_n(*nd.split(x, 256)),
        lambda x: sum(x.split(1, 1)),
    )
    for mode, peer in (("constant", "constant"), ("reflect", "reflect"), ("edge", "replicate")):
        yield from both(
            f"move/pad-{mode}",
            [MAPS],
            lambda x, m=mode: nd.pad(x, m, (0, 0, 0, 0, 2, 2, 2, 2)),
            lambda x, m=peer: tf.pad(x, (2, 2, 2, 2), m),
        )
    yield from both(
        "move/tile", [(256, 256)], lambda x: nd.tile(x, (4, 4)), lambda x: x.repeat(4, 4)
    )
    yield from both(
        "move/repeat",
        [(512, 512)],
        lambda x: nd.repeat(x, 4, 1),
        lambda x: x.repeat_interleave(4, 1),
    )
    yield from both(
        "move/slice-strided",
        [MAPS],
        lambda x: x[:, :, ::2, ::2],
        lambda x: x[:, :, ::2, ::2].contiguous(),
    )
    yield op("move/flip", [MAPS], lambda x: nd.flip(x, 3), lambda x: x.flip(3))
    yield op(
        "move/depth_to_space",
        [MAPS],
        lambda x: nd.depth_to_space(x, 2),
        lambda x: tf.pixel_shuffle(x, 2),
    )
