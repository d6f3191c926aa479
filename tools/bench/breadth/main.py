"""Runs each case on stock, on Emmex and on its peer, one right after the other."""

from __future__ import annotations

import json
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from fnmatch import fnmatch
from pathlib import Path

from tools.bench.breadth.report import Result, table
from tools.bench.breadth.timing import ONE_THREAD, Timing
from tools.build.environments import environment
from tools.build.process import RunError, say
from tools.conformance.libraries import environment_of


class Worker:
    def __init__(self, stack: ExitStack, frontend: str, library: str, suite: str) -> None:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="emmex-bench-"))
        self.log = Path(folder, "log")
        python = environment(frontend) / "bin" / "python"
        process = subprocess.Popen(
            [python, "-m", "tools.bench.breadth.worker", library, suite, folder],
            env=environment_of("emmex" if library == "emmex" else "stock") | ONE_THREAD,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stack.enter_context(self.log.open("w")),
            text=True,
        )
        self.process = stack.enter_context(process)
        self.cases: dict[str, tuple[float | None, bool]] = json.loads(self.reply())

    def reply(self) -> str:
        assert self.process.stdout is not None
        if line := self.process.stdout.readline():
            return str(line)
        raise RunError(f"a worker ended:\n{self.log.read_text()[-2000:]}")

    def time(self, name: str) -> Timing:
        if name not in self.cases:
            return Timing()
        print(name, file=self.process.stdin, flush=True)
        return Timing(**json.loads(self.reply()))


def results_of(suite: str, frontend: str, patterns: Sequence[str]) -> Iterator[Result]:
    with ExitStack() as stack:
        stock, emmex = (Worker(stack, frontend, library, suite) for library in ("stock", "emmex"))
        peer = Worker(stack, "pytorch", "peer", suite) if suite == "breadth" else None
        names = [name for name in stock.cases if any(fnmatch(name, each) for each in patterns)]
        say(f"timing {len(names)} cases")
        for name in names:
            theirs = stock.time(name)
            # The sweep tries every dtype, to find those that an operator takes.
            if theirs.error and suite == "sweep":
                continue
            ours = emmex.time(name)
            tolerance, cold = stock.cases[name]
            # Stock checks few of its inputs, and a row's numbers may be no valid integers.
            if (
                suite == "sweep"
                and ours.error.startswith("MXNetError")
                and "int" in name.partition("/")[0]
            ):
                say(f"{name} is refused: {ours.error}")
                continue
            yield Result(name, tolerance, cold, ours, theirs, peer.time(name) if peer else Timing())


def run(suite: str, patterns: Sequence[str]) -> None:
    frontends = ["stock", "stock2"] if suite == "sweep" else ["stock"]
    results = [result for each in frontends for result in results_of(suite, each, patterns)]
    if not results:
        raise RunError(f"{', '.join(patterns)} names no case of the {suite}")
    print(table(results), flush=True)
    if faults := [f"{each.name}: {fault}" for each in results if (fault := each.fault())]:
        raise RunError("these cases failed:\n" + "\n".join(faults))
