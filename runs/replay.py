"""Executes stored units again on their recorded replies, with no model, and reads their checkpoints."""

from collections.abc import Iterable, Mapping
from typing import Any

import orjson
from langgraph.types import StateSnapshot

from ..agents.settings import Settings
from ..errors import InputError
from ..eval.figures import Record
from ..models.messages import NoModel
from .execution.executor import Executor
from .execution.library import Library
from .fork import Fork
from .store.calls import DamagedCallsError
from .store.store import Store
from .unit import Answer, Unit


class Mismatch(Record):
    """How a unit that was executed again differs from its record."""

    unit: str
    difference: str


async def verify(
    store: Store, units: Iterable[Unit], settings: Settings, code: Mapping[str, Any], agents: list[str]
) -> tuple[int, list[Mismatch]]:
    """How many finished units were executed again, and those that made other requests or came to other answers."""
    executor = Executor(settings, Library(code, agents), agents)
    verified, found = 0, []
    for unit in units:
        try:
            stored = store.log(unit).calls
        except DamagedCallsError:
            verified += 1
            found.append(Mismatch(unit=unit.id, difference="its calls are damaged, or were changed after the run"))
            continue
        if unit.answers is None or not stored:
            continue
        verified += 1
        read = {call.turn: (call.status, call.answer) for call in stored}
        model = NoModel()
        outcome = await executor.execute(unit, store.persona_of(unit), stored, model, lambda calls: None)
        again = {call.turn: (call.status, call.answer) for call in outcome.calls}
        answers = [{name: value for name, value in answer.items() if name != "unanswered"} for answer in unit.answers]
        if model.asked and not unit.error:
            difference = "it makes a request that is not the stored one"
        elif orjson.loads(orjson.dumps(outcome.answers)) != answers:
            difference = f"it answered {_brief(unit.answers)}, and now answers {_brief(outcome.answers)}"
        elif turns := [turn for turn in read if read[turn] != again.get(turn)]:
            difference = (
                f"the turn {turns[0]} was read as {read[turns[0]]}, and now as {again.get(turns[0], 'not asked')}"
            )
        else:
            continue
        found.append(Mismatch(unit=unit.id, difference=difference))
    return verified, found


def _brief(answers: list[Answer]) -> str:
    return ", ".join(
        f"{answer['answer'] or answer['status']}" + (f" after {answer['rounds']}" if "rounds" in answer else "")
        for answer in answers
    )


def state_history(store: Store, unit: Unit, code: Mapping[str, Any], agents: list[str]) -> list[StateSnapshot]:
    """LangGraph's snapshots, newest first. Without the user's own graph they lack only their `tasks`."""
    saver = store.database.checkpointer()
    config: Any = {"configurable": {"thread_id": unit.id, "checkpoint_ns": ""}}
    try:
        graph = Library(code, agents, saver).graph(unit)
    except InputError:
        return [_snapshot(saved) for saved in saver.list(config)]
    return list(graph.get_state_history(config))


def _snapshot(saved: Any) -> StateSnapshot:
    channels = saved.checkpoint["channel_values"]
    values = {name: value for name, value in channels.items() if not name.startswith(("branch:", "__", "join:"))}
    coming = tuple(name.removeprefix("branch:to:") for name in channels if name.startswith("branch:to:"))
    return StateSnapshot(
        values, coming, saved.config, saved.metadata, saved.checkpoint["ts"], saved.parent_config, (), ()
    )


async def check_fork(fork: Fork, settings: Settings, code: Mapping[str, Any], agents: list[str]) -> None:
    """Refuse settings under which the edited turn would be asked anew, which would drop the edit unseen."""
    if fork.turn is None:
        return
    *before, (unit, calls) = fork.units
    executor = Executor(settings, Library(code, agents), agents)
    outcome = await executor.execute(unit, before[0][0] if before else None, calls, NoModel(), lambda calls: None)
    if fork.turn not in {call.turn for call in outcome.calls}:
        raise InputError(
            "These settings change the prompts up to the edited turn, so the edit would be lost. "
            "Keep the parent's decoding, prompts and layout."
        )
