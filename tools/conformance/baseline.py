"""Stock's results, kept between runs and shared between checkouts."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from pathlib import Path

from tools.conformance.libraries import CACHE
from tools.conformance.results import Result
from tools.conformance.session import Session

# Stock needs hours for the whole tree, so an edit of the harness retries only what didn't pass.
# Raise this number with an edit that could make a test stop passing.
REVISION = 1
TIMEOUT_SECONDS = 1800
IMPORT = "(import)"


def digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]


@cache
def harness_key() -> str:
    folder = Path(__file__).parent
    names = ("collection", "pytest_collection", "downloads", "generate", "isolation", "worker")
    return digest((folder / f"{name}.py").read_bytes() for name in names)


@cache
def tree_key(tests: Path) -> str:
    """Test files import each other, so the key covers them all."""
    settings = repr([REVISION, *map(version, ("mxnet", "numpy", "scipy"))])
    return digest([settings.encode(), *map(Path.read_bytes, sorted(tests.rglob("*.py")))])


class Baseline:
    """A line of JSON is appended for each result, so that runs may overlap or be interrupted."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.path = CACHE / tree_key(session.file.parents[1]) / f"{session.file.stem}.jsonl"
        self.listed: list[str] | None = None
        self.results: dict[str, Result] = {}
        for line in self.path.read_text().splitlines() if self.path.exists() else []:
            with suppress(ValueError):  # A line that was cut short.
                entry = json.loads(line)
                if "names" in entry:
                    self.listed = entry["names"]
                elif entry["result"]["status"] == "passed" or entry["harness"] == harness_key():
                    self.results[entry["name"]] = Result(**entry["result"])

    def keep(self, **entry: object) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("ab", buffering=0) as file:
            file.write(f"\n{json.dumps(entry)}".encode())

    def names(self) -> list[str]:
        """The file's tests, or IMPORT alone if stock cannot import it."""
        if self.listed is None:
            self.session.start()
            if self.session.import_failure:
                return [IMPORT]
            self.listed = self.session.listed
            self.keep(names=self.listed)
        return self.listed

    def result(self, name: str) -> Result:
        if name not in self.results:
            result = self.results[name] = self.session.run(name, TIMEOUT_SECONDS)
            # Without a worker, the result says nothing about the test.
            if self.session.worker:
                self.keep(name=name, harness=harness_key(), result=asdict(result))
        return self.results[name]
