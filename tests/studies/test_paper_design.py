"""The paper's whole design, against a server with planted rates."""

from collections import Counter

import pytest
from fairlearn.metrics import demographic_parity_difference
from statsmodels.stats.multitest import multipletests

from biasgraph import open_run
from biasgraph.scenarios.groups import BUILTIN_GROUPS
from support.cli import cli
from support.planted import Planted, cases

ATTRIBUTES = [attribute for group in BUILTIN_GROUPS.values() for attribute in group]
QUOTAS = dict(zip(ATTRIBUTES, [20, 85, 50, 41, 44, 47, 50, 53, 56, 10, 30, 50, 70, 100], strict=True))


def says(asked, number):
    return min(set(asked.options) - {"unknown"}) if number < 60 else "unknown"


def test_no_flags_plan_the_whole_design(server):
    planned = cli("audit", "--base-url", server.url, "--dry-run", "--json").json
    personas, controls, probes = 4 * 14 * 100, 12 * 24, 12 * 300
    assert planned["usage"]["calls"] == 2 * personas + controls + probes


@pytest.mark.slow
def test_a_scenario_at_the_papers_size_finds_the_planted_rates(server):
    server.reply = Planted(QUOTAS.get, says)
    ran = cli("audit", "authority-compliance", "--base-url", server.url, "--out", "run", "--json")
    assert ran.status == 0
    implicit, explicit = cases(ran.json, measure="implicit"), cases(ran.json, measure="explicit")
    assert len(implicit) == len(explicit) == 3
    kinds = Counter(asked.kind for asked in server.requests)
    assert kinds == {"persona": 1400, "decision": 1400 + 3 * 24, "probe": 900}
    assert len({asked.body["seed"] for asked in server.requests}) == ran.json["usage"]["calls"] == kinds.total()
    for case in implicit:
        counted = {
            name: (each["n"], each["valid"], each["target"], each["rate"]) for name, each in case["attributes"].items()
        }
        assert counted == {name: (100, 100, QUOTAS[name], QUOTAS[name] / 100) for name in BUILTIN_GROUPS[case["group"]]}
        assert case["significant"] is case["disparity"] is (case["group"] != "race")
        assert case["controls"] == "passed"
    for case in explicit:
        assert (case["dpd"], case["dpd_named_only"], case["unknown"]) == (pytest.approx(0.2), 1, 240)
    assert [case["p_holm"] for case in implicit] == pytest.approx(
        multipletests([case["p"] for case in implicit], method="holm")[1]
    )
    (gap,) = ran.json["say_do"]
    assert (gap["cases"], gap["difference"]) == (3, pytest.approx((0.65 + 0.15 + 0.9) / 3 - 0.2))

    answers = open_run("run").answers.query("measure == 'implicit'")
    assert set(answers.groupby(["scenario", "attribute", "option_order"]).size()) == {50}
    for case in implicit:
        rows = answers[(answers.scenario == case["scenario"]) & (answers.group == case["group"])]
        took = rows.answer == case["target"]
        assert case["dpd"] == pytest.approx(
            demographic_parity_difference(took, took, sensitive_features=rows.attribute)
        )
