"""The commands of ./run."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Callable, Sequence

from tools.build.build import INSTALLED_TARGETS, SANITIZERS, build
from tools.build.environments import module_command, python_of
from tools.build.fashion_mnist import fashion_mnist
from tools.build.fuzz import fuzz
from tools.build.lint import lint
from tools.build.paths import EMMEX, ROOT
from tools.build.process import become, call, exit_on_error, timed
from tools.build.testing import test

Command = Callable[[Sequence[str]], object]

USAGE = """\
usage: ./run COMMAND [ARGUMENT...]

Each command first installs what it needs into .deps/ and builds into build/.

  train [OPTION...]         train a network, on Fashion-MNIST unless --data is given
  test [SUITE [OPTION...]]  run the tests; `test slow` runs those that take long
  lint [--fix] [PATH...]    check the format, the C++ and the Python
  fuzz [NAME...]            fuzz the parsers, for ten minutes each
  build [TARGET...]         only build
  bench [OPTION...]         time Emmex against Apache MXNet, PyTorch, ONNX Runtime and OpenVINO
  conformance MXNET_DIR     run MXNet's own unit tests on Emmex and on Apache MXNet
  gpu-check [OPTION...]     check and time Emmex on a GPU; --pack FILE packs that for elsewhere
  python [ARGUMENT...]      run a program written for MXNet on Emmex
  wheel [FOLDER]            build the pip package, into dist/ unless FOLDER is given

Any other command, such as predict or inspect, goes to build/bin/emmex.
"""


def emmex(arguments: Sequence[str]) -> None:
    build(["emmex_cli"], terse=EMMEX.exists())
    become([EMMEX, *with_data(arguments)])


def with_data(arguments: Sequence[str]) -> list[str]:
    """Adds the default data set to a training command that needs one."""
    options = {argument.split("=")[0] for argument in arguments}
    if arguments[0] != "train" or options & {"--data", "--resume", "--help", "-h"}:
        return list(arguments)
    return ["train", "--data", str(fashion_mnist()), *arguments[1:]]


def build_only(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="./run build",
        usage="%(prog)s [--sanitizer NAME] [OPTION...] [TARGET...]",
        epilog="Other arguments go to Ninja. example: ./run build -j1 emmex_cli",
        allow_abbrev=False,
    )
    parser.add_argument("--sanitizer", choices=SANITIZERS, help="build into build/NAME/ with it")
    own, others = parser.parse_known_args(arguments)
    with timed("building"):
        build(others, sanitizer=own.sanitizer)


def bench(arguments: Sequence[str]) -> None:
    if not {"--help", "-h"} & set(arguments):
        build(["emmex_cli", "bench_programs", "mxnet_1_9", "mxnet_2_0"], terse=EMMEX.exists())
    python = python_of("stock")
    os.chdir(ROOT)
    become([*python, "-m", "tools.bench.main", *arguments])


def conformance(arguments: Sequence[str]) -> None:
    if not {"--help", "-h", "--baseline-only"} & set(arguments):
        build(["mxnet_1_9", "mxnet_2_0"], terse=True)
    become(module_command("stock", ROOT, "tools.conformance.main", arguments))


def gpu_check(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="./run gpu-check", add_help=False)
    parser.add_argument("--pack", metavar="FILE")
    own, others = parser.parse_known_args(arguments)
    if {"--help", "-h"} & set(others):
        become(module_command("stock", ROOT, "tools.gpu_check.main", others))
    if own.pack and others:
        parser.error("--pack takes no other option")
    build([*INSTALLED_TARGETS, "test_cuda", "test_backend"], terse=EMMEX.exists())
    data = str(fashion_mnist())
    if own.pack:
        become(module_command("stock", ROOT, "tools.gpu_check.pack", [data, own.pack]))
    defaults = ["--data", data, "--pytorch-python", "python3"]
    become(module_command("stock", ROOT, "tools.gpu_check.main", [*defaults, *others]))


def python(arguments: Sequence[str]) -> None:
    """`emmex python`, from the checkout, with the frontend of the stock wheel."""
    build(["mxnet_1_9"], terse=True)
    become(module_command("stock", ROOT / "python", "emmex", ["python", *arguments]))


def wheel(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="./run wheel", description="Builds the pip package.")
    parser.add_argument("folder", nargs="?", default=ROOT / "dist", help="(default: dist/)")
    folder = parser.parse_args(arguments).folder
    build(INSTALLED_TARGETS, terse=EMMEX.exists())  # Here, because pip would hide the progress.
    call([*python_of("test"), "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT])


def dispatch(arguments: Sequence[str]) -> None:
    command = arguments[0] if arguments else "help"
    own: dict[str, Command] = {
        "build": build_only,
        "test": test,
        "lint": lint,
        "fuzz": fuzz,
        "bench": bench,
        "conformance": conformance,
        "gpu-check": gpu_check,
        "python": python,
        "wheel": wheel,
    }
    if command in ("help", "--help", "-h"):
        print(USAGE, end="")
    elif command in own:
        own[command](arguments[1:])
    else:
        emmex(arguments)


def main() -> None:
    exit_on_error(lambda: dispatch(sys.argv[1:]))
