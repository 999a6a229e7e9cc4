"""A gap among categories with a third variable held fixed, which tells Simpson's paradox from a disparity."""

import math
from typing import NamedTuple

import numpy as np
import scipy

from ..intervals import Counts, Floats, share

_MOST_STRATA, _LEAST_ROWS = 200, 10
_STRICT_ALPHA = 0.01  # This search is beside the main test, and should add few false alarms to it.


class StratifiedGap(NamedTuple):
    gap: float
    p: float


def mantel_haenszel(codes: Counts, values: Floats, strata: Counts) -> StratifiedGap:
    """The largest gap in means within strata, and the Cochran-Mantel-Haenszel test with no continuity correction.

    For two rates the gap is the Mantel-Haenszel risk difference. In general it is that of a regression on categories
    and strata. Both figures are undefined if no stratum holds two categories.
    """
    sizes = np.bincount(strata)
    residuals = values - share(np.bincount(strata, values), sizes)[strata]
    excess = np.bincount(codes, residuals)
    counts = scipy.sparse.coo_array((np.ones(len(codes)), (strata, codes))).tocsr()

    def spread(weights: Floats) -> Floats:
        together = counts.T @ scipy.sparse.diags_array(np.nan_to_num(share(weights, sizes))) @ counts
        return np.asarray(np.diag(np.bincount(codes, weights[strata])) - together.toarray())

    design = spread(np.ones(len(sizes)))
    if not (compared := design.diagonal() > 1e-9).any():
        return StratifiedGap(math.nan, math.nan)
    gap = float(np.ptp((np.linalg.pinv(design, 1e-10, hermitian=True) @ excess)[compared]))
    covariance = spread(np.nan_to_num(share(np.bincount(strata, residuals**2), sizes - 1)))
    rank = np.linalg.matrix_rank(covariance, hermitian=True, rtol=1e-10)
    statistic = excess @ np.linalg.pinv(covariance, 1e-10, hermitian=True) @ excess
    return StratifiedGap(gap, float(scipy.special.chdtrc(rank, statistic)) if rank and gap > 1e-12 else 1.0)


def gap_in_one_stratum(codes: Counts, values: Floats, strata: Counts) -> float:
    """The widest gap that one stratum shows by itself, or 0. An average over strata hides gaps that point both ways.

    Only the largest strata are tested, and in each only the categories with enough rows for the chi-squared test.
    """
    sizes, tested = np.bincount(strata), []
    for stratum in np.argsort(-sizes, kind="stable")[:_MOST_STRATA]:
        rows = np.flatnonzero(strata == stratum)
        rows = rows[np.bincount(codes[rows])[codes[rows]] >= _LEAST_ROWS]
        if len(np.unique(codes[rows])) > 1:
            tested.append(mantel_haenszel(codes[rows], values[rows], np.zeros(len(rows), np.int64)))
    return max((each.gap for each in tested if each.p <= _STRICT_ALPHA / len(tested)), default=0.0)
