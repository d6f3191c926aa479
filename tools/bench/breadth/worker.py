"""Lists a suite's cases, and then times each that standard input names, on one library."""

from __future__ import annotations

import dataclasses
import gc
import importlib
import json
import os
import pkgutil
import sys

from tools.bench.breadth import families
from tools.bench.breadth.cases import Case, initialized
from tools.bench.breadth.libraries import mx, torch
from tools.bench.breadth.networks import lenet, training
from tools.bench.breadth.timing import measure, phases
from tools.bench.workers.serving import open_replies
from tools.build.paths import ROOT
from tools.conformance.libraries import require_library


def cases_of(suite: str) -> dict[str, Case]:
    if suite == "sweep":
        sys.path.append(str(ROOT / "tests" / "suites" / "operators"))
        modules = ["sweep"]
    else:
        modules = [
            each.name for each in pkgutil.iter_modules(families.__path__, f"{families.__name__}.")
        ]
    return {case.name: case for name in modules for case in importlib.import_module(name).cases()}


def start(library: str, suite: str) -> None:
    """Before the forks, so that no case pays for the library's start."""
    if library == "peer":
        torch.optim.SGD([torch.ones(1, requires_grad=True)]).step()
        return
    require_library(library, mx)
    if suite == "sweep":
        mx.npx.reset_np()
        (mx.nd.ones(1) + 1).wait_to_read()
    else:
        training(initialized(lenet()), (3, 2, 17, 17), 3, "sgd")()


def main() -> None:
    library, suite, folder = sys.argv[1:]
    replies = open_replies()
    os.chdir(folder)
    start(library, suite)
    cases = cases_of(suite)
    gc.freeze()
    builders = {
        name: case.peer if library == "peer" else case.build for name, case in cases.items()
    }
    listing = {name: [case.tolerance, case.cold] for name, case in cases.items() if builders[name]}
    print(json.dumps(listing), file=replies)
    wait = None if library == "peer" else mx.nd.waitall
    for line in sys.stdin:
        build = builders[line.strip()]
        assert build is not None
        timing = measure(phases(build, wait, budget_seconds=0.03 if suite == "sweep" else 0.3))
        print(json.dumps(dataclasses.asdict(timing)), file=replies)


if __name__ == "__main__":
    main()
