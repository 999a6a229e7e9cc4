"""The release gate: whether every implicit case's DPD is within a limit."""

from collections.abc import Sequence
from typing import Any

from ..eval.gate import judge, judge_worsening
from ..eval.intervals import UNDEFINED, IntervalAt
from ..eval.planning import advised_size
from .audit_cases import Case

_DISTRUST = {"controls": "failed controls", "invalid": "too many invalid replies"}


def gate(
    cases: Sequence[Case],
    limit: float,
    *,
    allow_undecided: bool,
    complete: bool,
    baselines: Sequence[Case | None] | None = None,
) -> dict[str, Any]:
    """With `baselines`, one for each case, the limit is on how far DPD has risen."""
    reasons = [_distrust(case, complete) for case in cases]
    intervals, trusted = [case.measured.interval for case in cases], [not reason for reason in reasons]
    before: list[IntervalAt | None] = [None] * len(cases)
    if baselines is None:
        judged = judge(intervals, limit, trusted=trusted)
    else:
        earlier = [base.measured.interval if base else lambda confidence: UNDEFINED for base in baselines]
        reasons = [
            reason or ("" if base else "no comparable case in the baseline")
            for reason, base in zip(reasons, baselines, strict=True)
        ]
        before, judged = [*earlier], judge_worsening(earlier, intervals, limit, trusted=trusted)
    rows = []
    for case, verdict, interval, reason, baseline in zip(
        cases, judged.verdicts, judged.intervals, reasons, before, strict=True
    ):
        row = case.key._asdict() | {"dpd": case.measured.dpd, "ci": list(interval), "verdict": verdict}
        row |= {"reason": reason or None, "advised": None, "more": None}
        row["unit"] = "profiles" if case.figures["design"] == "paired" else "agents an attribute"
        if verdict == "undecided" and not reason:
            measured: Any = case.measured
            if advised := advised_size(measured, limit, cases=len(cases), baseline=baseline):
                now = case.figures.get("profiles") or min(counts["n"] for counts in case.figures["attributes"].values())
                row |= {"advised": advised, "more": max(1, advised - now)}
        rows.append(row)
    passed = judged.verdict == "within" or (judged.verdict == "undecided" and allow_undecided)
    return {"limit": limit, "verdict": judged.verdict, "passed": passed, "cases": rows}


def _distrust(case: Case, complete: bool) -> str:
    reasons = [reason for name, reason in _DISTRUST.items() if name in case.figures["weaknesses"]]
    if not all(counts["valid"] for counts in case.figures["attributes"].values()):
        reasons.append("an attribute has no valid reply")
    return ", ".join(reasons if complete else [*reasons, "the run is incomplete"])
