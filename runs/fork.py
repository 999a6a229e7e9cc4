"""Copies a unit into another store with one reply replaced, and all that followed it left to be asked again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..errors import InputError
from ..models.messages import COPIED, EDITED, Completion
from .execution.library import WRITERS
from .execution.recorder import storable
from .store.calls import CallLog
from .store.store import Store
from .unit import Call, Unit


@dataclass(frozen=True)
class Fork:
    """The units of the new run, each with the calls that it keeps."""

    units: list[tuple[Unit, list[Call]]]
    edited: str
    turn: str | None

    def write(self, store: Store) -> None:
        with store.database.transaction():
            store.add(unit for unit, _ in self.units)
            for unit, calls in self.units:
                added = store.unit(unit.id)
                assert added is not None
                store.record(added, CallLog(), calls)


def plan_fork(
    parent: Store, unit: Unit, text: str, *, round: int | None, speaker: str | None, turn: str | None
) -> Fork:
    """With no turn named, the text replaces the unit's persona, or else its only reply."""
    if not text.strip():
        raise InputError("The replacement text is empty.")
    text = storable(text) or ""
    persona = parent.persona_of(unit)
    unnamed = round is None and speaker is None and turn is None
    if unit.graph in WRITERS or (unnamed and persona):
        written = unit if unit.graph in WRITERS else persona
        assert written is not None
        deciding = (
            [each for each in parent.units(needs=unit.id) if each.coordinates["measure"] != "control"]
            if written is unit
            else [unit]
        )
        if not deciding:
            raise InputError(f"No decision of this run rests on {unit.id} alone, so there is nothing to fork.")
        return Fork([(_given(written, text), []), *((_unanswered(each), []) for each in deciding)], written.id, None)
    calls = list({call.turn: call for call in parent.log(unit).calls}.values())
    chosen = _choose(unit, calls, round, speaker, turn)
    edited = replace(chosen, completion=Completion(text, "stop", chosen.completion.sent, flags=[COPIED, EDITED]))
    kept = [edited if call is chosen else _copied(call) for call in calls if call.stage <= chosen.stage]
    before: list[tuple[Unit, list[Call]]] = [(_given(persona, None), [])] if persona else []
    return Fork([*before, (_unanswered(unit), kept)], unit.id, chosen.turn)


def _choose(unit: Unit, calls: Sequence[Call], round: int | None, speaker: str | None, turn: str | None) -> Call:
    fitting = [
        call
        for call in calls
        if round in (None, call.round) and speaker in (None, call.speaker) and turn in (None, call.turn)
    ]
    if len(fitting) == 1:
        return fitting[0]
    if fitting and round is not None and speaker is not None:
        raise InputError(f"Several replies fit. Name one with --turn: {', '.join(call.turn for call in fitting[:12])}.")
    rounds = sorted({call.round for call in calls if call.round is not None})
    speakers = sorted({call.speaker for call in calls if call.speaker})
    offered = (
        f"rounds {', '.join(map(str, rounds))} and speakers {', '.join(speakers)}"
        if rounds and speakers
        else f"the turns {', '.join(call.turn for call in calls[:12]) or '(none)'}"
    )
    problem = "Say which reply to replace, with --round and --speaker or with --turn" if fitting else "No reply fits"
    raise InputError(f"{problem}. {unit.id} has {offered}.")


def _given(written: Unit, text: str | None) -> Unit:
    """A persona that is not to be written again: the stored one, or the given text."""
    stored = written.answers[0]["status"] if written.answers else "failed"
    return replace(
        written, needs=None, answers=[{"status": "valid" if text else stored, "answer": text or written.text}]
    )


def _unanswered(unit: Unit) -> Unit:
    return replace(unit, answers=None, error=None)


def _copied(call: Call) -> Call:
    return replace(call, completion=replace(call.completion, flags=[*call.completion.flags, COPIED]))
