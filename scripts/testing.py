"""./run test: builds everything, then runs the C++ tests and the Python ones."""

from __future__ import annotations

import argparse
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from scripts.build import SANITIZERS, Sanitizer, build, folder_of, sanitized_environment
from scripts.environments import python_of
from scripts.fashion_mnist import fashion_mnist
from scripts.paths import BUILD, ROOT
from scripts.process import Command, call, core_count, run_all

TESTS = ROOT / "tests"
# Folders of tests/ that need an environment other than "test".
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
THREADED = ("base", "data", "engine", "kvstore", "threads")


def python_suites() -> list[str]:
    return sorted({file.relative_to(TESTS).parts[0] for file in TESTS.glob("*/**/test_*.py")})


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
        command = [*python_of(ENVIRONMENTS.get(suite, "test")), "-m", "pytest", TESTS / suite]
    call([*command, *options], env={**env, "EMMEX_BUILD_DIR": str(BUILD)}, cwd=ROOT)


def test(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="./run test",
        description="Builds everything and runs the tests.",
        epilog="example: ./run test stock -k resnet",
    )
    suites = ["cpp", *python_suites(), *SANITIZERS]
    parser.add_argument("suite", nargs="?", choices=suites, help="run only this suite")
    parser.add_argument("options", nargs=argparse.REMAINDER, help="passed to ctest or pytest")
    parsed = parser.parse_args(arguments)

    if parsed.suite not in SANITIZERS:
        build()
    env = {"EMMEX_FASHION_MNIST": str(fashion_mnist())}
    if corpus := os.environ.get("EMMEX_CORPUS"):
        env["EMMEX_CORPUS"] = str(Path(corpus).resolve())  # The tests run in other folders.
    chosen = [parsed.suite] if parsed.suite else suites
    run_all("testing", [(name, partial(run_suite, name, parsed.options, env)) for name in chosen])
