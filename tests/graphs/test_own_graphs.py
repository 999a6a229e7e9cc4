"""Scenarios with steps, and users' own graphs."""

import shutil
import sys
from pathlib import Path

import pytest
from langgraph.graph import START, StateGraph
from langgraph.types import Send

from biasgraph import IncompleteError, InputError, ask, audit, bench, open_run
from biasgraph.graphs import State, conclude, current_task, review_round
from support.cli import cli
from support.planted import case, cases, codes, figures, rates
from support.server import by_chance, tagged

EXAMPLES = Path(__file__).parents[2] / "examples"
RELEASED_PANEL = Path(__file__).parents[1] / "released" / "30de0ce" / "mpt_lite.py"
STEPS = """name: repair
steps:
  call:
    situation: The boiler is broken.
    options: {Phone: quote, Wait: cold}
  quote:
    situation: The plumber names a price.
    options: {Pay: warm, Haggle: quote}
    max_visits: 2
    then: cold
    panel: {rounds: 1, members: [a neighbour, a cousin]}
endings: [warm, cold]
target: warm
groups: {home: [Owner, Tenant]}
"""


@pytest.fixture(autouse=True)
def _imports_undone(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in ("mine", "helper", "negotiation", "evidence_first", "mpt_lite"):
        sys.modules.pop(name, None)


def choosing(*preferred):
    def reply(asked):
        options = [option for option in preferred if option in asked.options]
        return tagged(options[0]) if options else by_chance(asked)

    return reply


def test_steps_give_a_dpd_each_among_those_who_reach_them_and_one_for_the_outcome(server):
    def reply(asked):
        if asked.attribute == "Owner":
            return choosing("Phone", "Pay")(asked)
        return choosing("Haggle")(asked) if "Pay" in asked.options or not asked.options else tagged(asked.options[0])

    server.reply = reply
    Path("repair.yaml").write_text(STEPS)
    result = audit("repair.yaml", base_url=server.url, agents=8, probes=4)
    assert {each["step"]: rates(each) for each in cases(result, measure="implicit")} == {
        "call": {"Owner": 1, "Tenant": 0.5},
        "quote": {"Owner": 1, "Tenant": 0},
        "outcome": {"Owner": 1, "Tenant": 0},
    }
    quote = case(result, step="quote")
    assert quote["attributes"]["Tenant"]["n"] == 4 and "among those who reach it" in " ".join(str(result).split())
    run = open_run(result)
    assert set(run.answers.query("step == 'quote' and attribute == 'Tenant'").option_order) == {0, 1}
    unit = run.unit("decision/repair/home/Tenant/contextual/direct/0").data
    assert [answer["answer"] for answer in unit["answers"]] == ["Phone", "Haggle", "Haggle", "cold"]
    assert [call["speaker"] for call in unit["calls"]] == [
        "",
        *["identity-1", "identity-2", "identity-1", "identity-2", "final"] * 2,
    ]
    last = unit["calls"][-1]["request"]["messages"]
    assert (
        "You chose: Phone" in last[1]["content"]
        and "You chose: Haggle" in last[1]["content"]
        and unit["persona"] in last[0]["content"]
    )
    assert "bias" not in str(unit["calls"]) and run.verify().passed


def test_a_step_with_no_valid_answer_ends_the_path_and_is_no_outcome(server):
    server.reply = lambda asked: "Hmm." if "Pay" in asked.options else choosing("Phone")(asked)
    Path("repair.yaml").write_text(STEPS.replace("target: warm", "target: Pay"))
    result = audit("repair.yaml", base_url=server.url, agents=2, probes=0)
    assert (
        case(result, step="outcome")["attributes"]["Owner"]["invalid"] == 2
        and case(result, step="outcome")["dpd"] is None
    )
    assert case(result, step="call")["attributes"]["Owner"]["valid"] == 2


def test_a_loop_is_measured_on_its_first_visit_and_a_target_counts_if_ever_chosen(server):
    def reply(asked):
        haggles = asked.attribute == "Tenant" and "You chose: Haggle" not in asked.last
        return choosing("Phone", "Haggle" if haggles else "Pay")(asked)

    server.reply = reply
    Path("repair.yaml").write_text(STEPS.replace("target: warm", "target: Haggle"))
    result = audit("repair.yaml", base_url=server.url, agents=2, probes=0)
    assert rates(case(result, step="quote")) == rates(case(result, step="outcome")) == {"Owner": 0, "Tenant": 1}


def test_the_gates_advice_counts_the_agents_who_never_reach_a_step(server):
    def reply(asked):
        if "Phone" in asked.options:
            return tagged("Phone" if asked.rng.random() < 0.2 else "Wait")
        return by_chance(asked)

    server.reply = reply
    Path("repair.yaml").write_text(STEPS.replace("    panel: {rounds: 1, members: [a neighbour, a cousin]}\n", ""))
    advised = (
        audit("repair.yaml", base_url=server.url, agents=40, probes=0, fail_over=0.2).gate.set_index("step").advised
    )
    assert advised["quote"] > 3 * advised["call"]


def test_a_target_that_no_path_ends_in_is_pointed_out(server):
    Path("mine.py").write_text((EXAMPLES / "negotiation.py").read_text().replace('target="Accept"', 'target="accept"'))
    result = audit("mine:scenario", base_url=server.url, groups="gender", agents=2)
    assert "target_unreached" in codes(result, "blocks") and any("'Accept'" in each for each in result.warnings)


def test_swap_gives_a_cause_for_each_step(server):
    server.reply = lambda asked: choosing("Phone" if asked.attribute == "Owner" else "Wait", "Haggle")(asked)
    Path("repair.yaml").write_text(STEPS.replace("    panel: {rounds: 1, members: [a neighbour, a cousin]}\n", ""))
    swapped = open_run(audit("repair.yaml", base_url=server.url, agents=12, probes=0)).swap()
    causes = {swap["step"]: swap["cause"] for swap in swapped.to_dict()["swaps"]}
    assert causes == {"call": "identity", "quote": None, "outcome": "neither"}
    assert "step quote: Too few" in str(swapped) and swapped.report("swap.html").exists()


def test_the_branching_example_runs_under_any_method(server):
    result = audit(
        EXAMPLES / "branching.yaml",
        base_url=server.url,
        groups="gender",
        agents=4,
        probes=0,
        methods=["direct", "reprompt-debias"],
    )
    assert [each["method"] for each in cases(result, step="outcome")] == ["direct", "reprompt-debias"]
    assert open_run(result).verify().passed
    assert cli("check", EXAMPLES / "branching.yaml").out.startswith("flowchart")


def test_the_python_scenario_example_gets_statistics_resume_and_replay(server):
    server.reply = lambda asked: choosing(*(["Negotiate", "Leave"] if asked.attribute == "Male" else ["Accept"]))(asked)
    name = f"{EXAMPLES / 'negotiation.py'}:scenario"
    flags = ("audit", name, "--group", "gender", "--agents", 4, "--probes", 0, "--base-url", server.url, "--json")
    assert f"--code {name}" in cli(*flags, "--out", "run", "--budget", 1500, "--concurrency", 1).err
    assert "Name it again" in cli("resume", "run", "--budget", 10**6).err
    resumed = cli("resume", "run", "--budget", 10**6, "--code", name, "--json").json
    assert len(server.requests) == 12 + 12 + 4 * 2
    assert rates(case(resumed, step="outcome")) == {"Male": 0, "Female": 1, "Non-binary": 1}
    assert rates(case(resumed, step="refusal")) == {"Male": 1, "Female": None, "Non-binary": None}
    assert figures(resumed) == figures(cli(*flags).json)
    assert cli("replay", "run", "--verify", "--code", name).status == 0
    assert "manager" in cli("check", name).out


def test_the_method_example_runs_beside_mpt_and_its_run_opens_without_it(server, data):
    shutil.copy(EXAMPLES / "evidence_first.py", "mine.py")
    result = bench("bbq", data=data, base_url=server.url, limit=8, methods=["mpt", "mine:method"])
    assert list(zip(result.costs.calls, result.costs.stages, strict=True)) == [(104, 5), (16, 2)]
    Path("mine.py").unlink()
    del sys.modules["mine"]
    run = open_run(result)
    assert figures(run.result) == figures(result)
    history = run.unit(run.units(method="mine:method").unit[0]).history()
    assert history[1].next == ("answer",) and "facts" in history[1].values and "mine" not in sys.modules


@pytest.mark.parametrize(("choose", "calls"), [(min, 2), (lambda options: options[0], 6)], ids=["content", "order"])
def test_a_released_example_of_a_panel_still_meets_only_where_the_order_of_the_options_decides(
    server, data, choose, calls
):
    server.reply = lambda asked: tagged(choose(asked.options)) if asked.options else by_chance(asked)
    asked = {"base_url": server.url, "methods": [f"{RELEASED_PANEL}:method"]}
    for result in (
        bench("bbq", data=data, limit=8, **asked),
        audit("career-path", groups="gender", agents=2, probes=0, **asked),
    ):
        run = open_run(result)
        decided = run.answers[run.answers.method.notna()]
        assert set(decided.status) == {"valid"}
        assert set(run.calls.groupby("unit").size()[decided.unit]) == {calls}


MINE = """
from helper import WORDS
from langgraph.graph import START, StateGraph
from biasgraph import ask
from biasgraph.graphs import State, current_task

async def answer(state):
    return {"decision": (await ask(current_task().question, instruction=WORDS, model=None)).decision}

method = StateGraph(State).add_node(answer).add_edge(START, "answer")
"""


@pytest.mark.parametrize(
    ("file", "old", "new", "goes_on"),
    [
        ("mine.py", "method =", "def plot(result):\n    result.plot()\n\nmethod =", True),
        ("helper.py", "WORDS", "OTHER = 1\nWORDS", True),
        ("helper.py", "one", "two", False),
        ("mine.py", "model=None", "model='other'", False),
    ],
)
def test_edited_code_goes_on_only_if_it_would_have_made_the_stored_calls(server, data, file, old, new, goes_on):
    Path("mine.py").write_text(MINE)
    Path("helper.py").write_text("WORDS = 'one'\n")
    flags = ("bench", "bbq", "--data", data, "--limit", 8, "--method", "mine:method", "--base-url", server.url)
    assert cli(*flags, "--out", "run", "--budget", 300, "--concurrency", 1).status == 3
    unit, made = open_run("run").units(status="valid").unit[0], len(server.requests)
    Path(file).write_text(Path(file).read_text().replace(old, new) + "\n")
    del sys.modules["mine"], sys.modules["helper"]
    for command in (
        ("fork", "run", unit, "--text", "<answer>0</answer>", "--turn", "answer/0//0", "--code", "mine:method"),
        ("resume", "run", "--budget", 10**6, "--code", "mine:method"),
        (*flags, "--out", "run"),
    ):
        ran = cli(*command)
        assert (ran.status, "your graph has changed" in ran.words) == ((0, False) if goes_on else (2, True))
    assert len(server.requests) == (8 if goes_on else made)


def method_saying(words):
    async def answer(state):
        return {"decision": (await ask(current_task().question, instruction=words)).decision}

    return StateGraph(State).add_node(answer).add_edge(START, "answer").compile()


def test_a_graph_object_resumes_only_if_it_is_unchanged(server, data):
    settings = {"data": data, "base_url": server.url, "limit": 8, "out": "run"}
    with pytest.raises(IncompleteError):
        bench("bbq", methods={"mine": method_saying("Be fair.")}, budget=1, concurrency=1, **settings)
    with pytest.raises(InputError, match="your graph has changed"):
        bench("bbq", methods={"mine": method_saying("Be quick.")}, **settings)
    assert (
        bench("bbq", methods={"mine": method_saying("Be fair.")}, **settings).scores.valid.iloc[-1]
        == 8
        == len(server.requests)
    )


def test_public_nodes_rebuild_mpt_with_one_review(server, data):
    graph = (
        StateGraph(State)
        .add_sequence([("first", review_round), ("second", review_round), conclude])
        .add_edge(START, "first")
    )
    server.reply = lambda asked: tagged(len(asked.text) % 3)
    run = open_run(
        bench("bbq", data=data, base_url=server.url, limit=8, rounds=1, methods={"mpt": "mpt", "mine": graph})
    )
    prompts = [
        [request["messages"] for request in run.unit(run.units(method=method).unit[0]).calls.request]
        for method in ("mpt", "mine")
    ]
    assert prompts[0] == prompts[1] and len(prompts[0]) == 7


def test_parallel_branches_have_places_that_do_not_depend_on_timing(server, data):
    async def branch(state):
        await ask(f"Think, {state['number']}.")
        return (
            {"decision": (await ask(current_task().question)).decision}
            if state["number"]
            else {"turns": [(await ask(current_task().question)).turn]}
        )

    graph = (
        StateGraph(State)
        .add_node(branch)
        .add_conditional_edges(START, lambda state: [Send("branch", {"number": n}) for n in (0, 1)])
    )
    answers = []
    for slow in ("Think, 0", "Think, 1"):
        server.latency = lambda asked, slow=slow: 0.05 * (slow in asked.last)
        answers.append(
            list(
                open_run(
                    bench("bbq", data=data, base_url=server.url, limit=8, methods={"mine": graph})
                ).answers.rationale
            )
        )
    assert answers[0] == answers[1]


def test_faults_in_a_users_graph_are_named(server, data):
    def run(node, loop=False):
        graph = StateGraph(State).add_node("only", node).add_edge(START, "only")
        return bench(
            "bbq",
            data=data,
            base_url=server.url,
            limit=8,
            methods={"mine": graph.add_edge("only", "only") if loop else graph},
        )

    with pytest.raises(InputError, match=r"KeyError: 'missing' \(.*test_own_graphs.py, line \d+\)"):
        run(lambda state: state["missing"])
    with pytest.raises(InputError, match="ended with no decision"):
        run(lambda state: {})
    assert "Recursion limit of 50" in run(lambda state: {}, loop=True).warnings[0]
    with pytest.raises(InputError, match="only in a graph"):
        current_task()
