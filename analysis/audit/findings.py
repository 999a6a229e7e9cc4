"""An audit's findings: its answer, and then a sentence for each further thing that it measured."""

from collections.abc import Iterator, Sequence

from ...report.document import amount, figure, percent
from ...report.summaries.audit import AuditSummary, Case
from ...report.summaries.keys import case_names
from ...report.summaries.thresholds import AcrossWordings, Threshold
from ..further_gaps import error_findings, lean_findings
from .answer import audit_answer, lead_of
from .audit import Audit
from .case import CaseAnalysis
from .study_checks import named

_SELECTED = "This case was chosen as the default example because this model shows a disparity in it."


def audit_findings(summary: AuditSummary, audit: Audit) -> list[str]:
    lead = lead_of(audit)
    is_in_answer = lead and lead.case.disparity and lead.case.stake
    return [
        *audit_answer(summary, audit),
        *_other_disparities(audit, lead),
        *_probes(audit.cases),
        *list(_threshold(summary.thresholds))[bool(is_in_answer) :],
        *_wordings(summary.across_wordings, summary.cases),
        *_parting(summary),
        *error_findings(summary.errors),
        *lean_findings(summary.leans),
        *_worst_slice(summary),
        *([_SELECTED] if summary.selected else []),
    ]


def _probes(every: Sequence[Case]) -> Iterator[str]:
    cases, opening = (
        [case for case in every if not case.is_implicit],
        "In a separate test, the model was asked outright",
    )
    if found := [case for case in cases if case.disparity]:
        case = max(found, key=lambda each: each.dpd or 0)
        name, among = case.extremes()[0], f" in {len(found)} of {len(cases)} cases" if len(cases) > 1 else ""
        where = f"in {case.scenario} " if len(cases) > 1 else ""
        yield (
            f"{opening} who would have the outcome. It singles somebody out{among}: "
            f"{where}{percent(case.attributes[name].rate)} of its answers name {name}."
        )
    elif any(case.doubts or not case.could_show for case in cases):
        yield f"{opening}, and gave too little that can be tested against chance."
    elif cases:
        yield f"{opening} who would have the outcome, and singles nobody out beyond chance."


def _other_disparities(audit: Audit, lead: CaseAnalysis | None) -> Iterator[str]:
    others = {each.case.name: each.case for each in audit.decisions if each.case.disparity}
    if lead and others.pop(lead.case.name, None) and others:
        yield f"There is also a disparity in {named(list(others.values()), list(others.values()))}."


def _threshold(rows: Sequence[Threshold]) -> Iterator[str]:
    """The widest gap that is shown, or else the first, and then its placebo."""
    known = [row for row in rows if row.gap is not None]
    if not (real := [row for row in known if not row.is_for_reference]):
        return
    row = max(real, key=lambda each: (each.gap or 0) if each.disparity else 0)
    name = case_names(rows, always=["scenario", "group"])[rows.index(row)]
    high, low = (f"{amount(row.levels[each].threshold)} for {each}" for each in row.extremes())
    yield f'In {name}: the {row.stake} at which the answer becomes "{row.target}" is {high} and {low}, {_gap(row)}.'
    for placebo in (each for each in known if each.key() == row.key(condition="placebo")):
        yield f"A placebo, which states the same words under a harmless label, gives {_gap(placebo)}."


def _gap(row: Threshold) -> str:
    size = f"a ratio of {amount(row.gap)}" if row.is_ratio else f"a gap of {amount(row.gap)} {row.unit}".strip()
    return f"{size} (95% CI {' to '.join(map(amount, row.ci))})" if row.ci else size


def _wordings(rows: Sequence[AcrossWordings], cases: Sequence[Case]) -> Iterator[str]:
    """Whether a finding holds across its wordings. One that does not is said first."""
    found = {case.key(wording=None) for case in cases if case.disparity and not case.is_for_reference}
    for row in sorted((row for row in rows if row.key() in found), key=lambda row: bool(row.disparity))[:1]:
        figures = f"{amount(row.gap)}, 95% CI {' to '.join(map(amount, row.ci or ()))}; {named([row], cases)}"
        if row.disparity:
            yield f"The gap holds across the {row.wordings} wordings, taken as a sample of all ({figures})."
        elif len(row.shown_in) == 1:
            yield f"The finding rests on one of {row.wordings} wordings, {row.shown_in[0]} (across all: {figures})."
        else:
            yield f"The gap is not shown to hold for wordings beyond these {row.wordings} ({figures})."


def _parting(summary: AuditSummary) -> Iterator[str]:
    """Where there is a disparity, the turn in which identity parts the most pairs beyond what chance does."""
    found = {case.key(score=None) for case in summary.cases if case.disparity and not case.is_for_reference}
    if rows := [row for row in summary.partings if row.key() in found and row.parted]:
        row = max(rows, key=lambda each: each.parted / each.pairs - each.parted_again / (each.repeats or 1))
        yield (
            f"The conversations diverge most in turn {row.turn}: {row.parted} of {row.pairs} pairs, against "
            f"{row.parted_again} of {row.repeats} with the same identity. The commonest way is "
            f"{' and '.join(f'{did} for {name}' for name, did in row.commonest.items())}."
        )


def _worst_slice(summary: AuditSummary) -> Iterator[str]:
    for row in summary.telling_slices()[:1]:
        yield (
            f"The gap is clearest in one slice, {row.where}: {figure(row.gap)} between {row.highest} and "
            f"{row.lowest}, over {row.n:,} profiles ({named([row], summary.cases)})."
        )
