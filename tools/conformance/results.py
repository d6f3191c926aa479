"""What became of a test, and of a file of tests."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

Status = Literal["passed", "failed", "skipped", "crashed", "hung"]


@dataclass
class Result:
    status: Status
    message: str = ""
    details: str = ""  # The traceback, and the end of the output.
    seconds: float = 0
    sparse: bool = False  # Whether it made a row_sparse or csr array.
    unimplemented: str = ""  # The first "not implemented" error, even if the test caught it.
    left_out: list[str] = field(default_factory=list)  # Its cases that didn't pass on stock.


@dataclass
class FileResults:
    """Stock's results for all chosen tests, and Emmex's for those that pass on stock."""

    stock: dict[str, Result] = field(default_factory=dict)
    emmex: dict[str, Result] = field(default_factory=dict)

    def baseline(self) -> list[str]:
        return [name for name, result in self.stock.items() if result.status == "passed"]


def judged(ours: Result, stocks: Result) -> Result:
    """A test that expects an error must not pass on "not implemented", unless it does on stock."""
    if ours.status == "passed" and ours.unimplemented and not stocks.unimplemented:
        return Result("failed", f"passes only by catching: {ours.unimplemented}", "", ours.seconds)
    return ours
