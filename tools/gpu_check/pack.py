"""Packs all that the check needs besides the toolkit, Python, NumPy and PyTorch: DATA ARCHIVE."""

from __future__ import annotations

import gzip
import importlib.util
import io
import lzma
import struct
import sys
import tarfile
from collections.abc import Iterator
from pathlib import Path

from tools.build.paths import BUILD, ROOT
from tools.build.process import RunError, exit_on_error, say
from tools.gpu_check.places import PACKED_DATA, PACKED_NATIVE

TOP = Path("emmex-gpu-check")
OWN_FOLDERS = ("python", "tools", "tests/suites/operators")
# MXNet's frontend, without its library, and what it imports.
PACKAGES = ("mxnet", "requests", "urllib3", "idna", "certifi", "charset_normalizer")
NATIVE_FILES = (
    "bin/emmex",
    "lib/*.so*",
    "lib/mxnet-1.9/*",
    "tests/test_cuda",
    "tests/test_backend",
)
TRAINING_IMAGES = 20_000
START = """#!/bin/sh
PYTHONPATH="$(cd "$(dirname "$0")" && pwd)" exec "${PYTHON:-python3}" -m tools.gpu_check.main "$@"
"""


def files() -> Iterator[tuple[Path, Path]]:
    """Each with its place in the archive."""
    for folder in OWN_FOLDERS:
        yield from ((file, file.relative_to(ROOT)) for file in (ROOT / folder).rglob("*.py"))
    for package in PACKAGES:
        spec = importlib.util.find_spec(package)
        if spec is None or spec.origin is None:
            raise RunError(f"{package} is not installed in {sys.prefix}")
        site = Path(spec.origin).parent.parent
        for pattern in (
            f"{package}/**/*.py",
            f"{package}/*.pem",
            f"{package}-*.dist-info/**/LICENSE*",
        ):
            yield from ((file, file.relative_to(site)) for file in site.glob(pattern))
    for file in (file for pattern in NATIVE_FILES for file in BUILD.glob(pattern)):
        # The test programs need internals, and to save space their library serves all the rest too.
        source = BUILD / "tests" / file.name if file.name == "libemmex.so" else file
        yield source, PACKED_NATIVE / file.relative_to(BUILD)


def shortened(idx: bytes, count: int) -> bytes:
    """The first items of a file in MNIST's format."""
    start = 4 + 4 * idx[3]
    (total,) = struct.unpack(">I", idx[4:8])
    count = min(count, total)
    return idx[:4] + struct.pack(">I", count) + idx[8 : start + (len(idx) - start) // total * count]


def add_bytes(archive: tarfile.TarFile, place: Path, content: bytes, mode: int = 0o644) -> None:
    entry = tarfile.TarInfo(str(TOP / place))
    entry.size, entry.mode = len(content), mode
    archive.addfile(entry, io.BytesIO(content))


def pack(data: Path, target: Path) -> None:
    if not (BUILD / "lib" / "libemmex-cuda.so").is_file():
        raise RunError("this Emmex was built without the CUDA toolkit")
    unfinished = target.with_name(target.name + ".part")
    try:
        with (
            lzma.open(unfinished, "w", preset=1) as stream,
            tarfile.open(None, "w", stream) as archive,
        ):
            add_bytes(archive, Path("gpu-check"), START.encode(), 0o755)
            for file, place in files():
                archive.add(file.resolve(), str(TOP / place))
            for file in data.glob("*.gz"):
                idx = shortened(gzip.decompress(file.read_bytes()), TRAINING_IMAGES)
                add_bytes(archive, PACKED_DATA / file.stem, idx)
        unfinished.replace(target)
    finally:
        unfinished.unlink(missing_ok=True)
    say(f"wrote {target} ({target.stat().st_size / 1e6:.1f} MB); its command is {TOP}/gpu-check")


if __name__ == "__main__":
    exit_on_error(lambda: pack(*map(Path, sys.argv[1:])))
