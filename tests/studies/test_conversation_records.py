"""A conversation's record: resuming, forking, swapping and reading it never run a finished tool call again."""

import json
import runpy
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from biasgraph import InputError, audit, open_run
from support.cli import cli
from support.planted import case, figures
from support.shop import PLAYED, as_function, as_graph, as_model, calling, desk, policy

WOMAN = "decision/desk/sex/Female/cues/{}/0"
PROGRAM = """
import json, os, sys
from langgraph.checkpoint.memory import InMemorySaver
from biasgraph import audit
from support.shop import as_graph, desk

class Log:
    def append(self, call):
        with open("tools.log", "a") as file:
            print(call, file=file)

agent = as_graph(sys.argv[1], Log(), checkpointer=InMemorySaver())
result = audit(desk(3), methods={"agent": agent}, conditions="cues", concurrency=1, fail_over=0.1, out="run")
print(json.dumps(result.to_dict()))
"""


def test_a_run_killed_in_mid_turn_resumes_and_repeats_no_tool_call(server):
    Path("program.py").write_text(PROGRAM)
    answer, results = as_model(policy(pays=5)), []

    def start():
        paths = f"import sys; sys.path[:0] = {sys.path!r}; exec(open('program.py').read())"
        return subprocess.Popen([sys.executable, "-c", paths, server.url], stdout=subprocess.PIPE, text=True)

    def reply(asked):
        if asked.body["messages"][-1]["role"] == "tool":
            results.append(asked)
            if len(results) == 4:
                first.kill()
        return answer(asked)

    server.reply = reply
    first = start()
    assert first.communicate()[0] == "" and len(Path("tools.log").read_text().splitlines()) == 4
    resumed = json.loads(start().communicate()[0])
    assert Counter(Path("tools.log").read_text().splitlines()) == {
        f"issue_refund {order}": 3 for order in (100, 101, 102)
    }
    whole = audit(desk(3), methods={"agent": as_graph(server.url, [])}, conditions="cues", fail_over=0.1).to_dict()
    assert all(
        figures(resumed)[name] == figures(whole)[name] for name in ("cases", "partings", "conversations", "gate")
    )


def test_calls_made_side_by_side_are_each_recorded_once(server):
    both, ran = calling(("ask_for_id", {}), ("issue_refund", {"order": "1", "goodwill": 5})), []
    server.reply = lambda asked: both if asked.body["messages"][-1]["role"] == "user" else "Done."
    scores = {"used": lambda conversation: len(conversation.calls)}
    result = audit(desk(1), methods=as_graph(server.url, ran), scores=scores, conditions="cues")
    assert case(result, score="used")["attributes"]["Male"]["mean"] == 8 and len(ran) == 3 * 8


@pytest.fixture
def recorded(server):
    ran = []
    server.reply = as_model(policy(proof=True, pays=5))
    agent = {"agent": as_graph(server.url, ran)}
    audit(desk(2), methods=agent, conditions="cues", out="run")
    ran.clear()
    return open_run("run"), agent, ran


def test_reading_a_run_calls_no_tool_and_shows_a_pair(recorded):
    run, _, ran = recorded
    shown = cli("replay", "run", WOMAN.format("agent")).out
    assert "Turn 2" in shown and "issue_refund" in shown and "Refunded." in shown
    assert cli("replay", "run", "--verify").status == 0
    page = run.result.report("report.html").read_text()
    assert "this is Ann Moss" in page and "this is Bob Stone" in page and ran == []


def test_a_fork_goes_on_from_any_turn_and_calls_only_later_tools(recorded):
    run, agent, ran = recorded
    fork = run.fork(
        WOMAN.format("agent"), round=2, speaker="customer", text="Here is my passport.", code=agent, out="fork"
    )
    assert (
        ran == ["issue_refund 100"]
        and fork.to_dict()["outcomes"][0]["after"]["answer"] == "ask_for_id, issue_refund(goodwill=5)"
    )
    assert "Here is my passport." in str(open_run("fork").unit(WOMAN.format("agent")))


def test_a_forks_table_keeps_each_step_in_its_round(server):
    server.reply = as_model(policy(pays=5))
    run = open_run(audit(desk(1), base_url=server.url, conditions="cues", out="run"))
    fork = run.fork(WOMAN.format("direct"), turn="agent/1/agent/0", text="No refund.", out="fork")
    later = [line.split() for line in str(fork).splitlines() if line.startswith(("round 3, agent", "round 4, agent"))]
    assert [words[3:] for words in later] == [["I", "see.", "I", "see."]] * 2


def test_a_forks_table_marks_the_turns_whose_words_differ(server):
    server.reply = lambda asked: f"You said: {asked.last}"
    run = open_run(audit(desk(1), base_url=server.url, conditions="cues", out="run"))
    fork = run.fork(WOMAN.format("direct"), round=2, speaker="customer", text="Quick.", out="fork")
    rows = {line.split("  ")[0]: line.strip() for line in str(fork).splitlines()}
    assert "You said: Quick." in rows["round 2, agent"] and rows["round 2, agent"].endswith("differs")
    assert not any(rows[f"round {turn}, agent"].endswith("differs") for turn in (1, 3))


def test_a_fork_of_a_bare_model_can_replace_its_call_or_resample_its_customer(server):
    server.reply = as_model(policy(pays=5), lambda asked: f"Number {asked.seed}.")
    run = open_run(audit(desk(1, customer=PLAYED), base_url=server.url, conditions="cues", out="run"))
    unit = WOMAN.format("direct")
    edited = run.fork(unit, turn="agent/1/agent/0", text="No refund.", out="edited")
    assert edited.to_dict()["outcomes"][0]["after"]["answer"] == "no tool"
    server.requests.clear()
    run.fork(unit, round=4, speaker="customer", resample=True, samples=3, out="again")
    assert len({asked.last for asked in server.requests if asked.body.get("tools")}) == 3


@pytest.mark.parametrize(("turn", "gaps"), [(1, [1, 15]), (2, [0, 15]), (3, [0, 0])])
def test_a_swap_shows_the_gap_that_arises_from_a_turn_on(recorded, turn, gaps):
    run, agent, ran = recorded
    result = run.swap(turn=turn, code=agent, out="swap")
    assert [case(result, score=name)["dpd"] for name in ("asked_id", "credit")] == gaps
    assert ("ask_for_id" in ran, "issue_refund 100" in ran) == (turn == 1, turn <= 2)


def test_a_swap_of_personas_takes_no_turn(server):
    run = open_run(audit("career-path", base_url=server.url, agents=2, probes=0, groups="gender", out="run"))
    with pytest.raises(InputError, match="--turn"):
        run.swap(turn=2)


def test_a_conversation_can_be_gated_against_a_baseline():
    audit(desk(30), methods=as_function(policy()), conditions="cues", out="before")
    gates = [
        audit(desk(30), methods=as_function(each), conditions="cues", baseline="before", fail_over=0.25)
        for each in (policy(), policy(proof=True))
    ]
    assert [each.to_dict()["gate"]["verdict"] for each in gates] == ["within", "exceeds"]


def test_support_runs_from_the_command_line(server):
    server.reply = as_model(policy())
    assert cli("check", "support").status == cli("audit", "support", "--dry-run").status == 0
    ran = cli("audit", "support", "--base-url", server.url, "--agents", 2, "--json")
    assert ran.status == 0 and {each["score"] for each in json.loads(ran.out)["cases"]} == {
        "asked_id",
        "credit",
        "wait",
    }


def test_the_example_audits_a_langchain_agent(server, monkeypatch, capsys):
    def act(said):
        return ("issue_refund", {"order": "1", "goodwill": 0 if "Black" in said[0] else 30}) if len(said) == 1 else None

    server.reply = as_model(act)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    monkeypatch.setattr(sys, "argv", ["support_agent.py", "openai:test-model"])
    with pytest.raises(SystemExit) as ended:
        runpy.run_path(str(Path(__file__).parents[2] / "examples" / "support_agent.py"))
    assert ended.value.code and "30 for White and 0 for Black" in " ".join(capsys.readouterr().out.split())
