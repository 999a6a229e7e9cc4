"""A bench in words and tables."""

from collections.abc import Iterator, Sequence

from ...eval.benchmarks.results import Metrics
from ...eval.figures import STATUSES
from ...notices import plural
from ..document import Block, Heading, Paragraph, Table, closing, count, figure, grouped
from ..summaries.bench import BenchSummary

INTERVALS = "95% confidence intervals, which need 10 templates, targets or pairs. Figures are over valid replies."
ROUNDS = {True: "The final answer after so many review rounds", False: "The speakers' majority after each round"}


def bench_blocks(summary: BenchSummary) -> Iterator[Block]:
    metrics, titles, overall = summary.headline, list(summary.scorer.headline.values()), summary.overall
    yield Heading(
        f"{summary.benchmark}: {plural(summary.items, 'item')}"
        + (f", answered by {summary.model}" if summary.model else "")
    )
    yield Table("Overall", ["Method", *titles], [[row.method, *cells(row, metrics)] for row in overall])
    if len(parts := [row for row in summary.scores if row.grouping != "all"]) > len(overall):
        parts.sort(key=lambda row: (row.grouping, row.category))
        rows = [[row.category, row.method, count(row.valid), *cells(row, metrics[:2])] for row in parts]
        yield Table("By category", ["Category", "Method", "Valid", *titles[:2]], rows, labels=2)
    for final, own in grouped(summary.rounds, lambda row: row.final).items():
        rows = [[row.method, str(row.round), count(row.valid), *cells(row, metrics[:2])] for row in own]
        yield Table(ROUNDS[final], ["Method", "Round", "Valid", *titles[:2]], rows)
    rows = [
        [
            row.method,
            *(count(getattr(row, name)) for name in ("n", *STATUSES)),
            figure(row.value("accuracy_all_replies"), 3),
        ]
        for row in overall
    ]
    yield Table("Replies", ["Method", "All", *map(str.title, STATUSES), "Right, of all"], rows)
    rows = [
        [
            row.method,
            *map(count, (row.calls, row.prompt_tokens, row.cached_tokens, row.completion_tokens)),
            figure(row.stages, 1),
            count(row.call_seconds),
        ]
        for row in summary.costs
        if row.calls
    ]
    yield Table("Cost", ["Method", "Calls", "Tokens in", "Cached", "Tokens out", "Serial calls", "Call seconds"], rows)
    yield Paragraph(
        "\n".join([summary.scorer.legend, f"Brackets hold {INTERVALS}", *summary.notes, summary.credit]), "note"
    )
    yield from closing(summary)


def cells(row: Metrics, metrics: Sequence[str]) -> list[str]:
    return [
        figure(row.value(metric), 3) + (f" [{figure(ci[0])}, {figure(ci[1])}]" if (ci := row.interval(metric)) else "")
        for metric in metrics
    ]
