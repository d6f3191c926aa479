"""Times Emmex against stock MXNet, PyTorch, ONNX Runtime and OpenVINO."""

from __future__ import annotations

import argparse
import json
import math
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

from tools.bench import memory, work
from tools.bench.agreement import require_agreement, require_same_training
from tools.bench.breadth import main as breadth
from tools.bench.cases import CASES, IMAGE, NARROW_KINDS, prepare
from tools.bench.changing import CHANGING, prepare_calls
from tools.bench.feeding import FEEDING_CASES
from tools.bench.job import Job
from tools.bench.load import TOLERABLE_LOAD, LoadMeter
from tools.bench.machine import Machine
from tools.bench.networks.vision import gradient_shapes
from tools.bench.precision import Reference
from tools.bench.report import Measurement, Result, means, speedups, table
from tools.bench.setups import REPEAT, SETUPS, Setup, export_models
from tools.bench.turns import Worker, time_calls, time_first_calls, time_in_turns
from tools.build.process import RunError, core_count, exit_on_error, say

KINDS = {
    **{name: str(case.kind) for name, case in CASES.items()},
    **{name: case.kind for name, case in CHANGING.items()},
    "eager-add": "add",
    "resnet50-pushpull": "pushpull",
    **dict.fromkeys(FEEDING_CASES, "feeding"),
}
SUITES = {
    "breadth": "time 420 other cases through the Python frontend, at one thread; takes only --case",
    "sweep": "like --breadth, for each operator in each dtype on a million elements",
}
LEGEND = """\
threads: {threads}; speedup: the peer's median over Emmex's, in brackets for its slower set-ups
steps: where shapes change, the time is the mean of all steps, shown as one
share: the plain products' rate over the peak, or for one operation its bytes' over the memory's
top-1: how often a low-precision dtype picks float32's class; its difference is from float32's too
"""


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./run bench",
        description=__doc__,
        epilog="example: ./run bench --case resnet50-inference --peer onnxruntime",
    )
    peers = sorted(names_of([setup for each in SETUPS.values() for setup in each[1:]]))
    add = parser.add_argument
    advice = "only this one; may be repeated"
    patterns = f"{advice}, or hold a * ({', '.join(KINDS)})"
    add("--case", action="append", metavar="NAME", help=patterns)
    add(
        "--peer",
        action="append",
        choices=peers,
        metavar="NAME",
        help=f"{advice} ({', '.join(peers)})",
    )
    add("--threads", type=int, default=core_count(), help="for each worker (default: %(default)s)")
    add("--rounds", type=int, default=20, help="turns of each worker (default: %(default)s)")
    add("--seconds", type=float, default=0.3, help="length of a turn (default: %(default)s)")
    limit = "end a case's rounds after this long, but not before the third (default: %(default)s)"
    add("--case-seconds", type=float, default=30, help=limit)
    add("--data-scale", type=int, default=1, help="make iterators' files this many times as large")
    add("--json", action="store_true", help="print a list of {case, peer, speedup}")
    add("--memory", action="store_true", help="show the memory over 2,000 sizes, and time nothing")
    wide = parser.add_mutually_exclusive_group()
    for suite, what in SUITES.items():
        wide.add_argument(f"--{suite}", action="store_const", const=suite, dest="suite", help=what)
    options = parser.parse_args()
    for name in ("threads", "rounds", "seconds", "case-seconds", "data-scale"):
        if not 0 < getattr(options, name.replace("-", "_")) < math.inf:
            parser.error(f"--{name} must be a positive number")
    for pattern in () if options.suite else options.case or ():
        if not any(fnmatch(case, pattern) for case in KINDS):
            parser.error(f"--case {pattern} names none of {', '.join(KINDS)}")
    return options


def names_of(setups: Sequence[Setup]) -> set[str]:
    return {name for setup in setups for name in (setup.framework, setup.name)}


def choose(cases: Sequence[str] | None, peers: Sequence[str] | None) -> dict[str, list[Setup]]:
    """Returns the peers for each case. Whatever was asked for by name must take part."""
    chosen = {}
    for case in (name for each in cases or ["*"] for name in KINDS if fnmatch(name, each)):
        able = SETUPS[KINDS[case]][1:]
        if setups := [each for each in able if not peers or names_of([each]) & {*peers}]:
            chosen[case] = setups
        elif case in (cases or ()):
            raise RunError(f"{case} runs only against {', '.join(each.name for each in able)}")
    if unused := set(peers or ()) - names_of([one for each in chosen.values() for one in each]):
        raise RunError(
            f"{', '.join(sorted(unused))} can run none of {', '.join(chosen or cases or ())}"
        )
    return chosen


def write_job(case: str, job_file: Path, options: argparse.Namespace) -> Callable[..., float]:
    """Returns the comparison that the outputs must pass."""
    if feeding := FEEDING_CASES.get(case):
        job_file.write_text(json.dumps(feeding.job(job_file.parent, options.data_scale)))
        return partial(require_agreement, tolerance=feeding.tolerance)
    if changing := CHANGING.get(case):
        calls = [changing.checked_calls(), *changing.turns(options.rounds)]
        count = max(map(max, calls)) + 1
        prepare_calls(changing, count, job_file.parent, options.threads).save(job_file)
        return changing.comparison()
    if KINDS[case] == "pushpull":
        job_file.write_text(json.dumps(gradient_shapes("resnet50_v1", IMAGE)))
    if case in CASES:
        prepare(CASES[case], job_file.parent, options.threads).save(job_file)
    return require_same_training if KINDS[case] == "training" else require_agreement


def least_seconds(case: str, job_file: Path, machine: Machine) -> float | None:
    """What a step would take at the machine's peak."""
    if KINDS[case] in ("inference", "recurrent", "training", "archive"):
        return work.flops(CASES[case], Job.load(job_file)) / machine.flops
    if KINDS[case] == "stream":
        return work.moved_bytes(CASES[case], Job.load(job_file)) / machine.bandwidth
    return None


def time_case(
    case: str, workers: Sequence[Worker], job_file: Path, options: argparse.Namespace
) -> list[list[float]]:
    setups = [worker.setup for worker in workers]
    if KINDS[case] == "first-call":
        return time_first_calls(setups, job_file, options.rounds, options.case_seconds)
    if changing := CHANGING.get(case):
        turns = [changing.turns(options.rounds, repeats=each.variant == REPEAT) for each in setups]
        return time_calls(workers, turns, options.case_seconds)
    return time_in_turns(workers, options.rounds, options.seconds, options.case_seconds)


def measure(
    case: str, setups: Sequence[Setup], machine: Machine, options: argparse.Namespace
) -> Result:
    """Measures each set-up, once its output agrees with that of the first."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="emmex-bench-")))
        job_file = folder / "job.json"
        compare = write_job(case, job_file, options)
        export_models(setups, job_file)
        reference = Reference(Job.load(job_file)) if KINDS[case] in NARROW_KINDS else None
        workers, differences = [], []
        for setup in setups:
            say(f"{case}: starting {setup.name}")
            worker = stack.enter_context(closing(Worker(setup, job_file, options.threads)))
            worker.await_reply()
            workers.append(worker)
            what = f"{case}: the outputs of {setup.name}"
            differences.append(
                reference.require_agreement(what, worker.outputs())
                if reference
                else compare(f"{what} and {setups[0].name}", worker.outputs(), workers[0].outputs())
            )
        say(f"{case}: timing")
        # This process accounts for the workers that it starts and ends meanwhile.
        meter = LoadMeter([os.getpid(), *(worker.process.pid for worker in workers)])
        times = time_case(case, workers, job_file, options)
        if (share := meter.others_share()) > TOLERABLE_LOAD:
            say(f"{case}: other work took {share:.0%} of the cores, so don't trust these times")
        has_helpers = KINDS[case] in ("first-result", "pushpull")
        peaks = [None if has_helpers else each.memory_bytes("VmHWM") for each in workers]
        shares = [
            reference.share_of_same_class(w.outputs()) if reference else None for w in workers
        ]
        ours, *peers = map(Measurement, setups, times, peaks, differences, shares)
        return Result(case, KINDS[case], ours, peers, least_seconds(case, job_file, machine))


def show_memory(cases: Iterable[str], threads: int) -> None:
    able = {name: case for name, case in CHANGING.items() if case.small_sizes}
    if not (chosen := [name for name in cases if name in able]):
        raise RunError(f"--memory runs only {', '.join(able)}")
    for name in chosen:
        print(memory.growth(name, able[name], threads), flush=True)


def main() -> None:
    options = parse_options()
    if options.suite:
        breadth.run(options.suite, options.case or ["*"])
        return
    chosen = choose(options.case, options.peer)
    if options.memory:
        show_memory(chosen, options.threads)
        return
    tables = sys.stderr if options.json else sys.stdout
    machine = Machine.measure(options.threads)
    print(f"{machine}\n", file=tables, flush=True)
    results, failed = [], []
    for case, peers in chosen.items():
        try:
            results.append(measure(case, [SETUPS[KINDS[case]][0], *peers], machine, options))
        except RunError as error:  # The other cases take too long to lose.
            say(str(error))
            failed.append(case)
            continue
        print(table(results[-1]), file=tables, flush=True)
    tables.write(means(results) + LEGEND.format(threads=options.threads))
    if options.json:
        print(json.dumps([row for result in results for row in speedups(result)], indent=2))
    if failed:
        raise RunError(f"these cases failed: {', '.join(failed)}")


if __name__ == "__main__":
    exit_on_error(main)
