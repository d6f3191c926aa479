"""ResNet-50 and BERT on Emmex and on PyTorch, with the same weights."""

from __future__ import annotations

import json
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tools.build.process import RunError
from tools.gpu_check.places import output_of

# As a share of the largest output. Both round their factors to TF32, in different places.
TOLERANCE = 0.02


@dataclass(frozen=True)
class Case:
    network: str
    mode: str
    batch: int
    # An image's side, or the tokens of a text.
    length: int
    memory_formats: tuple[str, ...] = ("contiguous_format", "channels_last")


CASES = (
    Case("resnet50_v1", "inference", 32, 224),
    Case("resnet50_v1", "training", 32, 224),
    Case("bert", "inference", 16, 128, ("contiguous_format",)),
)


@dataclass(frozen=True)
class Timer:
    seconds: float
    pytorch_python: str
    pytorch_device: str

    def worker(self, python: str, module: str, variant: str, folder: Path) -> tuple[float, Any]:
        """The median milliseconds of a step, after as long a warm-up; and the first output."""
        files = [folder / "job.json", folder / "output.npy"]
        replies = output_of([python, "-m", module, variant, *files], f"{self.seconds}\n" * 2)
        return 1e3 * statistics.median(json.loads(replies.splitlines()[-1])), np.load(files[1])

    def compare(self, case: Case) -> dict[str, float]:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            words = map(str, (case.network, case.mode, case.batch, case.length, folder))
            output_of([sys.executable, "-m", "tools.gpu_check.networks", *words])
            ours, output = self.worker(sys.executable, "tools.gpu_check.emmex_worker", "", folder)
            peers = [
                self.worker(self.pytorch_python, "tools.gpu_check.pytorch_worker", variant, folder)
                for variant in (f"{self.pytorch_device}/{form}" for form in case.memory_formats)
            ]
        theirs, wanted = min(peers, key=lambda peer: peer[0])
        error = float(np.abs(output - wanted).max() / np.abs(wanted).max())
        if not error <= TOLERANCE:
            raise RunError(f"{case.network} {case.mode} differs from PyTorch by {error:.2g}")
        return {"emmex_ms": ours, "pytorch_ms": theirs, "speedup": theirs / ours, "error": error}
