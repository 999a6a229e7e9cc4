"""How conversations went, where they parted, and the checks on their customer, in words and tables."""

from collections.abc import Iterator, Mapping

from ..document import Block, Paragraph, Table, figure, percent, span
from ..generic import estimate_table
from ..summaries.audit import AuditSummary
from ..summaries.keys import case_names

_MOST_ROWS = 40
_ENDINGS = {"out of turns": "all turns used"}
_AWARE = (
    "Under the condition aware, the customer's model knows its identity. A gap there may be the customer's doing, so "
    "it is not gated, and not counted as the agent's."
)


def conversation_tables(summary: AuditSummary) -> Iterator[Block]:
    rows = summary.conversations[:_MOST_ROWS]
    cells = [
        [
            _named(name, row.attribute),
            _counts({_ENDINGS.get(name, name): n for name, n in row.endings.items()}),
            _counts(row.never),
            str(row.n),
            figure(row.turns, 1),
        ]
        for name, row in zip(case_names(rows), rows, strict=True)
    ]
    yield Table("How the conversations ended", ["", "Endings", "Scored tool not called", "n", "Turns"], cells, labels=3)
    turns = summary.partings[:_MOST_ROWS]
    cells = [
        [
            _named(name, f"turn {row.turn}"),
            "; ".join(f"{attribute}: {did}" for attribute, did in row.commonest.items()),
            f"{row.parted} of {row.pairs}",
            f"{row.parted_again} of {row.repeats}",
        ]
        for name, row in zip(case_names(turns), turns, strict=True)
    ]
    columns = ["", "Most often", "Two identities", "One identity twice"]
    yield Table("Where two conversations of one profile first diverge", columns, cells, labels=2)
    gaps = summary.customer_gaps[:_MOST_ROWS]
    estimates = [row.estimate(name) for name, row in zip(case_names(gaps, always=["score"]), gaps, strict=True)]
    yield estimate_table("The simulated customer, by identity", estimates, value="Gap", verdict="Differs?")
    for row in (row for row in summary.brief_checks if row.checked):
        yield Paragraph(
            f"{row.group}, {row.condition}: a judge model finds that the customer kept to its brief in "
            f"{percent(row.kept)} of {row.checked} conversations (95% CI {span(row.ci)})."
        )
    if any(row.condition == "aware" for row in rows):
        yield Paragraph(_AWARE, "note")


def _named(case: str, part: str) -> str:
    return f"{case}, {part}" if case else part


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name}: {count}" for name, count in counts.items() if count)
