"""Runs MXNet's own unit tests on Emmex, and counts how many of those that pass on stock pass."""

from __future__ import annotations

import argparse
import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from threading import Event

from tools.build.environments import module_command
from tools.build.paths import ROOT
from tools.build.process import RunError, become, exit_on_error, say
from tools.conformance import report
from tools.conformance.baseline import IMPORT, Baseline
from tools.conformance.results import FileResults, Result, judged
from tools.conformance.session import Session
from tools.conformance.tree import EXCLUDED_FILES, api_of, choose_files


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a positive whole number, not {text!r}")
    return int(text)


def pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is no regular expression: {error}") from error


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./run conformance",
        description=__doc__,
        epilog="example: ./run conformance ~/mxnet ndarray 'gluon*' -k 'slice|pickle' -v",
    )
    add = parser.add_argument
    add("tree", type=Path, metavar="MXNET_SOURCE_DIR", help="a source tree of MXNet 1.9 or 2.0")
    add("files", nargs="*", metavar="FILE", help="files of tests/python/unittest (default: all)")
    add("-k", type=pattern, metavar="REGEX", help="only the tests with this in FILE.TEST")
    add("--skip", type=pattern, metavar="REGEX", help="not the tests with this in FILE.TEST")
    add("-j", "--jobs", type=positive, default=1, help="files to run at once (default: 1)")
    add(
        "--timeout",
        type=positive,
        metavar="SECONDS",
        help="for each test on Emmex (default: 120, and 10 for each second that stock took)",
    )
    add("-v", "--verbose", action="store_true", help="show each test, and tracebacks")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--baseline-only", action="store_true", help="only run stock, to fill the cache")
    add("--json", action="store_true", help="print the results as JSON")
    return parser.parse_intermixed_args()


def is_chosen(name: str, options: argparse.Namespace) -> bool:
    wanted = not options.k or options.k.search(name)
    return bool(wanted and not (options.skip and options.skip.search(name)))


def show(name: str, result: Result) -> None:
    details = "".join(f"    {line}\n" for line in result.details.splitlines())
    sys.stderr.write(f"{name} {result.status} ({result.seconds} s) {result.message}\n{details}")


def run_file(file: Path, options: argparse.Namespace, stopped: Event) -> FileResults | None:
    """Returns None if the options choose none of the file's tests."""
    results = FileResults()
    with closing(Session(file, "stock")) as stock, closing(Session(file, "emmex")) as emmex:
        baseline = Baseline(stock)
        names = baseline.names()
        chosen = [n for n in names if n == IMPORT or is_chosen(f"{file.stem}.{n}", options)]
        if names and not chosen:
            return None
        say(f"{file.stem}: {len(chosen)} tests")
        for name in chosen:
            if stopped.is_set():
                return None
            result = stocks = results.stock[name] = baseline.result(name)
            if stocks.status == "passed" and not options.baseline_only:
                timeout_seconds = options.timeout or 120 + 10 * stocks.seconds
                ours = emmex.run(name, timeout_seconds, stocks.left_out)
                result = results.emmex[name] = judged(ours, stocks)
            if options.verbose and (options.baseline_only or name in results.emmex):
                show(f"{file.stem}.{name}", result)
    return results


def run_files(files: list[Path], options: argparse.Namespace) -> dict[str, FileResults]:
    stopped = Event()
    pool = ThreadPoolExecutor(options.jobs)
    try:
        outcomes = pool.map(lambda file: run_file(file, options, stopped), files)
        return {file.stem: results for file, results in zip(files, outcomes) if results}
    finally:
        stopped.set()
        pool.shutdown(cancel_futures=True)


def main() -> None:
    options = parse()
    files = choose_files(options.tree, options.files)
    if api_of(options.tree) == "2.0" and not version("mxnet").startswith("2."):
        become(module_command("stock2", ROOT, "tools.conformance.main", sys.argv[1:]))
    excluded = {f.stem: EXCLUDED_FILES[f.stem] for f in files if f.stem in EXCLUDED_FILES}
    results = run_files([file for file in files if file.stem not in excluded], options)
    summary = report.summary(results, excluded)
    if options.baseline_only:
        say(f"{summary['baseline']} tests pass on stock")
    else:
        print(json.dumps(summary, indent=2) if options.json else report.as_text(summary))
    if not results:
        raise RunError("no test was chosen")
    if empty := [name for name, part in results.items() if not part.baseline()]:
        raise RunError(f"no test passes on stock in {', '.join(empty)}")


if __name__ == "__main__":
    exit_on_error(main)
