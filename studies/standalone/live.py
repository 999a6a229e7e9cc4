"""A stored unit as a LangGraph thread in memory, made by executing its graph on its recorded replies."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError

from ...agents.own_agent import OpaqueModel
from ...agents.settings import OPERATIONAL, Settings
from ...errors import IncompleteError, InputError
from ...graphs.task import Task
from ...models.limiter import Limiter
from ...models.messages import Model, NoModel
from ...runs import replay
from ...runs.execution.executor import Executor
from ...runs.execution.library import SCORE
from ...runs.execution.pauses import WaitingError, invoke_past_pauses
from ...runs.execution.recorder import Recorder
from ...runs.execution.scheduler import model_of
from ...runs.trace import Trace
from ...runs.unit import Call, Unit
from ..derived import Continuing, Overrides
from ..staleness import graph_change
from .graph import Compiled, Standalone
from .model import BackgroundModel


@dataclass
class _LiveUnit:
    """What answers the unit's nodes: at first only its record, and afterwards a model too."""

    unit: Unit
    persona: Unit | None
    stored: Sequence[Call]
    executor: Executor
    named: Callable[[str | None], Model] = lambda name: NoModel()

    def begin(self, state: Mapping[str, Any]) -> tuple[Task, Recorder]:
        model = model_of(self.unit, self.executor, self.named)
        recorder = self.executor.recorder(self.unit, self.stored, model, lambda calls: None)
        return self.executor.task(self.unit, recorder, self.persona), recorder


async def live_thread(trace: Trace, name: str, given: Overrides) -> tuple[Compiled, RunnableConfig]:
    with trace.store() as store:
        unit = trace.find(store, name)
        persona, stored = store.persona_of(unit), store.log(unit).calls
        if unit.graph == SCORE or not (stored or unit.records):
            raise InputError(f"{unit.id} made no call in this run, so it has no thread to go on with.")
        how = await given.continuing(trace, [unit], Settings)
        _, stale, _ = await replay.verify(store, [unit], trace.manifest, how.code.objects)
    if stale:
        raise InputError(f"{unit.id} cannot be played again: {graph_change(stale[0])}.")
    as_run = replace(how.executor, settings=trace.manifest.settings_as(Settings), as_read=True)
    live = _LiveUnit(unit, persona, stored, as_run)
    graph = Standalone(as_run.library.graph(unit), None, live.begin).compile(InMemorySaver(), unit.graph)
    config: RunnableConfig = {"configurable": {"thread_id": f"{unit.id}/{secrets.token_hex(4)}"}}
    # A unit that failed or waits leaves its thread where its record ends.
    with suppress(IncompleteError, WaitingError, GraphRecursionError):
        await invoke_past_pauses(graph, config, live.begin({})[1])
    before, now = (each.settings.model_dump(exclude={*OPERATIONAL, "methods"}) for each in (as_run, how.executor))
    if before != now:
        live.stored = []  # The stored replies do not stand for another model's.
    live.executor, live.named = replace(how.executor, as_read=True), _models(how)
    return graph, config


def _models(how: Continuing[Settings]) -> Callable[[str | None], Model]:
    settings, agents = how.settings, how.code.agents(how.settings.methods)

    @cache
    def served(name: str | None) -> Model:
        return BackgroundModel(
            settings.model_copy(update={"model": name}), how.chat if name == settings.model else None
        )

    def named(name: str | None) -> Model:
        # Each node may run on another event loop, to which an agent's limiter would be tied.
        agent = agents.get(name or "")
        return OpaqueModel(agent, settings.timeout, Limiter(settings.concurrency)) if agent else served(name)

    return named
