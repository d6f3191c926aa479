"""Ends a server whose Python optimizer fails. ctypes would print the exception and go on."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def failing_with_callbacks() -> Iterator[None]:
    earlier = sys.unraisablehook

    def report(failure: sys.UnraisableHookArgs) -> None:
        earlier(failure)
        if "ctypes callback" in (failure.err_msg or ""):
            sys.stderr.flush()
            # No exception can leave a callback. The job fails when it loses this process.
            os._exit(1)

    sys.unraisablehook = report
    try:
        yield
    finally:
        sys.unraisablehook = earlier
