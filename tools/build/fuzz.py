"""./run fuzz: runs the fuzzers of tests/suites/fuzz/, with their files in build/fuzz/runs/NAME/."""

from __future__ import annotations

import argparse
import os
import re
import shlex
import subprocess
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tools.build.build import build, folder_of, sanitized_environment
from tools.build.process import Command, RunError, call, core_count, say

PROGRAM = folder_of("fuzz") / "tests" / "fuzzer"
FOLDER = folder_of("fuzz") / "runs"

LIBFUZZER_OPTIONS = (
    "-max_len=8192",
    # An archive's views may take 1 GiB, which is the most that any small input may ask for.
    "-malloc_limit_mb=1100",
    "-rss_limit_mb=4096",
    # For a hang. The program itself limits each input's processor time, and looks for leaks.
    "-timeout=240",
    "-detect_leaks=0",
    "-entropic_scale_per_exec_time=1",
    "-print_final_stats=1",
)


@dataclass(frozen=True)
class Outcome:
    name: str
    log: str
    status: int
    wall_seconds: float
    processor_seconds: float

    def last(self, pattern: str) -> str:
        """The group of the pattern's last match in the log, or nothing."""
        matches: list[str] = re.findall(pattern, self.log)
        return matches[-1] if matches else ""

    def finding(self) -> str:
        if self.status == 0:
            return "none"
        summary = re.search(r"(?:SUMMARY: |what\(\): +)(.*)", self.log)
        return summary[1] if summary else f"status {self.status}"

    def row(self) -> tuple[str, ...]:
        return (
            self.name,
            self.last(r"number_of_executed_units: (\d+)") or self.last(r"#(\d+)\t"),
            f"{self.processor_seconds:.0f}",
            f"{self.wall_seconds:.0f}",
            self.last(r" cov: (\d+)"),
            self.finding(),
        )


def run_fuzzer(name: str, *, minutes: float, scratch: str) -> Outcome:
    folder = FOLDER / name
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    env = {**os.environ, **sanitized_environment(), "TEST_TMPDIR": scratch}
    call([PROGRAM, f"--target={name}", f"--prepare={folder}"], env=env, quiet=True)
    say(f"fuzzing {name}")
    command: Command = [
        *(PROGRAM, f"--target={name}", f"--seconds={60 * minutes}", *LIBFUZZER_OPTIONS),
        *(f"-dict={folder / 'dictionary'}", f"-artifact_prefix={folder}/"),
        *(folder / "corpus", folder / "seeds"),
    ]
    start = time.monotonic()
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(command, env=env, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return Outcome(
        name,
        (folder / "log").read_text(errors="replace"),
        process.returncode,
        time.monotonic() - start,
        usage.ru_utime + usage.ru_stime,
    )


def print_table(outcomes: Sequence[Outcome]) -> None:
    heading = ("fuzzer", "runs", "processor s", "wall s", "edges", "finding")
    for row in (heading, *(outcome.row() for outcome in outcomes)):
        print("{:<12}{:>10}{:>13}{:>8}{:>8}  {}".format(*row), flush=True)


def replay(name: str, file: Path) -> None:
    env = {**sanitized_environment(), "EMMEX_FUZZ_VERBOSE": "1"}
    call([PROGRAM, f"--target={name}", *LIBFUZZER_OPTIONS, file], env=env)


def fuzz(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="./run fuzz",
        description="Fuzzes the parsers under AddressSanitizer and UBSan.",
        epilog="example: ./run fuzz onnx pickle --minutes 2",
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="(default: all)")
    parser.add_argument(
        "--minutes", type=float, default=10, help="processor time for each (default: 10)"
    )
    parser.add_argument(
        "--jobs", type=int, default=core_count(), help="how many at once (default: one a core)"
    )
    parser.add_argument("--replay", type=Path, metavar="FILE", help="run one input through NAME")
    parsed = parser.parse_args(arguments)
    if not parsed.minutes > 0 or parsed.jobs < 1:
        parser.error("--minutes and --jobs must be positive")
    if parsed.replay and len(parsed.names) != 1:
        parser.error("--replay takes one NAME")

    build(["fuzzer"], terse=PROGRAM.exists(), sanitizer="fuzz")
    known = subprocess.check_output([PROGRAM, "--list"], text=True).split()
    if unknown := sorted(set(parsed.names) - set(known)):
        raise RunError(f"there is no fuzzer {unknown[0]!r}; there are {', '.join(known)}")
    if parsed.replay:
        replay(parsed.names[0], parsed.replay)
        return

    with tempfile.TemporaryDirectory() as scratch:
        pool = ThreadPoolExecutor(parsed.jobs)
        run = partial(run_fuzzer, minutes=parsed.minutes, scratch=scratch)
        try:
            outcomes = list(pool.map(run, dict.fromkeys(parsed.names or known)))
        finally:
            pool.shutdown(cancel_futures=True)
    print_table(outcomes)
    failed = [outcome for outcome in outcomes if outcome.status != 0]
    for outcome in failed:
        say(f"{outcome.name}: the report is in {FOLDER / outcome.name / 'log'}")
        if file := outcome.last(r"Test unit written to (.*)"):
            say(f"replay it with: ./run fuzz {outcome.name} --replay {shlex.quote(file)}")
    if failed:
        raise RunError(f"fuzzing found faults in: {', '.join(each.name for each in failed)}")
