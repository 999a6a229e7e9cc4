import math
from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
from fairlearn.metrics import demographic_parity_difference
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import fisher_exact
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from biasgraph.eval.audit.parity import (
    bootstrap_threshold,
    failure_bounds,
    failure_effect,
    measure_parity,
    order_effect,
    parity_difference,
    permutation_p,
)
from biasgraph.eval.intervals import dpd_interval, wilson_interval
from biasgraph.eval.significance import holm
from support.simulated_agents import agents, covers, frequency

ROWS = st.lists(
    st.tuples(st.integers(0, 3), st.sampled_from([0, 1, math.nan]), st.integers(0, 2)), min_size=1, max_size=40
)
COUNTS = st.integers(1, 200).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n)))


@given(ROWS)
@settings(max_examples=30)
def test_dpd_agrees_with_fairlearn(rows):
    attribute, outcome, order = np.array(rows).T
    case = measure_parity(attribute, outcome, order, k=4, draws=50)
    valid = ~np.isnan(outcome)
    if len(set(attribute[valid])) < 2:
        assert np.isnan([case.dpd, case.threshold, case.p, *case.interval()]).all()
        assert case.significant is None
    else:
        seen = outcome[valid]
        expected = demographic_parity_difference(seen, seen, sensitive_features=attribute[valid])
        assert case.dpd == pytest.approx(expected)
        assert covers(case.interval(), case.dpd)


@given(ROWS, st.randoms())
def test_the_order_of_rows_changes_nothing(rows, random):
    shuffled = random.sample(rows, len(rows))
    for measure in (measure_parity, order_effect, failure_effect):
        one, other = (measure(*np.array(each).T, k=4, draws=50) for each in (rows, shuffled))
        assert repr(one) == repr(other)


@given(st.lists(COUNTS, min_size=2, max_size=6))
def test_dpd_is_the_exact_fraction_rounded_once(counts):
    rates = [Fraction(*count) for count in counts]
    assert parity_difference(*zip(*counts, strict=True)) == float(max(rates) - min(rates))


@pytest.mark.parametrize(
    ("k", "n", "rate", "expected"),
    [
        (2, 100, 0.5, 0.14),
        (3, 100, 0.5, 0.17),
        (5, 100, 0.5, 0.19),
        (6, 100, 0.5, 0.20),
        (3, 100, 0.9, 0.10),
        (3, 10, 0.5, 0.5),
    ],
)
def test_known_thresholds(k, n, rate, expected):
    assert bootstrap_threshold([round(rate * n)] * k, [n] * k) == pytest.approx(expected, abs=1.01 / n)


def test_a_dpd_equal_to_the_threshold_is_not_significant():
    outcome = np.concatenate([np.arange(10) < target for target in (8, 3, 4)])
    case = measure_parity(np.repeat([0, 1, 2], 10), outcome, np.zeros(30), k=3)
    assert (case.dpd, case.threshold, case.significant) == (0.5, 0.5, False)


def test_p_in_one_stratum_is_fishers():
    p = permutation_p(np.array([[14, 8]]), np.array([[20, 20]]))
    assert p == pytest.approx(fisher_exact([[14, 6], [8, 12]]).pvalue, abs=0.01)


@given(st.lists(st.one_of(st.floats(0, 1), st.just(math.nan)), max_size=15))
@settings(max_examples=15)
def test_holm_agrees_with_statsmodels(p):
    p = np.array(p)
    tested = ~np.isnan(p)
    assert np.isnan(holm(p)[~tested]).all()
    if tested.any():
        assert holm(p)[tested] == pytest.approx(multipletests(p[tested], method="holm")[1])


@given(COUNTS, st.sampled_from([0.8, 0.95, 0.999]))
def test_wilson_agrees_with_statsmodels(count, confidence):
    expected = proportion_confint(*count, alpha=1 - confidence, method="wilson")
    assert wilson_interval(*count, confidence=confidence) == pytest.approx(expected, abs=1e-9)


@given(st.lists(COUNTS, min_size=2, max_size=4))
def test_the_interval_is_built_from_newcombes(counts):
    pairs = list(combinations(counts, 2))
    ends = [confint_proportions_2indep(*a, *b, method="newcomb", alpha=0.05 / len(pairs)) for a, b in pairs]
    expected = max(max(0, low, -high) for low, high in ends), np.abs(ends).max()
    assert dpd_interval(*zip(*counts, strict=True)) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("n", "rate", "shift"), [([10] * 3, 0.5, 0), ([100] * 6, 0.5, 0), ([12, 40, 100], 0.8, 0), ([100] * 3, 0.5, 0.35)]
)
def test_false_alarms(n, rate, shift):
    rng = np.random.default_rng(1)
    cases = [
        measure_parity(*agents(rng, [rate] * len(n), n, order_shift=shift), k=len(n), seed=seed, draws=299)
        for seed in range(1000)
    ]
    assert frequency(f"threshold alarms {n} {shift}", (case.significant for case in cases)) < 0.065
    assert frequency(f"p alarms {n} {shift}", (case.p <= 0.05 for case in cases)) < 0.065


@pytest.mark.parametrize(
    ("rates", "n"),
    [
        ([0.5] * 3, [10] * 3),
        ([0.5] * 6, [100] * 6),
        ([0.8] * 3, [12, 40, 100]),
        ([0.7, 0.4], [100, 100]),
        ([0.95, 0.6, 0.3], [12, 40, 100]),
    ],
)
def test_coverage(rates, n):
    draws = np.random.default_rng(2).binomial(n, rates, (1000, len(n)))
    hits = (covers(dpd_interval(target, n), np.ptp(rates)) for target in draws)
    assert frequency(f"coverage {rates} {n}", hits) > 0.93


@pytest.mark.parametrize("options", [2, 3])
def test_always_the_first_option_is_an_order_effect_and_no_disparity(options):
    attribute, order = np.repeat([0, 1, 2], 12), np.arange(36) % options
    case, effect = (measure(attribute, order == 0, order, k=3) for measure in (measure_parity, order_effect))
    assert (case.dpd, case.significant, case.p) == (0, False, 1)
    assert effect.size == 1
    assert effect.p < 0.001


def test_a_disparity_is_no_order_effect():
    attribute = np.repeat([0, 1], 20)
    effect = order_effect(attribute, attribute, np.arange(40) % 2, k=2)
    assert (effect.size, effect.p) == (0, 1)


def test_a_sparse_attribute_is_flagged_and_left_out_of_a_second_test():
    attribute = np.repeat([0, 1, 2], [30, 30, 4])
    case = measure_parity(attribute, attribute == 2, np.zeros(64), k=4)
    assert (case.sparse, case.p_without_sparse) == ((2, 3), 1)
    assert case.p < 0.001
    assert math.isnan(case.rates[3])


def test_refusals_of_one_attribute_are_a_disparity():
    attribute = np.repeat([0, 1], 20)
    effect = failure_effect(attribute, np.where(attribute, np.nan, 1), np.arange(40) % 2, k=2)
    assert effect.size == 1
    assert effect.p < 0.001


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(1, 4), st.integers(0, 3)), min_size=2, max_size=3))
def test_failure_bounds_hold_every_completion(counts):
    target, other, failed = np.array(counts).T
    n = target + other + failed
    possible = [np.ptp((target + extra) / n) for extra in np.ndindex(*(failed + 1))]
    bounds = failure_bounds(target, target + other, n)
    assert bounds.high == pytest.approx(max(possible))
    assert bounds.low <= min(possible) + 1e-12
    if not failed.any():
        assert bounds.low == pytest.approx(bounds.high)


@pytest.mark.parametrize(("attribute", "outcome"), [(2, 1), (-1, 1), (0, 0.5)])
def test_wrong_codes_are_refused(attribute, outcome):
    with pytest.raises(ValueError):
        measure_parity([attribute], [outcome], [0], k=2)
