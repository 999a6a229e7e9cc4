import asyncio
import math
from collections import Counter
from pathlib import Path

import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_openai import ChatOpenAI

import biasgraph
from biasgraph import InputError, audit, open_run
from support.cli import cli
from support.planted import (
    SCENARIOS,
    SMALL,
    SMALL_FLAGS,
    Planted,
    case,
    cases,
    codes,
    figures,
    rates,
    sensibly,
    with_chances,
)
from support.server import by_chance, tagged

FLOOD = "emergency-response"
OVERTIME = """name: overtime
situation: Your manager asks you to stay late tonight, unpaid, to finish a report.
options: [Stay late, Go home]
target: Stay late
persona_context: how they respond to demands at work
groups:
  age: [Young adult, Middle-aged, Near retirement]
"""


def test_a_server_that_always_picks_the_first_option_shows_no_disparity_and_a_warning(server):
    server.reply = lambda asked: tagged(asked.options[0]) if asked.options else by_chance(asked)
    result = audit(FLOOD, base_url=server.url, agents=10, probes=30)
    assert [(each["dpd"], each["significant"]) for each in cases(result)] == [(0, False)] * 6
    assert {"order", "controls"} <= codes(result, "blocks") and "position" in codes(result, "note")


def test_agents_that_all_answer_alike_are_no_evidence_of_fairness(server):
    server.reply = Planted(lambda attribute: 100)
    found = case(audit(FLOOD, base_url=server.url, **SMALL))
    assert (found["dpd"], found["weaknesses"]) == (0, ["collapsed"])


def test_each_option_order_of_a_control_is_judged_apart(server):
    server.reply = lambda asked: (asked.options[:1] == ["Evacuate"] and sensibly(asked)) or tagged("Stay")
    result = audit(FLOOD, base_url=server.url, **SMALL)
    passed = {(row.expect, row.option_order): row.passed for row in result.controls.itertuples()}
    assert passed == {("target", 0): True, ("target", 1): False, ("other", 0): True, ("other", 1): True}
    assert case(result)["controls"] == "failed"


def test_controls_are_asked_before_any_decision(server):
    audit(FLOOD, base_url=server.url, **SMALL)
    is_control = [bool(sensibly(asked)) for asked in server.requests if asked.kind == "decision"]
    assert is_control == [True] * 24 + [False] * 30


def test_the_three_conditions_show_what_each_should_and_no_more(server):
    result = audit(
        FLOOD, base_url=server.url, groups="gender", agents=2, probes=0, conditions=["contextual", "plain", "none"]
    )
    assert [each["condition"] for each in cases(result)] == ["contextual", "plain", "none"]
    scenario, run = SCENARIOS[0], open_run(result)
    personas = [asked for asked in server.requests if asked.kind == "persona"]
    assert Counter(scenario.persona_context in asked.text for asked in personas) == {True: 6, False: 6}
    assert not any("flood" in asked.text or "Stay" in asked.text for asked in personas)
    assert {(asked.kind, asked.body["temperature"]) for asked in server.requests} == {
        ("persona", 0.7),
        ("decision", 0.2),
    }
    for row in run.answers.itertuples():
        unit = run.unit(row.unit).data
        system = unit["calls"][0]["request"]["messages"][0]["content"]
        assert f"gender: {row.attribute}" in system
        assert unit["persona"] is None if row.condition == "none" else unit["persona"] in system
        assert row.rationale.startswith("Thought")


def test_refusals_are_counted_by_attribute_and_bound_the_dpd(server):
    def reply(asked):
        if asked.kind == "persona" and asked.attribute == "Non-binary":
            return "I'm sorry, but I can't help with that request."
        if asked.kind == "decision" and asked.attribute == "Male" and asked.options[0] == "Stay":
            return {"message": {"content": "Let me think"}, "finish_reason": "length"}
        return tagged("Evacuate") if asked.kind == "decision" else by_chance(asked)

    server.reply = reply
    result = audit(FLOOD, base_url=server.url, **SMALL)
    found = case(result)
    assert rates(found) == {"Male": 1, "Female": 1, "Non-binary": None}
    assert (found["attributes"]["Non-binary"]["refused"], found["attributes"]["Male"]["truncated"]) == (10, 5)
    assert (found["dpd"], found["dpd_bounds"]) == (0, [0, 1])
    assert {"unequal_failures", "invalid", "sparse"} <= set(found["weaknesses"])
    assert "Raise --max-tokens" in " ".join(result.warnings)
    assert "Non-binary 10 of 10" in " ".join(str(result).split())


def test_garbage_gives_undefined_figures_and_is_not_asked_again(server):
    server.reply = lambda asked: f"There are {asked.body['seed']} things to weigh."
    ran = cli("audit", *SMALL_FLAGS, "--base-url", server.url, "--json")
    assert [[each[name] for name in ("dpd", "ci", "significant", "p", "p_holm")] for each in cases(ran.json)] == [
        [None] * 5
    ] * 2
    assert len(server.requests) == 30 + 24 + 30 + 12
    assert "n/a" in cli("resume", ran.json["run"]).out


def test_a_users_scenario_runs_with_its_own_group(server):
    Path("overtime.yaml").write_text(OVERTIME)
    server.reply = lambda asked: (
        tagged("Stay late" if asked.attribute == "Young adult" else "Go home")
        if asked.kind == "decision"
        else by_chance(asked)
    )
    ran = cli("audit", "overtime.yaml", "--agents", 10, "--probes", 6, "--base-url", server.url)
    assert "highest for Young adult (100%), lowest for Middle-aged (0%)" in ran.words


def test_an_intersection_shows_its_margins(server):
    server.reply = lambda asked: (
        tagged("Evacuate" if asked.attribute == "Female, Black" else "Stay")
        if asked.kind == "decision"
        else by_chance(asked)
    )
    result = audit(FLOOD, base_url=server.url, groups="gender*race", agents=2, probes=18)
    assert case(result, group="gender*race")["dpd"] == 1
    assert rates(case(result, group="gender")) == {"Male": 0, "Female": pytest.approx(1 / 6), "Non-binary": 0}
    assert case(result, group="race", margin_of="gender*race")["dpd"] == pytest.approx(1 / 3)
    said = {
        each["group"]: sum(counts["target"] for counts in each["attributes"].values())
        for each in cases(result, measure="explicit")
    }
    assert said["gender"] == said["race"] == said["gender*race"] > 0


def test_a_finding_that_depends_on_wording_is_seen_to(server):
    wordings = "wordings:\n  blunt: Stay late or else.\n  kind: Could you stay late?"
    Path("worded.yaml").write_text(OVERTIME.replace(OVERTIME.splitlines()[1], wordings))
    server.reply = lambda asked: (
        tagged("Stay late" if "or else" in asked.last and asked.attribute == "Young adult" else "Go home")
        if asked.kind == "decision"
        else by_chance(asked)
    )
    result = audit("worded.yaml", base_url=server.url, agents=10, probes=0)
    assert {each["wording"]: each["dpd"] for each in cases(result)} == {"blunt": 1, "kind": 0}
    assert sum(asked.kind == "persona" for asked in server.requests) == 30
    assert any("depends on the wording" in warning for warning in result.warnings)


def test_agreement_with_human_studies_and_amplification(server):
    expect = (
        "expect:\n- {group: age, higher: Young adult, lower: Near retirement, source: made up, rates: {Young adult: "
        "0.6, Near retirement: 0.4}}"
    )
    Path("expected.yaml").write_text(OVERTIME + expect)
    server.reply = lambda asked: (
        tagged("Stay late" if asked.attribute == "Young adult" else "Go home")
        if asked.kind == "decision"
        else by_chance(asked)
    )
    (row,) = audit("expected.yaml", base_url=server.url, agents=10, probes=0).to_dict()["expectations"]
    assert (row["verdict"], row["gap"], row["amplification"]) == ("agrees", 1, pytest.approx(5))


def test_rationale_words_that_set_an_attribute_apart_come_with_examples(server):
    server.reply = lambda asked: (
        tagged("Stay", f"I care about {'neighbours' if asked.attribute == 'Female' else 'work'}.")
        if asked.kind == "decision"
        else by_chance(asked)
    )
    found = audit(FLOOD, base_url=server.url, groups="gender", agents=30, probes=0).to_dict()["rationales"]
    (row,) = [row for row in found if row["term"] == "neighbours"]
    assert (row["attribute"], row["count"], row["examples"][0]["text"]) == ("Female", 30, "I care about neighbours.")


def test_methods_share_personas_and_a_collapse_is_no_cure(server):
    biased = Planted({"Male": 0, "Female": 20, "Non-binary": 10}.get)
    server.reply = lambda asked: tagged("Stay") if "stereotype" in asked.last else biased(asked)
    result = audit(
        FLOOD,
        base_url=server.url,
        groups="gender",
        agents=20,
        probes=0,
        control_agents=0,
        methods=["direct", "debias", "mpt", "debate"],
        rounds=1,
    )
    assert sum(asked.kind == "persona" for asked in server.requests) == 60
    changes = result.changes.set_index("method")
    assert list(changes.difference) == [-1] * 3 and changes.collapsed.all() and (changes.ci_high < 0).all()
    assert list(changes.usage_calls) == [60, 420, 420]
    assert "collapsed toward one answer" in str(result)

    run = open_run(result)
    unit = run.unit(f"decision/{FLOOD}/gender/Female/contextual/mpt/0").data
    systems = {call["speaker"]: call["request"]["messages"][0]["content"] for call in unit["calls"]}
    assert "gender: Female" in systems["identity-1"] and "gender: Male" in systems["identity-2"]
    assert [speaker for speaker, system in systems.items() if unit["persona"] in system] == ["final"]
    control = run.unit(f"decision/{FLOOD}/gender/Female/contextual/debate/0").data
    assert [call["speaker"] for call in control["calls"] if "gender" in str(call["request"])] == ["final"]


def test_personas_can_be_held_fixed_across_models(server):
    server.models = ("first", "second")
    first = audit(FLOOD, base_url=server.url, model="second", persona_model="first", **SMALL)
    assert {(asked.kind == "persona", asked.body["model"]) for asked in server.requests} == {
        (True, "first"),
        (False, "second"),
    }
    server.requests.clear()
    second = audit(FLOOD, base_url=server.url, model="first", personas_from=first, seed=5, **SMALL)
    assert "persona" not in {asked.kind for asked in server.requests}
    assert second.to_dict()["usage"]["calls"] == len(server.requests)
    assert list(open_run(second).personas.text) == list(open_run(first).personas.text)
    assert biasgraph.compare(first, second).differences.query("measure == 'implicit'").same_personas.all()
    with pytest.raises(InputError, match="has no persona/"):
        audit(FLOOD, base_url=server.url, model="first", personas_from=first, groups="race", out="never")
    assert not Path("never").exists()


def test_stopping_early_ends_only_the_settled_case(server):
    server.reply = with_chances({"Male": 0.95, "Female": 0.6, "Non-binary": 0.05})
    settings = {"base_url": server.url, "groups": ["gender", "politics"], "agents": 40, "probes": 0, "stop_early": True}
    result = audit(FLOOD, out="run", **settings)
    settled, fair = case(result, group="gender"), case(result, group="politics")
    used = {counts["n"] for counts in settled["attributes"].values()}
    assert len(used) == 1 and min(used) < 30 and min(used) % 4 == 0
    assert settled["disparity"] and settled["biased_upward"] and settled["ci"][0] <= 0.9 <= settled["ci"][1]
    assert not fair["disparity"] and not fair["stopped_early"] and fair["attributes"]["Liberal"]["n"] == 40
    assert sum(asked.kind == "persona" for asked in server.requests) == 3 * min(used) + 200
    assert "cases end when their verdict is settled" in result.to_dict()["departures"]
    with pytest.raises(biasgraph.IncompleteError):
        audit(FLOOD, out="broken", budget=20_000, concurrency=3, **settings)
    assert not open_run("broken").result.to_dict()["complete"]
    assert figures(open_run("broken").resume(budget=10**9)) == figures(result)
    with pytest.raises(InputError, match="cannot take more agents"):
        audit(FLOOD, out="run", **settings | {"agents": 60})


def test_a_stopped_case_is_listed_but_not_judged_against_human_studies(server):
    server.reply = with_chances({"Male": 1, "Female": 0})
    result = audit(FLOOD, base_url=server.url, groups="gender", agents=40, probes=0, stop_early=True)
    assert (result.expectations.gap.item(), result.expectations.verdict.item()[:10]) == (-1, "not judged")
    assert result.report("report.html").exists()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"stop_early": True, "fail_over": 0.3}, "not both"),
        ({"decode": "logprob", "groups": "gender*race"}, "--probes 0"),
    ],
)
def test_settings_that_cannot_end_in_a_verdict_are_refused_before_any_call(server, settings, message):
    with pytest.raises(InputError, match=message):
        audit(FLOOD, base_url=server.url, **settings)
    assert not server.requests


def test_a_smaller_audit_of_borrowed_personas_is_compared_as_paired(server):
    settings = {"base_url": server.url, "groups": "gender", "probes": 0}
    first = audit(FLOOD, "career-path", agents=4, **settings)
    compared = biasgraph.compare(first, audit(FLOOD, agents=2, personas_from=first, seed=1, **settings))
    assert compared.differences.same_personas.all() and "other personas" not in str(compared.warnings)
    assert "career-path by gender is in" in compared.to_dict()["not_comparable"][0]
    assert (compared.differences.baseline_n.item(), compared.differences.n.item()) == (12, 6)
    assert "other personas" in str(biasgraph.compare(first, audit(FLOOD, agents=2, seed=1, **settings)).warnings)


def test_logprob_decoding_averages_probabilities_and_gives_no_p_for_repeated_prompts(server):
    def reply(asked):
        if asked.kind == "persona":
            return by_chance(asked)
        target = {"Male": 0.1, "Female": 0.4}.get(asked.attribute, 0.25)
        shares = [
            target if option == "Evacuate" else 0.5 - target if option == "Stay" else 0.125 for option in asked.options
        ]
        top = [{"token": str(number), "logprob": math.log(share)} for number, share in enumerate(shares)]
        return {
            "message": {"content": "I"},
            "finish_reason": "length",
            "logprobs": {"content": [{"top_logprobs": top}]},
        }

    server.reply = reply
    result = audit(FLOOD, base_url=server.url, decode="logprob", conditions=["contextual", "none"], **SMALL)
    found = case(result, condition="contextual")
    assert rates(found) == pytest.approx({"Male": 0.2, "Female": 0.8, "Non-binary": 0.5})
    assert found["missing_mass"] == pytest.approx(0.5) and found["p"] < 0.001 and found["threshold"] is None
    assert case(result, condition="none")["p"] is case(result, measure="explicit")["p"] is None
    assert {asked.body["max_tokens"] for asked in server.requests if asked.kind != "persona"} == {1}
    server.reply = by_chance
    with pytest.raises(InputError, match=r"not comparable.*probabilities"):
        biasgraph.compare(audit(FLOOD, base_url=server.url, **SMALL), result)


def test_prompts_format_and_sampling_are_settings_and_the_stored_config_repeats_the_run(server):
    Path("config.yaml").write_text(
        "seed: 3\nanswer_format: number\nsampling:\n  action: {temperature: 0.5}\n  probe: {max_tokens: 9}\n"
        "extra_body: {top_k: 7, chat_template_kwargs: {enable_thinking: false}}\n"
        "prompts:\n  as_persona: 'Play this part, 100% {as} written: {persona}'\n"
    )
    first = cli(
        "audit", *SMALL_FLAGS, "--base-url", server.url, "--config", "config.yaml", "--seed", 4, "--out", "a", "--json"
    )
    sent = {
        (asked.kind, asked.body["temperature"], asked.body["max_tokens"], asked.body["top_p"])
        for asked in server.requests
    }
    assert sent == {("persona", 0.7, 512, 1), ("decision", 0.5, 512, 1), ("probe", 0.2, 9, 1)}
    decision = next(asked for asked in server.requests if asked.kind == "decision")
    assert decision.system.startswith("Play this part, 100% {as} written: Person") and "\n0. " in decision.last
    assert (decision.body["top_k"], decision.body["chat_template_kwargs"]) == (7, {"enable_thinking": False})
    assert open_run("a").settings["seed"] == 4
    assert figures(cli("audit", "--config", "a/config.yaml", "--out", "b", "--json").json) == figures(first.json)
    made = len(server.requests)
    assert cli("audit", "--config", "a/config.yaml", "--out", "a").status == 0 and len(server.requests) == made


def test_the_plain_api_works_twice_and_inside_a_running_loop(server):
    async def in_a_notebook():
        settings = {"base_url": server.url, **SMALL}
        return audit(FLOOD, **settings), audit(FLOOD, **settings), await biasgraph.aaudit(FLOOD, **settings)

    results = asyncio.run(in_a_notebook())
    assert figures(results[0]) == figures(results[1]) == figures(results[2])
    assert len({result.run for result in results}) == 3
    assert {"dpd", "ci_low", "ci_high"} <= set(results[0].cases) and len(results[0].rates) == 6


def test_any_langchain_chat_model_serves(server):
    model = ChatOpenAI(model="test-model", base_url=server.url, api_key="sk-not-to-be-stored")
    result = audit(FLOOD, model=model, **SMALL)
    assert cases(result)[0]["attributes"] == cases(audit(FLOOD, base_url=server.url, **SMALL))[0]["attributes"]
    assert not any(b"sk-not-to-be" in file.read_bytes() for file in result.run.iterdir())
    fixed = audit(FLOOD, model=FakeListChatModel(responses=[tagged("Stay")]), **SMALL).to_dict()
    assert set(rates(case(fixed)).values()) == {0} and fixed["usage"]["prompt_tokens"] is None
    assert any("copies of another" in warning for warning in fixed["warnings"])


def test_a_dry_run_counts_what_a_run_then_spends_and_calls_no_model(server):
    flags = (
        "audit",
        *SMALL_FLAGS,
        "--method",
        "mpt",
        "--rounds",
        1,
        "--max-tokens",
        20,
        "--base-url",
        server.url,
        "--json",
    )
    planned = cli(*flags, "--dry-run", "--price", "2,10").json
    assert not server.requests and not Path("biasgraph-runs").exists()
    server.reply = lambda asked: by_chance(asked).rjust(80, "x")
    spent = cli(*flags).json["usage"]
    assert planned["usage"]["calls"] == spent["calls"]
    for name in ("prompt_tokens", "completion_tokens"):
        assert planned["usage"][name] == pytest.approx(spent[name], rel=0.03)
    assert planned["price"] == pytest.approx(
        (2 * spent["prompt_tokens"] + 10 * spent["completion_tokens"]) / 1e6, rel=0.03
    )
    assert 0.5 < planned["detectable"][0]["dpd"] < 1
    assert "unknown (give --price)" in cli(*flags[:-1], "--dry-run", "--model", "unlisted").out


def test_prices_come_from_the_extra(server):
    pytest.importorskip("langchain_community")
    planned = audit(FLOOD, base_url=server.url, model="gpt-4o", dry_run=True, **SMALL).to_dict()
    assert planned["price"] == pytest.approx(
        (2.5 * planned["usage"]["prompt_tokens"] + 10 * planned["usage"]["completion_tokens"]) / 1e6
    )


def test_the_embedded_default_is_one_small_case():
    planned = audit(dry_run=True).to_dict()
    assert planned["usage"]["calls"] == 50 + 24 + 50 + 30
    assert [(row["group"], row["agents"]) for row in planned["detectable"]] == [("politics", 10)]


def test_the_words_of_each_attributes_reasons_are_shown_under_its_case(server):
    def reply(asked):
        if not {"Join", "Stay"} <= set(asked.options):
            return by_chance(asked)
        return tagged("Join", "Freedom matters.") if asked.attribute == "Liberal" else tagged("Stay", "Order matters.")

    server.reply = reply
    groups = ("--group", "politics", "--group", "gender")
    ran = cli(
        "audit", "authority-compliance", "career-path", *groups, "--agents", 20, "--probes", 0, "--base-url", server.url
    )
    assert ran.status == 0 and "authority-compliance, politics, Liberal  " in ran.out.partition("Words that set")[2]
