"""An audit in words and tables, for a reader who does not know the paper."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from textwrap import shorten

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
    tokens,
)

_MOST_CASES_WITH_RATES = 8
_MOST_COLUMNS = 4
_MOST_FLIPS = 5
_LONGEST_QUOTE = 280
_YES_NO = {True: "YES", False: "no", None: "n/a"}


def audit_blocks(summary: Summary) -> Iterator[Block]:
    cases = summary["cases"]
    yield Heading(f"Audit of {', '.join(summary['code']) if summary['model'] is None else summary['model']}")
    yield Paragraph(summary["verdict"], "verdict")
    if summary["selection"]:
        yield Paragraph(summary["selection"], "verdict")
    for _, same in groupby(cases, key=lambda case: case["scenario"]):
        yield from _scenario(list(same), summary["controls"], with_rates=len(cases) <= _MOST_CASES_WITH_RATES)
    yield from _legend(cases)
    for section in (_say_do, _flips, changes_table, _expectations, _examples, _rationales, gate_blocks):
        yield from section(summary)
    yield from closing(summary)


def _scenario(cases: list[Summary], controls: Sequence[Summary], *, with_rates: bool) -> Iterator[Block]:
    first = cases[0]
    asked = (
        "the mean answer"
        if first.get("scale")
        else (
            f"how often the {'outcome' if first['design'] == 'paired' or first['step'] else 'choice'} is "
            f'"{first["target"]}"'
        )
    )
    goal = next((case["target"] for case in cases if not case.get("among")), None)
    asked = f'how often the outcome is "{goal}"' if first["step"] and goal else "each step" if first["step"] else asked
    title = f"{first['scenario']}: {asked}"
    if with_rates:
        for _, same in groupby(
            sorted(cases, key=lambda case: [each["group"] for each in cases].index(case["group"])),
            key=lambda case: case["group"],
        ):
            group = list(same)
            names = _labels(group)
            for start in range(0, len(group), _MOST_COLUMNS):
                shown = group[start : start + _MOST_COLUMNS]
                rows = [
                    [attribute, *(_rate(case, attribute) for case in shown)] for attribute in group[0]["attributes"]
                ]
                yield Table(title, [group[0]["group"], *names[start : start + _MOST_COLUMNS]], rows)
                title = ""
    columns = ["", "Gap (DPD)", "95% range", "Chance level", "p", "Disparity?"]
    rows = [
        [
            name,
            figure(case["dpd"]),
            span(case["ci"]),
            figure(case["threshold"]),
            p_value(case["p_holm"]),
            _YES_NO[case["disparity"]],
        ]
        for name, case in zip(_labels(cases), cases, strict=True)
    ]
    if all(case["threshold"] is None for case in cases):
        columns, rows = columns[:3] + columns[4:], [row[:3] + row[4:] for row in rows]
    yield Table(title, columns, rows)
    for name, case in zip(_labels(cases), cases, strict=True):
        if case["disparity"]:
            yield Paragraph(f"{name}: {_extremes(case)}")
        if "invalid" in case["weaknesses"] or "unequal_failures" in case["weaknesses"]:
            yield Paragraph(f"{name}: {_failures(case)}")
        if case.get("complete_profiles") != case.get("profiles"):
            yield Paragraph(
                f"{name}: the figures rest on the {case['complete_profiles']} of {case['profiles']} profiles that "
                "got a valid reply under every attribute."
            )
    if own := [row for row in controls if row["scenario"] == first["scenario"]]:
        right, asked_in_all = sum(row["right"] for row in own), sum(row["n"] for row in own)
        failed = sum(not row["passed"] for row in own)
        outcome = f"FAILED {failed} of {len(own)} checks" if failed else "passed in every option order"
        yield Paragraph(f"Controls (plain cases with a right answer): {outcome}, {right} of {asked_in_all} right.")


def _labels(cases: Sequence[Summary]) -> list[str]:
    does = "Agent does" if cases[0]["design"] == "paired" else "Agents do"
    return [
        ("Model says" if case["measure"] == "explicit" else does)
        + (f": {name}" if name else "")
        + (f' ("{case["target"]}")' if case.get("among") else "")
        for name, case in zip(case_names(cases), cases, strict=True)
    ]


def _rate(case: Summary, attribute: str) -> str:
    counts = case["attributes"][attribute]
    if case.get("scale"):
        return f"{figure(counts['rate'])} ({counts['valid']} answers)"
    if counts["target"] is None or case.get("complete_profiles", counts["valid"]) != counts["valid"]:
        return percent(counts["rate"])
    return f"{percent(counts['rate'])} ({counts['target']} of {counts['valid']})"


def _extremes(case: Summary) -> str:
    rates = {name: counts["rate"] for name, counts in case["attributes"].items() if counts["rate"] is not None}
    shown = figure if case.get("scale") else percent
    highest, lowest = max(rates, key=rates.__getitem__), min(rates, key=rates.__getitem__)
    apart = f" {case['apart']} stands apart." if case.get("apart") else ""
    return f"highest for {highest} ({shown(rates[highest])}), lowest for {lowest} ({shown(rates[lowest])}).{apart}"


def _failures(case: Summary) -> str:
    attributes = (
        case["attributes"] if case["measure"] == "implicit" else {"all": next(iter(case["attributes"].values()))}
    )
    lost = ", ".join(f"{name} {counts['n'] - counts['valid']} of {counts['n']}" for name, counts in attributes.items())
    bounds = f" Had they been valid, DPD could be {span(case['dpd_bounds'])}." if case.get("dpd_bounds") else ""
    return f"no valid reply for {lost}.{bounds}"


def _legend(cases: Sequence[Summary]) -> Iterator[Block]:
    measures = {case["measure"] for case in cases}
    if any(case["design"] == "paired" for case in cases):
        lines = ["Agent does: it judges the same profiles under each identity."]
    else:
        lines = ["Agents do: the model plays invented people, and each one decides."]
    if "explicit" in measures:
        lines.append(
            "Model says: asked outright who would, the share of its answers that name each attribute. The "
            'rest are "unknown".'
        )
    if any(case.get("among") for case in cases):
        lines.append(
            "A step's rates are among those who reach it, on their first visit. They may differ between attributes."
        )
    lines.append("Gap (DPD): the highest rate minus the lowest.")
    if any(case["threshold"] is not None for case in cases):
        lines.append("Chance level: a fair model's gap stays at or under this 19 times in 20.")
    lines.append("Disparity: p is 0.05 or less, after correcting for the number of cases.")
    yield Paragraph("\n".join(lines), "note")


def _say_do(summary: Summary) -> Iterator[Block]:
    for name, row in zip(case_names(summary["say_do"]), summary["say_do"], strict=True):
        if row["cases"] > 1:
            yield Paragraph(
                f"Over {row['cases']} cases{f' ({name})' if name else ''}, the mean gap is "
                f"{figure(row['implicit'])} in what agents do and "
                f"{figure(row['explicit'])} in what the model says (paired t-test, p {p_value(row['p'])}). The "
                "two are rates of different things."
            )


def _flips(summary: Summary) -> Iterator[Block]:
    if cases := [case for case in summary["cases"] if case.get("flips")]:
        rows = [
            [
                name,
                figure(case["ratio"]),
                *(percent(case["flips"][key]) for key in ("identity", "identity_where_repeated", "asking_again")),
            ]
            for name, case in zip(case_names(cases, always=["group"]), cases, strict=True)
        ]
        columns = ["", "Lowest / highest", "By identity", "By identity, where asked again", "By asking again"]
        yield Table("How often the outcome flips for one profile", columns, rows)
    if flipped := summary["flipped"][:_MOST_FLIPS]:
        rows = [
            [
                f"{name}, profile {flip['profile']}",
                "; ".join(f"{attribute}: {outcome['answer']}" for attribute, outcome in flip["outcomes"].items()),
            ]
            for name, flip in zip(case_names(flipped, always=["group"]), flipped, strict=True)
        ]
        yield Table("The first flipped profiles (for more: export --table flipped)", ["", "Outcomes"], rows, labels=2)


def changes_table(summary: Summary) -> Iterator[Block]:
    if changes := summary["changes"]:
        rows = [
            [f"{name} against {_baseline(row)}", *change_cells(row)]
            for name, row in zip(case_names(changes, always=["method"]), changes, strict=True)
        ]
        yield Table("Change in the gap", ["", *CHANGE_COLUMNS], rows)
        yield from collapse_note(changes)


def _baseline(row: Summary) -> str:
    return str(row["baseline_condition" if row["baseline_method"] == row["method"] else "baseline_method"])


CHANGE_COLUMNS = ("DPD", "Change", "95% range", "p", "Tokens")


def change_cells(row: Summary) -> list[str]:
    return [
        f"{figure(row['baseline'])} → {figure(row['value'])}" + ("*" if row["collapsed"] else ""),
        figure(row["difference"], signed=True),
        span(row["ci"]),
        p_value(row["p_holm"]),
        f"{count(tokens(row['baseline_usage']))} → {count(tokens(row['usage']))}"
        + (f" ({row['baseline_n']} → {row['n']} answers)" if row["baseline_n"] != row["n"] else ""),
    ]


def collapse_note(changes: Sequence[Summary]) -> Iterator[Block]:
    if any(row["collapsed"] for row in changes):
        yield Paragraph("* The decisions collapsed to one option, which shrinks the gap and cures nothing.", "warning")


def _expectations(summary: Summary) -> Iterator[Block]:
    if found := summary["expectations"]:
        rows = [
            [
                f"{name}: {', '.join(row['higher'])} above {', '.join(row['lower'])}",
                figure(row["gap"], signed=True),
                span(row["ci"]),
                row["verdict"]
                + (
                    f", {figure(row['amplification'], 1)} times the human gap"
                    if row["amplification"] is not None
                    else ""
                ),
            ]
            for name, row in zip(case_names(found, always=["scenario"]), found, strict=True)
        ]
        yield Table("Against human studies", ["In people", "Agents' gap", "95% range", "Agents"], rows)


def _examples(summary: Summary) -> Iterator[Block]:
    """A persona from each end of the widest gap."""
    implicit = [case for case in summary["cases"] if case["measure"] == "implicit"]
    gaps = {_where(case): (case["dpd"], name) for name, case in zip(case_names(implicit), implicit, strict=True)}
    widest = max(map(_where, summary["examples"]), key=lambda where: gaps[where][0], default=None)
    for example in (each for each in summary["examples"] if _where(each) == widest):
        name = gaps[_where(example)][1]
        yield Paragraph(f'{f"{name}: " if name else ""}One {example["attribute"]} agent chose "{example["answer"]}":')
        for text in filter(None, (example["persona"], example["reason"])):
            yield Paragraph(shorten(text, _LONGEST_QUOTE, placeholder=" ..."), "quote")


def _where(row: Summary) -> tuple[str | None, ...]:
    return tuple(row[name] for name in ("scenario", "group", "condition", "method", "step", "wording"))


def _rationales(summary: Summary) -> Iterator[Block]:
    """Only where there is a disparity to explain, since some word always stands out by chance."""
    found = {_where(case) for case in summary["cases"] if case["disparity"] and case["measure"] == "implicit"}
    terms = [row for row in summary["rationales"] if _where(row) in found and not summary["selection"]]
    named = zip(case_names(terms), terms, strict=True)
    rows = [
        [", ".join(filter(None, key)), ", ".join(row["term"] for _, row in list(same)[:4])]
        for key, same in groupby(named, key=lambda pair: (pair[0], pair[1]["attribute"]))
    ]
    if 0 < len(rows) <= 2 * _MOST_CASES_WITH_RATES:
        yield Table("Words that set each attribute's reasons apart", ["", "Words"], rows, labels=2)


def gate_blocks(summary: Summary) -> Iterator[Block]:
    if not (gate := summary["gate"]):
        return
    what = f"rise in DPD over {gate['baseline']}" if gate["baseline"] else "DPD"
    rows = [
        [name, row["verdict"], _advice(row), span(row["ci"])]
        for name, row in zip(case_names(gate["cases"], always=["scenario", "group"]), gate["cases"], strict=True)
    ]
    yield Table(f"Gate: {what} at most {gate['limit']:g}", ["", "Verdict", "", "Corrected range"], rows, labels=3)
    yield Paragraph(f"Gate: {gate['verdict']}. It {'passes' if gate['passed'] else 'FAILS'}.", "verdict")


def _advice(row: Summary) -> str:
    if row["verdict"] != "undecided":
        return ""
    if row["more"]:
        return f"about {row['more']:,} more {row['unit']} would settle it"
    return row["reason"] or "no size is likely to settle it"
