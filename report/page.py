"""The report: one HTML file that needs no network. The viewer shows the same page, with links."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .document import Summary, Table, count, tokens
from .evidence import flipped_profiles, reasons
from .html import outline, render
from .plots.charts import Chart
from .plots.drawing import NARROW, WIDE
from .plots.figures import Link, charts_of, inline_svg
from .text.bench import published_blocks


@dataclass(frozen=True)
class Origin:
    """How a run can be repeated. `command` is None where only Python can do that."""

    command: str | None
    config: str | None = None
    digests: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Report:
    """A summary, with what a report adds from its runs: each one's origin, and the texts of flipped profiles."""

    summary: Summary
    origins: Mapping[str, Origin]
    texts: Mapping[str, Mapping[str, str]]

    def html(self) -> str:
        return render("report.html", **self.values())

    def values(self, link: Link | None = None) -> dict[str, Any]:
        summary = self.summary
        result = outline(summary)
        if summary["study"] != "compare":  # Its own blocks end with them.
            result["references"] = list(published_blocks(summary))
        runs = [(run, self.origins.get(run.get("run"))) for run in summary.get("runs", [summary]) if "usage" in run]
        return {
            "result": result,
            "figures": [_figure(chart, link) for chart in charts_of(summary)],
            "reasons": list(reasons(summary)),
            "flips": list(flipped_profiles(summary, self.texts)),
            "sources": sorted({row["source"] for row in summary.get("expectations", ())}),
            "runs": [{"table": _identity(run, origin), "origin": origin} for run, origin in runs],
            "linked": link is not None,
        }


def _figure(chart: Chart, link: Link | None) -> dict[str, Any]:
    return {
        "chart": chart,
        "wide": inline_svg(chart, WIDE, link),
        "narrow": inline_svg(chart, NARROW, link),
        "links": link and [link(point.where) if point.where else None for point in chart.points],
    }


def _identity(run: Summary, origin: Origin | None) -> Table:
    rows = [(name, value) for name, value in _facts(run, origin) if value]
    return Table("", ["Run", run.get("run") or "not stored"], rows, labels=2)


def _facts(run: Summary, origin: Origin | None) -> Iterator[Sequence[str]]:
    for name, identity in run.get("models", {}).items():
        yield "Model", name
        yield from ((f"Model's {key}", str(value or "")) for key, value in identity.items() if key != "name")
    yield "Served as", "; ".join(run.get("served", ()))
    yield "Decoding", run.get("decode", "") if run["usage"]["calls"] else ""
    digests = {**run.get("about", {}).get("digests", {}), **(origin.digests if origin else {}), **run.get("code", {})}
    yield from ((f"Digest of {name}", digest) for name, digest in digests.items())
    if calls := run["usage"]["calls"]:
        yield "Cost", f"{count(calls)} calls, {count(tokens(run['usage']))} tokens"
    yield "Begun", run.get("created", "")
    yield "Versions", ", ".join(f"{name} {version}" for name, version in run.get("versions", {}).items())
