"""MXNet and PyTorch, which no environment has both of."""

from __future__ import annotations

import importlib
from typing import Any


class Lazy:
    """A module that is imported at its first use."""

    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        value = getattr(importlib.import_module(self._module), name)
        setattr(self, name, value)
        return value


mx, nd, contrib = Lazy("mxnet"), Lazy("mxnet.ndarray"), Lazy("mxnet.ndarray.contrib")
nn, rnn = Lazy("mxnet.gluon.nn"), Lazy("mxnet.gluon.rnn")
transforms = Lazy("mxnet.gluon.data.vision.transforms")
torch, tf = Lazy("torch"), Lazy("torch.nn.functional")
