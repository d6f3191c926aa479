"""Reads an MXNet graph for the peers that cannot, as far as the cases need."""

from __future__ import annotations

import ast
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Layer:
    op: str
    name: str
    # Names of variables and of earlier layers.
    inputs: list[str]
    attrs: dict[str, str]

    def get(self, key: str, default: Any = None) -> Any:
        """An attribute as a Python value; an empty tuple means the default, as in MXNet."""
        try:
            value = ast.literal_eval(self.attrs[key].capitalize()) if key in self.attrs else ()
        except ValueError:
            return self.attrs[key]
        return default if value == () else value

    @property
    def kind(self) -> str:
        """The operator, or for an activation or a pooling, which one."""
        if self.op == "Activation":
            return self.attrs["act_type"]
        if self.op == "Pooling":
            scope = "global_" if self.get("global_pool") else ""
            return f"{scope}{self.get('pool_type', 'max')}_pool"
        return self.op


def read_layers(symbol_file: str) -> list[Layer]:
    """The operators in an order in which they can run. The last one returns the output."""
    nodes = json.loads(Path(symbol_file).read_text())["nodes"]
    names = [
        node["name"] if node["op"] == "null" else f"layer{index}"
        for index, node in enumerate(nodes)
    ]
    return [
        Layer(node["op"], name, [names[each[0]] for each in node["inputs"]], node.get("attrs", {}))
        for node, name in zip(nodes, names)
        if node["op"] != "null"
    ]
