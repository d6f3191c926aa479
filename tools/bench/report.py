"""Turns step times into ratios and tables."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tools.bench.setups import Setup


@dataclass(frozen=True)
class Measurement:
    setup: Setup
    step_seconds: Sequence[float]
    peak_bytes: int | None
    # From our output, as a part of the largest value.
    difference: float
    # In int8 and bfloat16, how often the best class is that of float32.
    same_class: float | None = None

    @property
    def median(self) -> float:
        return statistics.median(self.step_seconds)


@dataclass(frozen=True)
class Result:
    case: str
    kind: str
    ours: Measurement
    peers: Sequence[Measurement]
    # What a step would take at the machine's peak, if that applies.
    least_seconds: float | None = None

    def counted(self) -> dict[str, Measurement]:
        """The fastest set-up of each peer."""
        slowest_first = sorted(self.peers, key=lambda peer: -peer.median)
        fastest = {peer.setup.framework: peer for peer in slowest_first}
        return {peer.setup.framework: fastest[peer.setup.framework] for peer in self.peers}

    def speedups(self) -> dict[str, float]:
        return {name: peer.median / self.ours.median for name, peer in self.counted().items()}


def speedups(result: Result) -> list[dict[str, object]]:
    ratios = result.speedups().items()
    return [{"case": result.case, "peer": peer, "speedup": ratio} for peer, ratio in ratios]


def means(results: Sequence[Result]) -> str:
    """The geometric mean of the speedups of each kind of case that has several."""
    lines = ""
    for kind in ("inference", "training", "stream"):
        cases = [result.speedups() for result in results if result.kind == kind]
        if len(cases) < 2:
            continue
        ratios = {peer: [case[peer] for case in cases] for peer in cases[0]}
        ratios["the fastest peer"] = [min(case.values()) for case in cases]
        listed = [f"{statistics.geometric_mean(each):.2f}x {peer}" for peer, each in ratios.items()]
        lines += f"{kind}, geometric mean of {len(cases)}: {', '.join(listed)}\n"
    return lines


def table(result: Result) -> str:
    headings = ["median ms", "quartiles ms", "steps", "share", "peak MiB", "difference", "speedup"]
    is_narrow = result.ours.same_class is not None
    rows = [[result.case, *headings, "top-1" if is_narrow else ""]]
    ours, counted = result.ours, result.counted().values()
    digits = 2 if ours.median > 1e-4 else 5
    for each in [ours, *result.peers]:
        low, high = np.percentile(each.step_seconds, [25, 75])
        ratio = f"{each.median / ours.median:.2f}x"
        comparison = [f"{each.difference:.0e}", ratio if each in counted else f"({ratio})"]
        rows.append(
            [
                f"  {each.setup.name}",
                f"{each.median * 1e3:.{digits}f}",
                f"{low * 1e3:.{digits}f} to {high * 1e3:.{digits}f}",
                str(len(each.step_seconds)),
                f"{result.least_seconds / each.median:.0%}" if result.least_seconds else "",
                f"{each.peak_bytes / 2**20:.0f}" if each.peak_bytes else "",
                *([comparison[0] if is_narrow else "", ""] if each is ours else comparison),
                f"{each.same_class:.1%}" if is_narrow else "",
            ]
        )
    widths = [max(map(len, column)) for column in zip(*rows)]
    lines = [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
    ]
    return "".join(f"{line.rstrip()}\n" for line in lines)
