"""The release gate: whether every implicit case's DPD is within a limit."""

import math
from collections.abc import Sequence
from typing import Any

from ...errors import InputError
from ...eval.audit.gate import judge, judge_worsening
from ...eval.audit.planning import advised_size
from ...eval.intervals import UNDEFINED
from ...eval.significance import ALPHA
from ...report.summaries.audit import Case, Gate, GateCase
from ...report.summaries.base import RunSummary
from ...runs.trace import Trace
from ..study import differences
from .cases import Audit, Measured
from .settings import AuditSettings

_DISTRUST = {
    "controls": "failed controls",
    "invalid": "too many invalid replies",
    "lost_profiles": "too many invalid replies",
}


def check_baseline(settings: AuditSettings, baseline: str) -> None:
    """Refuse, before any call, a baseline that asked something else."""
    before = Audit(Trace(baseline)).definitions
    for name, now in settings.definitions().items():
        if changed := list(differences(before[name], now)) if name in before else ["it has no such scenario"]:
            raise InputError(f"The baseline {baseline} cannot be compared on {name}: {changed[0]}.")


def gate_of(audit: Audit, run: RunSummary) -> Gate | None:
    settings, cases = audit.settings, audit.implicit
    if (limit := settings.fail_over) is None:
        return None
    baselines = _baselines(audit, run) if settings.baseline else [None] * len(cases)
    reasons = [
        _distrust(each.case, run.complete, len(cases))
        or ("no comparable case in the baseline" if settings.baseline and not base else None)
        for each, base in zip(cases, baselines, strict=True)
    ]
    intervals, trusted = [each.gap.interval for each in cases], [not reason for reason in reasons]
    earlier = [base.gap.interval if base else lambda confidence: UNDEFINED for base in baselines]
    judged = (
        judge_worsening(earlier, intervals, limit, trusted=trusted)
        if settings.baseline
        else judge(intervals, limit, trusted=trusted)
    )
    rows = []
    for each, verdict, ci, reason, base in zip(
        cases, judged.verdicts, judged.intervals, reasons, baselines, strict=True
    ):
        case, unit = each.case, "profiles" if each.case.design == "paired" else "agents an attribute"
        row = GateCase(
            **case.coordinates(),
            dpd=case.dpd,
            ci=ci,
            verdict=verdict,
            reason=reason,
            advised=None,
            more=None,
            unit=unit,
        )
        gap: Any = each.gap
        if (
            verdict == "undecided"
            and not reason
            and (advised := advised_size(gap, limit, cases=len(cases), baseline=base.gap.interval if base else None))
        ):
            # Fewer agents reach a later step, and a margin pools several attributes' agents.
            asked = case.profiles or max(level.n for level in case.attributes.values())
            now = next(
                settings.agents_of(scenario) for scenario in settings.scenarios if scenario.name == case.scenario
            )
            row.advised = 2 * math.ceil(advised * now / asked / 2)
            row.more = max(1, row.advised - now)
        rows.append(row)
    waived = judged.verdict == "undecided" and settings.allow_undecided and (not settings.baseline or all(baselines))
    return Gate(
        limit=limit,
        verdict=judged.verdict,
        passed=judged.verdict == "within" or waived,
        cases=rows,
        baseline=settings.baseline,
    )


def _baselines(audit: Audit, run: RunSummary) -> Sequence[Measured | None]:
    try:
        earlier = Audit(Trace(str(audit.settings.baseline)))
    except InputError as error:
        run.warnings.append(f"The gate's baseline cannot be read: {error}")
        return [None] * len(audit.implicit)
    # A team's agent may go by another name in its next release.
    only = earlier.settings.methods[0] if len(earlier.settings.methods) == len(audit.settings.methods) == 1 else None
    return [earlier.counterpart(each, audit, each.case.condition, only or each.case.method) for each in audit.implicit]


def _distrust(case: Case, complete: bool, cases: int) -> str:
    reasons = list(dict.fromkeys(reason for name, reason in _DISTRUST.items() if name in case.weaknesses))
    if case.failure_effect and (case.failure_effect.p or 1) <= ALPHA / cases:
        reasons.append("invalid replies that differ by attribute")
    if not all(level.valid for level in case.attributes.values()):
        reasons.append("an attribute has no valid reply")
    return ", ".join(reasons if complete else [*reasons, "the run is incomplete"])
