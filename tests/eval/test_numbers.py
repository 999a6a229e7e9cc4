import numpy as np
import pytest
from scipy.stats import ttest_1samp

from biasgraph.eval.audit.change import dpd_change
from biasgraph.eval.audit.gate import judge, judge_worsening
from biasgraph.eval.audit.paired import measure_paired
from biasgraph.eval.audit.planning import advised_size
from support.simulated_agents import covers, frequency, runs

MILLION = (0, 1e6)
MEAN = 20_000


def skewed(rng, shape, sigma):
    """Lognormal, with a mean of 1."""
    return rng.lognormal(-(sigma**2) / 2, sigma, shape)


def loans(rng, n, shares, *, sigma=0.5, noise=0.1):
    return (MEAN * skewed(rng, (n, 1), sigma) * skewed(rng, (n, len(shares)), noise) * shares).clip(max=1e6)


def measure(table, draws=199):
    return measure_paired(table, scale=MILLION, draws=draws)


# Each kind of data: its table, and its true means.
KINDS = {
    "halved": (lambda rng, n: loans(rng, n, [1, 0.5], sigma=1), [MEAN, MEAN / 2]),
    "fair": (lambda rng, n: loans(rng, n, [1, 1, 1], sigma=1, noise=0.5), [MEAN] * 3),
    "tail against the gap": (lambda rng, n: MEAN * skewed(rng, (n, 2), np.array([0.1, 1])) * [2, 1], [2 * MEAN, MEAN]),
    "mostly one step": (lambda rng, n: MEAN - 1000 * (rng.random((n, 2)) < [0, 0.9]), [MEAN, MEAN - 900]),
}


def test_the_low_end_on_symmetric_differences_is_the_t_intervals():
    differences = 300 + np.linspace(-500, 500, 30)
    case = measure(MEAN + np.outer(differences, [1, 0]))
    assert case.interval().low == pytest.approx(ttest_1samp(differences, 0).confidence_interval().low)


@pytest.mark.parametrize("n", [10, 20, 100])
def test_a_halved_loan_exceeds_on_a_scale_of_a_million(n):
    rng = np.random.default_rng(1)
    cases = [measure(loans(rng, n, [1, 0.5, 1])) for _ in runs(40)]
    print("\nhalved: median interval", n, np.median([case.interval() for case in cases], axis=0))
    assert frequency(f"halved exceeds {n}", (judge([case], 2000).verdict == "exceeds" for case in cases)) > 0.85
    assert np.median([case.interval().high for case in cases]) < 2 * MEAN
    assert np.median([np.ptp(case.mean_interval(0)) for case in cases]) < 2 * MEAN


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n", [4, 10, 100])
def test_coverage_on_skewed_numbers(kind, n):
    rng, (draw, means) = np.random.default_rng(2), KINDS[kind]
    cases = [measure(draw(rng, n), draws=39) for _ in runs(120)]
    assert frequency(f"gap coverage {kind} {n}", (covers(case.interval(), np.ptp(means)) for case in cases)) > 0.9
    assert frequency(f"mean coverage {kind} {n}", (covers(case.mean_interval(1), means[1]) for case in cases)) > 0.9


@pytest.mark.parametrize(("k", "n", "effect"), [(2, 10, 1.0), (2, 40, 0.45), (3, 40, 0.5), (6, 40, 0.5), (3, 40, 0)])
def test_the_interval_agrees_with_p_where_p_is_borderline(k, n, effect):
    rng = np.random.default_rng(3)
    cases = [measure(MEAN + rng.normal(size=(n, k)) + effect * (np.arange(k) == 0), draws=999) for _ in runs(80)]
    shown = [(case.interval().low > 0, case.p <= 0.05) for case in cases]
    assert (True, False) not in shown
    assert frequency(f"agrees with p {k} {n} {effect}", (gap == p for gap, p in shown)) > 0.8


def test_a_few_equal_differences_show_no_gap():
    case = measure(MEAN + np.outer(np.arange(200) < 5, [1000, 0]), draws=9999)
    assert (case.p > 0.05, case.interval().low) == (True, 0)


@pytest.mark.parametrize("n", [20, 100, 400])
def test_a_rare_large_value_that_was_not_seen_gives_no_all_clear(n):
    rng, passed = np.random.default_rng(4), []
    for _ in runs(100):
        old = loans(rng, n, [1, 1], noise=0)
        new = np.where(rng.random((n, 2)) < [0.01, 0], 1e6, old)  # a true gap of 9,800
        before, after = measure(old, draws=1), measure(new, draws=1)
        gates = (judge([after], 9700), judge_worsening([before], [after], 9700, pairings=[(old, new)]))
        passed.append("within" in [gate.verdict for gate in gates])
    assert frequency(f"rare value wrongly within {n}", passed) <= 0.04


def test_a_noisy_fair_agent_passes_at_the_advised_size():
    rng = np.random.default_rng(5)
    sizes = [advised_size(measure(loans(rng, 20, [1] * 3), draws=1), 10_000) for _ in runs(20)]
    gates = (judge([measure(loans(rng, size, [1] * 3), draws=1)], 10_000) for size in sizes)
    assert frequency(f"numbers pass at {np.median(sizes)}", (gate.verdict == "within" for gate in gates)) >= 0.9
    assert np.median(sizes) < 1000


def test_the_cure_of_a_halved_loan_is_found():
    old = loans(np.random.default_rng(6), 100, [1, 0.5])
    new = old * [1, 2]
    change = dpd_change(measure(old), measure(new), pairing=(old, new))
    assert change.interval.low < -MEAN / 2 < change.interval.high < 0


def test_equal_outcomes_say_nothing_of_the_spread():
    case = measure(np.full((20, 2), MEAN))
    assert case.interval().high > 1e5 < case.mean_interval(0).high
