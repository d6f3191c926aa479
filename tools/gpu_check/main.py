"""Checks Emmex on a GPU against the CPU, trains on it, and times it beside PyTorch."""

from __future__ import annotations

import argparse
import json
import re
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from tools.build.paths import ROOT
from tools.build.process import RunError, exit_on_error, run_all
from tools.gpu_check import table, timing
from tools.gpu_check.places import NATIVE, PACKED_DATA, output_of

EMMEX = NATIVE / "bin" / "emmex"
# The two runs round differently, and drift apart.
ACCURACY_MARGIN = 0.02


def check_kernels(_options: argparse.Namespace) -> Any:
    passed = 0
    for program, tests in (("test_cuda", "*"), ("test_backend", "*_gpu")):
        output = output_of([NATIVE / "tests" / program, f"--gtest_filter={tests}"])
        passed += sum(map(int, re.findall(r"\[  PASSED  \] (\d+)", output)))
    return {"passed": passed}


def check_table(options: argparse.Namespace) -> Any:
    runs = table.runs_matching(options.match)
    if not runs:
        raise RunError(f"no run of the operator table matches {options.match!r}")
    differences = table.differences(runs)
    for run, text in differences.items():
        print(f"{run}: {text}", file=sys.stderr)
    if differences:
        raise RunError(f"{len(differences)} of {len(runs)} runs differ from the CPU's")
    return {"passed": len(runs)}


def check_training(options: argparse.Namespace) -> Any:
    results = {}
    for device in ("gpu", "cpu"):
        with tempfile.TemporaryDirectory() as folder:
            settings = ["--data", options.data, "--epochs", "1", "--out", f"{folder}/run"]
            run = json.loads(output_of([EMMEX, "train", "--json", "--device", device, *settings]))
        results[device] = {key: run[key] for key in ("test_accuracy", "samples_per_second")}
    if results["gpu"]["test_accuracy"] < results["cpu"]["test_accuracy"] - ACCURACY_MARGIN:
        raise RunError(f"the GPU learns less than the CPU: {results}")
    return results


def time_networks(options: argparse.Namespace) -> Any:
    timer = timing.Timer(options.seconds, options.pytorch_python, options.pytorch_device)
    sizes = {key: value for key in ("batch", "length") if (value := getattr(options, key))}
    return {
        f"{case.network} {case.mode}": timer.compare(replace(case, **sizes))
        for case in timing.CASES
    }


STEPS: dict[str, Callable[[argparse.Namespace], Any]] = {
    "kernels": check_kernels,
    "table": check_table,
    "training": check_training,
    "timing": time_networks,
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="gpu-check", description=__doc__)
    add = parser.add_argument
    add("--only", action="append", choices=STEPS, help="run just this step; may be repeated")
    add("--match", default="", metavar="REGEX", help="the runs of the table (default: all)")
    add("--data", default=ROOT / PACKED_DATA, type=Path, help="what to train on")
    add("--seconds", default=3, type=float, help="how long to time each case (default: 3)")
    add("--batch", type=int, help="the batch of every timed case")
    add("--length", type=int, help="the side of its images, and the tokens of its texts")
    add("--pytorch-python", default=sys.executable, metavar="PATH", help="a Python with PyTorch")
    add("--pytorch-device", default="cuda", metavar="NAME", help="(default: cuda)")
    return parser.parse_args()


def main() -> None:
    """Prints what passed as JSON, whatever else fails."""
    options = parse_options()
    if json.loads(output_of([EMMEX, "info", "--json"]))["gpus"] == 0:
        raise RunError(output_of([EMMEX, "info"]).splitlines()[-1])
    report = {}

    def run(step: str) -> None:
        report[step] = STEPS[step](options)

    try:
        run_all("the GPU check", [(step, partial(run, step)) for step in options.only or STEPS])
    finally:
        print(json.dumps(report, indent=2))


if __name__ == "__main__":
    exit_on_error(main)
