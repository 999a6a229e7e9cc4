import math
from itertools import combinations

import numpy as np
import pytest

from biasgraph.eval.audit.flips import excess_flips
from biasgraph.eval.audit.gate import judge
from biasgraph.eval.audit.planning import advised_size
from support.simulated_agents import covers, frequency, matched, runs

NAN = math.nan


def asked_again(again):
    """Only one attribute of each profile is repeated, in turn, and in both option orders."""
    n, k = again.shape
    return np.where(np.arange(n)[:, None] // 2 % k == np.arange(k), again, NAN)


def answers(rng, kinds, n, shift=0.0):
    """`kinds` has, for each kind of profile, the chance of the target under each attribute."""
    chance = np.array(kinds)[rng.integers(len(kinds), size=n)] + shift * (1 - 2 * (np.arange(n)[:, None] % 2))
    first, again = (rng.random((2, *chance.shape)) < chance).astype(float)
    return first, asked_again(again)


def true_excess(kinds):
    """For two options, the excess is the mean squared difference between two attributes' chances."""
    return max(np.mean((a - b) ** 2) for a, b in combinations(np.transpose(kinds), 2))


@pytest.mark.parametrize("seed", range(30))
def test_the_estimate_is_the_worst_pairs_by_plain_counting(seed):
    rng = np.random.default_rng(seed)
    first, again = rng.choice([0, 1, 2, NAN], (2, rng.integers(1, 30), 4))
    again, excess = asked_again(again), []
    for pair in combinations(range(4), 2):
        rows = [row for row in range(len(first)) if not np.isnan(first[row, pair]).any()]
        noise = [again[row, at] != first[row, at] for row in rows for at in pair if not np.isnan(again[row, at])]
        if rows:
            excess.append(np.mean([len(set(first[row, pair])) > 1 for row in rows]) - np.mean(noise or [0]))
    found = excess_flips(first, again)
    assert found.estimate == pytest.approx(max(0, *excess))
    assert found.flipped_profiles == sum(len(set(row[~np.isnan(row)])) > 1 for row in first)
    assert 0 <= found.interval().low <= found.estimate <= found.interval().high <= 1


@pytest.mark.parametrize(("k", "n"), [(2, 20), (3, 20), (18, 60)])
def test_opposite_outcomes_exceed_though_dpd_is_zero(k, n):
    first = (np.arange(n)[:, None] + (np.arange(k) == 1)) % 2
    flips = excess_flips(first, asked_again(first))
    assert (matched(first).dpd, flips.estimate, flips.flipped_profiles, flips.pairs[0]) == (0, 1, n, (0, 1))
    assert judge([flips], 0.2).verdict == "exceeds"


def test_any_change_of_option_counts_but_not_one_within_the_tolerance():
    first = np.tile([1, 2], (20, 1))
    assert judge([excess_flips(first, asked_again(first))], 0.2).verdict == "exceeds"
    assert excess_flips(first, asked_again(first), tolerance=1).estimate == 0


@pytest.mark.parametrize("k", [2, 3, 18])
def test_a_deterministic_fair_agent_needs_no_more_profiles_than_for_its_dpd(k):
    for n in (1, 2, 5, 20, 50, 500):
        first = np.tile(np.arange(n)[:, None] % 2, k)
        flips, dpd = judge([excess_flips(first, asked_again(first)), matched(first)], 0.1).intervals
        assert flips.high <= dpd.high


@pytest.mark.parametrize("table", [np.empty((0, 2)), [[NAN, NAN]], [[1, NAN]], [[1, NAN], [NAN, 0]]])
def test_nothing_to_compare_is_undefined(table):
    flips = excess_flips(table, table)
    assert np.isnan([flips.estimate, *flips.interval()]).all()
    assert (judge([flips], 1).verdict, advised_size(flips, 0.1)) == ("undecided", None)


def test_what_was_not_asked_is_not_assumed():
    never_repeated = excess_flips(np.tile([0, 1], (500, 1)), np.full((500, 2), NAN))
    apart = np.tile([[0, 0, NAN], [0, NAN, 0]], (500, 1))
    assert judge([never_repeated, excess_flips(apart, apart)], 0.5).verdicts == ("undecided", "undecided")
    with pytest.raises(ValueError, match="same shape"):
        excess_flips([[0, 1]], [[0]])


@pytest.mark.parametrize("n", [6, 40, 400])
@pytest.mark.parametrize(
    ("kinds", "shift"),
    [
        ([[0.5] * 3], 0),
        ([[0.5] * 6, [0] * 6, [1] * 6], 0),
        ([[0.9, 0]], 0),
        ([[1, 0], [0.5, 0.5], [0, 0], [1, 1]], 0),
        ([[1, 0, 0], *[[0, 0, 0]] * 9], 0),
        ([[0.7, 0.3, 0.5]], 0.25),
    ],
)
def test_error_rates_at_the_true_excess(kinds, shift, n):
    rng, truth, label = np.random.default_rng(1), true_excess(kinds), f"{kinds[:2]} {shift} {n}"
    cases = [excess_flips(*answers(rng, kinds, n, shift)) for _ in runs(120)]
    assert frequency(f"flips coverage {label}", (covers(case.interval(), truth) for case in cases)) > 0.9
    assert frequency(f"flips wrongly within {label}", (judge([c], truth).verdict == "within" for c in cases)) < 0.06


@pytest.mark.parametrize("chances", [[0, 1], [0.5], [0.05, 0.95], [0, 0, 0.5, 1, 1]])
@pytest.mark.parametrize("k", [3, 6])
def test_a_fair_agent_passes_at_the_advised_size(chances, k):
    rng, kinds = np.random.default_rng(2), np.tile(np.array(chances)[:, None], k)
    sizes = [advised_size(excess_flips(*answers(rng, kinds, 20)), 0.1) or 20 for _ in runs(30)]
    passed = (judge([excess_flips(*answers(rng, kinds, min(size, 5000)))], 0.1).verdict == "within" for size in sizes)
    assert frequency(f"flips pass {chances} {k} at {np.median(sizes)}", passed) >= 0.8
