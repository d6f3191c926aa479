"""Gets the Fashion-MNIST data set."""

from __future__ import annotations

import gzip
import hashlib
import http.client
import shutil
import tempfile
import urllib.request
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from tools.build import debian
from tools.build.paths import DEPS
from tools.build.process import RunError, say
from tools.build.stamps import once

OFFICIAL_URL = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com"
# SHA-256 of the contents, not of the .gz files, which Debian compresses anew.
CHECKSUMS = {
    "train-images-idx3-ubyte": "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
    "train-labels-idx1-ubyte": "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
    "t10k-images-idx3-ubyte": "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
    "t10k-labels-idx1-ubyte": "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
}
FILES = [f"{name}.gz" for name in CHECKSUMS]

Source = Callable[[Path], None]


def from_debian(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as root:
        debian.unpack("dataset-fashion-mnist", Path(root))
        for file in FILES:
            shutil.copyfile(Path(root, "usr/share/datasets/fashion-mnist", file), folder / file)


def from_url(folder: Path, url: str = OFFICIAL_URL) -> None:
    for file in FILES:
        try:
            with urllib.request.urlopen(f"{url}/{file}", timeout=60) as response:
                (folder / file).write_bytes(response.read())
        except (OSError, http.client.HTTPException) as error:
            raise RunError(f"cannot download {url}/{file}: {error}") from error


def verify(folder: Path) -> None:
    for name, wanted in CHECKSUMS.items():
        try:
            contents = gzip.decompress((folder / f"{name}.gz").read_bytes())
        except (OSError, EOFError, zlib.error) as error:
            raise RunError(f"cannot read {name}.gz: {error}") from error
        if hashlib.sha256(contents).hexdigest() != wanted:
            raise RunError(f"{name}.gz has the wrong checksum")


def fill(folder: Path, sources: Sequence[Source]) -> None:
    """Keeps the files if they are right, and else takes the first source that has right ones."""
    folder.mkdir(parents=True, exist_ok=True)
    with suppress(RunError):
        verify(folder)
        return
    failures = []
    for source in sources:
        with tempfile.TemporaryDirectory(dir=folder) as name:
            try:
                source(Path(name))
                verify(Path(name))
            except (RunError, OSError) as error:
                failures.append(str(error))
                continue
            for file in FILES:
                Path(name, file).replace(folder / file)
            return
    advice = f"Put {', '.join(FILES)} into {folder}."
    raise RunError("\n".join(["cannot get Fashion-MNIST:", *failures, advice]))


def fashion_mnist() -> Path:
    """Returns the folder of the four files."""
    folder = DEPS / "data" / "fashion-mnist"

    def get() -> None:
        say("getting Fashion-MNIST (30 MB)")
        fill(folder, [from_debian, from_url])

    once(folder, repr(CHECKSUMS), get)
    return folder
