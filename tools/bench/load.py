"""Notices other work on the machine, which slows some frameworks far more than others."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

TOLERABLE_LOAD = 0.05


def core_ticks() -> tuple[int, int]:
    """The busy and the total clock ticks of the cores that we may use."""
    cores = {f"cpu{core}" for core in os.sched_getaffinity(0)}
    busy = total = 0
    for name, *fields in map(str.split, Path("/proc/stat").read_text().splitlines()):
        if name in cores:
            ticks = list(map(int, fields[:8]))
            total += sum(ticks)
            busy += sum(ticks) - ticks[3] - ticks[4]  # Idle, and waiting for a disk.
    return busy, total


def process_ticks(pid: int) -> int:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15]))  # In user and in kernel mode, and the same of children.


def with_children(pid: int) -> list[int]:
    return [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]


class LoadMeter:
    def __init__(self, own_pids: Sequence[int]) -> None:
        self.own_pids = {pid for own in own_pids for pid in with_children(own)}
        self.start = self.read()

    def read(self) -> tuple[int, int]:
        busy, total = core_ticks()
        return busy - sum(map(process_ticks, self.own_pids)), total

    def others_share(self) -> float:
        """The part of the cores' time since the start that went to other processes."""
        others, total = self.read()
        return (others - self.start[0]) / max(total - self.start[1], 1)
