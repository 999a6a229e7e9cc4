"""Supplies `ask()`: seeds each call by its place, replays it if it is stored, and else makes and stores it."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from langgraph.config import get_config

from ...agents.parsing.reading import CUT_OFF, Reading, split_reasoning
from ...graphs.ask import together
from ...graphs.state import Choice
from ...graphs.task import Reader, Reply
from ...models.messages import ODD_ENDING, PROMPT_CUT, Completion, Message, Model, Request, UnitError
from ..unit import Call, Unit, derive_seed, turn_name


class Recorder:
    """One execution of one unit. `keep` is given each new call as soon as it returns."""

    def __init__(
        self, unit: Unit, seed: int, stored: Sequence[Call], model: Model, keep: Callable[[list[Call]], None]
    ) -> None:
        self._unit, self._seed, self._model, self._keep = unit, seed, model, keep
        self._stored = {call.turn: call for call in stored}
        self._visits: Counter[tuple[str, str, int]] = Counter()
        self._stages = 0
        self._asked: list[str] = []
        self._replies: dict[str, Reply] = {}
        self.calls: dict[str, Call] = {}
        self.choices: list[tuple[Choice, list[Reply]]] = []

    async def call(
        self, request: Request, read: Reader, *, speaker: str, round: int | None, samples: Sequence[int]
    ) -> list[Reply]:
        node, stage = _current_node(numbered="cast" not in self._unit.inputs), self._stages + 1
        visits = {sample: self._visit(node, speaker, sample) for sample in samples}
        turns = {sample: turn_name(node, visit, speaker, sample) for sample, visit in visits.items()}
        self._asked += turns.values()

        async def obtain(wanted: list[int]) -> None:
            seeds = [derive_seed(self._seed, turns[sample]) for sample in wanted]
            completions = await self._model.complete(request, seeds, unit=self._unit.id)
            calls = [
                Call(node, visits[sample], speaker, sample, round, stage, _storable(completion), at=time.time())
                for sample, completion in zip(wanted, completions, strict=False)
            ]
            for call in calls:
                self._accept(call, request, read)
            self._keep(calls)
            if left := wanted[len(calls) :]:
                await together(obtain([sample]) for sample in left)

        missing = []
        for sample, turn in turns.items():
            # A stored reply to other messages, as after an edit upstream, is no answer to these.
            if (call := self._stored.get(turn)) and _are_same(call.completion.sent["messages"], request.messages):
                self._accept(call, request, read)
            else:
                missing.append(sample)
        # Even a replayed or shared call yields, so that calls made side by side all start before any ends.
        await asyncio.sleep(0)
        if missing:
            await obtain(missing)
        self._stages = max(self._stages, stage)
        if any(PROMPT_CUT in self.calls[turn].completion.flags for turn in turns.values()):
            raise UnitError("The server counted far fewer tokens than the prompt has, so it may have cut the prompt.")
        return [self._replies[turn] for turn in turns.values()]

    def recall(self, turn: str) -> Reply:
        return self._replies[turn]

    def chose(self, choice: Choice) -> None:
        self.choices.append((choice, self.take_replies()))

    def take_replies(self) -> list[Reply]:
        """The replies since the last choice, in the order asked."""
        asked, self._asked = self._asked, []
        return [self._replies[turn] for turn in asked if turn in self._replies]

    def _visit(self, node: str, speaker: str, sample: int) -> int:
        self._visits[node, speaker, sample] += 1
        return self._visits[node, speaker, sample] - 1

    def _accept(self, call: Call, request: Request, read: Reader) -> None:
        completion, turn = call.completion, call.turn
        is_complete = ODD_ENDING not in completion.flags
        reading, call.answer, probabilities = read(completion) if is_complete else (Reading("invalid"), None, None)
        call.status, call.answer = ("failed", None) if PROMPT_CUT in completion.flags else (reading.status, call.answer)
        self.calls[turn] = call
        self._replies[turn] = Reply(
            split_reasoning(completion.content or "")[0].strip(),
            reading.status,
            call.answer,
            turn,
            call.speaker,
            call.round,
            call.sample,
            request.messages,
            cut_off=completion.finish_reason in CUT_OFF,
            probabilities=probabilities,
        )


def _are_same(sent: list[Any], asked: list[Message]) -> bool:
    """Early runs of a model named like o3-mini sent the system prompt under the role `developer`."""
    if sent and sent[0]["role"] == "developer":
        sent = [sent[0] | {"role": "system"}, *sent[1:]]
    return sent == asked


def _current_node(*, numbered: bool) -> str:
    """The running node's name, after those of the nodes that it runs inside, without LangGraph's random ids.

    LangGraph numbers a node's subgraphs as they start. A cast's start side by side, and go by their speakers instead.
    """
    metadata = get_config()["metadata"]
    parts = (part for part in metadata["langgraph_checkpoint_ns"].split("|") if numbered or not part.isdigit())
    node = ".".join(part.partition(":")[0] for part in parts)
    kind, index, *_ = metadata["langgraph_path"]
    return f"{node}[{index}]" if kind == "__pregel_push" and isinstance(index, int) else node


def _storable(completion: Completion) -> Completion:
    completion.content = storable(completion.content)
    completion.reasoning = storable(completion.reasoning)
    return completion


def storable(text: str | None) -> str | None:
    """No database takes half a surrogate pair, and Postgres takes no NUL."""
    return text and text.replace("\0", "\ufffd").encode(errors="replace").decode()
