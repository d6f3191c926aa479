"""The ONNX models with open dimensions, downloaded or exported once."""

from __future__ import annotations

import hashlib
from pathlib import Path

from tools.bench.networks import sizes
from tools.bench.networks.hub import download
from tools.build.environments import file_of, python_of
from tools.build.paths import DEPS, ROOT
from tools.build.process import call, say
from tools.build.stamps import once


def onnx_file(name: str) -> Path:
    if name == "minilm":
        return download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    target = DEPS / "models" / "exported" / name / "model.onnx"

    def export() -> None:
        say(f"exporting {name} to ONNX")
        target.parent.mkdir(exist_ok=True)
        call([*python_of("pytorch"), "-m", "tools.bench.exports.main", name, target], quiet=True)

    exporters = sorted((ROOT / "tools" / "bench" / "exports").glob("*.py"))
    sources = [*exporters, Path(sizes.__file__), file_of("pytorch")]
    once(target.parent, hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest(), export)
    return target
