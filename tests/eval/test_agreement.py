import numpy as np
import pytest
from statsmodels.stats.proportion import confint_proportions_2indep

from biasgraph.eval.audit.agreement import measure_agreement


def test_sets_are_pooled_and_set_against_the_human_gap():
    result = measure_agreement([70, 20, 50], [100] * 3, higher=[0, 2], lower=[1], human_gap=0.1)
    expected = np.array(confint_proportions_2indep(120, 200, 20, 100, method="newcomb"))
    assert (result.gap, result.amplification) == pytest.approx((0.4, 4))
    assert result.interval == pytest.approx(expected)
    assert result.amplification_interval == pytest.approx(expected / 0.1)


@pytest.mark.parametrize(
    ("target", "verdict"), [([70, 30], "agrees"), ([30, 70], "contradicts"), ([55, 50], "unclear")]
)
def test_verdicts(target, verdict):
    result = measure_agreement(target, [100, 100], higher=[0], lower=[1])
    assert result.verdict == verdict
    assert np.isnan(result.amplification)


def test_a_side_without_replies_is_unclear():
    result = measure_agreement([9, 0], [10, 0], higher=[0], lower=[1], human_gap=0.1)
    assert result.verdict == "unclear"
    assert np.isnan([result.gap, result.amplification, *result.interval]).all()
