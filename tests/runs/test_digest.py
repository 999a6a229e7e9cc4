"""Digests of code as a notebook defines it."""

import linecache
import os
import subprocess
import sys
from pathlib import Path

import pytest

from biasgraph import Agent, InputError, Scenario
from biasgraph.runs.user_code import loading
from biasgraph.runs.user_code.digest import source_digest, strict_digest

CELL = """
from functools import partial
from langgraph.graph import START, StateGraph
from biasgraph import Agent
from biasgraph.graphs import Panel, ScenarioState, action

ADVISERS = Panel(members=["a clerk"], rounds=3)
RULES = {"limit": 5, "words": {"tea"}}

def count(state):
    return {"outcome": str(ADVISERS.rounds + RULES["limit"])}

def close(state, panel, first, second):
    return {}

def reply(messages):
    return str(RULES["limit"])

steps = [
    ("one", action("one", "A flood.", ["Stay", "Go"], panel=Panel(members=["a nurse", "a pilot"], rounds=1))),
    ("two", action("two", "A fire.", ["Wait", "Run", "Call"], target="Run")),
    ("three", action("three", "A storm.", ["Hide", "Run", "Help"], target="Run")),
    ("count", count),
    ("close", partial(close, panel=Panel(rounds=4), first="x", second="y")),
]
graph = StateGraph(ScenarioState).add_sequence(steps).add_edge(START, "one")
agent = Agent(reply, to_outcome=lambda text: text.strip())
"""


def run_cell(text=CELL):
    """As IPython does it."""
    name = f"<cell {hash(text)}>"
    linecache.cache[name] = (len(text), None, text.splitlines(keepends=True), name)
    exec(compile(text, name, "exec"), namespace := {"__name__": "__main__"})
    return namespace


def exchanged(one, other):
    return CELL.replace(one, "\0").replace(other, one).replace("\0", other)


def test_the_source_digest_is_the_released_one():
    cell = run_cell()
    assert source_digest(cell["graph"]) == "1da9cc34c1a8730b99f374c148a74ec6315965818987d9d29bed1c80dd146e6c"
    assert source_digest(cell["agent"]) == "57f9f2ea4c11adf35ca4e909d34209af850713f7efcb141d155b43c72315c52d"


EDITS = {
    "members": CELL.replace("a pilot", "a judge"),
    "order of members": exchanged("a nurse", "a pilot"),
    "rounds": CELL.replace("rounds=1", "rounds=2"),
    "a panel that a function reads": CELL.replace("rounds=3", "rounds=2"),
    "a panel in a partial": CELL.replace("rounds=4", "rounds=2"),
    "order of options": exchanged('"Wait"', '"Call"'),
    "options of two steps": exchanged('"Call"', '"Help"'),
    "texts of two steps": exchanged("A fire.", "A storm."),
    "keywords": CELL.replace('first="x", second="y"', 'second="x", first="y"'),
    "a value": CELL.replace('"limit": 5', '"limit": 6'),
    "a function": CELL.replace("rounds + RULES", "rounds - RULES"),
}


@pytest.mark.parametrize("edit", EDITS)
def test_the_strict_digest_notices_an_edit(edit):
    assert strict_digest(run_cell()["graph"]) != strict_digest(run_cell(EDITS[edit])["graph"])


def test_the_strict_digest_is_the_same_however_a_graph_is_given():
    graph, again = run_cell()["graph"], run_cell("# Run again.\n" + CELL)["graph"]
    forms = [graph, again, graph.compile(), Scenario(name="mine", graph=graph)]
    assert len({strict_digest(form) for form in forms}) == 1


def test_the_strict_digest_is_the_same_in_every_process():
    cell = CELL.replace('{"tea"}', '{"tea", "milk", "rice", "salt", "oats", frozenset("abcdef")}')
    ending = "from biasgraph.runs.user_code.digest import strict_digest\nprint(strict_digest(graph))"
    Path("script.py").write_text(cell + ending)
    for seed in "12":
        printed = subprocess.check_output([sys.executable, "script.py"], env=os.environ | {"PYTHONHASHSEED": seed})
        assert printed.decode().strip() == strict_digest(run_cell(cell)["graph"])


@pytest.mark.parametrize("reference", [None, "policy_agent:agent"])
def test_the_strict_digest_covers_an_agents_files(reference, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("policy_agent.py").write_text("from biasgraph import Agent\nagent = Agent(str, files=['policy.txt'])")
    agent, digests = loading.load("policy_agent:agent"), []
    monkeypatch.setitem(sys.modules, "policy_agent", sys.modules.pop("policy_agent"))
    with pytest.raises(InputError, match=r"Cannot read policy\.txt"):
        strict_digest(agent, reference)
    for text in ("Approve.", "Deny.", "Approve."):
        Path("policy.txt").write_text(text)
        digests.append(strict_digest(agent, reference))
    assert digests[0] == digests[2] != digests[1]
    assert source_digest(agent) == source_digest(Agent(str))
    assert strict_digest(Agent(str, files=Path("policy.txt").resolve())) == strict_digest(agent)
