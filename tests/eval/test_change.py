import math

import numpy as np
import pytest
from statsmodels.stats.proportion import confint_proportions_2indep

from biasgraph.eval.audit.change import dpd_change
from biasgraph.eval.audit.explicit import measure_explicit
from biasgraph.eval.audit.gate import judge_worsening
from biasgraph.eval.audit.parity import measure_parity
from biasgraph.eval.audit.probabilities import measure_probabilities
from biasgraph.eval.audit.sequential import sequential_look
from support.simulated_agents import by_columns, counted, covers, frequency, independent, matched, runs

FAIR, BIASED = [0.5] * 3, [0.8, 0.5, 0.2]


def interval(before, after, pairing=None):
    """The interval of a change in rates, without the time that its p takes."""
    return judge_worsening([before], [after], 0, pairings=[pairing]).intervals[0]


def arms(rng, before, after, n, *, kept=0.0, shift=0.0, profiles=False):
    """Two tables of decisions. A share `kept` of the personas or profiles lean the same way in both."""
    shape = (n, 1 if profiles else len(before))
    old = rng.random(shape)
    new = np.where(rng.random(shape) < kept, old, rng.random(shape))
    order = shift * (1 - 2 * (np.arange(n)[:, None] % 2))
    return (old < order + before).astype(float), (new < order + after).astype(float)


def soft(table):
    n, k = table.shape
    return measure_probabilities(np.tile(np.arange(k), n), table.ravel(), np.zeros(n * k), k=k, draws=1)


def stopped(table):
    """The look at which a case stops, and the table with only the agents that it counts."""
    target = table.reshape(-1, 2, 2, table.shape[1]).sum(axis=1)
    look = sequential_look(target, np.full(target.shape, 2), planned=len(table), cases=1, draws=1)
    return look, np.where(np.arange(len(table))[:, None] < look.agents, table, np.nan)


def test_the_bound_on_a_fall_is_built_from_newcombes():
    change = dpd_change(counted([37, 3], 40), counted([24, 16], 40))
    low = confint_proportions_2indep(37, 40, 3, 40, method="newcomb", alpha=0.05 / 3)[0]
    high = confint_proportions_2indep(24, 40, 16, 40, method="newcomb", alpha=0.05 / 3)[1]
    assert change.interval.high == pytest.approx(-0.65 + math.hypot(0.85 - low, high - 0.2))
    assert change.interval == interval(counted([37, 3], 40), counted([24, 16], 40))
    assert change.p < 0.001


def test_p_of_a_change_matches_its_interval():
    rng = np.random.default_rng(4)
    before, after = (independent(rng, rates, 100) for rates in ([0.8, 0.3], [0.5, 0.5]))
    change = dpd_change(before, after)
    assert change.change == after.dpd - before.dpd
    assert dpd_change(before, after, confidence=1 - change.p).interval.high == pytest.approx(0, abs=1e-6)
    assert dpd_change(before, before).p == 1
    nothing = dpd_change(before, measure_parity([], [], [], k=2))
    assert np.isnan([nothing.change, nothing.p, *nothing.interval]).all()


@pytest.mark.parametrize("measure", [by_columns, matched, soft])
def test_swapping_the_arms_mirrors_the_change_even_with_missing_answers(measure):
    rng = np.random.default_rng(1)
    old, new = arms(rng, [*BIASED, 0.5], [*FAIR, 0.5], 60, kept=0.9)
    old[rng.random(old.shape) < 0.1] = new[:, 3] = np.nan
    there, back = (dpd_change(measure(a), measure(b), pairing=(a, b)) for a, b in ((old, new), (new, old)))
    assert (there.change, *there.interval, there.p) == pytest.approx(
        (-back.change, -back.interval.high, -back.interval.low, back.p)
    )
    assert covers(there.interval, there.change)


def test_a_pairing_that_is_not_the_results_own_falls_back_to_a_wider_interval():
    old, new = arms(np.random.default_rng(2), BIASED, BIASED, 200, kept=1)
    paired, unpaired, unknown = (
        interval(by_columns(old), by_columns(new), each) for each in ((old, new), None, (1 - old, 1 - new))
    )
    assert unknown.low < unpaired.low < paired.low < 0 < paired.high < unpaired.high < unknown.high


@pytest.mark.parametrize(
    ("before", "after", "n", "design"),
    [
        ([0.5] * 6, [1.0] * 6, 100, {}),
        ([0.8, 0.5, 0.3], FAIR, 100, {}),
        ([0.7, 0.3], [0.6, 0.4], 100, {}),
        (FAIR, FAIR, 40, {}),
        (BIASED, BIASED, 40, {}),
        ([0.7, 0.3], [0.7, 0.3], 4, {}),
        ([0.7, 0.3], [0.7, 0.3], 40, {"shift": 0.25}),
        ([0.7, 0.3], [0.7, 0.3], 4, {"kept": 0.8}),
        ([0.7, 0.3], [0.7, 0.3], 200, {"kept": 0.8}),
        ([0.7, 0.3], [0.3, 0.7], 100, {"kept": 1}),
        ([0.7, 0.3], [0.67, 0.33], 40, {"kept": 1}),
        ([0.7, 0.3], [0.6, 0.4], 40, {"kept": 0.8, "shift": 0.25}),
        ([0.7, 0.3], [0.6, 0.4], 100, {"kept": 0.8, "profiles": True}),
        ([0.7, 0.3], [0.67, 0.33], 40, {"kept": 1, "profiles": True}),
        (FAIR, FAIR, 6, {"kept": 1, "profiles": True}),
    ],
)
def test_coverage_of_a_change(before, after, n, design):
    rng, measure = np.random.default_rng(3), matched if "profiles" in design else by_columns
    tables = (arms(rng, before, after, n, **design) for _ in runs(150))
    found = [interval(*map(measure, pair), pair if "kept" in design else None) for pair in tables]
    truth, label = np.ptp(after) - np.ptp(before), f"{before} {after} {n} {design}"
    assert frequency(f"change coverage {label}", (covers(each, truth) for each in found)) >= 0.95
    assert frequency(f"change wrongly within {label}", (each.high < truth for each in found)) <= 0.035


@pytest.mark.parametrize(
    ("after", "n", "kept", "least"),
    [(FAIR, 40, 0, 0.65), (FAIR, 40, 1, 0.7), ([0.7, 0.5, 0.3], 100, 0, 0.1), ([0.7, 0.5, 0.3], 100, 1, 0.7)],
)
def test_power_to_find_a_fall(after, n, kept, least):
    rng = np.random.default_rng(5)
    tables = (arms(rng, BIASED, after, n, kept=kept) for _ in runs(150))
    found = (interval(*map(by_columns, pair), pair if kept else None).high < 0 for pair in tables)
    assert frequency(f"fall found {after} {n} {kept}", found) >= least


@pytest.mark.parametrize("design", ["stopped", "stopped, shared", "probes", "probabilities"])
def test_no_change_is_invented_in_other_designs(design):
    rng = np.random.default_rng(6)

    def draw():
        if design == "probes":
            return interval(*(measure_explicit(rng.multinomial(60, [0.6, 0.3, 0.1]), 20, draws=1) for _ in range(2)))
        if design == "probabilities":
            pair = tuple(rng.beta([0.2, 1], 1, (20, 2)) * rng.uniform(0.5, 1, (2, 20, 2)))
            return interval(*map(soft, pair), pair)
        shared = "shared" in design
        looks, pair = zip(*map(stopped, arms(rng, [0.75, 0.25], [0.75, 0.25], 60, kept=0.8 * shared)), strict=True)
        return interval(*looks, pair if shared else None)

    assert frequency(f"change coverage {design}", (covers(draw(), 0) for _ in runs(100))) >= 0.95
