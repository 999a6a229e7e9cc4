"""A study's graph, with the same nodes and edges, that takes its task from its state and keeps its replies there."""

import operator
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Annotated, Any, get_origin, get_type_hints

from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langchain_core.runnables.config import merge_configs
from langgraph.graph import START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command, Overwrite, Send
from typing_extensions import TypedDict

from ...agents.recording import recording_to
from ...errors import IncompleteError, InputError
from ...eval.figures import Status
from ...graphs.action import UndecidedError
from ...graphs.task import Graph, Reply, Task, working_on
from ...models.messages import UnitError
from ...runs.execution.recorder import Recorder
from ..sync import wait_for

Values = dict[str, Any]
Compiled = CompiledStateGraph[Any, Any, Any, Any]
_SENT = "argument of Send"
_REST = ("text", "messages", "dropped", "ranking", "acted")
_SHOWN = ("turn", "round", "speaker", "sample", "status", "answer", "text", "cut_off", "probabilities")


def _by_turn(replies: list[Values], changes: list[Values]) -> list[Values]:
    """A new turn is added. For a known one, the given fields replace its own, which is how `update_state` edits it."""
    merged = {reply["turn"]: reply for reply in replies}
    for change in changes:
        if change.get("turn") not in merged and not change.keys() >= {*_SHOWN}:
            raise InputError(f"To edit a reply, give its `turn`: one of {', '.join(merged) or 'none so far'}.")
        merged[change["turn"]] = merged.get(change["turn"], {}) | change
    return list(merged.values())


class Output(TypedDict, total=False):
    """`answer` is None unless `status` is "valid". `reason` is the text of the reply that gave it."""

    answer: str | None
    status: Status | None
    reason: str | None
    replies: Annotated[list[Values], _by_turn]


class _Hidden(TypedDict, total=False):
    """`prompts` has the rest of each reply, by its turn. `ended` is the status with which the graph came to a stop."""

    prompts: Annotated[dict[str, Values], operator.or_]
    ended: Status | None


@dataclass(frozen=True)
class Standalone:
    """Attributes:
    inputs: The keys that say what is asked. With None, the state has none, and a thread never starts afresh.
    begin: Gives a node its task, and a recorder that has made no call yet.
    """

    graph: Graph
    inputs: type | None
    begin: Callable[[Mapping[str, Any]], tuple[Task, Recorder]]

    def compile(self, checkpointer: Any, name: str) -> Compiled:
        own, inputs = self._builder, self.inputs or self._builder.input_schema
        if taken := self._own_keys & {"replies", *_Hidden.__annotations__}:
            raise InputError(f"The graph's state has the key {min(taken)!r}, which is needed here. Rename it.")
        output = _joined("Output", Output, own.output_schema)
        state = _joined("State", Output, *own.schemas, inputs, _Hidden)
        graph: StateGraph[Any, Any, Any, Any] = StateGraph(state, input_schema=inputs, output_schema=output)
        for node, spec in own.nodes.items():
            how: Values = {"destinations": spec.ends or None, "retry_policy": spec.retry_policy, "defer": spec.defer}
            graph.add_node(node, _runnable(self._node(node, spec.runnable), node), **how)
        for start, end in (*own.edges, *own.waiting_edges):
            graph.add_edge(start if isinstance(start, str) else list(start), end)
        for start, branches in own.branches.items():
            for label, branch in branches.items():
                graph.add_conditional_edges(start, _runnable(self._router(branch.path), label), branch.ends)
        compiled = graph.compile(checkpointer, name=name)
        return compiled.with_config(self.graph.config) if self.graph.config else compiled

    @property
    def _builder(self) -> StateGraph[Any, Any, Any, Any]:
        if not isinstance(self.graph, CompiledStateGraph):
            raise InputError("Only a graph that was built as a StateGraph can be run alone.")
        return self.graph.builder

    @property
    def _own_keys(self) -> set[str]:
        return set(self._builder.channels) - {"answer"}

    @property
    def _input_keys(self) -> list[str]:
        return list(get_type_hints(self.inputs)) if self.inputs else []

    def _node(self, name: str, node: Any) -> Callable[[Any, RunnableConfig], Awaitable[Any]]:
        own = self._builder
        is_entry = bool(self.inputs) and {end for start, end in own.edges if start == START} == {name}
        is_revisited = any(name == end for start, end in own.edges if start != START) or any(
            not branch.ends or name in branch.ends.values()
            for each in own.branches.values()
            for branch in each.values()
        )
        is_revisited |= any(name in (spec.ends or ()) for spec in own.nodes.values())

        async def run(given: Any, config: RunnableConfig) -> Any:
            state, seen = _unpacked(given)
            # A thread's next question must not find the last one's deliberation.
            blank = self._blank(state) if is_entry and (state.get("ended") or not is_revisited) else {}
            state = {key: value for key, value in (state | blank).items() if value is not None}
            if _is_undecided(state):
                return {}
            result, update = None, dict[str, Any]()
            with self._working(state) as recorder:
                recorder.branches.on_chain_start(metadata=config["metadata"])
                try:
                    watched = merge_configs(config, {"callbacks": [recorder.branches]})
                    result = await node.ainvoke(seen[0] if seen else state, watched)
                    update = dict((result.update if isinstance(result, Command) else result) or {})
                    ending = _ending(update, recorder)
                except UndecidedError:
                    ending = {"answer": None, "status": _failed_status(recorder)}
            update |= {key: value for key, value in ending.items() if key not in self._own_keys}
            update |= {"ended": ending["status"]} if "status" in ending else {}
            new = [*(reply for _, replies in recorder.choices for reply in replies), *recorder.take_replies()]
            update["replies"] = [{field: getattr(reply, field) for field in _SHOWN} for reply in new]
            update["prompts"] = {reply.turn: {field: getattr(reply, field) for field in _REST} for reply in new}
            if isinstance(result, Command):
                known = {"replies": _by_turn(state.get("replies", []), update["replies"])}
                known |= {"prompts": state.get("prompts", {}) | update["prompts"]}
                result = replace(result, goto=self._with_task(result.goto, state | known))
            for key, empty in blank.items():
                update[key] = update.get(key) if empty is None else Overwrite(update.get(key, empty))
            return replace(result, update=update) if isinstance(result, Command) else update

        return run

    def _router(self, path: Runnable[Any, Any]) -> Callable[[Any, RunnableConfig], Awaitable[Any]]:
        async def route(state: Values, config: RunnableConfig) -> Any:
            if _is_undecided(state):
                return []
            with self._working(state):
                given = {key: value for key, value in state.items() if value is not None}
                return self._with_task(await path.ainvoke(given, config), state)

        return route

    def _with_task(self, ways: Any, state: Values) -> Any:
        """A node that a `Send` starts gets no state, so its task and the replies so far go with its argument."""
        if isinstance(ways, Send):
            carried = {key: state[key] for key in (*self._input_keys, "replies", "prompts") if key in state}
            return Send(ways.node, carried | {_SENT: ways.arg})
        return [self._with_task(each, state) for each in ways] if isinstance(ways, list | tuple) else ways

    def _blank(self, state: Values) -> Values:
        """Empty values for all that an earlier invocation left: of its own type for a key with a reducer."""
        hints = get_type_hints(_joined("", Output, *self._builder.schemas, _Hidden), include_extras=True)
        left = (key for key in hints.keys() - self._input_keys if state.get(key))
        return {key: type(state[key])() if get_origin(hints[key]) is Annotated else None for key in left}

    @contextmanager
    def _working(self, state: Values) -> Iterator[Recorder]:
        (task, recorder), rest = self.begin(state), state.get("prompts", {})
        recorder.follow(_reply(shown, rest.get(shown["turn"], {})) for shown in state.get("replies", ()))
        try:
            with working_on(replace(task, checkpoints_methods=False)), recording_to(lambda made: None):
                yield recorder
        except UnitError as error:
            raise IncompleteError(str(error)) from None
        finally:
            recorder.release()


def _unpacked(given: Values) -> tuple[Values, list[Any]]:
    """The state, and the argument of any `Send` that it came with."""
    return {key: value for key, value in given.items() if key != _SENT}, [given[_SENT]] if _SENT in given else []


def _is_undecided(state: Values) -> bool:
    return state.get("ended") not in (None, "valid") and not state.get("decision")


def _reply(shown: Values, rest: Values) -> Reply:
    """An edited text also takes the place of what an agent did, as in a fork."""
    is_edited = shown["text"] != rest.get("text")
    return Reply(**{"messages": [], **rest, **shown, **({"acted": None, "dropped": False} if is_edited else {})})


def _ending(update: Values, recorder: Recorder) -> Values:
    """What a method's decision, or a scenario's outcome or last choice, adds to the output."""
    if decision := update.get("decision") or next(reversed(update.get("path", ())), None):
        reply = recorder.recall(decision["turn"]) if decision["turn"] else None
        wrote = reply.whole_sentences if reply and decision["status"] == "valid" else None
        ended = {"status": decision["status"]} if "decision" in update else {}
        return ended | {"answer": decision["answer"] or wrote, "reason": reply and reply.text}
    return {"status": "valid", "answer": update["outcome"]} if "outcome" in update else {}


def _failed_status(recorder: Recorder) -> Status:
    statuses: list[Status] = [choice["status"] for choice, _ in recorder.choices if choice["status"] != "valid"]
    return statuses[-1] if statuses else "invalid"


def _joined(name: str, *schemas: type) -> Any:
    keys = {key: hint for schema in schemas for key, hint in get_type_hints(schema, include_extras=True).items()}
    return TypedDict(name, keys, total=False)  # type: ignore[operator]


def _runnable(function: Callable[[Any, RunnableConfig], Awaitable[Any]], name: str) -> Runnable[Any, Any]:
    def in_sync(state: Any, config: RunnableConfig) -> Any:
        return wait_for(function(state, config))  # type: ignore[arg-type]

    return RunnableLambda(in_sync, afunc=function, name=name)
