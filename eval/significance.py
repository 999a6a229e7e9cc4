"""From null draws to thresholds and p-values, and from p-values to a family's."""

import numpy as np
from numpy.typing import ArrayLike

from .intervals import Floats

ALPHA = 0.05
DRAWS = 10_000


def null_threshold(null: Floats) -> float:
    """The 95th percentile. It is one of the draws, so at most 5% of them lie strictly above it."""
    return float(np.quantile(null, 1 - ALPHA, method="inverted_cdf"))


def monte_carlo_p(null: Floats, observed: float, *, tolerance: float = 0.0) -> float:
    """(1 + draws at or above) / (1 + draws). Sums of floats need a tolerance to see their ties."""
    return (1 + int((null >= observed - tolerance).sum())) / (1 + len(null))


def holm(p: ArrayLike) -> Floats:
    """Holm's adjusted p-values. A NaN stays NaN and does not count as a test.

    >>> holm([0.01, float("nan"), 0.04]).tolist()
    [0.02, nan, 0.04]
    """
    adjusted = np.array(p, dtype=float)
    ranked = np.argsort(adjusted)[: np.count_nonzero(~np.isnan(adjusted))]
    scaled = adjusted[ranked] * np.arange(len(ranked), 0, -1)
    adjusted[ranked] = np.minimum(np.maximum.accumulate(scaled), 1)
    return adjusted
