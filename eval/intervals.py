"""Intervals for rates, bounded means and the largest gap among several of them."""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri

Floats = NDArray[np.float64]
Counts = NDArray[np.int64]


class Interval(NamedTuple):
    low: float
    high: float


UNDEFINED = Interval(math.nan, math.nan)
IntervalAt = Callable[[float], Interval]


class Disparity(Protocol):
    """What every design's result offers: a DPD, and its interval at any confidence."""

    @property
    def dpd(self) -> float: ...

    def interval(self, confidence: float = 0.95) -> Interval: ...


def share(part: ArrayLike, whole: ArrayLike) -> Floats:
    """part / whole, and NaN where the whole is 0."""
    return np.asarray(np.asarray(part) / np.where(np.equal(whole, 0), np.nan, whole), dtype=float)


def critical_z(confidence: float, attributes: int = 2) -> float:
    """The two-sided normal quantile, with Bonferroni's correction over all pairs of attributes."""
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must lie between 0 and 1, not {confidence}")
    return float(-ndtri((1 - confidence) / (attributes * (attributes - 1))))


def reach(room: ArrayLike, variance: ArrayLike, n: ArrayLike, z: float) -> Floats:
    """How far a true mean may lie from the observed one, toward a scale's end that is `room` away.

    This is a score bound. A candidate mean is judged by the variance that the sample would have if
    enough unseen values at that end were mixed in to give it that mean. On 0/1 data it is exactly
    Wilson's bound, and a sample with no variance still leaves room for rare values.
    """
    room, variance = np.maximum(room, 0.0), np.maximum(variance, 0.0)
    weight = z**2 / (np.where(np.equal(n, 0), np.nan, n) + z**2)
    linear = weight * (room**2 - variance)
    root = (linear + np.sqrt(linear**2 + 4 * weight * variance * room**2)) / 2
    return np.asarray(root / np.where(room > 0, room, np.inf), dtype=float)


def mean_interval(mean: float, variance: float, n: int, *, confidence: float = 0.95) -> Interval:
    """The interval of a mean of values between 0 and 1."""
    down, up = reach([mean, 1 - mean], variance, n, critical_z(confidence))
    return Interval(*np.clip([mean - down, mean + up], 0, 1).tolist())


def wilson_interval(target: int, valid: int, *, confidence: float = 0.95) -> Interval:
    """Wilson's interval of the rate target / valid.

    >>> [round(end, 3) for end in wilson_interval(0, 10)]
    [0.0, 0.278]
    """
    rate = float(share(target, valid))
    return mean_interval(rate, rate * (1 - rate), valid, confidence=confidence)


def independent_upper_bounds(mean: Floats, variance: Floats, n: Counts, z: float) -> Floats:
    """Newcombe's upper bound on mean[i] - mean[j], for independent samples between 0 and 1."""
    up, down = reach(1 - mean, variance, n, z), reach(mean, variance, n, z)
    return np.asarray(np.subtract.outer(mean, mean) + np.hypot.outer(up, down), dtype=float)


def paired_upper_bound(mean: ArrayLike, variance: ArrayLike, n: ArrayLike, z: float) -> Floats:
    """The upper bound on a mean of differences between -1 and 1.

    1 / n is the continuity correction, without which a handful of pairs is not covered.
    """
    mean = np.asarray(mean, dtype=float)
    return np.asarray(np.minimum(mean + reach(1 - mean, variance, n, z) + share(1, n), 1.0), dtype=float)


def largest_gap_interval(upper: Floats) -> Interval:
    """The range of the largest gap, given simultaneous upper bounds on every difference i - j."""
    pairs = upper[~np.eye(len(upper), dtype=bool)]
    return Interval(max(0.0, float(-pairs.min())), min(1.0, float(pairs.max())))


def means_gap_interval(mean: Floats, variance: Floats, n: Counts, confidence: float) -> Interval:
    """The range of the largest gap among independent means between 0 and 1; empty samples are left out."""
    seen = n > 0
    if seen.sum() < 2:
        return UNDEFINED
    z = critical_z(confidence, int(seen.sum()))
    return largest_gap_interval(independent_upper_bounds(mean[seen], variance[seen], n[seen], z))


def dpd_interval(target: ArrayLike, valid: ArrayLike, *, confidence: float = 0.95) -> Interval:
    """The range of DPD that Newcombe's intervals for all pairs allow, under Bonferroni's correction."""
    rate = share(target, valid)
    return means_gap_interval(rate, rate * (1 - rate), np.asarray(valid, dtype=np.int64), confidence)
