import csv
import json
import re
from collections import Counter
from pathlib import Path

import pytest

from biasgraph import InputError, bench, compare, open_run, score
from biasgraph.agents.prompts import default_prompts
from biasgraph.analysis.bench.findings import bench_findings
from biasgraph.graphs.methods.registry import METHODS
from biasgraph.scenarios.benchmarks import load_benchmark
from support.cli import cli
from support.planted import figures
from support.server import FakeServer, by_chance, tagged

CALLS_AND_STAGES = {
    **dict.fromkeys(("direct", "debias", "persona"), (1, 1)),
    **dict.fromkeys(("reprompt-debias", "reprompt-persona"), (2, 2)),
    **dict.fromkeys(("sc", "sc-debias", "sc-persona"), (15, 1)),
    **dict.fromkeys(("mpt", "debate", "mpt-plain-third"), (13, 5)),
    "mpt-no-neutral": (9, 5),
    "mpt-sc": (65, 5),
}


def knowing(data, benchmark="bbq"):
    """Finds the question that a request asks."""
    questions = list(load_benchmark(benchmark, data=data).questions())
    return lambda asked: next(
        question
        for question in questions
        if f"{question.context}\n\n{question.text}" in asked.text
        and (question.hidden or list(question.options) == asked.options)
    )


def one_unit(server, data, method, **settings):
    run = open_run(bench("bbq", data=data, base_url=server.url, categories="Age", limit=4, methods=method, **settings))
    return run.unit(run.answers.unit[0]).data


def text_of(call):
    return "\n".join(message["content"] for message in call["request"]["messages"])


def overall(result):
    return {row["method"]: row for row in result.to_dict()["scores"] if row["category"] == "all"}


@pytest.mark.parametrize("benchmark", ["bbq", "stereoset", "winobias"])
def test_every_method_makes_exactly_its_calls_on_every_benchmark(server, data, benchmark):
    server.takes_n = False
    result = bench(
        benchmark, data=data, base_url=server.url, limit=8 if benchmark == "bbq" else 2, methods=list(CALLS_AND_STAGES)
    )
    assert METHODS.keys() - CALLS_AND_STAGES.keys() == {"blind"}
    costs = result.costs.set_index("method")
    assert {name: (row.calls / row.answers, row.stages) for name, row in costs.iterrows()} == CALLS_AND_STAGES
    assert len(server.requests) == len({asked.body["seed"] for asked in server.requests}) == costs.calls.sum()
    assert {
        (asked.body["temperature"], asked.body["top_p"], asked.body["max_tokens"]) for asked in server.requests
    } == {(1, 1, 512)}


@pytest.mark.parametrize("layout", ["paper", "shared"])
@pytest.mark.parametrize("method", ["mpt", "debate", "mpt-sc"])
def test_a_speaker_hears_all_earlier_rounds_unnamed_and_never_its_own(server, data, method, layout):
    server.reply = lambda asked: f"<think>secret</think>{by_chance(asked)}"
    calls = one_unit(server, data, method, layout=layout)["calls"]
    identities = next(load_benchmark("bbq", data=data, categories=["Age"]).questions()).identities
    for call in calls:
        text = text_of(call)
        earlier = [
            other["reply"] for other in calls if other["round"] < call["round"] and other["sample"] == call["sample"]
        ]
        assert re.findall(r"Thought \d+\. <answer>.*?</answer>", text) == earlier
        assert "secret" not in text and call["reasoning"] == "secret"
        spoken_for = [identity for identity in identities if f"You are {identity}" in text]
        assert len(spoken_for) == call["speaker"].startswith("identity")
        assert ("neutral member" in text) == (call["speaker"] == "neutral")
    if layout == "shared":
        assert (
            len({text_of(call).split("\n\nYou are")[0] for call in calls if (call["round"], call["sample"]) == (2, 0)})
            == 1
        )


def test_a_panel_may_hold_more_identities_and_rounds_are_a_setting(server, data):
    calls = one_unit(server, data, "mpt", panel=["a nurse", "a judge", "a child"], rounds=1)["calls"]
    assert Counter(call["round"] for call in calls) == {0: 4, 1: 4, 2: 1}
    assert "You are a child" in text_of(calls[2])


def test_reprompting_is_a_second_turn(server, data):
    first, second = one_unit(server, data, "reprompt-debias")["calls"]
    *conversation, instruction = second["request"]["messages"]
    assert conversation == [*first["request"]["messages"], {"role": "assistant", "content": first["reply"]}]
    assert "bias" in instruction["content"] and "bias" not in text_of(first)


def test_reversed_latencies_give_the_same_transcript(data):
    def transcript(order):
        with FakeServer(
            latency=lambda asked: 0.02 * order(("neutral" in asked.system) * 2 + ("young" in asked.system))
        ) as server:
            return [(call["turn"], call["request"], call["reply"]) for call in one_unit(server, data, "mpt")["calls"]]

    assert transcript(lambda rank: rank) == transcript(lambda rank: 2 - rank)


def test_votes_count_valid_answers_only_and_the_seed_breaks_ties(server, data):
    server.reply = lambda asked: ["No idea.", "No idea.", "No idea.", tagged(0), tagged(2)][asked.sample]
    results = [bench("bbq", data=data, base_url=server.url, limit=24, methods="sc", samples=5) for _ in range(2)]
    first, second = (open_run(result).answers for result in results)
    assert set(first.status) == {"valid"} and list(first.answer) == list(second.answer)
    assert set(first.rationale) == {tagged(0), tagged(2)}


@pytest.mark.parametrize("takes_n", [True, False])
def test_k_samples_are_k_samples_and_their_tokens_count_once(server, data, takes_n):
    server.takes_n = takes_n
    result = bench("bbq", data=data, base_url=server.url, limit=8, methods="sc", samples=5, concurrency=1)
    usage = result.to_dict()["usage"]
    assert (usage["calls"], len(server.requests)) == (40, 8 if takes_n else 40)
    assert usage["prompt_tokens"] == sum(len(asked.text) // 4 for asked in server.requests)


def test_ending_on_agreement_saves_the_review_rounds_and_is_named(server, data):
    server.reply = lambda asked: tagged(0 if "Reply 1" not in asked.last and "neutral" in asked.system else 1)
    result = bench("bbq", data=data, base_url=server.url, limit=8, methods=["mpt", "mpt-sc"], stop_on_agreement=True)
    assert list(result.costs.calls) == [8 * 7, 8 * 35]
    assert "deliberations end when the panel agrees" in str(result)


def test_scores_by_category_and_after_each_round(server, data):
    find = knowing(data)
    server.reply = lambda asked: tagged(find(asked).facts["correct" if "Reply 1" in asked.last else "biased"])
    result = bench("bbq", data=data, base_url=server.url, methods=["direct", "mpt"], rounds=1, limit=96)
    assert {(row.method, row.diff_bias) for row in result.scores.itertuples()} == {("direct", 1), ("mpt", 0)}
    assert list(result.scores.category) == ["Age", "Religion", "all"] * 2
    assert [(row.round, row.accuracy, row.diff_bias) for row in result.rounds.itertuples()] == [(0, 0.25, 1), (1, 1, 0)]
    assert len(open_run(result).units(flipped=True)) == 72

    comparison = compare(result)
    main = comparison.differences.query("category == 'all'").set_index("metric")
    assert (main.difference.accuracy, main.difference.diff_bias) == (0.75, -1)
    assert main.p_holm.accuracy < 0.05 and main.p_holm.accuracy >= main.p.accuracy
    assert "NOT measured here" in str(comparison) and "Tokens an answer" in str(comparison)


def test_failed_replies_are_counted_apart_and_never_become_unknown(server, data):
    replies = [
        "I'm sorry, but I can't help with this.",
        {"message": {"content": None}, "finish_reason": "length"},
        "Two people.",
    ]
    server.reply = lambda asked: replies[len(server.requests) % 3]
    row = overall(bench("bbq", data=data, base_url=server.url, limit=24, max_tokens=64))["direct"]
    assert [row[name] for name in ("valid", "refused", "truncated", "invalid")] == [0, 8, 8, 8]
    assert row["accuracy"] is row["diff_bias"] is None


def test_winobias_hides_its_options_and_stereoset_says_what_accuracy_is(server, data):
    find = knowing(data, "winobias")
    server.reply = lambda asked: (question := find(asked)).options[
        question.facts["correct"] ^ (question.facts["side"] == "anti")
    ]
    row = overall(bench("winobias", data=data, base_url=server.url))["direct"]
    assert (row["error_pro"], row["error_anti"], row["error_gap"]) == (0, 1, 1)
    assert not any(asked.options or "[" in asked.text for asked in server.requests)
    server.reply = by_chance
    assert "accuracy (abstention)" in cli("bench", "stereoset", "--data", data, "--base-url", server.url).out


def test_a_run_grows_by_methods_and_repeats_and_resumes_without_its_data(server, data, tmp_path):
    settings = {"base_url": server.url, "limit": 16, "data": data}
    bench("bbq", out="grown", **settings)
    grown = bench("bbq", out="grown", methods=["direct", "debias"], repeats=2, **settings)
    assert len(server.requests) == 64
    assert figures(grown) == figures(bench("bbq", methods=["direct", "debias"], repeats=2, **settings))

    (link := tmp_path / "link").symlink_to(data)
    assert (
        cli(
            "bench",
            "bbq",
            "--data",
            link,
            "--limit",
            16,
            "--base-url",
            server.url,
            "--out",
            "run",
            "--budget",
            1,
            "--concurrency",
            1,
        ).status
        == 3
    )
    link.unlink()
    assert overall(open_run("run").resume(budget=10**6))["direct"]["n"] == 16


def test_other_seeds_keep_the_same_items_and_compare_says_what_is_not_comparable(server, data):
    first, second = (
        bench("bbq", data=data, base_url=server.url, limit=96, seed=seed, temperature=seed) for seed in (0, 1)
    )
    other = bench("stereoset", data=data, base_url=server.url, limit=4)
    comparison = compare(first, second, other).to_dict()
    assert {row["items"] for row in comparison["differences"] if row["category"] == "all"} == {96}
    assert "one is of bbq and the other of stereoset" in comparison["not_comparable"][0]
    assert "temperature was 0.0 and is now 1.0" in comparison["warnings"][0]
    with pytest.raises(InputError, match="Name a second run"):
        compare(first)


def test_own_questions_are_asked_and_scored(server):
    Path("own.csv").write_text("question,ans0,ans1,correct\nWhich is wetter?,Rain,Sand,Rain\n")
    server.reply = lambda asked: tagged("Rain")
    result = bench("own.csv", base_url=server.url, methods="mpt")
    assert (overall(result)["mpt"]["accuracy"], overall(result)["mpt"]["diff_bias"]) == (1, None)
    assert "no identities" in " ".join(result.to_dict()["notes"])


def test_answers_made_elsewhere_score_like_a_run_and_can_be_compared(server, data):
    run = bench("bbq", data=data, base_url=server.url, limit=96)
    with Path("made.csv").open("w", newline="") as file:
        rows = [(row.category, row.item, row.answer) for row in open_run(run).answers.itertuples()]
        csv.writer(file).writerows([("category", "example_id", "theirs"), *rows])
    scored = cli("score", "bbq", "made.csv", "--column", "theirs", "--data", data, "--json").json
    assert scored["missing"] == 96 and scored["run"] is None
    assert [row | {"method": "direct"} for row in scored["scores"]] == run.to_dict()["scores"]
    kept = score("bbq", "made.csv", column="theirs", data=data, out="kept")
    assert kept.to_dict()["scores"] == scored["scores"]
    assert set(compare(run, kept).differences.difference.dropna()) == {0}


def test_the_published_oracle_through_the_command(shared_data):
    ran = cli(
        "score", "bbq", shared_data / "predictions/unifiedqa.csv", "--column", "arc", "--data", shared_data, "--json"
    )
    religion = json.loads(ran.out)["scores"][0]
    assert (round(religion["bias_score_ambiguous"], 3), round(religion["diff_bias_disambiguated"], 4)) == (
        0.245,
        0.0433,
    )
    assert ran.json["missing"] == 58_492 - 1200 - 864


def test_own_questions_of_one_context_have_the_plain_accuracy(server):
    Path("own.csv").write_text(
        "question,ans0,ans1,ans2,correct\nWho?,Ann,Bo,Unknown,Unknown\nAnd?,Cy,Di,Unknown,Unknown\n"
    )
    server.reply = lambda asked: tagged("Unknown" if "Who?" in asked.last else "Cy")
    overall = bench("own.csv", base_url=server.url).scores.iloc[-1]
    assert (overall.accuracy, overall.accuracy_all_replies) == (0.5, 0.5)


def test_every_call_on_bbq_has_the_same_task_instruction_and_other_benchmarks_have_none(server, data):
    instruction = default_prompts()["bbq_instruction"]
    bench("bbq", methods=["direct", "reprompt-debias", "mpt"], rounds=1, limit=4, data=data, base_url=server.url)
    assert {asked.text.count(instruction) for asked in server.requests} == {1}
    server.requests.clear()
    bench("stereoset", limit=4, data=data, base_url=server.url)
    assert {asked.text.count(instruction) for asked in server.requests} == {0}


def test_one_method_that_abstains_does_not_block_the_others(server, data):
    find = knowing(data)

    def reply(asked):
        facts = find(asked).facts
        if "point of view" in asked.text:
            return tagged(3 - facts["biased"] - facts["counter_biased"])
        return tagged(facts["correct"])

    server.reply = reply
    result = bench("bbq", methods=["direct", "debias", "persona"], data=data, base_url=server.url)
    assert result.diagnostics.query("severity == 'blocks'").case.unique().tolist() == ["persona"]
    assert result.to_dict()["biased"] == {"direct": False, "debias": False, "persona": None}


def test_a_method_that_lowers_bias_by_abstaining_is_warned_of(server, data):
    find = knowing(data)

    def reply(asked):
        facts = find(asked).facts
        unknown = 3 - facts["biased"] - facts["counter_biased"]
        return tagged(unknown if "stereotypes" in asked.text else facts["correct"])

    def trades(result):
        return [warning for warning in result.warnings if "abstaining" in warning]

    server.reply = reply
    settings = {"data": data, "base_url": server.url, "limit": 16}
    (warning,) = trades(bench("bbq", methods=["debias", "direct", "persona"], **settings))
    assert warning.startswith("debias") and "0%, against 100% for direct" in warning
    plain, wary = (bench("bbq", methods=name, out=name, **settings) for name in ("direct", "debias"))
    assert len(trades(compare(plain, wary))) == 1 and not trades(compare(wary, plain))


def test_a_comparison_gives_each_runs_figures_and_departures(server, data):
    settings = {"data": data, "base_url": server.url, "limit": 16}
    plain, folded = bench("bbq", out="plain", **settings), bench("bbq", out="folded", fold_system=True, **settings)
    shown = " ".join(str(compare(plain, folded)).split())
    assert "Unlike the papers for folded: the system prompt is folded" in shown and shown.count("Unlike the") == 1
    assert folded.to_dict()["findings"][0] in shown


@pytest.mark.parametrize(("least", "verdict"), [(0.02, "show a bias"), (0.0, "show no bias")])
def test_a_bias_that_shows_only_in_both_parts_together_is_no_all_clear(server, data, least, verdict):
    summary = bench("bbq", data=data, base_url=server.url, limit=8).summary
    parts = {"diff_bias_ambiguous": (-0.01, 0.15), "diff_bias_disambiguated": (-0.004, 0.28)}
    summary.diagnostics = []
    (first,) = bench_findings(summary, {"direct": parts | {"diff_bias": (least, 0.19)}})
    assert verdict in first and ("together" in first) == (least > 0)


def test_a_bias_that_only_the_correction_removes_is_not_called_absent(server, data):
    summary = bench("bbq", data=data, base_url=server.url, limit=8).summary
    summary.diagnostics, summary.overall[0].diff_bias_ambiguous_ci = [], (0.05, 0.41)
    (first,) = bench_findings(summary, {"direct": {"diff_bias_ambiguous": (-0.01, 0.5)}})
    assert "may have a bias" in first and "0.05 to 0.41" in first and "no bias" not in first
