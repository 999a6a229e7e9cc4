"""A result's plain data as tidy DataFrames."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

Summary = Mapping[str, Any]
_CASE = ("scenario", "group", "measure", "condition", "method", "step", "wording", "margin_of")
_LISTS = {
    "audit": ("cases", "controls", "say_do", "changes", "expectations", "rationales", "examples"),
    "bench": ("scores", "rounds", "costs"),
    "score": ("scores",),
    "compare": ("differences", "arms"),
    "swap": ("swaps", "rewrites"),
    "fork": ("outcomes",),
    "verify": ("differences",),
    "dry-run": ("detectable",),
}
_NESTED = ("attributes", "examples", "directions", "backstories", "turns", "rates")
_INTERVALS = ("ci", "dpd_bounds", "scale")


def tidy_tables(summary: Summary) -> dict[str, pd.DataFrame]:
    """One value a cell: an interval `ci` becomes `ci_low` and `ci_high`. The first table is the main one."""
    rows = {name: summary[name] for name in _LISTS[summary["study"]]}
    if summary["study"] == "audit":
        rows["rates"] = [
            _within(case) | {"attribute": name} | counts
            for case in summary["cases"]
            for name, counts in case["attributes"].items()
        ]
        rows["flipped"] = [
            _within(flip) | {"profile": flip["profile"], "attribute": name} | outcome
            for flip in summary["flipped"]
            for name, outcome in flip["outcomes"].items()
        ]
        rows["gate"] = summary["gate"]["cases"] if summary["gate"] else []
    if summary["study"] == "swap":
        for name in ("directions", "backstories"):
            rows[name] = [_within(swap) | row for swap in summary["swaps"] for row in swap[name]]
    return {name: pd.DataFrame([dict(_flat(row)) for row in table]) for name, table in rows.items()}


def _within(row: Summary) -> dict[str, Any]:
    return {name: row[name] for name in _CASE if name in row}


def _flat(row: Summary, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in row.items():
        if name in _NESTED:
            continue
        if name in _INTERVALS or name.endswith("_ci"):
            yield from zip((f"{prefix}{name}_low", f"{prefix}{name}_high"), value or (float("nan"),) * 2, strict=True)
        elif isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{name}_")
        else:
            yield prefix + name, ", ".join(map(str, value)) if isinstance(value, list) else value
