"""What the machine can do at best, to hold a case against."""

from __future__ import annotations

import json
import subprocess
from dataclasses import dataclass

from tools.build.paths import BUILD


@dataclass(frozen=True)
class Machine:
    # Each in a second. A copy counts what it reads and what it writes.
    flops: float
    read_bytes: float
    copy_bytes: float

    @staticmethod
    def measure(threads: int) -> Machine:
        printed = subprocess.check_output([BUILD / "bench" / "machine", str(threads)])
        return Machine(**json.loads(printed))

    @property
    def bandwidth(self) -> float:
        return max(self.read_bytes, self.copy_bytes)

    def __str__(self) -> str:
        return (
            f"peak: {self.flops / 1e9:.0f} GFLOP/s; memory: {self.read_bytes / 1e9:.1f} GB/s"
            f" reading, {self.copy_bytes / 1e9:.1f} GB/s copying"
        )
