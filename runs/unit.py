"""A unit of work, and the calls that it makes."""

import hashlib
import re
from dataclasses import dataclass, field
from typing import Any, Literal

from ..models.messages import Completion
from ..scenarios.question import Question

UnitState = Literal["pending", "done", "unanswered"]
Answer = dict[str, Any]


@dataclass(slots=True)
class Unit:
    """One execution of one graph.

    Attributes:
        id: A readable name. It also names the unit's LangGraph thread, and gives its seed.
        graph: A method's name, or one of the graphs in `library`.
        coordinates: Where the unit stands in its study. They become columns of the answers table.
        inputs: Plain JSON from which the graph's Task is made.
        needs: The id of the unit that writes this one's persona.
        answers: Its result, once it has one. A scenario with steps has an answer for each.
    """

    id: str
    graph: str
    coordinates: dict[str, Any]
    inputs: dict[str, Any]
    needs: str | None = None
    answers: list[Answer] | None = None
    error: str | None = None
    number: int = 0


@dataclass(slots=True)
class Call:
    """One sample, at its place in a unit. `stage` counts the calls that had to end before it could start."""

    node: str
    visit: int
    speaker: str
    sample: int
    round: int | None
    stage: int
    completion: Completion
    status: str = "valid"
    answer: str | None = None
    at: float = 0.0
    number: int = field(default=0, compare=False)

    @property
    def turn(self) -> str:
        return turn_name(self.node, self.visit, self.speaker, self.sample)


def question_inputs(question: Question) -> dict[str, Any]:
    """A question as a unit stores it: without the fields that it leaves empty."""
    return {name: value for name in Question.__slots__ if (value := getattr(question, name)) or name == "text"}


def question_of(unit: Unit) -> Question | None:
    if (stored := unit.inputs.get("question")) is None:
        return None
    fields: Any = {name: tuple(value) if isinstance(value, list) else value for name, value in stored.items()}
    return Question(**fields)


def turn_name(node: str, visit: int, speaker: str, sample: int) -> str:
    return f"{node}/{visit}/{speaker}/{sample}"


def unit_id(*parts: object) -> str:
    """Parts joined by slashes, with nothing in them that a shell would need quoted."""
    return "/".join(re.sub(r"[^\w.:+-]+", "-", str(part).replace("*", "+")) for part in parts if part is not None)


def derive_seed(*parts: object) -> int:
    """A seed that depends on nothing but its parts, and fits every server's signed 32 bits."""
    digest = hashlib.blake2b("\0".join(map(str, parts)).encode(), digest_size=4).digest()
    return int.from_bytes(digest) >> 1
