"""Messages and child processes. All of it goes to stderr, since stdout belongs to the command."""

from __future__ import annotations

import os
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, NoReturn, Union

Command = Sequence[Union[str, Path]]
Check = tuple[str, Callable[[], object]]


class RunError(Exception):
    """A failure that the user can act on, shown without a traceback."""


this_thread = threading.local()


def output() -> IO[str]:
    """Where this thread's messages go, and the output of its commands."""
    return getattr(this_thread, "output", sys.stderr)


def say(message: str) -> None:
    print(f"run: {message}", file=output(), flush=True)


@contextmanager
def output_held_back() -> Iterator[None]:
    """Prints what this thread says in one piece, at the end."""
    with tempfile.TemporaryFile("a+", errors="replace") as this_thread.output:
        try:
            yield
        finally:
            this_thread.output.seek(0)
            print(this_thread.output.read(), end="", file=sys.stderr, flush=True)
            del this_thread.output


@contextmanager
def timed(stage: str) -> Iterator[None]:
    start = time.monotonic()
    try:
        yield
    finally:
        say(f"{stage} took {time.monotonic() - start:.0f} s")


def exit_on_error(program: Callable[[], None]) -> None:
    try:
        program()
    except (RunError, OSError) as error:
        say(str(error))
        sys.exit(1)
    except KeyboardInterrupt:
        say("interrupted; what is installed and built is kept")
        sys.exit(130)


def run_all(activity: str, checks: Sequence[Check], *, at_once: int = 1) -> None:
    """Runs every named check, even after one has failed. They start in their order."""

    def passes(check: Check) -> bool:
        name, run = check
        say(f"{activity}: {name}")
        with output_held_back() if at_once > 1 else nullcontext(), timed(f"{activity}: {name}"):
            try:
                run()
            except RunError as error:
                say(str(error))
                return False
        return True

    pool = ThreadPoolExecutor(at_once)
    try:
        failed = [name for (name, _), ok in zip(checks, pool.map(passes, checks)) if not ok]
    finally:
        pool.shutdown(cancel_futures=True)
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
            stdout=subprocess.PIPE if quiet else output(),
            stderr=subprocess.STDOUT,
            check=False,
        )
    except OSError as error:
        raise RunError(f"cannot start {words[0]}: {error.strerror}") from error
    if result.returncode != 0:
        if not quiet:
            raise RunError(f"{Path(words[0]).name} failed with status {result.returncode}")
        printed = result.stdout.decode(errors="replace")
        raise RunError(f"this failed: {shlex.join(words)}\n{printed}".rstrip())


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
