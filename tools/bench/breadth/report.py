"""The ratios of the cases, worst first, and their means."""

from __future__ import annotations

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from tools.bench.breadth.timing import Timing

# A peer's shorter times say more about its frontend than about its kernels.
SHORTEST_PEER_SECONDS = 100e-6


@dataclass(frozen=True)
class Result:
    name: str
    tolerance: float | None
    cold: bool
    emmex: Timing
    stock: Timing
    peer: Timing

    def seconds(self, timing: Timing) -> float | None:
        return timing.first if self.cold else timing.steady

    @property
    def to_stock(self) -> float | None:
        return ratio(self.seconds(self.emmex), self.seconds(self.stock))

    @property
    def to_peer(self) -> float | None:
        theirs = self.seconds(self.peer) or 0
        return ratio(self.seconds(self.emmex), theirs) if theirs >= SHORTEST_PEER_SECONDS else None

    @property
    def at_first(self) -> float | None:
        return ratio(self.emmex.first, self.stock.first)

    def fault(self) -> str:
        """Why Emmex's time doesn't count, if it doesn't."""
        if self.emmex.error or self.stock.error:
            return self.emmex.error
        shapes = [[shape for shape, _ in each.digests] for each in (self.emmex, self.stock)]
        if shapes[0] != shapes[1]:
            return f"the shapes are {shapes[0]}, not {shapes[1]}"
        pairs = zip(self.emmex.digests, self.stock.digests) if self.tolerance else ()
        for number, ((_, ours), (_, theirs)) in enumerate(pairs):
            slack = (self.tolerance or 0) * np.nan_to_num(theirs[0] or 1)
            if not np.allclose(ours, theirs, rtol=0, atol=slack, equal_nan=True):
                return f"output {number} differs from stock's"
        return ""


def ratio(ours: float | None, theirs: float | None) -> float | None:
    return ours / theirs if ours and theirs else None


def shown(value: float | None, factor: float = 1) -> str:
    return f"{'-':>10}" if value is None else f"{value * factor:10.{2 if factor == 1 else 3}f}"


def summary(ratios: Iterable[float | None]) -> str:
    known = [value for value in ratios if value]
    if not known:
        return f"{'':26}"
    return f"{len(known):10}{statistics.geometric_mean(known):8.2f}{max(known):8.2f}"


def table(results: Sequence[Result]) -> str:
    headings = ("Emmex ms", "stock ms", "/stock", "peer ms", "/peer", "first ms", "/stock")
    lines = [f"{'case':60}" + "".join(f"{heading:>10}" for heading in headings)]
    for each in sorted(results, key=lambda each: -(each.to_stock or 0)):
        ours, stock, peer = (
            shown(each.seconds(timing), 1e3) for timing in (each.emmex, each.stock, each.peer)
        )
        first = shown(each.emmex.first, 1e3) + shown(each.at_first)
        lines.append(
            f"{each.name:60}{ours}{stock}{shown(each.to_stock)}{peer}{shown(each.to_peer)}{first}"
        )
    lines += [
        "",
        f"{'':12}"
        + "".join(f"{name:>26}" for name in ("against stock", "against the peer", "first calls")),
    ]
    lines.append(f"{'family':12}" + f"{'cases':>10}{'mean':>8}{'worst':>8}" * 3)
    for family in [*dict.fromkeys(each.name.partition("/")[0] for each in results), "all"]:
        chosen = [each for each in results if family in ("all", each.name.partition("/")[0])]
        columns = zip(*((each.to_stock, each.to_peer, each.at_first) for each in chosen))
        lines.append(f"{family:12}" + "".join(map(summary, columns)))
    lines.append("\nA ratio is Emmex's time over the other's, and a mean is geometric.")
    return "\n".join(lines)
