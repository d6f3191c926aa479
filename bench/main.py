"""Times Emmex against stock MXNet, PyTorch and ONNX Runtime."""

from __future__ import annotations

import argparse
import json
import math
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import numpy as np

from bench.agreement import require_agreement, require_same_training
from bench.cases import CASES, prepare
from bench.feeding import FEEDING_CASES
from bench.load import TOLERABLE_LOAD, LoadMeter
from bench.report import Measurement, speedups, table
from bench.setups import FEEDING_PEERS, OUR_FEEDING, OURS, PEERS, Setup
from bench.turns import Worker, time_in_turns
from scripts.process import RunError, core_count, exit_on_error, say

LEGEND = """\
threads: {threads}; speedup: the peer's median over Emmex's, in brackets for its slower set-ups
"""


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./run bench",
        description=__doc__,
        epilog="example: ./run bench --case resnet50-inference --peer onnxruntime",
    )
    peers = sorted(
        {name for setup in PEERS + FEEDING_PEERS for name in (setup.framework, setup.name)}
    )
    add = parser.add_argument
    for option, names in (("--case", [*CASES, *FEEDING_CASES]), ("--peer", peers)):
        advice = f"only this one; may be repeated ({', '.join(names)})"
        add(option, action="append", choices=names, metavar="NAME", help=advice)
    add("--threads", type=int, default=core_count(), help="for each worker (default: %(default)s)")
    add("--rounds", type=int, default=20, help="turns of each worker (default: %(default)s)")
    add("--seconds", type=float, default=0.3, help="length of a turn (default: %(default)s)")
    add("--data-scale", type=int, default=1, help="make iterators' files this many times as large")
    add("--json", action="store_true", help="print a list of {case, peer, speedup}")
    options = parser.parse_args()
    for name in ("threads", "rounds", "seconds", "data-scale"):
        if not 0 < getattr(options, name.replace("-", "_")) < math.inf:
            parser.error(f"--{name} must be a positive number")
    return options


def peers_of(case: str) -> list[Setup]:
    if case in FEEDING_CASES:
        return FEEDING_PEERS
    return [setup for setup in PEERS if (setup.trains if CASES[case].trains else setup.infers)]


def choose(cases: Sequence[str] | None, peers: Sequence[str] | None) -> dict[str, list[Setup]]:
    """Gives the set-ups for each case. Whatever was asked for by name must take part."""
    chosen = {}
    for case in cases or [*CASES, *FEEDING_CASES]:
        able = peers_of(case)
        if setups := [each for each in able if not peers or {each.framework, each.name} & {*peers}]:
            chosen[case] = setups
        elif cases:
            raise RunError(f"{case} runs only against {', '.join(each.name for each in able)}")
    used = {name for each in chosen.values() for one in each for name in (one.framework, one.name)}
    if unused := set(peers or ()) - used:
        raise RunError(f"{', '.join(sorted(unused))} can run none of {', '.join(chosen)}")
    return chosen


def write_job(case: str, job_file: Path, options: argparse.Namespace) -> Callable[..., float]:
    """Gives the comparison that the outputs must pass."""
    if feeding := FEEDING_CASES.get(case):
        job_file.write_text(json.dumps(feeding.job(job_file.parent, options.data_scale)))
        return partial(require_agreement, tolerance=feeding.tolerance)
    prepare(CASES[case], job_file.parent, options.threads).save(job_file)
    return require_same_training if CASES[case].trains else require_agreement


def measure(case: str, setups: Sequence[Setup], options: argparse.Namespace) -> list[Measurement]:
    """Measures each set-up, once its output agrees with that of the first."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="emmex-bench-")))
        job_file = folder / "job.json"
        compare = write_job(case, job_file, options)
        workers, differences = [], []
        for setup in setups:
            say(f"{case}: starting {setup.name}")
            worker = stack.enter_context(closing(Worker(setup, job_file, options.threads)))
            worker.await_reply()
            workers.append(worker)
            what = f"{case}: the outputs of {setup.name} and {setups[0].name}"
            outputs = np.load(worker.output), np.load(workers[0].output)
            differences.append(compare(what, *outputs))
        say(f"{case}: timing")
        meter = LoadMeter([worker.process.pid for worker in workers])
        times = time_in_turns(workers, options.rounds, options.seconds)
        if (share := meter.others_share()) > TOLERABLE_LOAD:
            say(f"{case}: other work took {share:.0%} of the cores, so don't trust these times")
        peaks = [worker.peak_bytes() for worker in workers]
    return list(map(Measurement, setups, times, peaks, differences))


def main() -> None:
    options = parse_options()
    tables = sys.stderr if options.json else sys.stdout
    ratios = []
    for case, setups in choose(options.case, options.peer).items():
        ours, *peers = measure(
            case, [OUR_FEEDING if case in FEEDING_CASES else OURS, *setups], options
        )
        print(table(case, ours, peers), file=tables, flush=True)
        ratios += speedups(case, ours, peers)
    tables.write(LEGEND.format(threads=options.threads))
    if options.json:
        print(json.dumps(ratios, indent=2))


if __name__ == "__main__":
    exit_on_error(main)
