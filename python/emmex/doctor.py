"""`emmex doctor`: what is installed, and whether the frontend runs on it."""

from __future__ import annotations

import json
import os
import platform
import subprocess
import sys
from pathlib import Path
from typing import Any

from emmex import activation, enabling, frontend, native
from emmex.errors import EmmexError

# It runs in a process of its own, so that a crash is a finding too.
TRIAL = """
import json, mxnet, numpy
square = mxnet.nd.array([[1, 2], [3, 4]])
product = mxnet.nd.dot(square, square).asnumpy().tolist()
assert product == [[7, 10], [15, 22]], f"a matrix product came out as {product}"
with open("/proc/self/maps") as maps:
    mapped = sorted({line.split(maxsplit=5)[-1].strip() for line in maps})
print(json.dumps({"numpy": numpy.__version__, "mapped": mapped,
                  "operators": len(mxnet.operator.get_all_registered_operators())}))
"""
LABELS = {"cpu_target": "kernels", "cpu_features": "CPU features", "numpy": "NumPy"}


def json_from(what: str, command: list[str]) -> Any:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise EmmexError(f"{what} ends with status {result.returncode}:\n{result.stderr.rstrip()}")
    return json.loads(result.stdout[result.stdout.index("{") :])


def examine(findings: dict[str, Any]) -> None:
    """Adds to `findings` until something is wrong, and then raises that."""
    findings["python"] = f"{platform.python_version()} ({sys.executable})"
    findings["enabled"] = enabling.is_enabled()
    findings |= json_from("`emmex info`", [str(native.program()), "info", "--json"])
    found = frontend.find()
    findings["frontend"] = f"mxnet {found.version} ({found.folder})"
    library = native.library(found.api).resolve()
    findings["library"] = str(library)

    activation.activate_in_children()
    trial = json_from("`import mxnet`", [sys.executable, "-c", TRIAL])
    mapped = [Path(path) for path in trial.pop("mapped")]
    findings |= trial
    findings["loaded"] = [path.name for path in mapped if path.is_relative_to(library.parents[1])]
    if others := [path for path in mapped if path.name == library.name and path != library]:
        raise EmmexError(f"the frontend loaded {others[0]}, which is not Emmex's library")


def as_text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return " ".join(map(str, value)) if isinstance(value, list) else str(value)


def report(*, as_json: bool) -> bool:
    """Prints the findings, and tells whether all is well."""
    findings: dict[str, Any] = {}
    problem = None
    try:
        examine(findings)
    except EmmexError as error:
        problem = str(error)
    if "OMP_NUM_THREADS" in os.environ:
        findings["OMP_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"]
    if as_json:
        print(json.dumps({**findings, "problem": problem}, indent=2))
    else:
        for name, value in findings.items():
            print(f"{LABELS.get(name, name):<17}{as_text(value)}")
        print(f"\n{problem or 'The frontend runs on Emmex.'}")
    return problem is None
