"""Files of public models, from Hugging Face."""

from __future__ import annotations

from pathlib import Path

from huggingface_hub import hf_hub_download

from tools.build.paths import DEPS
from tools.build.process import RunError, say
from tools.build.stamps import once


def download(repository: str, file: str) -> Path:
    folder = DEPS / "models" / repository

    def get() -> None:
        say(f"getting the weights of {repository}")
        try:
            hf_hub_download(repository, file, local_dir=folder)
        except Exception as error:  # The client raises those of its HTTP library too.
            raise RunError(f"cannot download {repository}: {error}") from error

    once(folder, file, get)
    return folder / file
