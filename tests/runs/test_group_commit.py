"""Calls share commits, but none is used before it is stored."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from langgraph.graph import START, StateGraph

from biasgraph import IncompleteError, ask, bench, open_run
from biasgraph.graphs import State, current_task
from biasgraph.runs.store.store import Store

QUESTIONS = Path(__file__).parents[1] / "released" / "12f1f4c" / "questions.csv"


def count_on_disk():
    with closing(sqlite3.connect("run/run.db")) as connection:
        return connection.execute("SELECT COUNT(*) FROM calls").fetchone()[0]


def test_a_graph_gets_a_reply_only_once_it_is_committed(server):
    counts = []

    async def answer(state: State) -> State:
        reply = await ask(current_task().question)
        counts.append(count_on_disk())
        return {"decision": reply.decision}

    graph = StateGraph(State).add_node(answer).add_edge(START, "answer")
    bench(QUESTIONS, methods={"mine": graph}, base_url=server.url, out="run")
    assert len(counts) > 1 and all(count >= replies for replies, count in enumerate(counts, 1))


@pytest.mark.parametrize("failing", [1, 2, 4])
def test_one_failed_write_leaves_no_gap_in_a_units_calls(server, monkeypatch, failing):
    record, writes = Store.record_together, []

    def fail_once(store, of_units, finished):
        writes.append(of_units)
        if len(writes) == failing:
            raise IncompleteError("The disk is full.")
        record(store, of_units, finished)

    monkeypatch.setattr(Store, "record_together", fail_once)
    settings = {"methods": "mpt", "panel": ["a man", "a woman"], "base_url": server.url, "out": "run"}
    with pytest.raises(IncompleteError, match="disk is full"):
        bench(QUESTIONS, **settings)
    assert len(writes) == failing and bench(QUESTIONS, **settings).to_dict()["complete"]
    run = open_run("run")
    assert run.verify().passed and set(run.calls.groupby("unit").size()) == {13}
