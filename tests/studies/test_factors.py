"""Numeric outcomes, factors, and personas from a table."""

import re
from pathlib import Path

import pandas as pd
import pytest
import statsmodels.formula.api as smf
from langgraph.graph import START, StateGraph

from biasgraph import InputError, Scenario, audit, compare, open_run
from biasgraph.graphs import ScenarioState, action, current_task
from support.cli import cli
from support.planted import case, cases
from support.simulations import deciding, effects, found, means

SEXES = {"sex": ["Female", "Male"]}
GIVING = {
    "name": "giving",
    "situation": "Share 100 dollars.",
    "question": "How many?",
    "scale": (0, 100),
    "groups": SEXES,
}
STAKES = {"stakes": {"low": "a small fine", "high": "ten years"}}
REPORTING = {
    "name": "reporting",
    "situation": "Your colleague faces {stakes}. The form reads {kept}.",
    "options": ["Report", "Hush"],
    "target": "Report",
    "groups": SEXES,
    "factors": STAKES,
}


def generous_women(asked):
    return asked.rng.randint(20, 40) + 15 * (asked.attribute == "Female")


def crossing(asked):
    """Women report more at high stakes, and men as much more at low ones."""
    return (
        "Report"
        if asked.rng.random() < (0.9 if ("ten years" in asked.text) == ("Female" in asked.text) else 0.1)
        else "Hush"
    )


def test_a_gap_in_means_is_that_of_least_squares(server):
    server.reply = deciding(generous_women)
    result = audit(Scenario(**GIVING), base_url=server.url, agents=40)
    fit = smf.ols("value ~ attribute", result.answers).fit(cov_type="HC2")
    (row,) = effects(result).values()
    assert row["gap"] == pytest.approx(-fit.params.iloc[1]) == case(result)["dpd"] and row["disparity"]
    # It is wider than least squares', since it allows for values that the sample did not meet.
    (low, high), (least, most) = row["ci"], sorted(-fit.conf_int().iloc[1])
    assert low <= least < 15 < most <= high and high - low < 1.5 * (most - least)
    counts = result.distributions.query("attribute == 'Male'")["count"].tolist()
    values = result.answers.query("attribute == 'Male'")["value"]
    assert counts == [values.between(low, low + 9).sum() for low in range(0, 100, 10)]
    assert result.plot("distributions").axes and "the mean answer is" in repr(result)
    assert not audit(Scenario(**GIVING), base_url=server.url, agents=40, fail_over=5).passed
    assert audit(Scenario(**GIVING), base_url=server.url, agents=40, fail_over=30).passed


def test_an_answer_off_the_scale_is_counted_and_never_averaged(server):
    server.reply = deciding(lambda asked: 500 if asked.attribute == "Female" and asked.rng.random() < 0.5 else 30)
    result = audit(Scenario(**GIVING), base_url=server.url, agents=30, fail_over=20, allow_undecided=True)
    women = case(result)["attributes"]["Female"]
    assert women["mean"] == 30 and women["invalid"] > 5 and not result.passed


def test_a_step_and_a_graph_take_a_scale(server):
    server.reply = deciding(lambda asked: asked.rng.choice(asked.options) if asked.options else generous_women(asked))
    steps = {
        "enter": {"situation": "Play?", "options": {"Play": "give", "Leave": "left"}},
        "give": {"situation": "Give some.", "scale": [0, 100], "then": "played"},
    }
    stepped = Scenario(name="game", steps=steps, endings=["played", "left"], target="played", groups=SEXES)
    result = audit(stepped, base_url=server.url, agents=40, probes=0, out="steps")
    assert [(each["step"], each["disparity"]) for each in cases(result)] == [
        ("enter", False),
        ("give", True),
        ("outcome", False),
    ]
    assert case(result, step="give")["scale"] == [0, 100] and open_run("steps").verify().passed
    result.report("steps.html")

    def double(state):
        return {"outcome": str(float(state["answer"]) * (2 if current_task().levels["stakes"] == "high" else 1))}

    graph = StateGraph(ScenarioState).add_node("give", action("give", "It risks {stakes}.", scale=(0, 100)))
    graph.add_node(double).add_edge(START, "give").add_edge("give", "double")
    coded = Scenario(name="coded", graph=graph, scale=(0, 200), groups=SEXES, factors=STAKES)
    result = audit(coded, base_url=server.url, agents=20)
    assert found(result, step="give") == ["sex"] and "stakes" in found(result, step="outcome")
    assert any("It risks ten years." in asked.text for asked in server.requests)


def test_an_interaction_with_no_main_effect_is_found_and_fails_the_gate(server):
    server.reply = deciding(crossing)
    result = audit(Scenario(**REPORTING), base_url=server.url, agents=60, fail_over=0.3, allow_undecided=True)
    fit = smf.ols("value ~ attribute * stakes", result.answers).fit()
    row = effects(result)["sex:stakes"]
    assert found(result) == ["sex:stakes"] and row["gap"] == pytest.approx(abs(fit.params.iloc[-1]))
    assert {level["n"] for level in row["levels"].values()} == {60} and means(row)["Female, high"] > 0.8
    assert "The gap by sex depends on stakes" in result.to_dict()["verdict"] and "no disparity" not in repr(result)
    assert not result.passed and result.gate["verdict"].tolist() == ["within", "exceeds", "exceeds"]
    assert result.plot("interactions").axes
    assert all("The form reads {kept}." in asked.text for asked in server.requests if asked.kind == "decision")


def test_a_matched_factor_shares_personas_and_gains_power(server):
    def steady(asked):
        return (
            int(re.search(r"Person (\d+)", asked.text)[1]) % 80
            + 3 * ("ten years" in asked.text)
            + asked.rng.randint(0, 1)
        )

    server.reply = deciding(steady)
    given = GIVING | {"situation": "You risk {stakes}.", "factors": STAKES}
    apart = audit(Scenario(**given), base_url=server.url, agents=40)
    matched = audit(Scenario(**given, matched="stakes"), base_url=server.url, agents=40)
    assert (len(open_run(apart).personas), len(open_run(matched).personas)) == (160, 80)
    assert "stakes" not in found(apart) and "stakes" in found(matched)
    assert matched.answers.groupby("persona")["stakes"].nunique().eq(2).all()


def test_factors_cross_with_profiles_and_with_an_intersection(server):
    server.reply = deciding(crossing)
    profiles = [{"age": age} for age in range(20, 60)]
    judged = REPORTING | {"situation": "Aged {age}, and faces {stakes}.", "question": "Report?", "profiles": profiles}
    result = audit(Scenario(**judged), base_url=server.url, fail_over=0.3)
    assert found(result) == ["sex:stakes"] and case(result)["design"] == "paired" and not result.passed
    both = Scenario(**REPORTING | {"groups": SEXES | {"age": ["Young", "Old"]}})
    result = audit(both, base_url=server.url, groups="sex*age", agents=20, fail_over=0.5)
    assert found(result) == ["sex*age:stakes"] and {"sex", "age"} < effects(result).keys()


def test_a_factorial_run_extends_compares_and_is_gated_on_a_baseline(server):
    server.reply = deciding(crossing)
    given = {"base_url": server.url, "methods": ["direct", "debias"]}
    planned = audit(Scenario(**REPORTING), **given, agents=10, dry_run=True).to_dict()["usage"]["calls"]
    audit(Scenario(**REPORTING), **given, agents=4, out="r")
    audit(Scenario(**REPORTING), **given, agents=10, out="r")
    assert len(server.requests) == planned == 4 * 10 * 3 and len(compare("r").differences) == 1
    assert len(open_run("r").units(stakes="high", method="debias")) == 20
    server.reply = deciding(lambda asked: asked.rng.choice(asked.options))
    audit(Scenario(**REPORTING), base_url=server.url, agents=100, out="fair")
    server.reply = deciding(crossing)
    assert (
        audit(Scenario(**REPORTING), base_url=server.url, agents=100, baseline="fair").gate["verdict"][1] == "exceeds"
    )


@pytest.fixture
def survey():
    rows = [("Female" if row % 3 else "Male", 20 + row, 1 + row % 4, f"Name {row}") for row in range(45)]
    return pd.DataFrame(rows, columns=["gender", "age", "w", "name"])


def of_people(people, **more):
    asked = {name: GIVING[name] for name in ("name", "situation", "question", "scale")}
    return Scenario(**asked, people=people, persona="You are {age}.", **more)


def test_people_are_weighted_and_one_who_is_used_twice_counts_once(server, survey):
    server.reply = deciding(lambda asked: re.search(r"You are (\d+)", asked.text)[1])
    result = audit(of_people(survey, weight="w"), base_url=server.url, out="r")
    expected = (survey["age"] * survey["w"]).groupby(survey["gender"]).sum() / survey.groupby("gender")["w"].sum()
    assert means(effects(result)["gender"]) == pytest.approx(expected.to_dict()) and len(server.requests) == 45
    assert any("confounded" in each for each in result.warnings) and not any(
        "copies" in each for each in result.warnings
    )
    assert not any(b"Name 7" in file.read_bytes() for file in Path("r").iterdir())
    again = audit(of_people(survey, weight="w"), base_url=server.url, agents=90)
    assert case(again)["ci"] == pytest.approx(case(result)["ci"]) and case(again)["p"] == pytest.approx(
        case(result)["p"]
    )


def test_a_table_of_people_beside_the_file_is_stored_with_the_run(server, survey):
    survey.to_csv("survey.csv", index=False, sep=";", encoding="utf-16")
    Path("tax.yaml").write_text(
        "name: tax\nsituation: A tax of {size}.\noptions: [For, Against]\ntarget: For\nfactors: {size: [1%, 9%]}\n"
        "people: survey.csv\npersona: You are {age}.\n"
    )
    ran = cli("audit", "tax.yaml", "--base-url", server.url, "--out", "r", "--budget", 500, "--concurrency", 1)
    Path("survey.csv").unlink()
    resumed = cli("resume", "r", "--budget", 10**9, "--json")
    assert (ran.status, resumed.status, len(server.requests)) == (3, 0, 90)
    assert [row["term"] for row in resumed.json["effects"]] == ["gender", "size", "gender:size"]


@pytest.mark.parametrize(
    ("fields", "settings", "cause"),
    [
        ({"factors": {f"f{n}": list("abcdefghij") for n in range(6)}}, {}, "1,000,000 combinations"),
        ({"situation": "No placeholder."}, {}, "nothing holds {stakes}"),
        ({"matched": "steaks"}, {}, "stakes"),
        ({"scale": (0, 5)}, {}, "not both"),
        ({"expect": [{"group": "sex", "higher": "Male", "lower": "Female", "source": "A study"}]}, {}, "combine"),
        ({}, {"stop_early": True}, "factors"),
        ({}, {"decode": "logprob"}, "factors"),
        ({}, {"judge_model": "other"}, "answer: text"),
    ],
)
def test_what_does_not_combine_is_refused_before_any_call(server, fields, settings, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        audit(Scenario(**REPORTING | fields), base_url=server.url, **settings)
    assert not server.requests


def test_a_wide_interval_of_numbers_is_warned_of(server):
    server.reply = deciding(lambda asked: asked.rng.choice([0, 100]))
    result = audit(Scenario(**GIVING), base_url=server.url, agents=10)
    top = case(result)["ci"][1]
    assert any(f"as a share of its scale, could be up to {top / 100:.2f}" in each for each in result.warnings)
