"""Markdown: a table for a paper, and a short summary for a pull request or a CI job's page."""

import re
from collections.abc import Iterator, Sequence

from ..notices import printable
from .document import Table, amount, figure, grouped, in_order, span
from .summaries.base import Comparison, RunSummary, Summary
from .summaries.decisions import AnalysisSummary
from .summaries.gate import Gate
from .terms import Terms
from .views import blocks_of

_MOST_ROWS = _MOST_DIAGNOSTICS = 5
_SEVERITY = ("exceeds", "undecided", "within")


def escaped(text: str) -> str:
    """One line in which nothing is markup, a link, a mention or an issue's number."""
    line = re.sub(
        r"[\\`*_\[\]<>|&$~#!@]|:(?=\S)|(?<=www)\.|^[-+=]|(?<=^\d)[.)](?= )",
        r"\\\g<0>",
        printable(" ".join(text.split())),
    )
    return re.sub(r"(?<=[@#])(?=\w)", "\N{WORD JOINER}", line)  # GitHub reads those even after a backslash.


def markdown_table(table: Table) -> str:
    def row(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(escaped, cells))} |\n"

    title = f"**{escaped(table.title)}**\n\n" if table.title else ""
    rule = "|" + " --- |" * table.labels + " ---: |" * (len(table.columns) - table.labels) + "\n"
    return title + row(table.columns) + rule + "".join(map(row, table.rows))


def markdown_summary(summary: Summary) -> str:
    title = getattr(blocks_of(summary)[0], "text", "biasgraph")
    tables = [table for table in (_worst(summary), _changes(summary)) if table.rows]
    blocking = [each.message for each in in_order(summary) if each.blocks]
    # An analysis's second finding is its impact ratio.
    findings = summary.findings[: 2 if isinstance(summary, AnalysisSummary) else 1]
    shown = [
        *findings,
        *blocking[:_MOST_DIAGNOSTICS],
        *(name for table in tables for name in table.columns),
    ]
    parts = [
        f"### {escaped(title)}",
        *map(escaped, findings),
        *(markdown_table(each).strip() for each in tables),
    ]
    if blocking:
        more = [f"And {len(blocking) - _MOST_DIAGNOSTICS} more."] * (len(blocking) > _MOST_DIAGNOSTICS)
        parts += [
            "**What blocks an all-clear**",
            "\n".join(f"- {escaped(each)}" for each in (*blocking[:_MOST_DIAGNOSTICS], *more)),
        ]
    closing = [Terms(summary).new_in(*shown), *_runs(summary)]
    return "\n\n".join([*parts, escaped(" ".join(filter(None, closing)))]).strip() + "\n"


def _worst(summary: Summary) -> Table:
    """Under a gate, the outcomes that are furthest over their limits. Otherwise, the clearest estimates."""
    if isinstance(gate := getattr(summary, "gate", None), Gate):
        rows = sorted(
            gate.cases, key=lambda row: (_SEVERITY.index(row.verdict), -(row.dpd or 0) / (row.limit or gate.limit))
        )
        cells = [
            [
                ", ".join(filter(None, (row.name, row.method, row.condition, row.at))),
                row.verdict,
                figure(row.dpd),
                amount(row.limit or gate.limit),
            ]
            for row in rows[:_MOST_ROWS]
        ]
        limit = "Limit on its rise" if gate.baseline else "Limit"
        return Table(_title("The worst outcomes", len(rows)), ["Outcome", "Verdict", "Gap", limit], cells, labels=2)
    tables = [] if isinstance(summary, Comparison) else list(grouped(summary.estimates, lambda row: row.table).values())
    estimates = sorted(tables[0] if tables else (), key=lambda row: (not row.beyond_chance, row.p_holm or 1))
    cells = [
        [
            ", ".join(filter(None, (row.name, row.arm))),
            figure(row.value),
            span(row.ci),
            "yes" if row.beyond_chance else "",
        ]
        for row in estimates[:_MOST_ROWS]
    ]
    return Table(_title("The main figures", len(estimates)), ["Outcome", "Value", "95% CI", "Beyond chance?"], cells)


def _changes(summary: Summary) -> Table:
    contrasts = sorted(
        summary.contrasts(),
        key=lambda each: (not each.row.is_significant, -(each.row.difference or 0) / each.row.quantity.width),
    )
    cells = [
        [
            row.topic,
            f"{arm} against {baseline}",
            f"{figure(row.baseline)} → {figure(row.value)}",
            figure(row.difference, signed=True),
            span(row.ci),
        ]
        for baseline, arm, row, *_ in contrasts[:_MOST_ROWS]
    ]
    columns = ["Outcome", "Compared", "From, to", "Change", "95% CI"]
    return Table(_title("Changes", len(contrasts)), columns, cells, labels=2)


def _title(title: str, rows: int) -> str:
    return f"{title} ({_MOST_ROWS} of {rows})" if rows > _MOST_ROWS else title


def _runs(summary: Summary) -> Iterator[str]:
    runs = summary.runs if isinstance(summary, Comparison) else [summary] if isinstance(summary, RunSummary) else []
    if paths := [run.run for run in runs if run.run]:
        yield f"Stored in {', '.join(paths)}."
