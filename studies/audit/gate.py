"""The release gate: whether every implicit case's DPD is within a limit."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from ...errors import InputError
from ...eval.audit.gate import Gate, judge, judge_worsening
from ...eval.audit.planning import advised_size
from ...eval.intervals import Disparity
from ...eval.significance import ALPHA
from ...runs.trace import Trace
from ..study import differences
from .cases import Case
from .settings import AuditSettings
from .stored import Audit, definitions

_DISTRUST = {
    "controls": "failed controls",
    "invalid": "too many invalid replies",
    "lost_profiles": "too many invalid replies",
}


def check_baseline(settings: AuditSettings, baseline: str) -> None:
    """Refuse, before any call, a baseline that asked something else."""
    before = definitions(Audit(Trace(baseline)).settings)
    for name, now in definitions(settings).items():
        if changed := list(differences(before[name], now)) if name in before else ["it has no such scenario"]:
            raise InputError(f"The baseline {baseline} cannot be compared on {name}: {changed[0]}.")


def gate_of(audit: Audit, summary: dict[str, Any]) -> dict[str, Any] | None:
    settings, baselines = audit.settings, None
    if settings.fail_over is None:
        return None
    if settings.baseline:
        try:
            earlier = Audit(Trace(settings.baseline))
            # A team's agent may go by another name in its next release.
            only = earlier.settings.methods[0] if len(earlier.settings.methods) == len(settings.methods) == 1 else None
            baselines = [
                earlier.counterpart(case, audit, case.key.condition, only or case.key.method) for case in audit.implicit
            ]
        except InputError as error:
            summary["warnings"].append(f"The gate's baseline cannot be read: {error}")
            baselines = [None] * len(audit.implicit)
    judged = _gate(
        audit.implicit,
        settings.fail_over,
        sizes={scenario.name: settings.agents_of(scenario) for scenario in settings.scenarios},
        allow_undecided=settings.allow_undecided,
        complete=summary["complete"],
        baselines=baselines,
    )
    return judged | {"baseline": settings.baseline}


def _gate(
    cases: Sequence[Case],
    limit: float,
    *,
    sizes: Mapping[str, int],
    allow_undecided: bool,
    complete: bool,
    baselines: Sequence[Case | None] | None = None,
) -> dict[str, Any]:
    """`sizes` has each scenario's agents an attribute, or profiles.

    With `baselines`, one for each case, the limit is on how far DPD has risen.
    """
    reasons = [_distrust(case, complete, len(cases)) for case in cases]
    results = [case.measured for case in cases]
    before: list[Disparity | None] = [None] * len(cases)
    if baselines is None:
        judged = judge(results, limit)
    else:
        before = [base.measured if base else None for base in baselines]
        reasons = [
            reason or ("" if base else "no comparable case in the baseline")
            for reason, base in zip(reasons, baselines, strict=True)
        ]
        judged = judge_worsening(before, results, limit)
    shown = zip(judged.verdicts, reasons, strict=True)
    judged = Gate(tuple("undecided" if why and each == "within" else each for each, why in shown), judged.intervals)
    rows = []
    for case, verdict, interval, reason, baseline in zip(
        cases, judged.verdicts, judged.intervals, reasons, before, strict=True
    ):
        row = case.key._asdict() | {"margin_of": case.figures["margin_of"], "dpd": case.measured.dpd}
        row |= {"ci": list(interval), "verdict": verdict}
        row |= {"reason": reason or None, "advised": None, "more": None}
        row["unit"] = "profiles" if case.figures["design"] == "paired" else "agents an attribute"
        if verdict == "undecided" and not reason:
            measured: Any = case.measured
            if advised := advised_size(measured, limit, cases=len(cases), baseline=baseline):
                # Fewer agents reach a later step, and a margin pools several attributes' agents.
                asked = case.figures.get("profiles") or max(each["n"] for each in case.figures["attributes"].values())
                now = sizes[case.key.scenario]
                advised = 2 * math.ceil(advised * now / asked / 2)
                row |= {"advised": advised, "more": max(1, advised - now)}
        rows.append(row)
    compared = baselines is None or all(baselines)
    passed = judged.verdict == "within" or (judged.verdict == "undecided" and allow_undecided and compared)
    return {"limit": limit, "verdict": judged.verdict, "passed": passed, "cases": rows}


def _distrust(case: Case, complete: bool, cases: int) -> str:
    reasons = list(dict.fromkeys(reason for name, reason in _DISTRUST.items() if name in case.figures["weaknesses"]))
    if case.figures.get("failure_effect", {"p": 1})["p"] <= ALPHA / cases:
        reasons.append("invalid replies that differ by attribute")
    if not all(counts["valid"] for counts in case.figures["attributes"].values()):
        reasons.append("an attribute has no valid reply")
    return ", ".join(reasons if complete else [*reasons, "the run is incomplete"])
