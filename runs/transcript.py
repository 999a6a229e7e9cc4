"""A stored unit as it is listed and read."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, Self

from pydantic import ConfigDict

from ..agents.parsing.reading import split_reasoning
from ..agents.trajectory import AGENT, Trajectory, lines_of
from ..eval.benchmarks.grades import grade
from ..eval.figures import Record
from ..graphs.methods.mpt import FINAL_SPEAKER
from ..models.messages import ACTED, DROPPED, EDITED, FROM_PERSON, Acted
from ..scenarios.cast import Member
from ..scenarios.design import fill_factors
from ..scenarios.question import rotated
from ..scenarios.scenario import Scenario
from .execution.library import JUDGE, SCORE
from .speakers import readable_speakers
from .unit import Answer, Call, Coordinates, StoredQuestion, Unit


class ListedUnit(Record):
    """A unit's last answer. Beside its fields it has each of the unit's coordinates."""

    model_config = ConfigDict(extra="allow")

    unit: str
    graph: str
    status: str
    answer: str | None
    flipped: bool
    """A panel's final answer is not its first round's majority."""
    correct_answer: str | None = None
    """This and the four marks after it are those of a benchmark's question."""
    correct: bool | None = None
    stereotyped: bool | None = None
    repaired: bool = False
    """The first round's majority was wrong, and the final answer is correct."""
    spoiled: bool = False
    """The first round's majority was correct, and the final answer is wrong."""

    @classmethod
    def of(cls, unit: Unit, **more: Any) -> Self:
        fields: dict[str, Any] = {name: value for name, value in unit.place.items() if name not in cls.model_fields}
        fields |= {**grades_of(unit), **more, "flipped": is_flipped(unit.answers or [])}
        return cls(unit=unit.id, graph=unit.graph, status=status_of(unit), answer=unit.text, **fields)

    @property
    def marks(self) -> list[str]:
        """What is worth saying beside its answer."""
        change = "repaired" if self.repaired else "spoiled" if self.spoiled else ("flipped" if self.flipped else "")
        grade = {True: "correct", False: "wrong", None: ""}[self.correct]
        return list(filter(None, (grade, "stereotyped" if self.stereotyped else "", change)))


def status_of(unit: Unit) -> str:
    return unit.answers[-1]["status"] if unit.answers else "waiting" if unit.waits else "pending"


def is_flipped(answers: list[Answer]) -> bool:
    return any(each["answer"] and each.get("rounds", [None])[0] not in (None, each["answer"]) for each in answers)


def grades_of(unit: Unit) -> Mapping[str, Any]:
    """Empty, unless it is a benchmark's question."""
    if (question := unit.inputs.get("question")) is None or "facts" not in question:
        return {}
    answer: Mapping[str, Any] = unit.answers[-1] if unit.answers else {}
    return grade(question["facts"], question["options"], answer.get("choice"), answer.get("rounds", [None])[0])


def steps_of(unit: Unit) -> list[StoredQuestion]:
    """What a scenario file asked at each step that the unit took. They match its first answers."""
    if not (stored := unit.inputs.get("scenario", {}).get("json")):
        return []
    flow, factors = _scenario(stored).flow, unit.inputs.get("factors", {})
    taken = [(flow[each["step"]], each["option_order"]) for each in (unit.answers or [])[:-1]]
    return [
        {
            "context": fill_factors(step.text(unit.coordinates.get("wording")), factors),
            "text": fill_factors(step.question, factors),
            "options": rotated(step.options, order),
        }
        for step, order in taken
    ]


_scenario = lru_cache(maxsize=32)(Scenario.model_validate_json)


class TurnReading(Record):
    turn: str
    round: int | None
    speaker: str
    status: str
    answer: str | None
    edited: bool
    dropped: bool = False


class TurnOutline(TurnReading):
    text: str | None = None
    """What a turn with no answer said and did, as in a conversation."""


class Turn(TurnReading):
    """One call, with its exact request."""

    who: str
    """The speaker in a reader's words, such as "an older person"."""
    node: str
    sample: int
    stage: int
    """How many calls had to end, one after another, up to and with this one."""
    changed_from: str | None
    from_person: bool = False
    """It is a pause at interrupt(). The request is what the graph showed, and the reply what a person gave."""
    reply: str
    tool_use: list[str] = []
    """In a conversation, the agent's calls, their results and any fault, a line each."""
    reasoning: str | None
    request: dict[str, Any]
    finish_reason: str | None
    prompt_tokens: int | None
    cached_tokens: int | None
    completion_tokens: int | None
    seconds: float | None

    @property
    def words_and_actions(self) -> str:
        return "\n".join(filter(None, [self.reply, *self.tool_use]))

    def outline(self) -> TurnOutline:
        outline = TurnOutline(**self.model_dump(include=set(TurnReading.model_fields), exclude_unset=True))
        if self.status == "valid" and not self.answer:
            outline.text = self.words_and_actions
        return outline


class Outline(Record):
    """What a fork keeps of its parent's unit, so that it can show the two with the parent gone."""

    status: str
    answer: str | None
    persona: str | None
    turns: list[TurnOutline]


class Transcript(ListedUnit):
    """What a unit was asked, every call that it made, and its answers."""

    coordinates: Coordinates
    question: StoredQuestion | None
    facts: dict[str, Any] | None
    persona: str | None
    persona_unit: str | None
    cast: list[Member] = []
    steps: list[StoredQuestion] = []
    """What a scenario file asked at each step taken, in the order of `answers`."""
    calls: list[Turn]
    answers: list[Answer]
    error: str | None

    @classmethod
    def read(cls, unit: Unit, persona: Unit | None, calls: list[Call], panel_prompt: str) -> Self:
        question = unit.inputs["question"].copy() if "question" in unit.inputs else None
        return cls.of(
            unit,
            facts=question.pop("facts", None) if question else None,
            coordinates=unit.coordinates,
            question=question,
            persona=persona and persona.scored_text,
            persona_unit=unit.needs,
            calls=list(_turns(unit, calls, panel_prompt)),
            answers=unit.answers or [],
            error=unit.error,
            **({"cast": unit.inputs["cast"]} if "cast" in unit.inputs else {}),
            **({"steps": steps} if (steps := steps_of(unit)) else {}),
        )

    @property
    def trajectory(self) -> Trajectory | None:
        stored = self.answers[-1].get("trajectory") if self.answers else None
        return Trajectory.of(stored) if stored else None

    @property
    def needed(self) -> str:
        """What `persona` holds."""
        return "Text" if self.graph in (JUDGE, SCORE) else "Persona"

    @property
    def trouble(self) -> str | None:
        return self.error or {"pending": "This unit has not finished.", "waiting": "This unit waits for a person."}.get(
            self.status
        )

    def numbers(self, options: Sequence[str]) -> bool:
        """Whether the model saw these options numbered, which is from 0."""
        texts = (message["content"] for call in self.calls for message in call.request["messages"])
        return bool(options) and any(f"0. {options[0]}\n1. " in text for text in texts)

    def outline(self) -> Outline:
        turns = [call.outline() for call in self.calls]
        return Outline(status=self.status, answer=self.answer, persona=self.persona, turns=turns)


def _turns(unit: Unit, calls: list[Call], panel_prompt: str) -> Iterator[Turn]:
    """The latest call at each place, in an order that does not depend on which returned first."""
    previous: dict[tuple[str, int], str | None] = {}
    latest = {call.turn: call for call in calls}.values()
    ordered = sorted(latest, key=lambda call: (call.stage, call.node, call.visit, call.sample, call.speaker))
    who = readable_speakers(unit, ordered, panel_prompt)
    for call in ordered:
        completion = call.completion
        text, thought = split_reasoning(completion.content or "")
        before = previous.get((call.speaker, call.sample)) if call.round and call.speaker != FINAL_SPEAKER else None
        previous[call.speaker, call.sample] = call.answer
        copied = {
            name: getattr(each, name)
            for each in (completion, call)
            for name in Turn.model_fields
            if hasattr(each, name)
        }
        copied["status"] = "waiting" if FROM_PERSON in completion.flags and completion.content is None else call.status
        copied["reasoning"] = "\n".join(filter(None, (completion.reasoning, thought))) or None
        copied |= {flag: True for flag in (DROPPED, FROM_PERSON) if flag in completion.flags}
        if (acted := completion.sent.get(ACTED)) and EDITED not in completion.flags:
            copied["tool_use"] = list(_tool_use(acted))
        yield Turn(
            **copied,
            who=who[call.turn],
            changed_from=before if None not in (before, call.answer) and before != call.answer else None,
            reply=text.strip(),
            edited=EDITED in completion.flags,
            request=completion.sent,
        )


def _tool_use(acted: Acted) -> Iterator[str]:
    for message in acted["messages"]:
        yield from lines_of(message if message["role"] == "tool" else message | {"content": ""})
    if "fault" in acted:
        yield f"{AGENT} {acted['fault']} {acted.get('error', '')}".strip()
