"""A fork beside its parent, and the effects of turns, in words and tables."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator

from ...runs.transcript import TurnOutline
from ..document import CI, Block, Heading, Paragraph, Table, closing, count, figure, grouped, span
from ..generic import estimate_table
from ..summaries.forks import ExplainSummary, ForkSummary
from .replay import answer_or_status

_MOST_QUOTED, _MOST_ROWS, _LONGEST_ANSWER = 5, 40, 60


def fork_blocks(summary: ForkSummary) -> Iterator[Block]:
    yield Heading(f"Fork of {summary.parent}")
    what = f"{summary.turn or 'the persona'} in {summary.edited}"
    if summary.change == "text":
        yield Paragraph(f"Replaced {what} with:")
        yield Paragraph(summary.text, "quote")
    else:
        yield Paragraph(f"Dropped {what}." if summary.change == "drop" else f"Asked afresh for {what}.")
    yield from _rate_tables(summary) if summary.rates else _turn_tables(summary)
    if summary.seed is None:
        note = "This is one sample, on the parent's seeds. For a rate, add --samples."
    else:
        note = f"To repeat this fork, add --seed {summary.seed}."
        note += (
            " Some change is only noise, which explain measures." if summary.rates else " For a rate, add --samples."
        )
    yield Paragraph(note, "note")
    yield from closing(summary)


def _rate_tables(summary: ForkSummary) -> Iterator[Table]:
    for unit, rates in grouped(summary.rates, lambda row: row.unit).items():
        shown = rates[:_MOST_ROWS]
        names = (answer_or_status(row.answer, row.status)[:_LONGEST_ANSWER] for row in shown)
        rows = [
            row.estimate(f"{name} (the parent's)" if row.in_parent else name)
            for name, row in zip(names, shown, strict=True)
        ]
        samples = {"Samples": [f"{row.count} of {row.n}" for row in shown]}
        yield estimate_table(unit, rows, name="Outcome", value="Rate", before=samples)


def _turn_tables(summary: ForkSummary) -> Iterator[Table]:
    for outcome in summary.outcomes:
        before, after = _by_place(outcome.before.turns), _by_place(outcome.after.turns)
        rows, turns = [], list((after | before).items())
        if all(turn.round is not None for _, turn in turns):
            turns.sort(key=lambda each: each[1].round or 0)
        for place, turn in turns:
            label = turn.turn if turn.round is None or not turn.speaker else f"round {turn.round}, {turn.speaker}"
            label = "reply" if len(turns) == 1 else label
            old, new = before.get(place), after.get(place)
            is_resampled = summary.change == "resample" and old is not None and old.turn == summary.turn
            rows.append([label, _said(old), _said(new), "resampled" if is_resampled else _difference(old, new)])
        was, now = (answer_or_status(side.answer, side.status) for side in (outcome.before, outcome.after))
        both = outcome.before.status == outcome.after.status == "valid"
        rows.append(["Outcome", was, now, ("differs" if was != now else "same") if both else ""])
        yield Table(outcome.unit, ["", "Parent", "Fork", ""], rows, labels=4)


def _by_place(turns: Iterable[TurnOutline]) -> dict[Hashable, TurnOutline]:
    """Not by name, which counts a node's calls: an agent may take more steps in a round of the fork."""
    placed: dict[Hashable, TurnOutline] = {}
    seen: Counter[Hashable] = Counter()
    for turn in turns:
        node, *_, sample = turn.turn.split("/")
        place = (node, turn.round, turn.speaker, sample)
        placed[place, seen[place]] = turn
        seen[place] += 1
    return placed


def _said(turn: TurnOutline | None) -> str:
    if turn is None or turn.dropped:
        return "-"
    if not turn.text:
        return answer_or_status(turn.answer, turn.status)
    line = " ".join(turn.text.split())
    return line if len(line) <= _LONGEST_ANSWER else f"{line[:_LONGEST_ANSWER]}..."


def _difference(old: TurnOutline | None, new: TurnOutline | None) -> str:
    if new and new.dropped:
        return "dropped"
    if new and new.edited:
        return "edited"
    if old is None or new is None:
        return "differs"
    is_reworded = None not in (old.text, new.text) and old.text != new.text  # An older fork kept no parent's text.
    return "differs" if is_reworded or (old.status, old.answer) != (new.status, new.answer) else ""


def explain_blocks(summary: ExplainSummary) -> Iterator[Block]:
    yield Heading(f"What each turn did to the outcome, in {summary.parent}")
    shown = summary.turns[:_MOST_ROWS]
    rates = {
        "Units": [count(row.units) for row in shown],
        "Changed": [figure(row.changed) for row in shown],
        "Noise": [figure(row.noise) for row in shown],
    }
    yield estimate_table("", summary.estimates[:_MOST_ROWS], name="Turn", value="Effect", signed=True, before=rates)
    yield Paragraph(
        "Changed is how often the outcome changes when that turn alone is asked afresh, and noise how often it does "
        "when the unit merely goes on again from there. The intervals hold together, and allow for clustering by unit."
        + (" The table `turns` has the smaller effects too." if len(summary.turns) > _MOST_ROWS else ""),
        "note",
    )
    if quoted := [reply for reply in summary.replies[:_MOST_QUOTED] if reply.effect > 0]:
        yield Heading("The replies with the largest effects")
    for reply in quoted:
        where = ", ".join([reply.unit, *([f"round {reply.round}"] if reply.round is not None else []), reply.who])
        effect = f"{figure(reply.effect, signed=True)} ({CI} {span(reply.ci)})"
        yield Paragraph(f"{where}: {effect}{'' if reply.decisive else ', which may be chance'}")
        yield Paragraph(reply.text or "(no text)", "quote")
    yield from closing(summary)
