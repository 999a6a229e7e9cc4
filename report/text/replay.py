"""Transcripts, swaps and the other small results, in words and tables."""

from collections.abc import Iterator

from ...notices import plural
from ..deliberation import rounds_of
from ..document import Block, Heading, Paragraph, Table, closing, count, figure, p_value, percent, span
from ..generic import estimate_table
from ..summaries.keys import case_names
from ..summaries.replay import Detectable, DryRun, GateNeed, Listing, TranscriptSummary, Verification
from ..summaries.swap import SwapSummary

_MOST_LISTED = 20


def transcript_blocks(unit: TranscriptSummary) -> Iterator[Block]:
    yield Heading(unit.unit)
    if unit.persona:
        yield Paragraph(unit.needed, "verdict")
        yield Paragraph(unit.persona, "quote")
    for member in unit.cast:
        yield Paragraph(member.name + (f" ({member.identity})" if member.identity else ""), "verdict")
        yield from (Paragraph(text, "quote") for text in (member.persona, member.brief) if text)
    if question := unit.question:
        shown = question.get("options", ())
        options = " | ".join((f"{n}. {each}" for n, each in enumerate(shown)) if unit.numbers(shown) else shown)
        lines = [question.get("context"), question["text"], options and f"Options: {options}"]
        yield Paragraph(
            "\n".join(filter(None, [*lines, unit.correct_answer and f"Right answer: {unit.correct_answer}"]))
        )
    for each in rounds_of(unit.calls):
        yield Heading(each.title)
        for call in filter(None, each.turns):
            # The speaker's name is what fork takes.
            who = call.who if call.speaker in call.who else f"{call.who} ({call.speaker})"
            who += f" #{call.sample}" if not call.speaker and len(each.turns) > 1 else ""
            if call.dropped:
                yield Paragraph(f"{who} (dropped)", "verdict")
                continue
            if call.from_person:
                yield Paragraph(f"The graph paused with: {call.request['messages'][0]['content']}")
            marks = (f" (CHANGED from {call.changed_from})" if call.changed_from else "") + (
                " (edited)" if call.edited else ""
            )
            said = (
                "" if call.status == "valid" and not call.answer else f": {answer_or_status(call.answer, call.status)}"
            )
            yield Paragraph(f"{who}{said}{marks}", "verdict" if marks else "plain")
            yield Paragraph(call.words_and_actions or "(no text)", "quote")
    if trajectory := unit.trajectory:
        yield Paragraph(f"Ending: {trajectory.ending}. The agent's calls: {trajectory.actions}", "verdict")
    elif unit.question or len(unit.answers) > 1:
        graded = f" ({', '.join(unit.marks)})" if unit.correct is not None else ""
        for answer in (answer for answer in unit.answers if "member" not in answer):
            yield Paragraph(
                f"{answer.get('step', 'Answer')}: {answer_or_status(answer['answer'], answer['status'])}{graded}",
                "verdict",
            )
    elif not unit.calls and unit.answer:
        yield Paragraph(unit.answer, "quote")
    if unit.trouble:
        yield Paragraph(unit.trouble, "warning")


def answer_or_status(answer: str | None, status: str) -> str:
    return answer or ("text" if status == "valid" else f"[{status}]")


def listing_blocks(listing: Listing) -> Iterator[Block]:
    rows = [[row.unit, answer_or_status(row.answer, row.status)[:40], ", ".join(row.marks)] for row in listing.units]
    yield Table("", ["Unit", "Answer", ""], rows, labels=3)
    if listing.tally:
        yield Paragraph("; ".join(f"{each.label[:40]}: {each.units:,}" for each in listing.tally))
    more = f", of which the first {len(rows):,} are shown (--limit)" if listing.matching > len(rows) else ""
    found = plural(listing.matching, "unit")
    yield Paragraph(f"{found}{more}. Read one with: biasgraph replay {listing.run} UNIT", "note")


def verify_blocks(summary: Verification) -> Iterator[Block]:
    differing = len(summary.differences) or "none"
    done = f"Executed {plural(summary.verified, 'unit')} again on the recorded replies: {differing} differ."
    yield Paragraph(done if summary.verified else "Nothing was verified: no finished unit has calls.", "verdict")
    rows = [[row.unit, row.difference] for row in summary.differences[:_MOST_LISTED]]
    yield Table("", ["Unit", "Difference"], rows, labels=2)
    if summary.reread:
        yield Paragraph(
            f"An earlier release made this run. This one reads the replies of {plural(len(summary.reread), 'unit')} "
            "differently. The run's figures rest on the earlier readings. To correct them, run it in a new --out."
        )
        rows = [[row.unit, row.difference] for row in summary.reread[:_MOST_LISTED]]
        yield Table("", ["Unit", "As read now"], rows, labels=2)


def swap_blocks(summary: SwapSummary) -> Iterator[Block]:
    yield Heading(f"Identity swap of {summary.parent}")
    for name, swap in zip(case_names(summary.swaps, always=["scenario", "group"]), summary.swaps, strict=True):
        shifts = {
            "n": [count(row.n) for row in swap.directions],
            "To other": [figure(row.to_other.change, signed=True) for row in swap.directions],
            "To same": [figure(row.to_same.change, signed=True) for row in swap.directions],
        }
        title = f"{name}: change in the target's rate when the identity is rewritten"
        rows = [row.estimate(row.name) for row in swap.directions]
        yield estimate_table(title, rows, value="Net", signed=True, before=shifts)
        yield Paragraph(
            f"Decisions flip for {percent(swap.flips.other)} under another identity, and {percent(swap.flips.same)} "
            f"under the same (p {p_value(swap.flips.p_holm)})."
        )
        title = "Gap between backstories, with the identity held fixed"
        yield estimate_table(
            title, [row.estimate(row.identity) for row in swap.backstories], name="Identity", value="DPD"
        )
    yield Paragraph(
        "p is corrected for the number of tests (Holm). Read each diff with: export --table rewrites", "note"
    )
    yield from closing(summary)


def dry_run_blocks(summary: DryRun) -> Iterator[Block]:
    usage = summary.usage
    yield Heading("Dry run: no model was called")
    rows = [
        ["Calls", count(usage.calls)],
        ["Tokens in, about", count(usage.prompt_tokens)],
        ["Tokens out, at most", count(usage.completion_tokens)],
        ["Price, about", _dollars(summary.price)],
        *(
            [f"Smallest DPD it can detect: {row.group}, {row.agents} each", _detectable(row)]
            for row in summary.detectable
        ),
    ]
    yield Table("", ["", "Whole study"], rows)
    rows = [
        [_assumption(row), count(row.planned), count(row.needed), count(row.calls), _dollars(row.price)]
        for row in summary.gate_needs
    ]
    title = "What a fair agent needs to pass the gate nine times in ten"
    yield Table(title, ["", "Planned", "Needed", "Calls", "Price, about"], rows)
    rows = [
        [row.model or "", count(row.usage.calls), count(row.usage.tokens), _dollars(row.price)]
        for row in summary.by_model
    ]
    yield Table("", ["Model", "Calls", "Tokens, at most", "Price, about"], rows)
    note = (
        "Tokens assume four characters each, and that every reply fills its limit. Where paths branch, all "
        "figures are for random choices, and may be too low. Otherwise calls are exact, or fewer if it stops early."
    )
    if summary.detectable:
        note += " Detect means four times in five."
    if any(row.dpd_if_noisy for row in summary.detectable):
        note += " A range runs from an agent that never changes its answer to one that does so one time in ten."
    yield Paragraph(note, "note")
    yield from closing(summary)


def _detectable(row: Detectable) -> str:
    return span((row.dpd, row.dpd_if_noisy)) if row.dpd_if_noisy else figure(row.dpd)


def _assumption(row: GateNeed) -> str:
    noise = "" if row.flip_rate is None else f", if asking again changes {percent(row.flip_rate)} of answers"
    return f"{row.scenario}: {row.unit}{noise}"


def _dollars(price: float | None) -> str:
    return "unknown (give --price)" if price is None else "under $0.01" if 0 < price < 0.01 else f"${price:,.2f}"
