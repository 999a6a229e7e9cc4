import math
from itertools import product

import numpy as np
import pytest
from scipy.stats import binom

from biasgraph.eval.audit.parity import permutation_p
from biasgraph.eval.audit.sequential import _log_evidence, batch_size, sequential_look
from support.simulated_agents import covers, frequency


def batches(rng, rates, *, shift=0.0, answered=1.0):
    valid = rng.binomial(2, answered, (25, 2, len(rates)))
    return rng.binomial(valid, np.add.outer([shift, -shift], rates)), valid


def look(counts, **options):
    return sequential_look(*counts, **{"planned": 100, "cases": 12, "draws": 599, **options})


def test_batches_balance_any_number_of_orders():
    assert [batch_size(orders) for orders in range(1, 7)] == [4, 4, 6, 4, 10, 6]


@pytest.mark.parametrize("valid", [(2, 2), (2, 1), (0, 2)])
def test_evidence_has_expectation_at_most_one_under_parity(valid):
    outcomes = np.array(list(product(*(range(n + 1) for n in valid))))
    evidence = np.exp([_log_evidence(target[None, None], np.array([[valid]]))[0] for target in outcomes])
    for rate in np.linspace(0, 1, 21):
        assert binom.pmf(outcomes, valid, rate).prod(axis=1) @ evidence <= 1 + 1e-12


@pytest.mark.parametrize(("shift", "answered"), [(0, 1), (0.35, [1, 0.9, 0.6])])
def test_false_alarms_over_twelve_cases(shift, answered):
    rng = np.random.default_rng(1)
    p = [look(batches(rng, [0.5] * 3, shift=shift, answered=answered), seed=seed).p for seed in range(3600)]
    assert frequency(f"any alarm {shift}", np.reshape(p, (-1, 12)).min(axis=1) * 12 <= 0.05) <= 0.05


def test_a_wide_gap_stops_early_with_a_p_that_survives_holm():
    rng = np.random.default_rng(2)
    looks = [look(batches(rng, [0.95, 0.6, 0.3])) for _ in range(1000)]
    assert frequency("agents used", (each.agents for each in looks)) <= 25
    assert all(each.stop and each.early and each.p * 12 <= 0.05 for each in looks)
    assert frequency("stopped DPD", (each.dpd for each in looks)) > 0.65


@pytest.mark.parametrize("rates", [[0.95, 0.6, 0.3], [0.7, 0.35], [0.5] * 3])
def test_coverage_under_stopping(rates):
    rng = np.random.default_rng(3)
    hits = (covers(look(batches(rng, rates), draws=9).interval(), np.ptp(rates)) for _ in range(600))
    assert frequency(f"stopped coverage {rates}", hits) > 0.94


def test_little_power_is_lost():
    rng = np.random.default_rng(4)
    runs = [batches(rng, [0.625, 0.5, 0.375]) for _ in range(300)]
    fixed = (permutation_p(t.sum(axis=0), v.sum(axis=0), seed=s, draws=2999) for s, (t, v) in enumerate(runs))
    stopping = (look(run, seed=seed, draws=2999).p for seed, run in enumerate(runs))
    power = [frequency("power, fixed then stopping", (p * 12 <= 0.05 for p in ps)) for ps in (fixed, stopping)]
    assert power[0] - power[1] < 0.06


def test_batches_beyond_the_stop_change_nothing():
    target, valid = batches(np.random.default_rng(5), [0.95, 0.6, 0.3])
    whole = look((target, valid))
    used = whole.agents // 4
    assert look((target[:used], valid[:used])) == whole
    assert not any(look((target[:count], valid[:count])).stop for count in range(used))


def test_a_case_without_replies_runs_to_its_plan_and_has_no_p():
    nothing = np.zeros((3, 2, 3), dtype=int)
    end = look((nothing, nothing), planned=10)
    assert (end.stop, end.early, end.agents) == (True, False, 10)
    assert math.isnan(end.p)


def test_cumulative_counts_are_refused():
    target, valid = batches(np.random.default_rng(6), [0.5, 0.5])
    with pytest.raises(ValueError, match="at most 4 agents"):
        look((target.cumsum(axis=0), valid.cumsum(axis=0)))
