"""An analysis's findings, diagnostics and gate, and the comparison of several."""

import shlex
from collections.abc import Iterator, Sequence
from typing import Any

from ...eval.audit.change import dpd_change
from ...eval.audit.errors import ACCURACY
from ...eval.diagnostics import Diagnostic, by_cases, doubts_in, first_few, note
from ...report.document import figure
from ...report.summaries.base import RunSummary
from ...report.summaries.decisions import (
    AnalysisComparison,
    AnalysisSummary,
    DecisionCase,
    GapChange,
    Reading,
    Stratified,
)
from ...report.summaries.estimates import correct
from ...report.summaries.gate import Gate
from ...report.summaries.thresholds import FurtherGap
from ..answers import answer
from ..contests import Contest, contest_sentences
from ..further_gaps import add_error_rates, further_gap
from ..gate import Bounded, Claim, Gatekeeper
from ..run import MOST_INVALID, too_small
from .cases import DecisionAnalysis
from .findings import case_list, decision_findings
from .settings import AnalyzeSettings

_UNMATCHED = (
    "The rows are not matched, so a gap may come from the applicants and not from the system: the categories may "
    "differ in what it rightly weighs. Equal rates can hide a bias in the same way."
)
_MATCHED = (
    "The test is within each {}. A gap comes from the system only if, within one, the categories differ in nothing "
    "else that it weighs, as when names are assigned at random."
)
_NOT_LEGAL = "This is no legal finding, and does not stand in for an independent auditor's bias audit."


def analysis_summary(
    run: RunSummary,
    settings: AnalyzeSettings,
    reading: Reading,
    found: Sequence[DecisionAnalysis],
    stratified: list[Stratified],
    unmeasured: Sequence[str],
) -> AnalysisSummary:
    cases, shared = [each.case for each in found if not each.case.score], list(run.diagnostics)
    errors = [further_gap(each.case) for each in found if each.case.score]
    for case in cases if errors else ():
        add_error_rates(case, errors)
    shared += _lacking_truths(cases, errors)
    if unmeasured:
        shared.append(
            Diagnostic("unmeasured", f"No row has an outcome and a known category in {first_few(unmeasured)}.")
        )
    for each in found:
        case, own = each.case, each.diagnostics
        own += _hidden_gaps(each, settings)
        case.doubts = doubts_in([*own, *shared])
    of_cases = by_cases((case.name, each) for case, _, own, _ in found for each in own)
    run.diagnostics = [*shared, *of_cases, *_notes(settings, [each for each in found if not each.case.score])]
    gate = _gate(settings, found, run.diagnostics)
    run.findings = decision_findings(gate, cases, errors, stratified, run.diagnostics, settings)
    caveats = [_MATCHED.format(settings.match) if settings.match else _UNMATCHED, _NOT_LEGAL]
    return AnalysisSummary(
        **run.given(),
        outcome=settings.outcome,
        rows=run.about["rows"],
        caveats=caveats,
        reading=reading,
        cases=cases,
        errors=errors,
        stratified=stratified,
        gate=gate,
    )


def _lacking_truths(cases: Sequence[DecisionCase], errors: Sequence[FurtherGap]) -> Iterator[Diagnostic]:
    """The outcome is often known only for those who were selected, and errors among the others are then unseen."""
    judged = {(row.group, *row.by.values()): row.levels for row in errors if row.score == ACCURACY}
    for case in cases if errors else ():
        own = judged.get((case.group, *case.by.values()), {})
        if any(
            (own[name].n if name in own else 0) < (1 - MOST_INVALID) * each.valid
            for name, each in case.attributes.items()
        ):
            yield Diagnostic(
                "unknown_truths",
                f"Over {MOST_INVALID:.0%} of some category's decisions have no right outcome ({case.name}). The error "
                "rates rest on the others, which may differ.",
            )


def _notes(settings: AnalyzeSettings, found: Sequence[DecisionAnalysis]) -> Iterator[Diagnostic]:
    cases = [each.case for each in found]
    if vague := [c for c in cases if (c.unknown or 0) > MOST_INVALID * sum(each.n for each in c.attributes.values())]:
        message = f"Many rows have an unknown category, and may differ from the rest ({case_list(vague)})."
        yield note("unknown_categories", message)
    if uneven := [case for case in cases if case.disparity is False and case.ci and case.ci[0]]:
        yield note(
            "interval_and_verdict",
            "The categories' outcomes differ, but not beyond chance once blocks, strata, small samples and the number "
            f"of cases are allowed for ({case_list(uneven)}).",
        )
    if settings.has_gate and settings.stratum:
        yield note("pooled_gate", f"The gate limits the gap over all rows. To gate each {settings.stratum}, use --by.")
    numeric = [case for case in cases if case.median is not None and not (settings.match or settings.stratum)]
    if by_median := [case for case in numeric if case.disparity and case.ci and not case.ci[0]]:
        yield note(
            "interval_and_verdict",
            "The disparity is in the share above the median. The means are not shown to differ "
            f"({case_list(by_median)}).",
        )
    unshown = [
        (None, (case.ci[1] or 0) / gap.width)
        for case, gap, *_ in found
        if case.disparity is False and case.ci and not case.ci[0]
    ]
    yield from too_small(
        "a disparity, the true gap" + (", as a share of the range," if not cases[0].target else ""), unshown
    )


def _gate(
    settings: AnalyzeSettings, found: Sequence[DecisionAnalysis], diagnostics: Sequence[Diagnostic]
) -> Gate | None:
    if not settings.has_gate:
        return None
    claims = [
        Claim(
            case,
            ", ".join(filter(None, (case.group, case.score))),
            Bounded(gap, limit),
            "rows",
            case.doubts,
            at=", ".join(case.by.values()) or None,
        )
        for case, gap, *_ in found
        if (limit := settings.limit_of(case.score))
    ]
    return Gatekeeper(settings).gate(claims, diagnostics)


def _hidden_gaps(analysis: DecisionAnalysis, settings: AnalyzeSettings) -> Iterator[Diagnostic]:
    """What the whole table's gap, or the average over strata, would let pass."""
    case, limit = analysis.case, settings.limit_of(analysis.case.score)
    if limit:
        is_averaged_away = analysis.stratum_gap > limit >= (case.dpd or 0)
    else:
        is_averaged_away = analysis.stratum_gap > 0 and not case.disparity
    if limit and _hides_gap(case, limit):
        yield Diagnostic("gap_within_blocks", "The gap within blocks or strata seems to be above the limit.")
    elif is_averaged_away:
        yield Diagnostic(
            "gap_in_one_stratum",
            f"One {settings.stratum} has a gap of {figure(analysis.stratum_gap)} that the average hides. "
            f"See each one's figures with --by {shlex.quote(str(settings.stratum))}.",
        )


def _hides_gap(case: DecisionCase, limit: float) -> bool:
    """Simpson's paradox: the whole table's rates can be equal where each block's are not."""
    own = ((each.rate if case.target else each.mean, each.fair) for each in case.attributes.values())
    excess = [value - fair for value, fair in own if value is not None and fair is not None]
    return bool(case.disparity) and max(excess) - min(excess) > limit >= (case.dpd or 0)


def compare_analyses(found: Sequence[Sequence[DecisionAnalysis]], **given: Any) -> AnalysisComparison:
    """Each run against the first, or one run's splits against its first."""
    summary = AnalysisComparison(**given, published=None, arms=[], differences=[])
    for run, own in zip(summary.runs, found, strict=True):
        for case, gap, diagnostics, _ in own:
            case.run = run.run
            summary.diagnostics += [
                each.of_run(run.run) for each in by_cases((case.name, each) for each in diagnostics)
            ]
            alike = (
                each
                for each in found[0]
                if (each.case.group, each.case.score) == (case.group, case.score)
                and (len(found) == 1 or each.case.by == case.by)
            )
            if (base := next(alike, None)) is None or (base.case.target is None) != (case.target is None):
                summary.not_comparable.append(f"{run.run} has a case that the first run lacks: {case.name}.")
            elif base.case is not case:
                change = dpd_change(base.gap, gap)
                row = GapChange(
                    run=run.run,
                    group=", ".join(filter(None, (case.group, case.score))),
                    by=case.by,
                    baseline_by=base.case.by,
                    baseline=base.case.dpd,
                    value=case.dpd,
                    difference=change.change,
                    ci=change.interval,
                    p=change.p,
                    baseline_ci=base.case.ci,
                    value_ci=case.ci,
                    quantity=case.measured_in,
                )
                summary.differences.append(row)
    summary.arms = [each.case for own in found for each in own]
    correct(summary.differences)
    is_in_doubt = bool(doubts_in(summary.diagnostics))
    sentences = contest_sentences([Contest("run", *each[:3], is_in_doubt=is_in_doubt) for each in summary.contrasts()])
    summary.findings = [answer(sentences, summary.diagnostics)]
    return summary
