"""interrupt() in a user's graph. A pause is stored as a call whose reply is the value that a person gave."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.types import Command

from ...errors import InputError
from ...graphs.task import Graph
from ...models.messages import FROM_PERSON
from ..store.store import Store
from ..unit import Call, Unit
from .places import node_name
from .recorder import Recorder, storable


class WaitingError(Exception):
    """The unit has paused, and no person has given a value yet."""


async def invoke_past_pauses(graph: Graph, config: RunnableConfig, recorder: Recorder) -> Any:
    """The graph's last state. It is resumed at each pause for which a value is on record."""
    state = await graph.ainvoke({}, config)
    while isinstance(state, dict) and (paused := {pause.id for pause in state.get("__interrupt__", ())}):
        values = {
            pause.id: recorder.pause(node_name(task.name, task.path), text_of(pause.value, default=repr))
            for task in (await graph.aget_state(config)).tasks
            for pause in task.interrupts
            if pause.id in paused
        }
        resume = {name: value_of(text) for name, text in values.items() if text is not None}
        if not resume or len(resume) < len(values):
            raise WaitingError
        recorder.rewind()
        state = await graph.ainvoke(Command(resume=resume), config)
    return state


def value_of(text: str) -> Any:
    """JSON's value, or else the text itself."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def text_of(value: Any, default: Any = None) -> str:
    """The text that `value_of` reads back as this value."""
    if isinstance(value, str) and value_of(value) == value:
        return storable(value) or ""
    try:
        return storable(json.dumps(value, ensure_ascii=False, default=default)) or ""
    except (TypeError, ValueError) as error:
        raise InputError(
            f"What passes through interrupt() is stored with the run, so it must be JSON: {error}."
        ) from None


def open_pause(calls: Sequence[Call]) -> Call | None:
    """The first pause that has no value."""
    pauses = {call.turn: call for call in calls if FROM_PERSON in call.completion.flags}
    return next((call for call in pauses.values() if call.completion.content is None), None)


def waiting(store: Store) -> list[tuple[Unit, Call]]:
    """The units that wait for a person, and not merely for another unit."""
    pauses = ((unit, open_pause(store.log(unit).calls)) for unit in store.units(state="waiting"))
    return [(unit, pause) for unit, pause in pauses if pause]


def give(store: Store, text: str, units: Sequence[str]) -> None:
    """Record a person's value for these units, or with none named for all that wait."""
    paused = {unit.id: (unit, pause) for unit, pause in waiting(store)}
    if strays := [name for name in units if name not in paused]:
        raise InputError(f"{strays[0]} is not waiting for a value. Nothing was recorded.")
    if not paused:
        raise InputError("No unit of this run is waiting for a value.")
    with store.database.transaction():
        for unit, pause in (paused[name] for name in dict.fromkeys(units or paused)):
            store.record(unit, store.log(unit), [replace(pause, completion=replace(pause.completion, content=text))])
