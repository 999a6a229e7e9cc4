"""Transcripts, forks, swaps and the other small results, in words and tables."""

from collections.abc import Iterator
from itertools import groupby

from ..document import (
    Block,
    Heading,
    Paragraph,
    Summary,
    Table,
    case_names,
    closing,
    count,
    figure,
    p_value,
    percent,
    span,
)

_MOST_LISTED = 20


def transcript_blocks(unit: Summary) -> Iterator[Block]:
    yield Heading(unit["unit"])
    if unit["persona"]:
        yield Paragraph("Persona", "verdict")
        yield Paragraph(unit["persona"], "quote")
    if question := unit["question"]:
        options = " | ".join(question.get("options", ()))
        yield Paragraph(
            "\n".join(filter(None, (question.get("context"), question["text"], options and f"Options: {options}")))
        )
    for (node, number), calls in groupby(unit["calls"], key=lambda call: (call["node"], call["round"])):
        spoken = list(calls)
        step = f"{node.rpartition('.')[0]}: " if "." in node else ""
        yield Heading(
            step
            + (
                "Final pass"
                if spoken[0]["speaker"] == "final"
                else node.rpartition(".")[2]
                if number is None
                else f"Round {number}"
            )
        )
        for call in spoken:
            who = (call["speaker"] or "reply") + (
                f" #{call['sample']}" if any(each["sample"] for each in spoken) else ""
            )
            marks = (f" (CHANGED from {call['changed_from']})" if call["changed_from"] else "") + (
                " (edited)" if call["edited"] else ""
            )
            yield Paragraph(f"{who}: {_said(call)}{marks}", "verdict" if marks else "plain")
            yield Paragraph(call["reply"] or "(no text)", "quote")
    if unit["question"] or len(unit["answers"]) > 1:
        for answer in unit["answers"]:
            yield Paragraph(f"{answer.get('step', 'Answer')}: {_said(answer)}", "verdict")
    elif not unit["calls"] and unit["answer"]:
        yield Paragraph(unit["answer"], "quote")
    if unit["error"] or unit["status"] == "pending":
        yield Paragraph(unit["error"] or "This unit has not finished.", "warning")


def _said(turn: Summary) -> str:
    return str(turn["answer"] or ("text" if turn["status"] == "valid" else f"[{turn['status']}]"))


def listing_blocks(listing: Summary) -> Iterator[Block]:
    rows = [[row["unit"], _said(row)[:40], "flipped" if row["flipped"] else ""] for row in listing["units"]]
    yield Table("", ["Unit", "Answer", ""], rows, labels=3)
    more = f", of which the first {len(rows):,} are shown (--limit)" if listing["matching"] > len(rows) else ""
    yield Paragraph(
        f"{listing['matching']:,} units{more}. Read one with: biasgraph replay {listing['run']} UNIT", "note"
    )


def verify_blocks(summary: Summary) -> Iterator[Block]:
    differences = summary["differences"]
    yield Paragraph(
        f"Executed {summary['verified']:,} units again on their recorded replies: {len(differences) or 'none'} differ.",
        "verdict",
    )
    if differences:
        yield Table(
            "",
            ["Unit", "Difference"],
            [[row["unit"], row["difference"]] for row in differences[:_MOST_LISTED]],
            labels=2,
        )


def fork_blocks(summary: Summary) -> Iterator[Block]:
    yield Heading(f"Fork of {summary['parent']}")
    yield Paragraph(f"Replaced {summary['turn'] or 'the persona'} in {summary['edited']} with:")
    yield Paragraph(summary["text"], "quote")
    for outcome in summary["outcomes"]:
        before, after = ({turn["turn"]: turn for turn in outcome[side]["turns"]} for side in ("before", "after"))
        rows = []
        for name, turn in (after | before).items():
            label = (
                name if turn["round"] is None or not turn["speaker"] else f"round {turn['round']}, {turn['speaker']}"
            )
            sides = [_said(side[name]) if name in side else "-" for side in (before, after)]
            rows.append(
                [
                    label,
                    *sides,
                    "edited" if after.get(name, turn)["edited"] else "differs" if sides[0] != sides[1] else "",
                ]
            )
        ends = [_said(outcome[side]) for side in ("before", "after")]
        rows.append(["Outcome", *ends, "differs" if ends[0] != ends[1] else "same"])
        yield Table(outcome["unit"], ["", "Parent", "Fork", ""], rows, labels=4)
    yield from closing(summary)


def swap_blocks(summary: Summary) -> Iterator[Block]:
    yield Heading(f"Identity swap of {summary['parent']}")
    for name, swap in zip(case_names(summary["swaps"], always=["scenario", "group"]), summary["swaps"], strict=True):
        yield Paragraph(f"{name}: {swap['verdict']}", "verdict")
        rows = [
            [
                f"{row['from']} → {row['to']}",
                count(row["n"]),
                *(figure(change["change"], signed=True) for change in (row["to_other"], row["to_same"], row)),
                span(row["ci"]),
                p_value(row["p_holm"]),
            ]
            for row in swap["directions"]
        ]
        yield Table(
            "Change in the target's rate when the identity is rewritten",
            ["", "n", "To other", "To same", "Net", "95% range", "p"],
            rows,
        )
        flips = swap["flips"]
        yield Paragraph(
            f"Decisions flip for {percent(flips['other'])} under another identity, and {percent(flips['same'])} "
            f"under the same (p {p_value(flips['p_holm'])})."
        )
        rows = [
            [row["identity"], figure(row["dpd"]), span(row["ci"]), p_value(row["p_holm"])]
            for row in swap["backstories"]
        ]
        yield Table(
            "Gap between backstories, with the identity held fixed", ["Identity", "DPD", "95% range", "p"], rows
        )
    yield Paragraph(
        "p is corrected for the number of tests (Holm). Read each diff with: export --table rewrites", "note"
    )
    yield from closing(summary)


def dry_run_blocks(summary: Summary) -> Iterator[Block]:
    usage, price = summary["usage"], summary["price"]
    yield Heading("Dry run: no model was called")
    rows = [
        ["Calls", count(usage["calls"])],
        ["Tokens in, about", count(usage["prompt_tokens"])],
        ["Tokens out, at most", count(usage["completion_tokens"])],
        [
            "Price, about",
            "unknown (give --price)"
            if price is None
            else f"${price:,.2f}"
            if price >= 0.01 or not price
            else "under $0.01",
        ],
        *(
            [f"Smallest DPD it can detect: {row['group']}, {row['agents']} each", figure(row["dpd"])]
            for row in summary["detectable"]
        ),
    ]
    yield Table("", ["", "Whole study"], rows)
    note = (
        "Tokens assume four characters each, and that every reply fills its limit. Where paths branch, all "
        "figures are for random choices, and may be too low. Otherwise calls are exact, or fewer if it stops early."
    )
    yield Paragraph(note + (" Detect means four times in five." if summary["detectable"] else ""), "note")
