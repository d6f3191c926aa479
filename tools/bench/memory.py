"""Whether Emmex keeps memory for each size that it has seen."""

from __future__ import annotations

import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from tools.bench.changing import Changing, prepare_calls
from tools.bench.setups import SETUPS, export_models
from tools.bench.turns import Worker

EARLY, LATE = 200, 2000


def resident_bytes(case: Changing, threads: int, counts: list[int]) -> list[int]:
    """Returns the resident size after each count of the case's small sizes."""
    assert case.small_sizes
    ours = SETUPS[case.kind][0]
    with tempfile.TemporaryDirectory(prefix="emmex-bench-") as folder:
        job_file = Path(folder, "job.json")
        small = replace(case, sizes=case.small_sizes)
        prepare_calls(small, counts[-1], job_file.parent, threads).save(job_file)
        export_models([ours], job_file)
        with closing(Worker(ours, job_file, threads)) as worker:
            worker.await_reply()
            resident = []
            for begin, end in zip([0, *counts], counts):
                worker.ask(list(range(begin, end)))
                resident.append(worker.memory_bytes("VmRSS"))
            return resident


def growth(name: str, case: Changing, threads: int) -> str:
    early, late = (each / 2**20 for each in resident_bytes(case, threads, [EARLY, LATE]))
    return f"{name}: {early:.0f} MiB resident after {EARLY} sizes, {late:.0f} MiB after {LATE:,}"
