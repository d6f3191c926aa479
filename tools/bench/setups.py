"""The frameworks, each in the ways that its users tune it. A peer counts with its fastest."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import mxnet as mx

from tools.build.environments import python_of
from tools.build.paths import BUILD, DEPS, ROOT
from tools.build.process import call


@dataclass(frozen=True)
class Setup:
    framework: str
    variant: str
    # Returns the worker's command, up to the job's file. It may first install an environment.
    command: Callable[[], list[str]] = list
    env: Mapping[str, str] = field(default_factory=dict)
    # A file that PyTorch has to export for it.
    model: str | None = None

    @property
    def name(self) -> str:
        return f"{self.framework}:{self.variant}"


# The wheel's OpenBLAS has threads of its own, which would spin on the cores that oneDNN's need.
QUIET_BLAS = {"OPENBLAS_THREAD_TIMEOUT": "4"}
NAIVE = {**QUIET_BLAS, "MXNET_ENGINE_TYPE": "NaiveEngine"}
# PyTorch has no memory pool on the CPU. These keep freed memory mapped, as a caching malloc would.
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 34)}
INDUCTOR = {
    "TORCHINDUCTOR_CACHE_DIR": str(DEPS / "inductor"),
    "TORCHINDUCTOR_COMPILE_THREADS": "1",  # Else helper processes live on through others' turns.
    "TORCHINDUCTOR_FREEZING": "1",
}
NO_TELEMETRY = {"CI": "true"}
REPEAT = "repeat"


def frontend(library: str, variant: str, env: Mapping[str, str], worker: str = "mxnet") -> Setup:
    """Both libraries run the same program, on the stock wheel's frontend."""

    def command() -> list[str]:
        python = python_of("stock")[0]  # Without -E, since PYTHONPATH is what activates Emmex.
        return [python, "-s", "-m", f"tools.bench.workers.{worker}_worker", library, variant]

    path = str(ROOT / "python/emmex/startup") if library == "emmex" else ""
    return Setup(library, variant, command, {**env, "PYTHONPATH": path})


def peer(
    framework: str, variant: str, env: Mapping[str, str], model: str | None = None, worker: str = ""
) -> Setup:
    def command() -> list[str]:
        python = python_of("test" if framework == "onnxruntime" else framework)
        return [*python, "-m", f"tools.bench.workers.{worker or framework}_worker", variant]

    return Setup(framework, variant, command, env, model)


def native(
    library: str,
    variant: str,
    words: Sequence[str],
    env: Mapping[str, str],
    model: str | None = None,
) -> Setup:
    command = [str(BUILD / "bench" / words[0]), *words[1:]]
    return Setup(library, variant, command.copy, env, model)


def adder(library: str, variant: str, file: Path, env: Mapping[str, str]) -> Setup:
    return native(library, variant, ["eager_add", str(file)], env)


def in_job(library: str, variant: str) -> Setup:
    """Two workers share the machine, so each has one thread to compute with."""
    env = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    if library != "pytorch":
        return frontend(library, variant, env, "pushpull")
    words = ["-m", "tools.bench.workers.pushpull_worker", library, variant]
    return Setup(library, variant, lambda: [*python_of(library), *words], {**KEEP_MEMORY, **env})


def with_repeat(ours: Setup) -> list[Setup]:
    """The second is timed on calls that it has just made."""
    return [ours, replace(ours, variant=REPEAT)]


def export_models(setups: Sequence[Setup], job_file: Path) -> None:
    for model in {setup.model for setup in setups if setup.model}:
        exporter = [*python_of("pytorch"), "-m", "tools.bench.workers.export"]
        call([*exporter, job_file, job_file.with_name(model)], quiet=True)


OURS = frontend("emmex", "module", {})
STOCK = [
    frontend("stock", "threaded", QUIET_BLAS),
    frontend("stock", "naive", NAIVE),
    frontend("stock", "serial-blas", {"OPENBLAS_NUM_THREADS": "1"}),
]
EAGER = peer("pytorch", "eager", KEEP_MEMORY)
COMPILED = peer("pytorch", "compiled", {**KEEP_MEMORY, **INDUCTOR})
RUNTIMES = [
    peer("onnxruntime", "optimized", {}, "model.onnx"),
    peer("openvino", "latency", NO_TELEMETRY, "model.onnx"),
]
INFERENCE = [OURS, *STOCK[:2], peer("pytorch", "frozen", KEEP_MEMORY), COMPILED, *RUNTIMES]
# For shapes that change.
OUR_BLOCK = frontend("emmex", "block", {}, "mxnet_calls")
STOCK_BLOCKS = [
    frontend("stock", "block", QUIET_BLAS, "mxnet_calls"),
    frontend("stock", "naive-block", NAIVE, "mxnet_calls"),
]
OUR_ONNX = native("emmex", "onnx", ["calls", "model.onnx"], {})
OPEN_RUNTIME = peer("onnxruntime", "open", {}, worker="onnxruntime_calls")
STOCK_LIBRARY = Path(mx.__file__).with_name("libmxnet.so")
# The wheel expects the libraries that its environment has.
STOCK_LIBRARIES = {"LD_LIBRARY_PATH": str(DEPS / "envs" / "stock" / "lib")}

# For each kind of case, Emmex and then its peers.
SETUPS: dict[str, list[Setup]] = {
    "inference": INFERENCE,
    "recurrent": INFERENCE,
    "int8": [OURS, *STOCK[:2], peer("pytorch", "quantized", KEEP_MEMORY), *RUNTIMES],
    # ONNX Runtime has no such kernels for x86.
    "bfloat16": [OURS, *STOCK[:2], peer("pytorch", "frozen", KEEP_MEMORY), COMPILED, RUNTIMES[1]],
    "training": [OURS, *STOCK, EAGER, peer("pytorch", "channels-last", KEEP_MEMORY), COMPILED],
    "stream": [
        frontend("emmex", "gluon", {}),
        frontend("stock", "gluon", QUIET_BLAS),
        *(EAGER, COMPILED, *RUNTIMES),
    ],
    "archive": [
        native("emmex", "archive", ["archive"], {}, "model.pt"),
        peer("pytorch", "archive", KEEP_MEMORY, "model.pt"),
        peer("pytorch", "frozen", KEEP_MEMORY),
    ],
    "first-result": [
        frontend("emmex", "module", {}, "first_result"),
        frontend("stock", "threaded", QUIET_BLAS, "first_result"),
    ],
    "attention": [
        frontend("emmex", "block", {}, "mxnet_attention"),
        peer("pytorch", "fused", KEEP_MEMORY, worker="pytorch_attention"),
    ],
    "penalty": [frontend("emmex", variant, {}, "penalty") for variant in ("hybridized", "eager")],
    "bilstm": [
        OUR_BLOCK,
        *STOCK_BLOCKS,
        peer("pytorch", "eager", KEEP_MEMORY, worker="pytorch_calls"),
    ],
    "first-call": [OUR_BLOCK, *STOCK_BLOCKS],
    "onnx": [OUR_ONNX, OPEN_RUNTIME],
    "decoding": [OUR_ONNX, OPEN_RUNTIME],
    "sizes": [*with_repeat(OUR_BLOCK), STOCK_BLOCKS[0]],
    "archive-sizes": [
        *with_repeat(native("emmex", "archive", ["calls", "model.pt"], {}, "model.pt")),
        peer("pytorch", "archive", KEEP_MEMORY, "model.pt", "pytorch_calls"),
    ],
    "onnx-sizes": [*with_repeat(OUR_ONNX), OPEN_RUNTIME],
    "add": [
        adder("emmex", "c", BUILD / "lib" / "mxnet-1.9" / "libmxnet.so", {}),
        adder("stock", "threaded", STOCK_LIBRARY, {**QUIET_BLAS, **STOCK_LIBRARIES}),
        adder("stock", "naive", STOCK_LIBRARY, {**NAIVE, **STOCK_LIBRARIES}),
    ],
    "pushpull": [
        in_job("emmex", "all-reduce"),
        in_job("emmex", "2-servers"),
        in_job("stock", "1-server"),
        in_job("stock", "2-servers"),
        in_job("pytorch", "tensors"),
        in_job("pytorch", "buckets"),
    ],
    "feeding": [
        frontend("emmex", "iterator", {}, "feeding"),
        frontend("stock", "iterator", QUIET_BLAS, "feeding"),
        frontend("stock", "oversubscribed", QUIET_BLAS, "feeding"),
    ],
}
