"""The `emmex` command. What doesn't concern Python goes to the native program."""

from __future__ import annotations

import argparse
import os
import re
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from emmex import activation, doctor, enabling, native
from emmex.errors import EmmexError

HELP = """\
Programs written for MXNet's Python frontend:
  python [ARGUMENT...]        Run Python with `import mxnet` on Emmex
  enable                      Put `import mxnet` on Emmex in this whole Python environment
  disable                     Undo enable
  doctor                      Show the frontend, the libraries, the CPU and the threads in use
"""


def become(program: str, arguments: Sequence[str]) -> NoReturn:
    """Replaces this process, so that signals and the exit status are the program's own."""
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(program, [program, *arguments])


def interpreter_flags(arguments: Sequence[str]) -> str:
    """The letters of Python's own options, which end where the program is named."""
    flags = ""
    words = iter(arguments)
    for word in words:
        if word == "--check-hash-based-pycs":
            next(words, None)
            continue
        if not (option := re.fullmatch(r"-(?=\w)([^cmWX]*)(.?)(.*)", word, re.DOTALL)):
            break
        flags += option[1]
        if option[2] in ("c", "m"):
            break
        if option[2] and not option[3]:
            next(words, None)
    return flags


def python(arguments: Sequence[str]) -> None:
    flags = set(interpreter_flags(arguments))
    if "S" in flags:
        raise EmmexError("Python's -S would keep Emmex from starting. Leave it out.")
    if (deaf := flags & {"E", "I"}) and not enabling.is_enabled():
        raise EmmexError(
            f"Python's -{min(deaf)} would keep Emmex from starting. "
            "Leave it out, or run `emmex enable` first."
        )
    activation.activate_in_children()
    become(sys.executable, arguments)


def parser_of(command: str, description: str) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(prog=f"emmex {command}", description=description)


def enable(arguments: Sequence[str]) -> None:
    description = "Puts `import mxnet` on Emmex for every program of this Python environment."
    parser_of("enable", description).parse_args(arguments)
    enabling.enable()
    print(f"`import mxnet` now runs on Emmex in {sys.prefix}. `emmex disable` undoes that.")


def disable(arguments: Sequence[str]) -> None:
    parser_of("disable", "Undoes `emmex enable`.").parse_args(arguments)
    was_enabled = enabling.is_enabled()
    enabling.disable()
    print(f"Emmex {'is no longer' if was_enabled else 'was not'} enabled in {sys.prefix}.")


def examine(arguments: Sequence[str]) -> None:
    parser = parser_of("doctor", "Runs MXNet's frontend on Emmex, and shows what is in use.")
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")
    sys.exit(0 if doctor.report(as_json=parser.parse_args(arguments).json) else 1)


def dispatch(arguments: Sequence[str]) -> None:
    own: dict[str, Callable[[Sequence[str]], None]] = {
        "python": python,
        "enable": enable,
        "disable": disable,
        "doctor": examine,
    }
    if not arguments or list(arguments) in (["--help"], ["-h"]):
        natives = subprocess.check_output([native.program(), "--help"], text=True)
        print(f"{natives.rstrip()}\n\n{HELP}", end="")
    elif arguments[0] in own:
        own[arguments[0]](arguments[1:])
    else:
        if arguments[0] == "launch":  # Stock's library could not join the job.
            activation.activate_in_children()
        become(str(native.program()), arguments)


def main() -> None:
    try:
        dispatch(sys.argv[1:])
    except (EmmexError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"emmex: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
