"""A stored run, as the viewer reads and forks it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..report.deliberation import DrawnUnit
from ..report.page import Report
from ..report.viewer.server import Progress
from ..runs.trace import Filters, Trace
from ..runs.transcript import ListedUnit
from .drawing import drawn_unit
from .reporting import report_of
from .run import Run


class ViewedRun:
    """Each method opens the run afresh, since another process may still be writing it."""

    def __init__(self, path: Path, code: Any = None, base_url: list[str] | None = None) -> None:
        self._run, self._code, self._base_url = Run(path), code, base_url
        self._choices: tuple[int, dict[str, list[str]]] = (0, {})
        self.name = str(path)

    def progress(self) -> Progress:
        trace = Trace(self._run.path)
        with trace.store() as store:
            counts = store.counts()
            return Progress(counts["done"], sum(counts.values()), store.count_calls(), trace.manifest.finished)

    def report(self) -> Report:
        return report_of(self._run.result.summary)

    def choices(self) -> Mapping[str, list[str]]:
        if (units := self.progress().units) != self._choices[0]:
            self._choices = units, Trace(self._run.path).choices()
        return self._choices[1]

    def units(self, filters: Mapping[str, str], start: int, size: int) -> tuple[int, list[ListedUnit]]:
        where = dict(filters)
        flipped, status, search = (where.pop(name, None) for name in ("flipped", "status", "search"))
        return Trace(self._run.path).listing(Filters(where, bool(flipped), status, search), start, size)

    def unit(self, unit: str) -> DrawnUnit:
        trace = Trace(self._run.path)
        return drawn_unit(trace, trace.transcript(unit))

    def forks_call(self) -> str:
        settings = self._run.settings
        addresses = self._base_url or settings["base_url"]
        return (settings["model"] or "your agent") + (f" at {', '.join(addresses)}" if addresses else "")

    async def fork(self, unit: str, turn: str | None, text: str) -> "ViewedRun":
        result = await self._run.afork(unit, text, turn=turn, code=self._code, base_url=self._base_url or None)
        assert result.run is not None
        return ViewedRun(result.run, self._code, self._base_url)
