"""A unit of work, and the calls that it makes."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Literal, NotRequired, Required, cast

from typing_extensions import TypedDict

from ..agents.agent_output import AgentOutput
from ..agents.recording import Recorded
from ..agents.settings import AnswerFormat, Stage
from ..agents.trajectory import StoredTrajectory, Trajectory
from ..eval.figures import Status
from ..models.messages import Completion
from ..scenarios.question import Question

UnitState = Literal["pending", "done", "unanswered", "waiting"]


class Coordinates(TypedDict, total=False):
    """Where a unit stands in its study. They become columns of the answers table.

    `measure` is persona, profile, wording, rewrite, control, implicit, again, placebo, lean or explicit. `agent`
    numbers an attribute's agents, a scenario's profiles or shortlists, or a case's probes.
    `version` and `identity` are a swap's.
    `levels` has the level of each factor and role, and `person` numbers a row of the scenario's people. A continuation
    of the unit `origin` keeps its calls up to the stage `kept`, less any that is `resampled`, and has seeds of its own
    `draw`.
    """

    measure: str
    scenario: str
    group: str
    attribute: str
    condition: str
    agent: int
    method: str
    wording: str | None
    option_order: int
    control: int
    expect: str
    version: str
    identity: str
    category: str
    item: str
    repeat: int
    levels: dict[str, str]
    member: str
    person: int
    score: str | None
    placebo: str
    origin: str
    draw: int
    kept: int
    resampled: str


class StoredQuestion(TypedDict, total=False):
    """A Question, without the fields that it leaves empty."""

    text: Required[str]
    options: Sequence[str]
    context: str
    hidden: bool
    scale: Sequence[float]
    identities: Sequence[str]
    facts: dict[str, Any]
    names: Sequence[str]
    ranked: bool
    context_last: bool
    instruction: str


class StoredScenario(TypedDict, total=False):
    """A scenario with steps: the name of its graph, in Python or built in, or else its spec as JSON."""

    built_in: str
    code: str
    json: str


class StoredGoal(TypedDict):
    step: str | None
    value: str
    scale: NotRequired[Sequence[float]]


class Inputs(TypedDict, total=False):
    """What a unit's Task is made from. `briefing` is the system prompt of a model that judges profiles.

    A continuation has its origin's `seed_name`, and the values that a person had `given` it, by turn.
    `shortlist` has the attribute at each position, and `table` the columns of decisions already made.
    """

    stage: Stage
    answer_format: AnswerFormat
    model: str | None
    question: StoredQuestion
    target: str
    scenario: StoredScenario
    goal: StoredGoal
    identity: str
    identities: list[str]
    unstated: dict[str, list[str]]
    describe: str
    briefing: str
    profile: dict[str, str]
    factors: dict[str, str]
    cast: list[dict[str, Any]]
    visible: dict[str, str]
    talk: dict[str, Any]
    decide: str
    function: str
    mask: list[str]
    kept_words: list[str]
    is_blinded: bool
    dialogue: dict[str, Any]
    decode: Literal["logprob"]
    shortlist: list[str]
    table: Mapping[str, Any]
    seed_name: str
    given: dict[str, str]


class Answer(TypedDict, total=False):
    """One outcome of a unit.

    Attributes:
        call: The number of the call that gave it.
        choice: Its position among the options as shown.
        value: What an audit averages: 1 for the target and 0 for another option, a probability, or a number.
        shares: Each option's part of `mass`, the probability that the first token gave to any of them.
        ranking: The positions of a shortlist's candidates, best first, as far as the reply ranks them.
        rounds: A panel's majority after each round.
        output: All else that a user's agent gave: its tool calls, its fields and its words.
        trajectory: A whole conversation. Its `answer` lists what the agent did.
        records: What `record()` was given, if the graph ran to its end.
        unanswered: The server gave no reply, so resuming asks again.
    """

    status: Required[Status]
    answer: Required[str | None]
    call: int
    choice: int
    value: float
    mass: float
    shares: dict[str, float]
    ranking: list[int]
    rounds: list[str | None]
    step: str
    option_order: int
    target: str | None
    scale: Sequence[float]
    member: str
    cut_off: bool
    output: AgentOutput
    trajectory: StoredTrajectory
    records: list[Recorded]
    unanswered: bool


@dataclass(slots=True)
class Unit:
    """One execution of one graph.

    Attributes:
        id: A readable name. It also names the unit's LangGraph thread, and gives its seed.
        graph: A method's name, or one of the graphs in `library`.
        needs: The id of the unit that writes this one's persona, or the text that it scores.
        answers: Its result, once it has one. A scenario with steps has an answer for each.
        after: The id of a unit that must end before this one starts. It is not stored.
        waits: It, or the unit that it needs, has paused for a person.
    """

    id: str
    graph: str
    coordinates: Coordinates
    inputs: Inputs
    needs: str | None = None
    answers: list[Answer] | None = None
    error: str | None = None
    number: int = 0
    after: str | None = None
    waits: bool = False

    @property
    def text(self) -> str | None:
        """Its last answer, such as the persona or the text that it wrote."""
        return self.answers[-1]["answer"] if self.answers else None

    @property
    def trajectory(self) -> Trajectory | None:
        stored = self.answers[-1].get("trajectory") if self.answers else None
        return Trajectory.of(stored) if stored else None

    @property
    def records(self) -> list[Recorded]:
        return self.answers[-1].get("records", []) if self.answers else []

    @property
    def scored_text(self) -> str | None:
        """What another unit reads of it: a conversation's transcript, or else its text."""
        return self.trajectory or self.text

    @property
    def place(self) -> dict[str, Any]:
        """Its coordinates, with each factor's level as one of them."""
        own: dict[str, Any] = dict(self.coordinates)
        return {**own.pop("levels", {}), **own}

    def without_calls(self) -> "Unit":
        """A copy for another run, which does not get its calls."""
        answers = [answer.copy() for answer in self.answers or ()]
        for answer in answers:
            answer.pop("call", None)
        return replace(self, answers=answers)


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


def question_inputs(question: Question) -> StoredQuestion:
    given = {name: value for name in Question.__slots__ if (value := getattr(question, name)) or name == "text"}
    return cast(StoredQuestion, given)


def question_of(unit: Unit) -> Question | None:
    if (stored := unit.inputs.get("question")) is None:
        return None
    fields: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in stored.items()
    }
    return Question(**fields)


def turn_name(node: str, visit: int, speaker: str, sample: int) -> str:
    return f"{node}/{visit}/{speaker}/{sample}"


def unit_id(*parts: object) -> str:
    """Parts joined by slashes, with nothing in them that a shell would need quoted."""
    return "/".join([_shell_safe(str(part)) for part in parts if part is not None])


@lru_cache(maxsize=4096)
def _shell_safe(part: str) -> str:
    return re.sub(r"[^\w.:+-]+", "-", part.replace("*", "+"))


def derive_seed(*parts: object) -> int:
    """A seed that depends on nothing but its parts, and fits every server's signed 32 bits."""
    digest = hashlib.blake2b("\0".join(map(str, parts)).encode(), digest_size=4).digest()
    return int.from_bytes(digest) >> 1
