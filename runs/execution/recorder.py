"""Supplies `ask()`: seeds each call by its place, replays it if it is stored, and else makes and stores it."""

import asyncio
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import cast
from urllib.parse import unquote

from langgraph.config import get_config

from ...agents.parsing.reading import CUT_OFF, Reading, ReadingStatus, split_reasoning
from ...agents.recording import RECORDS, Recorded
from ...errors import InputError, near_miss
from ...graphs.ask import together
from ...graphs.state import Choice
from ...graphs.task import Reader, Reply
from ...models.messages import (
    ACTED,
    COPIED,
    DROPPED,
    EDITED,
    FROM_PERSON,
    IN_CONVERSATION,
    ODD_ENDING,
    OTHER_MODEL,
    PROMPT_CUT,
    Completion,
    Message,
    Model,
    Request,
    UnitError,
)
from ..migration import upgrade_messages
from ..unit import Call, Unit, derive_seed
from .branches import Branches
from .places import Places, Seat

PERSON = "person"
_LARGE_CAST = 24  # Above this, a member's request quotes few of the unit's replies.
_Place = tuple[str, int, str, int, int | None, int]
"""The fields of a Call that are known before its reply."""


class Recorder:
    """One execution of one unit. `keep` is given each new call as soon as it returns.

    With `as_read`, a stored reply keeps the reading that it was stored with.
    """

    def __init__(
        self,
        unit: Unit,
        seed: int,
        stored: Sequence[Call],
        model: Model,
        keep: Callable[[list[Call]], None],
        *,
        as_read: bool = False,
    ) -> None:
        self._as_read = as_read
        self._unit, self._seed, self._model, self._keep = unit, seed, model, keep
        self._stored = {call.turn: call for call in stored}
        self._members = {member["name"]: None for member in unit.inputs.get("cast", ())}
        self._stages = 0
        self._asked: list[tuple[str, str]] = []  # Turns, each with its task.
        self._replies: dict[str, Reply] = {}
        self._records: list[tuple[str, int, Recorded]] = []
        self._choices: list[tuple[str, Choice, list[Reply]]] = []
        self.branches = Branches()
        self._places = Places(self._stored, self.branches, numbered="cast" not in unit.inputs)
        self.calls: dict[str, Call] = {}

    async def call(
        self, request: Request, read: Reader, *, speaker: str, round: int | None, samples: Sequence[int]
    ) -> list[Reply]:
        metadata, stage = get_config()["metadata"], self._stages + 1
        task = metadata["langgraph_checkpoint_ns"]
        node, answers = self._places.node(task, metadata["langgraph_path"]), partial(_answers, request)
        visits, turns = {}, {}
        for sample in samples:
            visits[sample] = self._places.visit(task, seat := Seat(node, speaker, sample), answers)
            turns[sample] = seat.turn(visits[sample])
        if all(turn in self._replies and self._replies[turn].messages == request.messages for turn in turns.values()):
            return [self._replies[turn] for turn in turns.values()]
        self._asked += [(turn, task) for turn in turns.values()]

        missing = {}
        for sample, turn in turns.items():
            if (call := self._stored.get(turn)) and answers(call):
                self._accept(call, request, read)
            else:
                missing[turn] = (node, visits[sample], speaker, sample, round, stage)
        # Even a replayed call yields, so that calls made side by side all start before any ends.
        await (self._obtain(missing, request, read) if missing else asyncio.sleep(0))
        self._stages = max(self._stages, stage)
        if any(PROMPT_CUT in self.calls[turn].completion.flags for turn in turns.values()):
            raise UnitError("The server counted far fewer tokens than the prompt has, so it may have cut the prompt.")
        return [self._replies[turn] for turn in turns.values()]

    async def _obtain(self, wanted: Mapping[str, _Place], request: Request, read: Reader) -> None:
        """Ask for these turns in one request, and then one by one for any that the server left out."""
        completions = await self._complete(request, list(wanted))
        calls = [
            Call(*place, _storable(completion), at=time.time())
            for place, completion in zip(wanted.values(), completions, strict=False)
        ]
        for call in calls:
            self._accept(call, request, read)
        self._keep(calls)
        await asyncio.sleep(0)  # The store commits them now, before the graph goes on.
        if left := list(wanted)[len(calls) :]:
            await together(self._obtain({turn: wanted[turn]}, request, read) for turn in left)

    async def _complete(self, request: Request, turns: Sequence[str]) -> list[Completion]:
        if request.scripted is not None:
            return [Completion(request.scripted, "stop", {"messages": request.messages}, flags=[COPIED])]
        seed = self._seed
        if request.shared_seed:
            seed = derive_seed(request.shared_seed, self._unit.coordinates.get("draw"))
        completions = await self._model.complete(
            request, [derive_seed(seed, turn) for turn in turns], unit=self._unit.id
        )
        for completion in completions if request.party or len(self._members) > _LARGE_CAST else ():
            completion.flags.append(IN_CONVERSATION)
        return completions

    def release(self) -> None:
        self._model.release(self._unit.id)

    def replies(self) -> Iterable[Reply]:
        return self._replies.values()

    def recall(self, turn: str) -> Reply:
        return self._replies[turn]

    def stored_prompts(self) -> list[str]:
        return [call.completion.sent["messages"][-1]["content"] for call in self._stored.values()]

    def chose(self, choice: Choice) -> None:
        if not (self._places.is_rewound and any(choice == made for _, made, _ in self._choices)):
            self._choices.append((task := _current_task(), choice, self.take_replies(task)))

    @property
    def choices(self) -> list[tuple[Choice, list[Reply]]]:
        """Each with the replies that led to it, in the order in which their tasks started."""
        ordered = sorted(self._choices, key=lambda each: [start.order for start in self.branches.starts(each[0])])
        return [(choice, replies) for _, choice, replies in ordered]

    def pause(self, node: str, shown: str) -> str | None:
        """Record that the node shows this to a person. The result is what they gave at this place, if anything."""
        self._stages += 1
        visit = self._places.visit("", Seat(node, PERSON, 0))
        call = Call(node, visit, PERSON, 0, None, self._stages, Completion(None, None))
        stored, messages = self._stored.get(call.turn), [Message(role="user", content=shown)]
        value = self._unit.inputs.get("given", {}).get(call.turn)
        value = stored.completion.content if stored and stored.completion.content is not None else value
        if stored and stored.completion.content == value and stored.completion.sent["messages"] == messages:
            call = stored
        else:
            call.completion = Completion(value, None, {"messages": messages}, flags=[COPIED, FROM_PERSON])
            self._keep([call])
        self.calls[call.turn] = call
        return value

    def rewind(self) -> None:
        self._places.rewind()

    def follow(self, replies: Iterable[Reply]) -> None:
        """Go on after replies that earlier nodes got from another recorder."""
        for reply in replies:
            self._replies[reply.turn] = reply
            self._places.take(reply.turn)

    def take_replies(self, task: str = "") -> list[Reply]:
        """The replies since the last choice, in the order asked, without those of tasks that run beside this one."""
        asked, self._asked = self._asked, []
        own = []
        for turn, asker in asked:
            if self.branches.run_side_by_side(task, asker):
                self._asked.append((turn, asker))
            elif turn in self._replies:
                own.append(self._replies[turn])
        return own

    def record(self, made: Recorded) -> None:
        members = self._members
        if "member" in made and made["member"] not in members:
            advice = near_miss(made["member"], members) if members else "This scenario has no cast."
            raise InputError(f"record({made['name']!r}) names the member {made['member']!r}. {advice}")
        task = _current_task()
        self._records.append((task, self.branches.attempts[task], made))

    @property
    def records(self) -> list[Recorded]:
        """Those of each task's last attempt and those of an agent, in an order that does not depend on timing."""
        own = [made for task, attempt, made in self._records if attempt == self.branches.attempts[task]]
        own += [made for call in self.calls.values() for made in call.completion.sent.get(RECORDS, ())]
        return sorted(own, key=lambda made: (made["name"], made.get("round", 0), made.get("member", ""), repr(made)))

    def _accept(self, call: Call, request: Request, read: Reader) -> None:
        completion, turn = call.completion, call.turn
        is_complete = ODD_ENDING not in completion.flags
        reading, answer, probabilities = read(completion) if is_complete else (Reading("invalid"), None, None)
        if self._as_read and call is self._stored.get(turn) and PROMPT_CUT not in completion.flags:
            reading, answer = Reading(cast(ReadingStatus, call.status)), call.answer
        call.status, call.answer = ("failed", None) if PROMPT_CUT in completion.flags else (reading.status, answer)
        self.calls[turn] = call
        self._replies[turn] = Reply(
            split_reasoning(completion.content or "")[0].strip() if reading.text is None else reading.text,
            reading.status,
            call.answer,
            turn,
            call.speaker,
            call.round,
            call.sample,
            request.messages,
            cut_off=completion.finish_reason in CUT_OFF and reading.text is None,
            probabilities=probabilities,
            dropped=DROPPED in completion.flags,
            ranking=reading.ranking,
            acted=None if EDITED in completion.flags else completion.sent.get(ACTED),
        )


def _current_task() -> str:
    return str(get_config()["metadata"]["langgraph_checkpoint_ns"])


def _answers(request: Request, stored: Call) -> bool:
    """A stored reply to other messages, as after an edit upstream, is no answer to these. Nor is another model's."""
    completion = stored.completion
    named = (unquote(flag.removeprefix(OTHER_MODEL)) for flag in completion.flags if flag.startswith(OTHER_MODEL))
    is_same_model = next(named, None) == request.model or not completion.served  # An edit or an agent has no model.
    return is_same_model and upgrade_messages(completion.sent["messages"]) == request.messages


def _storable(completion: Completion) -> Completion:
    completion.content = storable(completion.content)
    completion.reasoning = storable(completion.reasoning)
    return completion


def storable(text: str | None) -> str | None:
    """No database takes half a surrogate pair, and Postgres takes no NUL."""
    return text and text.replace("\0", "\ufffd").encode(errors="replace").decode()
