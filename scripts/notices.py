"""The licences of the libraries that a wheel carries."""

from __future__ import annotations

import json
import shutil
from pathlib import Path

# Compiled into our own files, so no library of theirs shows that they are there.
HEADER_ONLY = ("cli11", "dlpack", "nlohmann_json")


def write_notices(installed: Path, environment: Path) -> None:
    """Lists the conda packages that the installed tree has parts of, and copies their licences."""
    bundled = {f"lib/{file.name.replace('-emmex', '')}" for file in installed.glob("lib/*-emmex.*")}
    folder = installed / "share" / "doc" / "Emmex" / "third-party"
    folder.mkdir(parents=True)
    lines = []
    for record in sorted(environment.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        if package["name"] in HEADER_ONLY or bundled.intersection(package["files"]):
            lines.append(f"{package['name']} {package['version']}: {package.get('license')}\n")
            texts = Path(package.get("extracted_package_dir") or record, "info", "licenses")
            if texts.is_dir():  # The installer's cache may have been emptied.
                shutil.copytree(texts, folder / package["name"])
    (folder / "packages.txt").write_text("".join(lines))
