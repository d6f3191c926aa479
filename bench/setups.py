"""The frameworks, each in the ways that its users tune it. A peer counts with its fastest."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from scripts.environments import python_of
from scripts.paths import BUILD, DEPS, ROOT


@dataclass(frozen=True)
class Setup:
    # For a peer, also the name of its files in environments/ and, with "_worker", in workers/.
    framework: str
    variant: str
    infers: bool = True
    trains: bool = True
    env: Mapping[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.framework}:{self.variant}"

    def command(self) -> list[str]:
        if self is OURS:
            return [str(BUILD / "bench" / "emmex_worker")]
        module = f"bench.workers.{self.framework}_worker"
        return [*python_of(self.framework), "-m", module, self.variant]


class FeedingSetup(Setup):
    """Both libraries' iterators are stepped from the same frontend."""

    def command(self) -> list[str]:
        python = python_of("stock")[0]  # Without -E, since PYTHONPATH is what activates Emmex.
        return [python, "-s", "-m", "bench.workers.feeding_worker", self.framework, self.variant]


# The wheel's OpenBLAS has threads of its own, which would spin on the cores that oneDNN's need.
QUIET_BLAS = {"OPENBLAS_THREAD_TIMEOUT": "4"}
# PyTorch has no memory pool on the CPU. These keep freed memory mapped, as a caching malloc would.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(1 << 30)}
INDUCTOR = {
    "TORCHINDUCTOR_CACHE_DIR": str(DEPS / "inductor"),
    "TORCHINDUCTOR_COMPILE_THREADS": "1",  # Else helper processes live on through others' turns.
    "TORCHINDUCTOR_FREEZING": "1",
}

OURS = Setup("emmex", "executor")
PEERS = [
    Setup("stock", "threaded", env=QUIET_BLAS),
    Setup("stock", "naive", env={**QUIET_BLAS, "MXNET_ENGINE_TYPE": "NaiveEngine"}),
    Setup("stock", "serial-blas", env={"OPENBLAS_NUM_THREADS": "1"}),
    Setup("pytorch", "eager", infers=False, env=KEEP_MEMORY),
    Setup("pytorch", "channels-last", infers=False, env=KEEP_MEMORY),
    Setup("pytorch", "frozen", trains=False, env=KEEP_MEMORY),
    Setup("pytorch", "compiled", env={**KEEP_MEMORY, **INDUCTOR}),
    Setup("onnxruntime", "optimized", trains=False),
]

OUR_FEEDING = FeedingSetup(
    "emmex", "iterator", env={"PYTHONPATH": str(ROOT / "python/emmex/startup")}
)
FEEDING_PEERS: list[Setup] = [
    FeedingSetup("stock", variant, env={**QUIET_BLAS, "PYTHONPATH": ""})
    for variant in ("iterator", "oversubscribed")
]
