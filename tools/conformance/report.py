"""Counts the results, and prints them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from tools.conformance.results import FileResults, Result

COUNTS = ("passed", "baseline", "crashed")


def counts(results: FileResults, names: list[str]) -> dict[str, int]:
    statuses = [results.emmex[name].status for name in names if name in results.emmex]
    crashed = statuses.count("crashed") + statuses.count("hung")
    return {"passed": statuses.count("passed"), "baseline": len(names), "crashed": crashed}


def total(parts: Iterable[dict[str, int]]) -> dict[str, int]:
    parts = list(parts)
    return {key: sum(part[key] for part in parts) for key in COUNTS}


def causes(results: dict[str, Result]) -> dict[str, str]:
    return {
        name: f"{result.status}: {result.message}"
        for name, result in results.items()
        if result.status != "passed"
    }


def file_summary(results: FileResults) -> dict[str, Any]:
    baseline = results.baseline()
    sparse = [name for name in baseline if results.stock[name].sparse]
    return {
        **counts(results, baseline),
        "sparse_aside": counts(results, [name for name in baseline if name not in sparse]),
        "sparse": sparse,
        "failed": causes(results.emmex),
        "excluded": causes(results.stock),
    }


def summary(files: dict[str, FileResults], excluded_files: dict[str, str]) -> dict[str, Any]:
    parts = {name: file_summary(results) for name, results in files.items()}
    return {
        **total(parts.values()),
        "files": parts,
        "sparse_aside": total(part["sparse_aside"] for part in parts.values()),
        "excluded_files": excluded_files,
    }


def row(label: str, part: dict[str, int]) -> str:
    # Rounded down, so that a share just short of a target doesn't show as the target.
    share = f"{1000 * part['passed'] // part['baseline'] / 10}%" if part["baseline"] else "-"
    return f"{label:<32}{part['passed']:>7}{part['baseline']:>10}{share:>8}{part['crashed']:>9}"


def section(title: str, lines: list[str]) -> list[str]:
    return [f"{title} ({len(lines)}):", *(f"  {line}" for line in lines), ""] if lines else []


def as_text(whole: dict[str, Any]) -> str:
    files = whole["files"].items()

    def listed(key: str) -> list[str]:
        return [f"{file}.{name}  {why}" for file, part in files for name, why in part[key].items()]

    excluded = [f"{file}  {why}" for file, why in whole["excluded_files"].items()]
    sparse = [f"{file}.{name}" for file, part in files for name in part["sparse"]]
    lines = [
        *section("Not in the baseline", excluded + listed("excluded")),
        *section("Sparse cases, which make a sparse array on stock", sparse),
        *section("Pass on stock but not on Emmex", listed("failed")),
        f"{'file':<32}{'passed':>7}{'baseline':>10}{'':>8}{'crashed':>9}",
        *(row(file, part) for file, part in files),
        row("total", whole),
        row("total, sparse cases aside", whole["sparse_aside"]),
    ]
    return "\n".join(lines)
