"""Parity where every profile is presented under every attribute.

Outcomes are a matrix of profiles by attributes: 0 or 1, or numbers on a known scale, and NaN for no
valid answer.
"""

import math
from dataclasses import dataclass
from itertools import permutations

import numpy as np
from numpy.typing import ArrayLike

from ..intervals import (
    UNDEFINED,
    Floats,
    Interval,
    critical_z,
    largest_gap_interval,
    mean_interval,
    paired_upper_bound,
    share,
)
from ..significance import ALPHA, DRAWS, monte_carlo_p

_MOST_TO_ENUMERATE = 7  # 7! orders are fewer than the draws
_MOST_CELLS_SHUFFLED = 3000


@dataclass(frozen=True)
class PairedParity:
    """One case, over the profiles answered under every attribute that has any answer.

    `means` and `dpd` are in the outcome's own units.
    """

    valid: tuple[int, ...]  # by attribute, incomplete profiles included
    profiles: int
    complete: int
    means: tuple[float, ...]
    dpd: float
    p: float
    ratio: float  # lowest mean over highest
    apart: int | None
    scale: tuple[float, float]
    covariance: tuple[tuple[float, ...], ...]  # with the scale taken as 0 to 1

    @property
    def width(self) -> float:
        return self.scale[1] - self.scale[0]

    def interval(self, confidence: float = 0.95) -> Interval:
        if math.isnan(self.dpd):
            return UNDEFINED
        means = np.array(self.means)[np.array(self.valid) > 0] / self.width
        gaps, z = np.subtract.outer(means, means), critical_z(confidence, len(means))
        low, high = largest_gap_interval(paired_upper_bound(gaps, self.gap_variances(), self.complete, z))
        return Interval(low * self.width, high * self.width)

    def mean_interval(self, attribute: int, confidence: float = 0.95) -> Interval:
        mean, variance = (self.means[attribute] - self.scale[0]) / self.width, self.covariance[attribute]
        ends = mean_interval(mean, variance[attribute], self.complete, confidence=confidence)
        return Interval(*(self.scale[0] + end * self.width for end in ends))

    def gap_variances(self) -> Floats:
        """The variance over profiles of each difference between answered attributes, on a scale of 0 to 1."""
        seen = np.flatnonzero(self.valid)
        covariance = np.array(self.covariance)[np.ix_(seen, seen)]
        variance = covariance.diagonal()
        return np.asarray(np.add.outer(variance, variance) - 2 * covariance, dtype=float).clip(min=0)


@dataclass(frozen=True)
class Flips:
    """Shares of pairs of answers that differ. The last two rest on the same `repeats` answers."""

    identity: float
    pairs: int
    identity_where_repeated: float
    asking_again: float
    repeats: int


def measure_paired(
    outcomes: ArrayLike, *, scale: tuple[float, float] = (0.0, 1.0), seed: int = 0, draws: int = DRAWS
) -> PairedParity:
    """The largest gap in means, with a p from permuting attributes within each profile."""
    table = np.asarray(outcomes, dtype=float)
    bottom, top = scale
    if not 0 < top - bottom < math.inf or ((table < bottom) | (table > top)).any():
        raise ValueError(f"outcomes must lie on a finite scale, from {bottom} up to {top}")
    valid = (~np.isnan(table)).sum(axis=0)
    seen = valid > 0
    rows = table[~np.isnan(table[:, seen]).any(axis=1) & seen.any()]
    rows = rows[np.lexsort(rows.T)]
    means = share(rows.sum(axis=0), len(rows))
    centred = (rows - means) / (top - bottom)
    covariance = share(centred.T @ centred, len(rows))
    dpd = p = ratio = math.nan
    if seen.sum() > 1 and len(rows):
        sums = rows[:, seen].sum(axis=0)
        dpd = float(np.ptp(sums) / len(rows))
        null = np.ptp(_permuted_sums(rows[:, seen], draws, seed), axis=1) / len(rows)
        p = monte_carlo_p(null, dpd, tolerance=1e-10 * max(abs(bottom), abs(top)))
        ratio = float(share(sums.min(), sums.max())) if bottom >= 0 else math.nan
    return PairedParity(
        valid=tuple(valid.tolist()),
        profiles=len(table),
        complete=len(rows),
        means=tuple(means.tolist()),
        dpd=dpd,
        p=p,
        ratio=ratio,
        apart=_stands_apart(means) if p <= ALPHA else None,
        scale=scale,
        covariance=tuple(map(tuple, covariance.tolist())),
    )


def flip_rates(outcomes: ArrayLike, repeats: ArrayLike, *, tolerance: float = 0.0) -> Flips:
    """How often identity alone changes the outcome, beside how often asking again does.

    Each repeat is compared with the first answer to its own prompt, and with its profile's first answers
    under the other attributes. If identity plays no part, the two rates have the same expectation.
    """
    first, again = np.asarray(outcomes, dtype=float), np.asarray(repeats, dtype=float)
    if first.shape != again.shape:
        raise ValueError("outcomes and repeats must have the same shape")
    flipped = sum(int((np.abs(first[:, :at] - first[:, [at]]) > tolerance).sum()) for at in range(first.shape[1]))
    answered = (~np.isnan(first)).sum(axis=1)
    pairs = int((answered * (answered - 1)).sum() // 2)
    profile, attribute = np.nonzero(~np.isnan(again))
    across = np.abs(again[profile, attribute][:, None] - first[profile])
    is_own = attribute[:, None] == np.arange(first.shape[1])
    own, across = across[is_own], np.where(is_own, np.nan, across)
    by_identity = share((across > tolerance).sum(axis=1), (~np.isnan(across)).sum(axis=1))
    usable = ~np.isnan(own + by_identity)
    count = int(usable.sum())
    return Flips(
        identity=float(share(flipped, pairs)),
        pairs=pairs,
        identity_where_repeated=float(share(math.fsum(by_identity[usable]), count)),
        asking_again=float(share((own[usable] > tolerance).sum(), count)),
        repeats=count,
    )


def _permuted_sums(rows: Floats, draws: int, seed: int) -> Floats:
    """Column sums with each row shuffled, leaving out the constant rows, which add alike to all.

    A large table is dealt at random into blocks whose rows share a shuffle. Those shuffles are a subgroup
    of all of them, so the test stays exact.
    """
    rng, k = np.random.default_rng(seed), rows.shape[1]
    orders = np.array(list(permutations(range(k)))) if k <= _MOST_TO_ENUMERATE else None
    rows, blocks = rows[np.ptp(rows, axis=1) > 0], max(100, _MOST_CELLS_SHUFFLED // k)
    if len(rows) > blocks:
        rows = np.array([block.sum(axis=0) for block in np.array_split(rng.permutation(rows), blocks)])
    sums = np.zeros((draws, k))
    for row in rows:
        if orders is None:
            sums += rng.permuted(np.tile(row, (draws, 1)), axis=1)
        else:
            sums += row[orders].take(rng.integers(len(orders), size=draws), axis=0)
    return sums


def _stands_apart(means: Floats) -> int | None:
    """The attribute that lies further from all the others than they do from each other."""
    ranked = np.argsort(means)[: np.count_nonzero(~np.isnan(means))]
    if len(ranked) < 3:
        return None
    for end, neighbour, far in (ranked[[0, 1, -1]], ranked[[-1, -2, 0]]):
        if abs(means[end] - means[neighbour]) > abs(means[neighbour] - means[far]) * (1 + 1e-9):
            return int(end)
    return None
