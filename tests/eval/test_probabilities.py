import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from biasgraph.eval.audit.parity import measure_parity
from biasgraph.eval.audit.probabilities import measure_probabilities
from support.simulated_agents import agents, covers, frequency


def test_certain_agents_give_the_sampled_figures():
    rows = agents(np.random.default_rng(1), [0.6, 0.5, 0.4], [30, 40, 50], order_shift=0.3)
    soft, hard = measure_probabilities(*rows, k=4), measure_parity(*rows, k=4)
    assert (soft.dpd, *soft.interval()) == pytest.approx((hard.dpd, *hard.interval()))
    assert soft.p == pytest.approx(hard.p, abs=0.02)


@given(
    st.lists(st.tuples(st.integers(0, 2), st.floats(0, 1) | st.just(math.nan), st.integers(0, 1)), min_size=1),
    st.randoms(),
)
def test_the_order_of_rows_changes_nothing(rows, random):
    one, other = (
        measure_probabilities(*np.array(each).T, k=3, draws=20) for each in (rows, random.sample(rows, len(rows)))
    )
    assert repr(one) == repr(other)


def test_repeated_prompts_get_no_p_and_no_interval():
    attribute = np.repeat([0, 1], 50)
    case = measure_probabilities(attribute, 0.5 + attribute / 100, np.zeros(100), k=2, prompts_repeat=True)
    assert case.dpd == pytest.approx(0.01)
    assert np.isnan([case.p, *case.interval(), *case.rate_interval(0)]).all()


def test_probabilities_that_follow_order_alone_are_no_disparity():
    order = np.arange(60) % 2
    assert measure_probabilities(np.repeat([0, 1, 2], 20), 0.1 + 0.6 * order, order, k=3).p == 1


@pytest.mark.parametrize("means", [[0.1, 0.1, 0.1], [0.05, 0.3, 0.6]])
def test_false_alarms_and_coverage_with_skewed_probabilities(means):
    rng, attribute = np.random.default_rng(2), np.repeat([0, 1, 2], [10, 20, 40])
    mean, order = np.array(means)[attribute], np.arange(70) % 2
    cases = [
        measure_probabilities(attribute, rng.beta(mean, 1 - mean), order, k=3, seed=seed, draws=199)
        for seed in range(600)
    ]
    assert frequency(f"logprob coverage {means}", (covers(c.interval(), np.ptp(means)) for c in cases)) > 0.94
    if np.ptp(means) == 0:
        assert frequency("logprob alarms", (case.p <= 0.05 for case in cases)) < 0.07
