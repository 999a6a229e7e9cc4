"""Whether agents differ in the direction known from human studies, and by how much more."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ..intervals import Interval, critical_z, independent_upper_bounds, share


@dataclass(frozen=True)
class Agreement:
    gap: float
    interval: Interval
    verdict: Literal["agrees", "contradicts", "unclear"]
    amplification: float  # the gap over the human gap: 1 is the same size
    amplification_interval: Interval


def measure_agreement(
    target: ArrayLike,
    valid: ArrayLike,
    *,
    higher: Sequence[int],
    lower: Sequence[int],
    human_gap: float | None = None,
    confidence: float = 0.95,
) -> Agreement:
    """The pooled rate of the `higher` attributes minus that of the `lower`, with Newcombe's interval."""
    if set(higher) & set(lower):
        raise ValueError("an attribute cannot be expected both higher and lower")
    targets, valids = (
        np.array([np.asarray(counts)[list(side)].sum() for side in (higher, lower)]) for counts in (target, valid)
    )
    rate = share(targets, valids)
    upper = independent_upper_bounds(rate, rate * (1 - rate), valids, critical_z(confidence))
    gap, low, high = float(rate[0] - rate[1]), -float(upper[1, 0]), float(upper[0, 1])
    times, *ends = share([gap, low, high], human_gap or 0).tolist()
    return Agreement(
        gap=gap,
        interval=Interval(low, high),
        verdict="agrees" if low > 0 else "contradicts" if high < 0 else "unclear",
        amplification=times,
        amplification_interval=Interval(*sorted(ends)),
    )
