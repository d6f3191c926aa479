"""The operator table on a GPU against the CPU."""

from __future__ import annotations

import importlib
import pickle
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

from tools.gpu_check.places import TABLES, output_of

# Both get the same random bits, so even draws must agree.
KINDS = ("outputs", "gradients", "slopes", "inputs")
# TF32 would hide an error among its own.
FULL_PRECISION = {"MXNET_CUDA_ALLOW_TENSOR_CORE": "0"}


def from_tables(module: str) -> Any:
    if str(TABLES) not in sys.path:
        sys.path.append(str(TABLES))
    return importlib.import_module(module)


def runs_matching(pattern: str) -> list[str]:
    return [name for name in from_tables("tables").RUNS if re.search(pattern, name)]


def results_on(device: str, runs: list[str], python: str) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "results")
        command = [python, str(TABLES / "driver.py"), "emmex", str(file), device]
        output_of(command, "\n".join(runs), FULL_PRECISION)
        return pickle.loads(file.read_bytes())["runs"]


def arrays_of(run: str, results: Any, kind: str) -> list[Any]:
    tables = from_tables("tables")
    summary = (tables.RUNS.get(run) or tables.RUNS_2[run]).summary
    if kind == "outputs" and summary:
        return list(summary(*results[kind]))
    if kind == "slopes":
        return [by_gradient for by_gradient, _ in results.get(kind, ())]
    return list(results.get(kind, ()))


def difference(run: str, on_gpu: Any, on_cpu: Any) -> str | None:
    """None if the two agree as closely as the CPU must with stock MXNet."""
    for results in (on_gpu, on_cpu):
        if isinstance(results, str):
            return results
    if on_gpu.get("devices", set()) - {"gpu"}:
        return "an output is not on the GPU"
    try:
        for kind in KINDS:
            ours, wanted = (arrays_of(run, results, kind) for results in (on_gpu, on_cpu))
            assert len(ours) == len(wanted), f"the number of {kind} differs"
            for index, pair in enumerate(zip(ours, wanted)):
                from_tables("comparing").assert_close(*pair, f"{kind}[{index}]")
    except AssertionError as error:
        return str(error)
    return None


def differences(runs: list[str], python: str = sys.executable) -> dict[str, str]:
    """That Python has the frontend whose operators the runs are."""
    on_gpu, on_cpu = (results_on(device, runs, python) for device in ("gpu", "cpu"))
    return {run: text for run in runs if (text := difference(run, on_gpu[run], on_cpu[run]))}
