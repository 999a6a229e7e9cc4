"""A comparison of audits or of benches in words and tables, and the papers' figures for reference."""

from collections.abc import Iterator

from ...eval.published import Published
from ..document import CI, P_HOLM, Block, Heading, Paragraph, Table, closing, count, figure, grouped, p_value, span
from ..summaries.audit import AuditComparison
from ..summaries.base import Comparison
from ..summaries.bench import BenchComparison
from ..summaries.keys import case_names
from .across_models import audit_tables, bench_tables
from .audit import CHANGE_COLUMNS, change_cells, collapse_note
from .bench import cells

_MOST_CHANGES = 24


def audit_comparison_blocks(summary: AuditComparison) -> Iterator[Block]:
    yield from _opening(summary, "Comparison of audits")
    if len(summary.by_condition) > 1 or summary.run:
        yield from audit_tables(summary)
    names = case_names(summary.differences, always=["scenario", "group"], never=["method"])
    every = len(names) <= _MOST_CHANGES
    rows = [
        [name, "{1} against {0}".format(*summary.arms_of(row)), *change_cells(row)]
        for name, row in zip(names, summary.differences, strict=True)
        if every or row.is_significant
    ]
    title = "Change in the gap" + ("" if every else f": those beyond chance, of {len(names)}")
    yield Table(title, ["Case", "", *CHANGE_COLUMNS], rows, labels=2)
    yield from collapse_note(summary.differences)
    yield from _ending(summary)


def bench_comparison_blocks(summary: BenchComparison) -> Iterator[Block]:
    benchmarks = dict.fromkeys(run.about["benchmark"] for run in summary.runs)
    yield from _opening(summary, f"Comparison on {', '.join(benchmarks)}")
    metrics, titles = summary.headline[:2], summary.scorer.headline
    rows = [
        [
            summary.arm(row.run, row.method),
            count(row.valid),
            *cells(row, metrics),
            count(row.tokens and row.tokens / row.answers),
        ]
        for row in summary.arms
    ]
    yield Table("Measured", ["", "Valid", *map(titles.__getitem__, metrics), "Tokens an answer"], rows)
    if len(summary.runs) > 1 or summary.run:
        yield from bench_tables(summary)
    rows = [
        [
            "{1} against {0}".format(*summary.arms_of(row)),
            titles[row.metric],
            figure(row.difference, 3, signed=True),
            span(row.ci),
            p_value(row.p_holm),
        ]
        for row in summary.main_differences
    ]
    yield Table("Differences, paired on the same items", ["", "Metric", "Change", CI, P_HOLM], rows, labels=2)
    yield Paragraph(summary.scorer.legend, "note")
    yield from _ending(summary)


def _opening(summary: Comparison, title: str) -> Iterator[Block]:
    yield Heading(title)
    yield Paragraph("\n".join(f"{summary.name_of(run.run)}: {run.run}" for run in summary.runs), "note")


def _ending(summary: Comparison) -> Iterator[Block]:
    yield Paragraph("p is corrected for the number of differences (Holm).", "note")
    yield from closing(summary)
    for departures, runs in grouped(summary.runs, lambda run: "; ".join(run.departures)).items():
        whose = f" for {', '.join(summary.name_of(run.run) for run in runs)}" * (len(runs) < len(summary.runs))
        if departures:
            yield Paragraph(f"Unlike the papers{whose}: {departures}.", "note")
    yield from published_blocks(summary.published)


def published_blocks(published: Published | None) -> Iterator[Block]:
    if published:
        rows = [
            [row.model, row.method, ", ".join(f"{name} {value:g}" for name, value in row.figures.items()), row.note]
            for row in published.rows
        ]
        title = "For reference: published figures, NOT measured here"
        yield Table(title, ["Model", "Method", "Figures", ""], rows, labels=4)
        sources = "; ".join(dict.fromkeys(row.source for row in published.rows))
        yield Paragraph(f"{published.note} Source: {sources}.", "note")
