"""Does a step of the setup once, whatever interrupts it or runs beside it."""

from __future__ import annotations

import fcntl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tools.build.process import say


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps other runs out of a folder. The lock lies beside it, so the folder may be deleted."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_name(folder.name + ".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"waiting for another run that holds {lock.name}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def once(folder: Path, recipe: str, make: Callable[[], None]) -> None:
    """Calls `make` unless it has already finished `folder`, at this path, from the same recipe."""
    stamp = folder / ".stamp"
    wanted = f"{folder}\n{recipe}"
    with locked(folder):
        if stamp.is_file() and stamp.read_text() == wanted:
            return
        stamp.unlink(missing_ok=True)
        make()
        stamp.write_text(wanted)
