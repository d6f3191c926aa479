"""Messages and child processes. All of it goes to stderr, since stdout belongs to the command."""

from __future__ import annotations

import os
import shlex
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NoReturn, Union

Command = Sequence[Union[str, Path]]
Check = tuple[str, Callable[[], None]]


class RunError(Exception):
    """A failure that the user can act on, shown without a traceback."""


def say(message: str) -> None:
    print(f"run: {message}", file=sys.stderr, flush=True)


def exit_on_error(program: Callable[[], None]) -> None:
    try:
        program()
    except (RunError, OSError) as error:
        say(str(error))
        sys.exit(1)
    except KeyboardInterrupt:
        say("interrupted; what is installed and built is kept")
        sys.exit(130)


def run_all(activity: str, checks: Sequence[Check]) -> None:
    """Runs every named check, even after one has failed."""
    failed = []
    for name, check in checks:
        say(f"{activity}: {name}")
        try:
            check()
        except RunError as error:
            say(str(error))
            failed.append(name)
    if failed:
        raise RunError(f"{activity} failed in: {', '.join(failed)}")
    say(f"{activity} passed")


def call(
    command: Command,
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    quiet: bool = False,
) -> None:
    """Runs a command to its end; a quiet one shows its output only if it fails."""
    words = [str(word) for word in command]
    try:
        result = subprocess.run(
            words,
            env={**os.environ, **(env or {})},
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE if quiet else sys.stderr,
            stderr=subprocess.STDOUT,
            check=False,
        )
    except OSError as error:
        raise RunError(f"cannot start {words[0]}: {error.strerror}") from error
    if result.returncode != 0:
        if not quiet:
            raise RunError(f"{Path(words[0]).name} failed with status {result.returncode}")
        output = result.stdout.decode(errors="replace")
        raise RunError(f"this failed: {shlex.join(words)}\n{output}".rstrip())


def succeeds(command: Command) -> bool:
    try:
        call(command, quiet=True)
    except RunError:
        return False
    return True


def become(command: Command) -> NoReturn:
    """Replaces this process, so that Ctrl-C and the exit status are the command's own."""
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(command[0], [str(word) for word in command])


def core_count() -> int:
    return len(os.sched_getaffinity(0))


def job_count() -> int:
    """How many compilers may run at once."""
    level = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(core_count())
    if not level.isdecimal() or int(level) == 0:
        raise RunError(f"CMAKE_BUILD_PARALLEL_LEVEL must be a positive number, not {level!r}")
    return int(level)
