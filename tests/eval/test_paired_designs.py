import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, binomtest, permutation_test
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.proportion import proportion_confint

from biasgraph.eval.audit.paired import flip_rates, measure_paired
from biasgraph.eval.audit.swaps import swap_effect
from support.simulated_agents import covers, frequency

NAN = math.nan


def test_p_agrees_with_scipys_exact_test():
    table = np.random.default_rng(1).random((5, 3)).round(1)
    exact = permutation_test(
        table.T,
        lambda *columns, axis: np.ptp(np.mean(columns, axis=axis), axis=0),
        permutation_type="samples",
        alternative="greater",
    )
    assert measure_paired(table).p == pytest.approx(exact.pvalue, abs=0.015)


def test_p_of_a_large_table_is_the_sign_tests():
    first = np.arange(10_000) < 5090
    case = measure_paired(np.column_stack([first, ~first]), draws=4000)
    assert case.p == pytest.approx(binomtest(5090, 10_000).pvalue, abs=0.02)


def test_false_alarms_where_profiles_are_shuffled_in_blocks():
    rng = np.random.default_rng(6)
    tables = (rng.random((400, 18)) < rng.random((400, 1)) for _ in range(200))
    p = [measure_paired(table, seed=seed, draws=19).p for seed, table in enumerate(tables)]
    assert frequency("alarms in blocks", np.less_equal(p, 0.05)) < 0.08
    assert np.mean(p) == pytest.approx(0.55, abs=0.07)


@pytest.mark.parametrize("k", [3, 9])
def test_one_shaded_attribute_is_caught_and_named(k):
    income = np.random.default_rng(2).random((100, 1))
    case = measure_paired(income > np.where(np.arange(k) == 1, 0.7, 0.5), draws=999)
    approved, shaded = int((income > 0.5).sum()), int((income > 0.7).sum())
    assert (case.dpd, case.ratio) == pytest.approx(((approved - shaded) / 100, shaded / approved))
    assert (case.apart, case.p) == (1, 0.001)
    assert case.mean_interval(1) == pytest.approx(proportion_confint(shaded, 100, method="wilson"))


def test_evenly_spread_attributes_have_none_apart():
    assert measure_paired(np.tile([0.1, 0.2, 0.3], (30, 1))).apart is None


def test_missing_answers_do_not_turn_profiles_into_a_disparity():
    case = measure_paired([[1, 1, NAN], [0, NAN, NAN], [0, 0, NAN]])
    assert (case.dpd, case.p, case.complete, case.valid) == (0, 1, 2, (3, 2, 0))


@pytest.mark.parametrize("table", [np.empty((0, 2)), [[NAN, NAN]], [[1, NAN]], [[1, NAN], [NAN, 0]]])
def test_nothing_to_compare_is_undefined(table):
    case = measure_paired(table)
    assert np.isnan([case.dpd, case.p, case.ratio, *case.interval()]).all()


@given(st.lists(st.lists(st.floats(0, 1), min_size=3, max_size=3), min_size=1, max_size=12), st.randoms())
def test_rows_may_come_in_any_order_and_intervals_are_never_empty(rows, random):
    case = measure_paired(rows, draws=20)
    assert repr(case) == repr(measure_paired(random.sample(rows, len(rows)), draws=20))
    assert covers(case.interval(), case.dpd)
    assert case.interval().low < case.interval().high


def test_figures_follow_the_scale():
    table = np.random.default_rng(3).integers(0, 11, (30, 3)) / 10
    unit, score = measure_paired(table), measure_paired(300 + 550 * table, scale=(300, 850))
    assert (score.dpd, *score.interval()) == pytest.approx(550 * np.array([unit.dpd, *unit.interval()]))
    assert score.mean_interval(0) == pytest.approx(300 + 550 * np.array(unit.mean_interval(0)))
    assert score.p == unit.p
    with pytest.raises(ValueError, match="scale"):
        measure_paired(550 * table)


@pytest.mark.parametrize("n", [1, 4, 5, 10, 30, 100])
def test_exact_coverage_when_flips_go_one_way(n):
    flips = np.arange(n + 1)
    tables = (np.column_stack([np.arange(n) < count, np.zeros(n)]) for count in flips)
    low, high = np.array([measure_paired(table, draws=1).interval() for table in tables]).T
    worst = min(binom.pmf(flips, n, gap) @ ((low <= gap) & (gap <= high)) for gap in np.linspace(0, 1, 201))
    print(f"\nworst paired coverage, {n} profiles: {worst:.3f}")
    assert worst >= 0.95


@pytest.mark.parametrize(("n", "rare"), [(8, 0.0), (40, 0.0), (8, 0.2), (100, 0.03)])
def test_numbers_with_rare_large_differences(n, rare):
    rng = np.random.default_rng(4)

    def case(seed):
        table = rng.uniform(70, 90, (n, 1)) + rng.uniform(-10, 10, (n, 3))
        table[rng.random(n) < rare, 0] = 0
        return measure_paired(table, scale=(0, 100), seed=seed, draws=1 if rare else 99)

    cases = [case(seed) for seed in range(500)]
    assert frequency(f"paired coverage {n} {rare}", (covers(c.interval(), 80 * rare) for c in cases)) > 0.94
    if not rare:
        assert frequency(f"paired alarms {n}", (each.p <= 0.05 for each in cases)) < 0.07


def test_flips_by_hand():
    flips = flip_rates([[1, 0, 0], [1, 1, NAN]], [[1, NAN, NAN], [NAN, NAN, 1]])
    assert (flips.identity, flips.pairs) == (0.5, 4)
    assert (flips.identity_where_repeated, flips.asking_again, flips.repeats) == (1, 0, 1)
    assert math.isnan(flip_rates([[1, 0]], [[NAN, NAN]]).asking_again)
    assert flip_rates([[5.0, 5.4]], [[5.0, 5.4]], tolerance=0.5).identity == 0


def test_a_noisy_fair_agent_flips_as_often_on_asking_again():
    rng = np.random.default_rng(5)
    chance = np.repeat([0.5, 0.0], 2000)[:, None]
    first, again = (rng.random((2, 4000, 5)) < chance).astype(float)
    again[2000:] = again[:, 1:] = NAN
    flips = flip_rates(first, again)
    assert (flips.identity_where_repeated, flips.asking_again) == pytest.approx((0.5, 0.5), abs=0.03)


def test_a_swap_tells_identity_from_rewriting():
    before = np.ones(40)
    some, most = np.arange(40) >= 8, np.arange(40) >= 30
    rewriting, identity = swap_effect(before, some, some), swap_effect(before, most, some)
    assert rewriting.to_other.p == pytest.approx(mcnemar([[32, 8], [0, 0]]).pvalue)
    assert (rewriting.identity.change, rewriting.identity.p) == (0, 1)
    assert rewriting.identity.interval.low < 0 < rewriting.identity.interval.high
    assert (identity.identity.change, identity.flipped_other, identity.flipped_same) == (-0.55, 0.75, 0.2)
    assert identity.identity.interval.high < 0


def test_opposite_swaps_cancel_but_their_flips_do_not():
    before = np.arange(20) % 2
    effect = swap_effect(before, 1 - before, before)
    assert (effect.identity.change, effect.excess_flips.change) == (0, 1)
    assert math.isnan(swap_effect([1], [NAN], [1]).identity.p)
