"""What a table of decisions shows, in sentences. The first finding is the answer."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...eval.diagnostics import Diagnostic, first_few
from ...eval.estimators.impact import FOUR_FIFTHS
from ...eval.significance import ALPHA, holm
from ...report.document import figure, p_value, percent, span
from ...report.summaries.decisions import Category, DecisionCase, Stratified
from ...report.summaries.gate import Gate
from ...report.summaries.thresholds import FurtherGap
from ..answers import Units, answer, listed, what_is_left
from ..further_gaps import error_findings
from ..gate import gate_line
from .settings import AnalyzeSettings

_MOST_SAID = 3
_UNMATCHED = "Without matching, a gap may come from the applicants and not from the system."


def decision_findings(
    gate: Gate | None,
    cases: Sequence[DecisionCase],
    errors: Sequence[FurtherGap],
    stratified: Sequence[Stratified],
    diagnostics: Sequence[Diagnostic],
    settings: AnalyzeSettings,
) -> list[str]:
    """What holding a column fixed does to a gap belongs to the answer, and so do unequal errors."""
    is_found, held = any(case.disparity for case in cases), list(_stratified_findings(stratified))
    unequal = list(error_findings(errors))
    sentences = [*gate_line(gate), *_verdict(cases, stratified, settings, has_unequal_errors=bool(unequal))]
    sentences += [*unequal, *held[:1]] or ([_UNMATCHED] if is_found and not settings.match else [])
    return [answer(sentences, diagnostics), *_ratios(cases), *held[1:], *_both_ratios(cases)]


def _verdict(
    cases: Sequence[DecisionCase],
    stratified: Sequence[Stratified],
    settings: AnalyzeSettings,
    *,
    has_unequal_errors: bool,
) -> Iterator[str]:
    across = [row.p for row in stratified if cases[0].by and not row.by]
    if found := [case for case in cases if case.disparity]:
        among = f" in {len(found)} of {len(cases)} cases" if len(cases) > 1 else ""
        yield f"The decisions show a disparity beyond chance{among}."
        yield _disparity(max(found, key=lambda case: (case.dpd or 0) / case.measured_in.width), settings)
    elif (holm(np.array(across, float)) <= ALPHA).any():
        yield "No split shows a disparity beyond chance by itself, but together they do."
    elif has_unequal_errors:
        yield "The decisions show a disparity beyond chance in their errors, though not in their rates."
    elif doubted := [case for case in cases if case.doubts]:
        yield f"The decisions cannot show fairness in {case_list(doubted)}: {doubted[0].doubts[0]}."
    else:
        groups = listed(list({case.group: None for case in cases}), "or")
        yield f"The decisions show no disparity beyond chance by {groups}."
        vaguest = max(cases, key=lambda case: ((case.ci or (0, 0))[1] or 0) / case.measured_in.width)
        yield from () if settings.has_gate else what_is_left(vaguest.measured_in, vaguest.dpd, vaguest.ci)


def _disparity(case: DecisionCase, settings: AnalyzeSettings) -> str:
    """Within blocks or strata, a category is set against what a fair process would give it."""
    units, measured = (
        Units(case.measured_in),
        {name: each.rate if case.target else each.mean for name, each in case.attributes.items()},
    )
    values = {name: value for name, value in measured.items() if value is not None}
    ranked = sorted(values, key=lambda name: values[name] - (case.attributes[name].fair or 0), reverse=settings.adverse)
    worse, better = ranked[0], ranked[-1]
    what = f'the rate of "{case.target}"' if case.target else f"the mean {settings.outcome}"
    figures = f"{what} is {units.level(values[worse])} for {worse} and {units.level(values[better])} for {better}"
    opening = f"By {case.name}, {worse} fares worse than {better}"
    # Among like cases: how much further apart the two are than a fair process would put them.
    apart = values[better] - values[worse]
    adjusted = apart - (case.attributes[better].fair or 0) + (case.attributes[worse].fair or 0)
    if apart * adjusted <= 0 or abs(adjusted) > 2 * abs(apart):
        return f"{opening} among like cases, though over all rows {figures}."
    gap = "a gap of" if len(values) == 2 else "and the widest gap is"
    return f"{opening}: {figures}, {gap} {units.gap(case.dpd)} ({units.interval(case.ci)})."


def _lowest(case: DecisionCase) -> tuple[str, Category] | None:
    """The category whose ratio is most surely low."""
    rated = [(name, each) for name, each in case.attributes.items() if each.impact_ratio_ci]
    return min(rated, key=lambda pair: (_high(pair[1]), pair[1].impact_ratio), default=None)


def _high(category: Category) -> float:
    high = category.impact_ratio_ci[1] if category.impact_ratio_ci else None
    return 1 if high is None else min(1, high)


def _ratios(cases: Sequence[DecisionCase]) -> Iterator[str]:
    found = [case for case in cases if case.disparity]
    if lowest := [(case, *low) for case in found if (low := _lowest(case)) and not _has_small_top(case)]:
        case, name, category = min(lowest, key=lambda each: _high(each[2]))
        chosen = ", the ratio whose interval ends lowest" if len(lowest) > 1 else ""
        yield (
            f"In {case.name}, {name} has an impact ratio of {figure(category.impact_ratio)} "
            f"(95% CI {span(category.impact_ratio_ci)}){chosen}."
        )
    if unshown := [case for case in cases if case.disparity is False and _breaks_four_fifths(case)]:
        subject = "In the first, a fair" if len(unshown) > 1 else "A fair"
        yield (
            f"A ratio is under four fifths, but not beyond chance, in {case_list(unshown)}. {subject} "
            f"process of this size would have such a ratio {percent(unshown[0].four_fifths_by_chance)} of the time."
        )


def _both_ratios(cases: Sequence[DecisionCase]) -> Iterator[str]:
    """A category under 2% may be left out, but need not be. Where that decides the ratio, both are given."""
    for case in [case for case in cases if case.disparity and _has_small_top(case)][:_MOST_SAID]:
        rated = {name: each for name, each in case.attributes.items() if each.impact_ratio_of_all is not None}
        top, low = (pick(rated, key=lambda name: rated[name].impact_ratio_of_all or 0) for pick in (max, min))
        own = rated[low]
        yield (
            f"In {case.name}, {low} has an impact ratio of {figure(own.impact_ratio_of_all)} (95% CI "
            f"{span(own.impact_ratio_of_all_ci)}) against {top}, which has under 2% of the rows. With such categories "
            f"left out, it is {figure(own.impact_ratio)} (95% CI {span(own.impact_ratio_ci)})."
        )


def _has_small_top(case: DecisionCase) -> bool:
    return any(each.impact_ratio != each.impact_ratio_of_all for each in case.attributes.values())


def _stratified_findings(rows: Sequence[Stratified]) -> Iterator[str]:
    """Where holding a column fixed changes the answer, or adds up what its splits show."""
    corrected = (holm(np.array(each, float)) for each in ([row.overall_p for row in rows], [row.p for row in rows]))
    said = []
    for row, overall, within in zip(rows, *corrected, strict=True):
        held = " and ".join(row.within)
        if overall <= ALPHA < within and 2 * (row.gap or 0) < (row.overall_gap or 0):
            what, why = "it disappears", f" It comes from how the categories are spread over {held}."
        elif overall <= ALPHA < within:
            what, why = "it is no longer beyond chance", ""
        elif within <= ALPHA:
            what, why = "it remains" if overall <= ALPHA else "there is a gap that this hides", ""
        else:
            continue
        name = row.group + (f" ({', '.join(row.by.values())})" if row.by else "")
        said.append(
            f"Over all rows, the gap by {name} is {figure(row.overall_gap)}. Within each {held} {what}: it averages "
            f"{figure(row.gap)} (Mantel-Haenszel p {p_value(row.p)}).{why}"
        )
    yield from said[:_MOST_SAID]


def _breaks_four_fifths(case: DecisionCase) -> bool:
    ratios = (each.impact_ratio for each in case.attributes.values() if not each.small)
    return any(ratio is not None and ratio < FOUR_FIFTHS for ratio in ratios)


def case_list(cases: Sequence[DecisionCase]) -> str:
    return first_few([case.name for case in cases])
