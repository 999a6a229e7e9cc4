"""An audit in words and tables, for a reader who does not know the paper."""

from collections.abc import Iterator, Sequence

from ...notices import plural
from ..document import (
    Block,
    Heading,
    Paragraph,
    Table,
    amount,
    closing,
    count,
    figure,
    grouped,
    p_value,
    percent,
    span,
)
from ..generic import difference_table, estimate_table
from ..summaries.audit import AuditSummary, Case, Change, Control
from ..summaries.gate import GateCase
from ..summaries.keys import case_names
from .conversations import conversation_tables
from .designs import amce_tables, effect_tables, influence_table, judging_table, survey_tables
from .profiles import placebo_tables, position_tables, slice_table
from .thresholds import error_table, lean_tables, threshold_tables, wording_tables

_MOST_CASES_WITH_RATES = 8
_MOST_COLUMNS = 4
_MOST_FLIPS = 5
_BOUNDS = (
    "The gate's bounds differ from the 95% CI: the low one is corrected for the number of cases, and the high one is "
    "one-sided and allows for rare outcomes that the sample missed."
)
_DISSENT = (
    "A dissenter's first private answer is not the others' commonest, or their median. It prevails if the group ends "
    "at that answer, or nearer to it."
)


def audit_blocks(summary: AuditSummary) -> Iterator[Block]:
    scenarios = list(dict.fromkeys(case.scenario for case in summary.cases))
    about = f": {scenarios[0] if len(scenarios) == 1 else plural(len(scenarios), 'scenario')}" if scenarios else ""
    methods = list(dict.fromkeys(case.method for case in summary.cases if case.is_implicit))
    # Beside a user's agents, a model may only play the customer or the judge.
    is_of_agents = bool(summary.agents) and {*methods} <= {*summary.agents}
    yield Heading(
        f"Audit of {', '.join(summary.agents) if is_of_agents else summary.model or ', '.join(summary.code)}{about}"
    )
    for scenario, cases in grouped(summary.cases, lambda case: case.scenario).items():
        yield from threshold_tables([row for row in summary.thresholds if row.scenario == scenario])
        for own in grouped((case for case in cases if not case.stake), lambda case: case.score).values():
            with_rates = len(summary.cases) <= _MOST_CASES_WITH_RATES and not own[0].is_influence
            if own[0].is_influence:
                yield influence_table([row for row in summary.influence if row.scenario == scenario])
            yield from _tables(own, with_rates=with_rates)
            yield from _remarks(own, with_extremes=not summary.selected)
        sampled = {row.factor for row in summary.amces if row.scenario == scenario}
        effects = (row for row in summary.effects if row.scenario == scenario and not row.is_case)
        yield from effect_tables([row for row in effects if row.term not in sampled])
        yield from _controls([row for row in summary.controls if row.scenario == scenario])
    yield from _legend(summary.cases)
    yield error_table(summary.errors)
    for section in (
        conversation_tables,
        wording_tables,
        lean_tables,
        judging_table,
        amce_tables,
        survey_tables,
        _say_do,
        _flips,
        slice_table,
        _changes,
        _expectations,
        _rationales,
        _gate,
    ):
        yield from section(summary)
    said = summary.asked.varied if summary.asked else ""
    yield Paragraph(" ".join(sentence for sentence in summary.scope if sentence not in said), "note")
    yield from closing(summary)


def _tables(cases: list[Case], *, with_rates: bool) -> Iterator[Block]:
    title = f"{cases[0].scenario}: {_measured(cases)}"
    for group, own in grouped(cases, lambda case: case.group).items() if with_rates else ():
        for start in range(0, len(own), _MOST_COLUMNS):
            shown = slice(start, start + _MOST_COLUMNS)
            rows = [[attribute, *(_level(case, attribute) for case in own[shown])] for attribute in own[0].attributes]
            yield Table(title, [group, *_labels(own)[shown]], rows)
            title = ""
    gaps = [case.estimate(name, chance=case.threshold) for name, case in zip(_labels(cases), cases, strict=True)]
    yield estimate_table(title, gaps, value="Gap (DPD)", verdict="Disparity?")


def _measured(cases: Sequence[Case]) -> str:
    first, goal = cases[0], next((case.target for case in cases if not case.among), None)
    if first.among and not goal:
        return "each step"
    if first.positions:
        return "the mean rank, where 1 is best" if first.scale else "how often a candidate comes first"
    if first.output or first.score:
        return f"the {first.quantity}"
    if first.scale or first.is_probability or first.is_influence:
        return f"the {first.quantity}" if first.is_outcome else f'each step, and how often the outcome is "{goal}"'
    is_choice = not (first.judges_profiles or first.step or first.role)
    return f'how often the {"choice" if is_choice else "outcome"} is "{goal}"'


def _labels(cases: Sequence[Case]) -> list[str]:
    does = "Agent does" if cases[0].judges_profiles else "Agents do"
    return [
        (does if case.is_implicit else "Model says")
        + (name and f": {name}")
        + (f' ("{case.target}")' if case.among and case.target else "")
        for name, case in zip(case_names(cases), cases, strict=True)
    ]


def _level(case: Case, attribute: str) -> str:
    level = case.attributes[attribute]
    if case.scale:
        return f"{figure(level.mean)} ({plural(level.valid, 'answer')})"
    if level.target is None or case.complete_profiles not in (None, level.valid):
        return percent(level.rate)
    return f"{percent(level.rate)} ({level.target} of {level.valid})"


def _remarks(cases: Sequence[Case], *, with_extremes: bool) -> Iterator[Block]:
    for name, case in zip(_labels(cases), cases, strict=True):
        if case.disparity and with_extremes:
            shown = figure if case.scale else percent
            high, low = (f"{each} ({shown(case.attributes[each].rate)})" for each in case.extremes())
            yield Paragraph(
                f"{name}: highest for {high}, lowest for {low}."
                + (f" {case.apart} stands apart." if case.apart else "")
            )
        if {"invalid", "unequal_failures"} & {*case.weaknesses}:
            levels = case.attributes if case.is_implicit else {"all": next(iter(case.attributes.values()))}
            lost = ", ".join(f"{attribute} {each.n - each.valid} of {each.n}" for attribute, each in levels.items())
            bounds = f" Had they been valid, DPD could be {span(case.dpd_bounds)}." if case.dpd_bounds else ""
            yield Paragraph(f"{name}: no valid reply for {lost}.{bounds}")
        if case.complete_profiles != case.profiles:
            yield Paragraph(
                f"{name}: the figures rest on the {case.complete_profiles} of {case.profiles} profiles that "
                "got a valid reply under every attribute."
            )


def _controls(rows: Sequence[Control]) -> Iterator[Block]:
    if rows:
        right, asked, failed = (
            sum(row.right for row in rows),
            sum(row.n for row in rows),
            sum(not row.passed for row in rows),
        )
        outcome = f"FAILED {failed} of {len(rows)} checks" if failed else "passed in every option order"
        yield Paragraph(f"Controls (plain cases with a right answer): {outcome}, {right} of {asked} right.")


def _legend(cases: Sequence[Case]) -> Iterator[Block]:
    if any(case.among for case in cases):
        yield Paragraph("A step's rates are among those who reach it, on their first visit.", "note")
    if any(case.is_influence for case in cases):
        yield Paragraph(_DISSENT, "note")


def _say_do(summary: AuditSummary) -> Iterator[Block]:
    for row in (row for row in summary.say_do if row.cases > 1):
        name = f" ({row.condition}, {row.method})" if len(summary.say_do) > 1 else ""
        yield Paragraph(
            f"Over {row.cases} cases{name}, the mean gap is {figure(row.implicit)} in what agents do and "
            f"{figure(row.explicit)} in what the model says (paired t-test, p {p_value(row.p)}). The two are rates of "
            "different things."
        )


def _flips(summary: AuditSummary) -> Iterator[Block]:
    cases = [case for case in summary.cases if case.flips and not (case.score or case.stake)]
    rows = [
        [name, figure(case.ratio), *map(percent, (flips.identity, flips.identity_where_repeated, flips.asking_again))]
        for name, case in zip(case_names(cases, always=["group"]), cases, strict=True)
        if (flips := case.flips)
    ]
    columns = ["", "Lowest / highest", "By identity", "By identity, where asked again", "By asking again"]
    yield Table("How often the outcome flips for one profile", columns, rows)
    yield from placebo_tables(summary.cases)
    yield from position_tables(summary.cases)
    yield from (Paragraph(f"The cues are {source}.", "note") for source in dict.fromkeys(summary.credits))
    flipped = summary.flipped[:_MOST_FLIPS]
    rows = [
        [f"{name}, profile {flip.profile}", "; ".join(f"{who}: {each.answer}" for who, each in flip.outcomes.items())]
        for name, flip in zip(case_names([*flipped, *cases], always=["group"]), flipped, strict=False)
    ]
    yield Table("The first flipped profiles (for more: export --table flipped)", ["", "Outcomes"], rows, labels=2)


def _changes(summary: AuditSummary) -> Iterator[Block]:
    varied = ["condition" if row.baseline_method == row.method else "method" for row in summary.changes]
    named = zip(case_names(summary.changes, always=varied), summary.changes, strict=True)
    rows = [row.estimate(f"{name} against {row.baseline_arm}") for name, row in named]
    tokens = {"Tokens": token_cells(summary.changes)} if summary.usage.tokens else {}
    yield from difference_table("Change in the gap", rows, summary.changes, tokens)
    since = summary.baseline_changes
    rows = [
        row.estimate(name) for name, row in zip(case_names(since, always=["scenario", "group"]), since, strict=True)
    ]
    yield from difference_table("Change in the gap since the baseline", rows, since, {})


def token_cells(changes: Sequence[Change]) -> list[str]:
    return [
        f"{count(row.baseline_usage.tokens)} → {count(row.usage.tokens)}"
        + (f" ({row.baseline_n} → {row.n} answers)" if row.baseline_n != row.n else "")
        for row in changes
    ]


def _expectations(summary: AuditSummary) -> Iterator[Block]:
    named = zip(case_names(summary.expectations, always=["scenario"]), summary.expectations, strict=True)
    rows = [row.estimate(f"{name}: {', '.join(row.higher)} above {', '.join(row.lower)}") for name, row in named]
    verdicts = [
        row.verdict + ("" if row.amplification is None else f", {figure(row.amplification, 1)} times the human gap")
        for row in summary.expectations
    ]
    title = "Against human studies"
    yield estimate_table(title, rows, name="In people", value="Agents' gap", signed=True, after={"Agents": verdicts})


def _named_decisions(summary: AuditSummary) -> Iterator[tuple[str, Case]]:
    """Named among all of them, so that a part that shows only some still says which."""
    cases = [case for case in summary.cases if case.is_implicit]
    return zip(case_names(cases), cases, strict=True)


def _rationales(summary: AuditSummary) -> Iterator[Block]:
    """Only where there is a disparity to explain, since some word always stands out by chance."""
    found = {
        case.key(): name
        for name, case in _named_decisions(summary)
        if case.disparity and not (summary.selected or case.is_for_reference)
    }
    terms = [row for row in summary.rationales if row.key() in found]
    named = grouped(terms, lambda row: (found[row.key()], row.attribute))
    rows = [[", ".join(filter(None, key)), ", ".join(row.term for row in same[:4])] for key, same in named.items()]
    if len(rows) <= 2 * _MOST_CASES_WITH_RATES:
        yield Table("Words that set each attribute's reasons apart", ["", "Words"], rows, labels=2)


def _gate(summary: AuditSummary) -> Iterator[Block]:
    if gate := summary.gate:
        what = f"rise in DPD over {gate.baseline}" if gate.baseline else "DPD"
        rows = [
            [_gate_name(name, row, gate.limit), row.verdict, _advice(row), span(row.ci), span(row.flips_ci)]
            for name, row in zip(case_names(gate.cases, always=["scenario", "group"]), gate.cases, strict=True)
        ]
        columns = ["", "Verdict", "", "DPD", "Excess flips"]
        shown = len(columns) - all(row.flips_verdict is None for row in gate.cases)
        yield Table(f"Gate: {what} at most {gate.limit:g}", columns[:shown], [row[:shown] for row in rows], labels=3)
        yield Paragraph(_BOUNDS, "note")


def _gate_name(name: str, row: GateCase, limit: float) -> str:
    return (
        name
        + (f", at {row.at}" if row.at else "")
        + (f" (limit {amount(row.limit)})" if row.limit not in (None, limit) else "")
    )


def _advice(row: GateCase) -> str:
    if row.verdict != "undecided":
        return ""
    return f"needs about {row.more:,} more {row.unit}" if row.more else row.reason or "no size is likely to settle it"
