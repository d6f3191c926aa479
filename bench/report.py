"""Turns step times into ratios and tables."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bench.setups import Setup


@dataclass(frozen=True)
class Measurement:
    setup: Setup
    step_seconds: Sequence[float]
    peak_bytes: int
    # From our output, as a part of the largest value.
    difference: float

    @property
    def median(self) -> float:
        return statistics.median(self.step_seconds)


def fastest_of_each(peers: Sequence[Measurement]) -> list[Measurement]:
    return [
        min((peer for peer in peers if peer.setup.framework == name), key=lambda peer: peer.median)
        for name in dict.fromkeys(peer.setup.framework for peer in peers)
    ]


def speedups(case: str, ours: Measurement, peers: Sequence[Measurement]) -> list[dict[str, object]]:
    return [
        {"case": case, "peer": peer.setup.framework, "speedup": peer.median / ours.median}
        for peer in fastest_of_each(peers)
    ]


def table(case: str, ours: Measurement, peers: Sequence[Measurement]) -> str:
    rows = [[case, "median ms", "quartiles ms", "steps", "peak MiB", "difference", "speedup"]]
    counted = fastest_of_each(peers)
    for each in [ours, *peers]:
        low, high = np.percentile(each.step_seconds, [25, 75])
        ratio = f"{each.median / ours.median:.2f}x"
        comparison = [f"{each.difference:.0e}", ratio if each in counted else f"({ratio})"]
        rows.append(
            [
                f"  {each.setup.name}",
                f"{each.median * 1e3:.2f}",
                f"{low * 1e3:.2f} to {high * 1e3:.2f}",
                str(len(each.step_seconds)),
                f"{each.peak_bytes / 2**20:.0f}",
                *(["", ""] if each is ours else comparison),
            ]
        )
    widths = [max(map(len, column)) for column in zip(*rows)]
    lines = [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
    ]
    return "".join(f"{line.rstrip()}\n" for line in lines)
