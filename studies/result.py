"""The result of any study."""

import copy
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..errors import InputError, near_miss
from ..report.tables import tidy_tables
from ..runs.trace import Trace
from .audit.summary import summarize_audit
from .bench.summary import summarize_bench
from .fork import summarize_fork
from .summary import plain
from .swap.summary import summarize_swap

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SUMMARIES = {
    "audit": summarize_audit,
    "bench": summarize_bench,
    "score": summarize_bench,
    "swap": summarize_swap,
    "fork": summarize_fork,
}


class Result:
    """A study's figures. Print it to read them; each name in `tables` is also an attribute.

    An audit has `cases` and `rates`, a bench `scores`, and a comparison `differences`, among others.
    """

    def __init__(self, summary: dict[str, Any]) -> None:
        self._summary: dict[str, Any] = plain(summary)

    @classmethod
    def of(cls, path: str | Path) -> "Result":
        trace = Trace(path)
        return cls(_SUMMARIES[trace.manifest.study](trace))

    @property
    def run(self) -> Path | None:
        """The run's folder, if there is one."""
        return Path(path) if (path := self._summary.get("run")) else None

    @property
    def warnings(self) -> list[str]:
        """What weakens the figures."""
        return list(self._summary["warnings"])

    @property
    def passed(self) -> bool:
        """False if a gate was set and has failed, or a verification found a difference."""
        if self._summary["study"] == "verify":
            return not self._summary["differences"]
        return bool((self._summary.get("gate") or {}).get("passed", True))

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return tidy_tables(self._summary)

    def to_dict(self) -> dict[str, Any]:
        """What --json prints."""
        return copy.deepcopy(self._summary)

    def to_json(self) -> str:
        return json.dumps(self._summary, indent=2, allow_nan=False)

    def plot(self, name: str | None = None, *, width: float = 7.0) -> "Figure":
        """One of the report's plots, `width` inches wide. By default, the main one.

        An audit has say-do, rates, gaps, changes and agreement; a bench tradeoff, categories, rounds and tokens.
        """
        from ..report.plots.figures import plot

        return plot(self._summary, name, width)

    def report(self, to: str | Path, *, save: str | Path | None = None) -> Path:
        """Write one HTML file that needs no network.

        Args:
            save: A folder for each plot as SVG, PDF and PNG, and each table as Markdown and LaTeX.
        """
        from .reporting import write_report

        write_report(self._summary, Path(to), None if save is None else Path(save))
        return Path(to)

    def _repr_html_(self) -> str:
        from ..report.html import notebook_result

        return notebook_result(self._summary)

    def __getattr__(self, name: str) -> pd.DataFrame:
        tables = {} if name.startswith("_") else self.tables
        if name not in tables:
            raise AttributeError(f"This result has no table {name!r}. {near_miss(name, tables)}")
        return tables[name]

    def __repr__(self) -> str:
        from ..report.terminal import as_text

        return as_text(self._summary)


def run_path(run: Any) -> Path:
    """The folder of a path, a Run or a Result."""
    path = run.run if isinstance(run, Result) else getattr(run, "path", run)
    if path is None:
        raise InputError("This result was not stored as a run. Give it an `out` folder.")
    return Path(path)
