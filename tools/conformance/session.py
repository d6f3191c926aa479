"""Talks to a worker that has imported one file of tests on one library."""

from __future__ import annotations

import json
import select
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from tools.conformance.isolation import describe_exit, tail
from tools.conformance.libraries import Library, environment_of
from tools.conformance.results import Result

IMPORT_TIMEOUT_SECONDS = 300


class WorkerError(Exception):
    """The worker ended or fell silent."""

    def __init__(self, result: Result) -> None:
        self.result = result


class Session:
    """Starts its worker when it is first needed, and again if a test has taken it down."""

    def __init__(self, file: Path, library: Library) -> None:
        self.file, self.library = file, library
        self.scratch = tempfile.TemporaryDirectory(prefix="emmex-")
        self.log = Path(self.scratch.name, "output")
        self.worker: subprocess.Popen[str] | None = None
        self.listed: list[str] = []
        self.import_failure: Result | None = None

    def stop(self) -> None:
        if self.worker:
            self.worker.terminate()
            try:
                self.worker.communicate(timeout=5)
            except subprocess.TimeoutExpired:
                self.worker.kill()
                self.worker.wait()
        self.worker = None

    def close(self) -> None:
        self.stop()
        self.scratch.cleanup()

    def answer(self, timeout_seconds: float) -> Any:
        assert self.worker and self.worker.stdout
        if not select.select([self.worker.stdout], [], [], timeout_seconds)[0]:
            result = Result("hung", f"no answer after {timeout_seconds:.0f} s")
        elif line := self.worker.stdout.readline():
            return json.loads(line)
        elif (code := self.worker.wait()) == 1:
            result = Result("failed", tail(self.log).rpartition("\n")[2])
        else:
            result = Result("crashed", describe_exit(code))
        self.stop()
        result.details = tail(self.log) + "\n"
        raise WorkerError(result)

    def start(self) -> None:
        if self.worker or self.import_failure:
            return
        folder = self.scratch.name
        with self.log.open("w") as log:
            self.worker = subprocess.Popen(
                [sys.executable, "-m", "tools.conformance.worker", self.file, self.library],
                env=environment_of(self.library) | {"MXNET_HOME": folder, "TMPDIR": folder},
                cwd=folder,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        try:
            self.listed = self.answer(IMPORT_TIMEOUT_SECONDS)
        except WorkerError as error:
            self.import_failure = error.result
            self.import_failure.message = f"importing the file: {error.result.message}"

    def run(self, name: str, timeout_seconds: float, left_out: list[str] | None = None) -> Result:
        """Without `left_out`, a test passes if any of its cases does, and names the others."""
        self.start()
        if self.import_failure:
            return self.import_failure
        assert self.worker and self.worker.stdin
        with suppress(BrokenPipeError):
            request = json.dumps([name, timeout_seconds, left_out])
            print(request, file=self.worker.stdin, flush=True)
        try:
            return Result(**self.answer(timeout_seconds + 60))
        except WorkerError as error:
            return error.result
