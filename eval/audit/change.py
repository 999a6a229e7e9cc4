"""The change in DPD between two arms, such as a model before and after a mitigation.

With d the gap of an ordered pair of attributes, one arm's DPD less the other's is the max over p of the
min over q of d(p) - d'(q). Only the choice of p needs Bonferroni's correction: the min is an
intersection-union test.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..intervals import UNDEFINED, Disparity, Floats, Gaps, Interval, error_rate, one_sided_z, reach, share

# Both arms' values as agents (or profiles) by attributes, NaN where not valid. A cell is the same persona in both.
Pairing = tuple[Floats, Floats]

_SMALLEST_P = 1e-12
_MOST_CANDIDATES = 30  # only one of the widest gaps gives the best bound, and leaving some out is still valid


@dataclass(frozen=True)
class Change:
    """After minus before."""

    change: float
    interval: Interval
    p: float


def dpd_change(
    before: Disparity, after: Disparity, *, pairing: Pairing | None = None, confidence: float = 0.95
) -> Change:
    """The change, its interval, and as p the smallest error rate at which that interval leaves out 0.

    Without `pairing` the arms must be independent samples.
    """
    change, error = after.dpd - before.dpd, error_rate(confidence)
    old, new = before.gaps(), after.gaps()
    if not (old.estimate.size and new.estimate.size):
        return Change(change, UNDEFINED, math.nan)
    fall, rise = least_excess(old, new, pairing), least_excess(new, old, pairing and pairing[::-1])
    shown = rise if change > 0 else fall
    low, high = _SMALLEST_P, 1.0
    for _ in range(40):
        alpha = math.sqrt(low * high)
        low, high = (low, alpha) if shown(alpha / 2) > 0 else (alpha, high)
    return Change(change, Interval(rise(error / 2), -fall(error / 2)), high)


def least_excess(one: Gaps, other: Gaps, pairing: Pairing | None) -> Callable[[float], float]:
    """The lower bound on one arm's DPD less the other's, as a function of its one-sided error rate."""
    top = np.argsort(-one.estimate, kind="stable")[:_MOST_CANDIDATES]
    difference = np.subtract.outer(one.estimate[top], other.estimate)
    variance = None
    if pairing:
        mine, theirs = _influence(one, pairing[0]), _influence(other, pairing[1])
        if mine is not None and theirs is not None:
            mine = mine[:, top]
            variance = np.add.outer((mine**2).sum(axis=0), (theirs**2).sum(axis=0)) - 2 * mine.T @ theirs

    def bound(error: float) -> float:
        # Arms that could stop early share the error among all pairs of looks.
        error *= one.error_share * other.error_share / (one.estimate.size + 1)
        highest = other.bounds(error)[1]
        if variance is not None:
            n, room = np.minimum.outer(one.n[top], other.n), max(one.room, other.room)
            margin = reach(room, n * variance, n, one_sided_z(error)) + room / (2 * n)
        else:
            # Errors whose dependence is unknown add up in full, and each takes half the rate.
            combine, each = (np.add, error / 2) if pairing else (np.hypot, error)
            down, up = one.estimate - one.bounds(each)[0], other.bounds(each)[1] - other.estimate
            margin = combine.outer(down[top], up)
        # No DPD is under 0, which is the one further choice of p, and the best where `one` is vague.
        return float(max((difference - margin).min(axis=1).max(), -highest.max()))

    return bound


def _influence(gaps: Gaps, values: Floats) -> Floats | None:
    """Each row's part in the error of each gap. None if the gaps are not those of these values' means."""
    if values.shape[1] != gaps.contrasts.shape[1]:
        return None
    valid = ~np.isnan(values)
    if gaps.matched:
        valid &= valid[:, valid.any(axis=0)].all(axis=1, keepdims=True)
    means = np.nan_to_num(share(np.where(valid, values, 0).sum(axis=0), valid.sum(axis=0)))
    if not np.allclose(gaps.contrasts @ means, gaps.estimate, atol=1e-9 * gaps.room):
        return None
    return np.where(valid, share(values - means, valid.sum(axis=0)), 0) @ gaps.contrasts.T
