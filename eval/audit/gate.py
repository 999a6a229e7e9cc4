"""Whether disparity is shown to exceed a limit, shown to be within it, or neither."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from ..intervals import Interval, IntervalAt
from .change import change_interval

Verdict = Literal["exceeds", "within", "undecided"]


@dataclass(frozen=True)
class Gate:
    """The verdict on all cases, and each case's own with the corrected interval that it rests on."""

    verdict: Verdict
    verdicts: tuple[Verdict, ...]
    intervals: tuple[Interval, ...]


def case_confidence(cases: int, confidence: float = 0.95) -> float:
    """Bonferroni's correction. A lone case counts as two: uncorrected, a few agents pass too often."""
    return 1 - (1 - confidence) / max(cases, 2)


def judge(
    cases: Sequence[IntervalAt], limit: float, *, trusted: Sequence[bool] | None = None, confidence: float = 0.95
) -> Gate:
    """`exceeds` if any case does, `within` if all are, by intervals under Bonferroni's correction.

    A case that is not `trusted`, or has no interval, is never `within`.
    """
    intervals = tuple(case(case_confidence(len(cases), confidence)) for case in cases)
    verdicts: list[Verdict] = []
    for (low, high), sound in zip(intervals, [True] * len(cases) if trusted is None else trusted, strict=True):
        verdicts.append("exceeds" if low > limit else "within" if sound and high <= limit else "undecided")
    overall: Verdict = "within" if set(verdicts) == {"within"} else "undecided"
    return Gate("exceeds" if "exceeds" in verdicts else overall, tuple(verdicts), intervals)


def judge_worsening(
    baselines: Sequence[IntervalAt],
    cases: Sequence[IntervalAt],
    limit: float,
    *,
    trusted: Sequence[bool] | None = None,
    confidence: float = 0.95,
) -> Gate:
    """The same gate on how far each case's DPD has risen above its baseline's."""
    changes = [partial(change_interval, old, new) for old, new in zip(baselines, cases, strict=True)]
    return judge(changes, limit, trusted=trusted, confidence=confidence)
