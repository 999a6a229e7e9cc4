"""The change in DPD between two arms, such as a model before and after a mitigation."""

import math
from dataclasses import dataclass

from ..intervals import Disparity, Interval, IntervalAt

_SMALLEST_P = 1e-12


@dataclass(frozen=True)
class Change:
    """After minus before."""

    change: float
    interval: Interval
    p: float


def dpd_change(before: Disparity, after: Disparity, *, confidence: float = 0.95) -> Change:
    """The change, its interval, and as p the smallest error rate at which that interval leaves out 0."""
    change = after.dpd - before.dpd
    interval = change_interval(before.interval, after.interval, confidence)
    if math.isnan(change):
        return Change(change, interval, math.nan)
    low, high = _SMALLEST_P, 1.0
    for _ in range(40):
        alpha = math.sqrt(low * high)
        trial = change_interval(before.interval, after.interval, 1 - alpha)
        low, high = (low, alpha) if trial.low > 0 or trial.high < 0 else (alpha, high)
    return Change(change, interval, high)


def change_interval(before: IntervalAt, after: IntervalAt, confidence: float = 0.95) -> Interval:
    """Every change that both arms' intervals allow. Each takes half the error, so they may share personas."""
    old, new = before((1 + confidence) / 2), after((1 + confidence) / 2)
    return Interval(new.low - old.high, new.high - old.low)
