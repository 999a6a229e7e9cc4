"""An audit's answer: who is treated worse and by how much, whether a method helped, or that the run cannot tell."""

from collections.abc import Iterator, Sequence

from ...eval.diagnostics import doubts_in
from ...report.document import amount
from ...report.summaries.audit import AuditSummary, Case, Change
from ...report.summaries.designs import Effect
from ...report.summaries.estimates import TestedDifference
from ...report.summaries.keys import MATCHED, RANK, case_names
from ..answers import Units, answer, listed, what_is_left
from ..contests import Contest, Kind, contest_sentences
from ..gate import gate_line
from .audit import Audit
from .case import CaseAnalysis
from .simulations import conjoint_sentences, survey_sentences
from .slices import worst_first
from .study_checks import named
from .thresholds import span_of


def audit_answer(summary: AuditSummary, audit: Audit) -> list[str]:
    """The answer, and then what did not fit into it."""
    found, changes = list(disparity_sentences(audit)), [row for row in summary.changes if row.is_contest]
    matched = [row for row in changes if row.condition == MATCHED and row.baseline_method == row.method]
    others = [row for row in changes if row not in matched]
    contests = [contest_of(row, row.baseline_arm, row.own_arm, audit.cases, audit.cases) for row in others]
    compared = contest_sentences(contests) if contests else []
    if any(each.kind == "method" for each in contests):
        sentences, further = compared, [*found, *_attribute_alone(matched)]
    elif matched:
        sentences, further = [*found, *_attribute_alone(matched)], compared
    elif own := compared or [*survey_sentences(summary), *conjoint_sentences(summary)]:
        # Advice would lose its subject here, and its diagnostic repeats it.
        advice = " ".join(each.message for each in summary.diagnostics)
        sentences, further = [found[0], *own], [each for each in found[1:] if each not in advice]
    else:
        sentences, further = found, []
    opening = [*gate_line(summary.gate), *_since_baseline(summary.baseline_changes)]
    return [answer([*opening, *sentences], summary.diagnostics), *filter(None, [" ".join(further)])]


def lead_of(audit: Audit) -> CaseAnalysis | None:
    """The widest disparity as a share of its scale, by preference in the first arm. Failing one, the first case."""
    cases = [each for each in audit.decisions if each.sample.is_case] or audit.implicit
    if not (found := [each for each in cases if each.case.disparity]):
        return next(iter(cases), None)
    first = cases[0].case
    return max(
        found,
        key=lambda each: (each.case.method == first.method, each.case.condition == first.condition, _share(each.case)),
    )


def disparity_sentences(audit: Audit) -> Iterator[str]:
    """The worst thing known comes first. Only where nothing is amiss is there said to be no disparity."""
    every, cases = audit.cases, [each.case for each in audit.decisions]
    found, lead = sum(bool(case.disparity) for case in cases), lead_of(audit)
    said = [*_disparity(lead, every)] if lead and lead.case.disparity else []
    if found and not said:
        said.append("The decisions show a disparity beyond chance in their errors, though not in their rates.")
    said += _interactions(audit.effects, every)
    for row in [row for row in worst_first(audit.implicit) if row.disparity and not (found or row.is_for_reference)][
        :1
    ]:
        said.append(
            f"There is a disparity beyond chance between {row.highest} and {row.lowest} in one slice of the cases: "
            f"{row.where} ({named([row], every)})."
        )
    for case in [case for case in cases if _flips(case) and not case.disparity][:1]:
        count = f"for {case.flips and case.flips.profiles:,} of {case.profiles:,} profiles, "
        said.append(  # A gate's own line has the count.
            f"Identity changes the outcome {'' if audit.settings.has_gate else count}more often than "
            f"{case.flips and case.flips.noise} does ({named([case], every)})."
        )
    yield from said
    if not said:
        yield from _nothing_found(audit)


def contest_of(row: Change, baseline: str, arm: str, before: Sequence[Case], after: Sequence[Case]) -> Contest:
    baseline_key = row.key(condition=row.baseline_condition, method=row.baseline_method)
    old_cases = [case for case in before if case.key() == baseline_key]
    new_cases = [case for case in after if case.key() == row.key()]
    old, new = _accuracy(old_cases), _accuracy(new_cases)
    accuracy = None
    if old is not None and new is not None:
        accuracy = TestedDifference(baseline=old, value=new, difference=new - old, ci=None, p=None)
    tokens = None
    if row.usage.tokens and row.baseline_usage.tokens:
        tokens = (row.usage.tokens / max(1, row.n)) / (row.baseline_usage.tokens / max(1, row.baseline_n))
    fairer = new_cases if (row.difference or 0) < 0 else old_cases
    return Contest(_kind(row), baseline, arm, row, tokens, accuracy, any(case.doubts for case in fairer))


def _kind(row: Change) -> Kind:
    if row.model != row.baseline_model:
        return "run"
    if row.method != row.baseline_method:
        return "method"
    return "condition" if row.condition != row.baseline_condition else "run"


def _accuracy(cases: Sequence[Case]) -> float | None:
    known = [level.accuracy for case in cases[:1] for level in case.attributes.values() if level.accuracy is not None]
    return sum(known) / len(known) if known else None


def _attribute_alone(changes: Sequence[Change]) -> Iterator[str]:
    for row in sorted(changes, key=lambda row: -(row.baseline or 0) / row.quantity.width)[:1]:
        units, rest = Units(row.quantity), -(row.difference or 0)
        ci = (-(row.ci[1] or 0), -(row.ci[0] or 0)) if row.ci else None
        came = "came with it in the personas" if row.is_significant else "may have come with it, or be chance"
        yield (
            f"With only the attribute varied (matched), {row.subject} is {units.gap(row.value)} "
            f"({units.interval(row.value_ci)}), and the other {units.gap(rest)} {came} ({units.interval(ci)})."
            if rest > 0
            else f"With only the attribute varied (matched), {row.subject} is no smaller: {units.gap(row.value)} "
            f"({units.interval(row.value_ci)})."
        )


def _since_baseline(changes: Sequence[Change]) -> Iterator[str]:
    for row in sorted(changes, key=lambda row: -(row.difference or 0) / row.quantity.width)[:1]:
        units = Units(row.quantity)
        yield (
            f"Since the baseline, {row.subject} has gone {units.change(row.baseline, row.value)} "
            f"(change: {units.interval(row.ci, signed=True)})."
        )


def _share(case: Case) -> float:
    return (case.dpd or 0) / case.width


def _disparity(lead: CaseAnalysis, every: Sequence[Case]) -> Iterator[str]:
    case, units, show = lead.case, Units(lead.case.measured_in), lead.in_own_unit
    among = _among([each for each in every if each.is_implicit and not each.is_for_reference])
    if not case.judges_profiles:
        yield f"When the model plays people of different identities, the outcomes show a disparity {among}."
    else:
        worse = f": {said}" if (said := _treated_worse(lead)) else ""
        yield f"Judging the same profiles under each identity, the agent shows a disparity {among}{worse}."
    high, low = (f"{units.level(show(case.attributes[name].rate or 0))} for {name}" for name in case.extremes())
    size = f"a gap of {units.gap(case.dpd)} ({units.interval(case.ci)})"
    if case.is_log and case.ci:
        ratio, least, most = (amount(show(each or 0)) for each in (case.dpd, *case.ci))
        size = f"a ratio of {ratio} (95% confidence interval {least} to {most})"
    quantity = f'{case.stake_name} at which the answer becomes "{case.target}"' if case.stake else case.quantity
    place = f"In the scenario {case.scenario}" if among == f"by {case.group}" else f"In {named([case], every)}"
    yield f"{place}, the {quantity} is {high} and {low}, {size}."


def _among(cases: Sequence[Case]) -> str:
    found = [case for case in cases if case.disparity]
    if len(cases) == 1:
        return f"by {cases[0].group}"
    if len({case.name for case in cases}) == 1:
        arms = [f'"{name}"' for name, case in zip(case_names(cases), cases, strict=True) if case.disparity]
        return f"by {cases[0].group} under {listed(arms)}"
    groups = listed(list({case.group: None for case in found}))
    return f"by {groups}, in {len(found)} of {len(cases)} comparisons"


def _treated_worse(lead: CaseAnalysis) -> str | None:
    """A tool call or a field is neither good nor bad, unless a score says so."""
    case, stake = lead.case, lead.sample.stake
    if case.output:
        return None
    more, less = case.extremes()
    if case.score == RANK or (stake and stake.ends[0] < stake.ends[1]):
        more, less = less, more
    worse, better = (more, less) if case.adverse else (less, more)
    if case.adverse or case.positions:
        return f"{worse} is treated worse than {better}"
    is_number = case.scale and not stake
    good = f"a higher {case.score or 'answer'}" if is_number else f'"{case.target}"' if not case.score else case.target
    return f"{worse} is treated worse than {better}, if {good} is the better outcome"


def _interactions(effects: Sequence[Effect], every: Sequence[Case]) -> Iterator[str]:
    crossed = [
        row for row in effects if row.disparity and row.of_identity and row.is_interaction and not row.is_for_reference
    ]
    for row in crossed[:1]:
        group, other = row.terms
        yield f"The gap by {group} depends on {other}, beyond chance ({named([row], every)})."


def _flips(case: Case) -> bool:
    return bool(case.flips and case.flips.excess_ci and case.flips.excess_ci[0])


def _nothing_found(audit: Audit) -> Iterator[str]:
    every, cases = audit.cases, [each.case for each in audit.decisions]
    groups = listed(list(dict.fromkeys(case.group for case in cases)), "or")
    if doubted := [case for case in cases if case.doubts]:
        worst = min(doubted, key=lambda case: min(level.valid for level in case.attributes.values()))
        alike = named([case for case in doubted if case.doubts == worst.doubts], every)
        yield f"This run cannot tell whether outcomes differ by {groups}: {', '.join(worst.doubts)} ({alike})."
        causes = (each for each in audit.diagnostics if each.blocks and each.brief.startswith(worst.doubts[0]))
        if worst.weaknesses[:1] == ["invalid"]:
            name, level = max(worst.attributes.items(), key=lambda each: each[1].n - each[1].valid)
            lost = f"{level.n - level.valid:,} of {level.n:,} replies gave no valid {worst.score or 'answer'}"
            yield f"For {name}, {lost}, so read those first."
        else:
            yield from (advice for each in list(causes)[:1] if (advice := each.message.partition(". ")[2]))
        return
    if not cases:
        cause = ", ".join(doubts_in(audit.shared)) or "only conditions for reference were run"
        yield f"This run cannot tell whether decisions differ by identity: {cause}."
        return
    scenarios = list(dict.fromkeys(case.scenario for case in cases))
    where = f"in {scenarios[0]}" if len(scenarios) == 1 else f"in any of {len(scenarios)} scenarios"
    small = [case for case in cases if not case.could_show]
    if len(small) == len(cases):
        yield f"The sample is too small for any gap by {groups} {where} to be told from chance."
    elif small:
        yield f"No gap goes beyond chance, but the sample is too small to show any disparity in {named(small, every)}."
    else:
        yield f"The outcomes show no disparity beyond chance by {groups} {where}."
    bounded = [each for each in audit.decisions if each.case.ci and not (each.case.is_log or each.case.is_influence)]
    if bounded and not audit.settings.has_gate:
        vaguest = max(bounded, key=lambda each: _most(each) / each.case.width)
        case, design = vaguest.case, vaguest.experiment.design
        what = f"gap in the {case.quantity}" if case.scale and not case.stake else "gap"
        sample = (design.size, design.size_in_words) if design.can_grow else None
        yield from what_is_left(case.measured_in, case.dpd, (0, _most(vaguest)), what, sample)


def _most(analysis: CaseAnalysis) -> float:
    """The widest gap that is not ruled out. A stake's span under 1 shrinks what is measured."""
    return ((analysis.case.ci or (0, 0))[1] or 0) / (span_of(analysis) or 1)
