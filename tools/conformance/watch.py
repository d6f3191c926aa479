"""Notes what a test's outcome doesn't show: sparse arrays, and errors that it catches."""

from __future__ import annotations

import re
from typing import Any

import mxnet as mx

UNIMPLEMENTED = re.compile(r"(not|n't) (yet )?implemented|unimplemented", re.IGNORECASE)


class Watch:
    def __init__(self) -> None:
        self.sparse = False
        self.unimplemented = ""
        sparse_class, error_class = mx.nd.sparse.BaseSparseNDArray, mx.MXNetError
        make_sparse, make_error = sparse_class.__init__, error_class.__init__

        def on_sparse(*args: Any, **kwargs: Any) -> None:
            self.sparse = True
            make_sparse(*args, **kwargs)

        def on_error(error: Exception, *args: Any) -> None:
            self.note(str(args[0]) if args else "")
            make_error(error, *args)

        def on_library_error(text: bytes, *_: object) -> bytes:
            self.note(text.decode(errors="replace"))
            return text

        sparse_class.__init__ = on_sparse
        error_class.__init__ = on_error
        mx.base._LIB.MXGetLastError.errcheck = on_library_error

    def note(self, message: str) -> None:
        lines = [line for line in message.splitlines() if UNIMPLEMENTED.search(line)]
        if lines and not self.unimplemented:
            self.unimplemented = lines[0]
