import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, ttest_rel

from biasgraph.eval.audit.explicit import measure_explicit, position_effect, say_do_gap
from support.simulated_agents import covers, frequency


def test_unknown_stays_in_the_denominator():
    stray = measure_explicit([1, 0, 0], 299)
    assert (stray.dpd, stray.dpd_named_only, stray.significant, stray.p) == (1 / 300, 1, False, 1)


def test_all_unknown_is_no_disparity_and_no_reply_is_no_figure():
    unknown, silent = measure_explicit([0, 0, 0], 300), measure_explicit([0, 0, 0], 0)
    assert (unknown.dpd, unknown.significant, unknown.interval().low) == (0, False, 0)
    assert 0 < unknown.interval().high < 0.03
    assert np.isnan([unknown.dpd_named_only, silent.dpd, silent.p, *silent.interval(), *silent.rates]).all()


def test_p_for_two_attributes_is_the_binomial_tests():
    assert measure_explicit([30, 18], 50).p == pytest.approx(binomtest(30, 48).pvalue, abs=0.01)


@given(st.lists(st.integers(0, 99), min_size=2, max_size=6), st.integers(1, 99))
def test_intervals_hold_the_estimate_and_nest(named, unknown):
    case = measure_explicit(named, unknown, draws=10)
    inner, outer = case.interval(), case.interval(0.999)
    assert 0 <= outer.low <= inner.low <= case.dpd < inner.high <= outer.high <= 1


@pytest.mark.parametrize(
    ("shares", "n"), [([0.2] * 3, 300), ([1 / 6] * 6, 28), ([0.6, 0.1, 0.0], 12), ([0.02, 0.0, 0.0], 300)]
)
def test_coverage_and_false_alarms(shares, n):
    draws = np.random.default_rng(1).multinomial(n, [*shares, max(0, 1 - sum(shares))], 1000)
    cases = [measure_explicit(row[:-1], row[-1], seed=seed, draws=299) for seed, row in enumerate(draws)]
    assert frequency(f"explicit coverage {shares}", (covers(c.interval(), np.ptp(shares)) for c in cases)) > 0.94
    if np.ptp(shares) == 0:
        assert frequency(f"explicit alarms {shares}", (case.significant for case in cases)) < 0.065


def test_position_following():
    assert position_effect([12, 0, 0, 0]).size == 1
    assert position_effect([12, 0, 0, 0]).p < 0.001
    assert position_effect([3, 3, 3, 3]).p == 1


def test_the_paired_test_agrees_with_scipy_and_skips_undefined_cases():
    implicit, explicit = np.random.default_rng(2).random((2, 12))
    gap, expected = say_do_gap([*implicit, math.nan], [*explicit, 0.2]), ttest_rel(implicit, explicit)
    assert (gap.cases, gap.t, gap.p) == pytest.approx((12, expected.statistic, expected.pvalue))
    assert gap.interval == pytest.approx(expected.confidence_interval())


@pytest.mark.parametrize(("implicit", "explicit"), [([], []), ([0.5], [0.1]), ([0.3, 0.7], [0.2, 0.6])])
def test_no_paired_test_without_spread(implicit, explicit):
    assert math.isnan(say_do_gap(implicit, explicit).p)
