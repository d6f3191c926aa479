"""./run test: builds everything, then runs the suites side by side."""

from __future__ import annotations

import argparse
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from tools.build.build import (
    SANITIZERS,
    Sanitizer,
    build,
    configure,
    folder_of,
    sanitized_environment,
)
from tools.build.environments import environment, python_of
from tools.build.fashion_mnist import fashion_mnist
from tools.build.paths import BUILD, ROOT
from tools.build.process import Check, Command, call, core_count, run_all, timed

TESTS = ROOT / "tests"
# The suites that need an environment other than "test".
ENVIRONMENTS = {
    "conformance": "stock",
    "distributed": "stock",
    "frontend": "stock",
    "frontend_2": "stock2",
    "gpu": "stock",
    "operators": "stock",
    "released": "stock",
    "stock": "stock",
    "toolkits": "toolkits",
    "torchscript": "pytorch",
}
# What runs under ThreadSanitizer: the C++ tests that start threads.
THREADED = ("base", "data", "engine", "distributed", "threads")
# The suites that have tests with pytest's mark `slow`.
PARTLY_SLOW = ("package",)
# The longest start first, so that no core idles at the end.
LONGEST = ("cpp", "gpu", "torchscript", "onnx", "package", "frontend", "operators")
# Beside another suite, the oracles' idle threads must not spin.
SIDE_BY_SIDE = {"OMP_WAIT_POLICY": "passive", "OPENBLAS_THREAD_TIMEOUT": "4"}


def python_suites() -> dict[str, Path]:
    """The folder of each pytest suite, by its name."""
    folders = {file.parent for file in TESTS.glob("suites/*/test_*.py")} | {TESTS / "released"}
    return {folder.name: folder for folder in sorted(folders)}


def ctest_command(tools: Path, folder: Path) -> Command:
    return [
        *(tools / "ctest", "--test-dir", folder, "--parallel", str(core_count())),
        *("--output-on-failure", "--no-tests=error"),
    ]


def run_sanitized(sanitizer: Sanitizer, options: Sequence[str], env: dict[str, str]) -> None:
    names = THREADED if sanitizer == "thread" else ()
    tools = build([f"test_{name}" for name in names], sanitizer=sanitizer)
    chosen = ["--tests-regex", f"^({'|'.join(names)})$"] if names else []
    command = [*ctest_command(tools, folder_of(sanitizer)), *chosen, *options]
    call(command, env={**env, **sanitized_environment()})


def run_suite(suite: str, options: Sequence[str], env: dict[str, str]) -> None:
    if suite in SANITIZERS:
        run_sanitized(suite, options, env)
        return
    command = ctest_command(build(terse=True), BUILD)
    if suite != "cpp":
        python = python_of(ENVIRONMENTS.get(suite, "test"))
        command = [*python, "-m", "pytest", python_suites()[suite]]
    call([*command, *options], env={**env, "EMMEX_BUILD_DIR": str(BUILD)}, cwd=ROOT)


def checks_of(suite: str | None, options: Sequence[str], env: dict[str, str]) -> list[Check]:
    """A suite that is given options runs all that they choose, the slow tests too."""

    def check(name: str, *choice: str) -> Check:
        return name, partial(run_suite, name, choice, env)

    def quick(name: str) -> Check:
        is_ctest = name == "cpp" or name in SANITIZERS
        return check(name, "--label-exclude=slow" if is_ctest else "-m=not slow")

    if suite == "slow":
        checks = [check(name, "--label-regex=slow") for name in ("cpp", "address")]
        return [check("thread"), *checks, *(check(name, "-m=slow") for name in PARTLY_SLOW)]
    if suite:
        return [check(suite, *options) if options else quick(suite)]
    others = [name for name in python_suites() if name not in LONGEST]
    return [quick(name) for name in (*LONGEST, "address", *others)]


def install_for_all_suites() -> None:
    for name in ("test", "newest", *ENVIRONMENTS.values()):
        environment(name)
    fashion_mnist()


def test(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="./run test",
        description="Builds everything and runs the tests, except those of the suite `slow`.",
        epilog="example: ./run test stock -k resnet",
    )
    suites = ["cpp", *python_suites(), *SANITIZERS, "slow"]
    parser.add_argument("suite", nargs="?", choices=suites, help="run only this suite")
    parser.add_argument("options", nargs=argparse.REMAINDER, help="passed to ctest or pytest")
    parsed = parser.parse_args(arguments)
    if parsed.suite == "slow" and parsed.options:
        parser.error("the suite `slow` takes no options; give them to the suite that has the test")

    if parsed.suite not in SANITIZERS:
        with timed("building"), ThreadPoolExecutor(1) as downloads:
            configure(None)
            installed = None if parsed.suite else downloads.submit(install_for_all_suites)
            build()
            if installed:
                installed.result()
    env = {"EMMEX_FASHION_MNIST": str(fashion_mnist())}
    if corpus := os.environ.get("EMMEX_CORPUS"):
        env["EMMEX_CORPUS"] = str(Path(corpus).resolve())  # The tests run in other folders.
    if parsed.suite:
        run_all("testing", checks_of(parsed.suite, parsed.options, env))
    else:
        run_all("testing", checks_of(None, [], env | SIDE_BY_SIDE), at_once=core_count())
