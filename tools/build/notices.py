"""The licences of the libraries that a wheel carries."""

from __future__ import annotations

import json
import shutil
from pathlib import Path
from typing import Any

from tools.build import gloo

# Compiled into our own files, so no library of theirs shows that they are there.
COMPILED_IN = ("cli11", "dlpack", "nlohmann_json", "openblas", "utfcpp")


def licence_folders(package: dict[str, Any], environment: Path) -> set[Path]:
    """Most packages leave their licences in the installer's cache, which may have been emptied."""
    files = [environment / file for file in package["files"] if file.startswith("share/licenses/")]
    cached = Path(package.get("extracted_package_dir") or environment, "info", "licenses")
    return {folder for folder in (cached, *(file.parent for file in files)) if folder.is_dir()}


def write_notices(installed: Path, environment: Path) -> None:
    """Lists the packages that the installed tree has parts of, and copies their licences."""
    bundled = {f"lib/{file.name.replace('-emmex', '')}" for file in installed.glob("lib/*-emmex.*")}
    folder = installed / "share" / "doc" / "Emmex" / "third-party"
    folder.mkdir(parents=True)
    lines = []
    for record in sorted(environment.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        if package["name"] in COMPILED_IN or bundled.intersection(package["files"]):
            lines.append(f"{package['name']} {package['version']}: {package.get('license')}\n")
            for texts in licence_folders(package, environment):
                shutil.copytree(texts, folder / package["name"], dirs_exist_ok=True)
    if "lib/libgloo.so.0" in bundled:
        for licence in sorted(gloo.PREFIX.glob("licences/*")):
            lines.append(f"{licence.name}, from the system's apt sources: see its copyright file\n")
            (folder / licence.name).mkdir()
            shutil.copyfile(licence, folder / licence.name / "copyright")
    (folder / "packages.txt").write_text("".join(lines))
