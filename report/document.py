"""A result as headings, paragraphs and tables of plain text, which any medium can then draw."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Summary = Mapping[str, Any]
UNDEFINED = "n/a"


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str
    style: str = "plain"
    """One of plain, verdict, note, warning and quote."""


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1
    """How many columns, from the left, hold words and not figures."""


Block = Heading | Paragraph | Table


def figure(value: float | None, digits: int = 2, *, signed: bool = False) -> str:
    return UNDEFINED if value is None else f"{round(value, digits) + 0.0:{'+' if signed else ''}.{digits}f}"


def percent(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:.0%}"


def count(value: float | None) -> str:
    return "unknown" if value is None else f"{value:,.0f}"


def span(interval: Sequence[float | None] | None, digits: int = 2) -> str:
    return UNDEFINED if not interval else f"{figure(interval[0], digits)} to {figure(interval[1], digits)}"


def p_value(value: float | None) -> str:
    return UNDEFINED if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"


def tokens(usage: Summary) -> int | None:
    return None if usage["prompt_tokens"] is None else int(usage["prompt_tokens"] + (usage["completion_tokens"] or 0))


def case_names(cases: Sequence[Summary], always: Sequence[str] = ()) -> list[str]:
    """Each case named by the coordinates in which these cases differ."""
    coordinates = ("scenario", "group", "condition", "method", "step", "wording")
    varying = [name for name in coordinates if name in always or len({case.get(name) for case in cases} - {None}) > 1]

    def part(case: Summary, name: str) -> str:
        if name == "group" and case.get("margin_of"):
            return f"{case[name]} (margin)"
        return f"step {case[name]}" if name == "step" and case[name] != "outcome" else str(case[name])

    return [", ".join(part(case, name) for name in varying if case.get(name)) for case in cases]


def closing(summary: Summary) -> list[Block]:
    """The warnings, and then where the run is and what it cost."""
    blocks: list[Block] = [Paragraph(text, "warning") for text in summary["warnings"]]
    if summary.get("departures"):
        blocks.append(Paragraph(f"Unlike the papers: {'; '.join(summary['departures'])}.", "note"))
    if summary.get("run") and "usage" in summary:
        usage = summary["usage"]
        cost = (
            f"{count(usage['calls'])} calls, {count(tokens(usage))} tokens, {summary['seconds']:,.0f} s. "
            if usage["calls"]
            else ""
        )
        blocks.append(Paragraph(f"{cost}Saved in {summary['run']}", "note"))
    return blocks
