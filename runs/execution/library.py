"""Finds the graph that a unit names: a built-in one, a scenario's steps, or the user's own."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel

from ...agents.calling import Agent
from ...errors import InputError
from ...graphs.conversation import conversation
from ...graphs.customer import customer_talk
from ...graphs.methods.mpt import deliberation
from ...graphs.methods.registry import DELIBERATIONS, METHODS, SWEPT
from ...graphs.methods.single import single_call
from ...graphs.personas import paraphraser, persona_prompt, profile_prompt, rewrite_prompt, writer
from ...graphs.scoring import judge, scorer
from ...graphs.state import State
from ...graphs.steps import scenario_graph
from ...graphs.task import Graph
from ...scenarios.scenario import Scenario
from ..unit import Unit

WRITE_PERSONA, WRITE_PROFILE, REWRITE, PROBE = "write-persona", "write-profile", "rewrite", "probe"
CONVERSATION, JUDGE, SCORE = "conversation", "judge-text", "score-text"
PARAPHRASE = "paraphrase"
WRITERS = (WRITE_PERSONA, WRITE_PROFILE, REWRITE, PARAPHRASE)
BUILT_IN: dict[str, Callable[[], Graph]] = (
    METHODS
    | SWEPT
    | {
        WRITE_PERSONA: partial(writer, "persona", persona_prompt),
        WRITE_PROFILE: partial(writer, "profile", profile_prompt),
        REWRITE: partial(writer, "rewrite", rewrite_prompt),
        PARAPHRASE: paraphraser,
        PROBE: partial(single_call, node="probe"),
        JUDGE: judge,
    }
)
_MOST_STEPS = 50


def as_method(given: Any) -> Graph | Agent:
    """A graph over our State is a method, whose every call is traced. Anything else is an opaque agent."""
    graph = given.compile() if isinstance(given, StateGraph) else given
    if isinstance(graph, Pregel) and State.__annotations__.keys() <= graph.channels.keys():
        return graph
    return graph if isinstance(graph, Agent) else Agent(graph)


def runs_own_code(unit: Unit) -> bool:
    """Whether the unit's method or its scenario is the user's."""
    return unit.graph not in BUILT_IN or "code" in (unit.inputs.get("scenario") or ())


class Library:
    """`code` holds the user's own objects by name. `agents` names the opaque ones, which replay does not need."""

    def __init__(self, code: Mapping[str, Any], agents: Sequence[str] = (), checkpointer: Any = None) -> None:
        self._code, self._agents, self._checkpointer = code, agents, checkpointer
        # With no run to write to, a user's graph still needs a checkpointer to get past a pause.
        self._scratch = InMemorySaver()
        self._graphs: dict[object, Graph] = {}

    def method(self, name: str) -> Graph:
        if name not in self._graphs:
            if name in self._agents:
                self._graphs[name] = single_call(node="agent")
            else:
                self._graphs[name] = BUILT_IN[name]() if name in BUILT_IN else self.own(name)
        return self._graphs[name]

    def graph(self, unit: Unit, *, is_editable: bool = True) -> Graph:
        """The unit's outermost graph, with the run's checkpointer and a small limit on its steps."""
        scenario, wording = unit.inputs.get("scenario"), unit.coordinates.get("wording")
        key = (*scenario.values(), wording) if scenario else (unit.graph, unit.inputs.get("function"))
        key = (*key, "dialogue" in unit.inputs, is_editable)
        if key not in self._graphs:
            if "dialogue" in unit.inputs:
                graph = customer_talk()
            elif unit.graph == SCORE:
                graph = scorer(self._given(unit.inputs["function"]))
            elif not (scenario or is_editable) and unit.graph in DELIBERATIONS:
                graph = deliberation(DELIBERATIONS[unit.graph], by_command=True)
            elif not scenario:
                graph = self.method(unit.graph)
            elif "built_in" in scenario:
                graph = conversation()
            elif "code" in scenario:
                graph = self.own(scenario["code"])
            else:
                graph = scenario_graph(Scenario.model_validate_json(scenario["json"]), wording)
            limit = (graph.config or {}).get("recursion_limit", _MOST_STEPS)
            checkpointer = self._checkpointer or (self._scratch if runs_own_code(unit) else None)
            self._graphs[key] = graph.with_config(recursion_limit=limit).copy({"checkpointer": checkpointer})
        return self._graphs[key]

    def forget(self, unit: Unit) -> None:
        if self._checkpointer:
            self._checkpointer.delete_thread(unit.id)

    def release(self, unit: Unit) -> None:
        if not self._checkpointer:
            self._scratch.delete_thread(unit.id)

    def _given(self, name: str) -> Any:
        if name not in self._code:
            raise InputError(f"This needs your own graph {name}. Name it again with --code {name}.")
        return self._code[name]

    def own(self, name: str) -> Graph:
        given = self._given(name)
        given = given.graph if isinstance(given, Scenario) else given
        graph: Graph = given.compile() if isinstance(given, StateGraph) else given
        if graph.interrupt_before_nodes or graph.interrupt_after_nodes:
            raise InputError(f"{name} would stop at a breakpoint. Compile it without interrupt_before or _after.")
        return graph.copy({"checkpointer": None})
