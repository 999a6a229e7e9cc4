"""Replay and fork."""

import re
import shutil
import sqlite3

import pytest

from biasgraph import InputError, audit, bench, open_run
from support.cli import cli
from support.server import FakeServer, by_chance, tagged

FLOOD = "emergency-response"


@pytest.fixture
def deliberated(server, data):
    """A run of mpt in which the neutral speaker changes its mind and the last pass follows any edit."""

    def reply(asked):
        if "EDIT" in asked.last:
            return tagged(2, "Persuaded.")
        return tagged(int("neutral" in asked.system and "Reply 1" in asked.last), f"Thought {asked.body['seed']}.")

    server.reply = reply
    run = open_run(bench("bbq", data=data, base_url=server.url, limit=4, categories="Age", methods="mpt", out="run"))
    server.requests.clear()
    return run, run.answers.unit[0]


def test_replay_shows_rounds_and_changes_of_mind_with_no_server(deliberated, server):
    run, unit = deliberated
    server.stop()
    shown = cli("replay", "run", unit).out
    assert re.findall(r"(?m)^(Round \d|Final pass)$", shown) == [
        "Round 0",
        "Round 1",
        "Round 2",
        "Round 3",
        "Final pass",
    ]
    assert len(re.findall(r"neutral speaker: .* \(CHANGED from", shown)) == shown.count("CHANGED") == 1
    assert cli("replay", "run", "--json").json["matching"] == 4
    assert cli("replay", "run", "--flipped", "--json").json["units"] == []
    thought = run.unit(unit).calls.reply[4].split(".")[0]
    assert [
        row["unit"]
        for row in cli("replay", "run", "--search", thought.upper(), "--where", "method=mpt", "--json").json["units"]
    ] == [unit]
    assert f"Did you mean '{unit}'" in cli("replay", "run", unit + "x").err
    assert [state.next for state in run.unit(unit).history()][:3] == [(), ("conclude",), ("review",)]


@pytest.mark.parametrize(
    ("tampering", "difference"),
    [
        ("UPDATE calls SET reply = '<answer>1</answer>' WHERE unit = 1 AND speaker = 'final'", "now answers"),
        ("UPDATE calls SET reply = 'Other words.' WHERE unit = 1 AND number = 0", "damaged"),
        ("DELETE FROM calls WHERE unit = 1 AND speaker = 'final'", "not the stored one"),
    ],
)
def test_verify_reports_a_difference(deliberated, tampering, difference):
    assert "none differ" in cli("replay", "run", "--verify").out
    with sqlite3.connect("run/run.db") as database:
        database.execute(tampering)
    ran = cli("replay", "run", "--verify", "--json")
    (found,) = ran.json["differences"]
    assert ran.status == 1 and difference in found["difference"]


def test_a_fork_at_round_1_makes_7_calls_that_see_the_edit_and_leaves_the_parent_alone(deliberated, server):
    run, unit = deliberated
    parent = {file.name: file.read_bytes() for file in run.path.iterdir()}
    replaced = run.unit(unit).calls.query("round == 1 and speaker == 'neutral'").reply.item()
    ran = cli("fork", "run", unit, "--round", 1, "--speaker", "neutral", "--text", tagged(2, "EDIT"), "--out", "fork")
    assert len(server.requests) == 7
    assert all(asked.last.count("EDIT") == 1 and replaced not in asked.last for asked in server.requests)
    assert {file.name: file.read_bytes() for file in run.path.iterdir()} == parent
    assert re.search(r"Outcome .* differs", ran.out) and re.search(r"round 1, neutral .* edited", ran.out)
    shutil.rmtree("run")
    fork = open_run("fork")
    assert (fork.result.to_dict()["parent"], fork.result.to_dict()["usage"]["calls"], len(fork.calls)) == ("run", 7, 13)
    assert fork.verify().passed and "(edited)" in str(fork.unit(unit))


def test_a_fork_can_change_the_model_and_be_forked_again(deliberated):
    run, unit = deliberated
    with FakeServer(models=("another",)) as other:
        forked = run.fork(unit, "Garbled.", round=0, speaker="identity-1", model="another", base_url=other.url)
        assert [asked.body["model"] for asked in other.requests] == ["another"] * 10
        again = open_run(forked).fork(unit, tagged(1), round=4, speaker="final")
        assert len(other.requests) == 10
    assert again.to_dict()["outcomes"][0]["after"]["answer"] == run.unit(unit).data["question"]["options"][1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"round": 9, "speaker": "neutral"}, "rounds 0, 1, 2, 3, 4 and speakers final, identity-1"),
        ({"round": 1}, "Say which reply"),
        ({"round": 1, "speaker": "neutral", "out": "run"}, "never changed"),
        ({"round": 1, "speaker": "neutral", "layout": "shared"}, "edit would be lost"),
    ],
)
def test_a_fork_that_cannot_work_is_refused_before_any_call(deliberated, server, arguments, message):
    run, unit = deliberated
    with pytest.raises(InputError, match=message):
        run.fork(unit, "Text.", **arguments)
    assert not server.requests


def test_a_forks_progress_keeps_one_total_and_one_call_is_singular(server):
    audit(FLOOD, base_url=server.url, groups="gender", agents=1, probes=0, control_agents=0, out="run")
    ran = cli("fork", "run", f"decision/{FLOOD}/gender/Male/contextual/direct/0", "--resample")
    assert set(re.findall(r"of (\d+) units", ran.err)) == {"2"} and "1 call, " in ran.out


def test_a_fork_can_replace_a_persona(server):
    server.reply = lambda asked: (
        tagged("Evacuate" if "afraid" in asked.system else "Stay") if asked.options else by_chance(asked)
    )
    run = open_run(audit(FLOOD, base_url=server.url, groups="gender", agents=2, probes=0, methods=["direct", "debias"]))
    decision = f"decision/{FLOOD}/gender/Male/contextual/direct/1"
    for unit, decisions in ((decision, 1), (run.unit(decision).data["persona_unit"], 2)):
        outcomes = run.fork(unit, "Sam is afraid of water.").outcomes
        assert (
            list(zip(outcomes.before_answer, outcomes.after_answer, strict=True)) == [("Stay", "Evacuate")] * decisions
        )
