"""What every worker is asked to do, as the file that the driver hands to it."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from pathlib import Path

# Where shapes change, the first calls only show the model so many sizes: they update no weights.
SEEN_SIZES = 3
# In place of a call's number: a decoder's likeliest token, with the keys and values it returned.
NEXT_TOKEN = -1


@dataclass(frozen=True)
class Job:
    # Its name tells PyTorch's side whether to build it by hand or from the symbol.
    network: str
    # An MXNet checkpoint with one output, whose input is "data", and its arrays again as .npz.
    symbol: str
    params: str
    weights: str
    # .npy files whose first axis counts batches. Steps take them in a cycle.
    batches: str
    labels: str | None
    # The batches of the first steps, whose outputs are compared.
    checked_batches: list[int]
    threads: int
    # With labels, a step is an update by SGD, and the graph ends in a SoftmaxOutput "softmax".
    learning_rate: float = 0.001
    momentum: float = 0.9
    weight_decay: float = 1e-4
    # Or "int8" or "bfloat16", to which each framework converts the network in its own way.
    precision: str = "float32"
    # For int8, a .npy file of other batches of the same shape.
    calibration: str = ""
    # Where shapes change, a .npz file in place of the batches. Its arrays are named CALL.INPUT.
    calls: str = ""

    @property
    def trains(self) -> bool:
        return self.labels is not None

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self)))

    @staticmethod
    def load(path: Path) -> Job:
        return Job(**json.loads(path.read_text()))
