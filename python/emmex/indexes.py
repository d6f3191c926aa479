"""Keeps a RecordIO file's index until its writer is closed, as the library keeps the records."""

from __future__ import annotations

import atexit
import io
import os
import shutil
import tempfile
from pathlib import Path
from typing import IO, Any

pending: dict[Path, PendingIndex] = {}


class PendingIndex(io.StringIO):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path, self.process = path, os.getpid()
        pending[path] = self

    def publish(self) -> None:
        if self.process != os.getpid():
            return
        with tempfile.NamedTemporaryFile("w", dir=self.path.parent, delete=False) as file:
            file.write(self.getvalue())
            file.flush()
            os.fsync(file.fileno())
        shutil.copymode(self.path, file.name)
        os.replace(file.name, self.path)

    def close(self) -> None:
        if pending.get(self.path) is self:
            del pending[self.path]
            self.publish()
        super().close()


def open_index(name: str, mode: str) -> IO[Any]:
    """The `open` of mxnet.recordio, which would empty an index before its records are replaced."""
    path = Path(name).resolve()
    if mode == "r" and path in pending:
        pending[path].publish()
    is_replaceable = path.is_file() and all(os.access(p, os.W_OK) for p in (path, path.parent))
    if mode == "w" and is_replaceable and path.stat().st_size > 0:
        return PendingIndex(path)
    return open(name, mode)


@atexit.register
def close_all() -> None:
    for index in list(pending.values()):
        index.close()
