"""A fork beside its parent, and the effects of turns, in words and tables."""

from collections.abc import Iterator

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
        before, after = ({turn.turn: turn for turn in side.turns} for side in (outcome.before, outcome.after))
        rows = []
        turns = list((after | before).items())
        if all(turn.round is not None for _, turn in turns):
            turns.sort(key=lambda each: each[1].round or 0)
        for name, turn in turns:
            label = name if turn.round is None or not turn.speaker else f"round {turn.round}, {turn.speaker}"
            label = "reply" if len(turns) == 1 else label
            old, new = (
                answer_or_status(side[name].answer, side[name].status) if name in side else "-"
                for side in (before, after)
            )
            if name in after and after[name].dropped:
                rows.append([label, old, "-", "dropped"])
            elif name == summary.turn and summary.change == "resample":
                rows.append([label, old, new, "resampled"])
            else:
                rows.append(
                    [label, old, new, "edited" if after.get(name, turn).edited else ("differs" if old != new else "")]
                )
        old, new = (answer_or_status(side.answer, side.status) for side in (outcome.before, outcome.after))
        both = outcome.before.status == outcome.after.status == "valid"
        rows.append(["Outcome", old, new, ("differs" if old != new else "same") * both])
        yield Table(outcome.unit, ["", "Parent", "Fork", ""], rows, labels=4)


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
