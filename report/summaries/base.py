"""What all results share."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

from pydantic import computed_field

from ...eval.diagnostics import Diagnostic
from ...eval.figures import Record
from ...eval.published import Published
from ...models.providers import parse_name
from .estimates import EstimateRow, TestedDifference

Rows = list[dict[str, Any]]


class Contrast(NamedTuple):
    """A difference, with the names of its two sides. The last two find their units."""

    baseline: str
    arm: str
    row: TestedDifference
    baseline_units: Mapping[str, object] = {}
    units: Mapping[str, object] = {}


class Usage(Record):
    """Calls and tokens. A count that no server reported is null."""

    calls: int | None
    prompt_tokens: int | None
    cached_tokens: int | None
    completion_tokens: int | None

    @property
    def tokens(self) -> int | None:
        return None if self.prompt_tokens is None else self.prompt_tokens + (self.completion_tokens or 0)


class Exchange(Record):
    """What one unit was shown, beyond what its pair shares, and what it replied."""

    label: str
    unit: str
    shown: str
    reply: str
    answer: str | None


class Asked(Record):
    """What a study put to the model. `pair` is chosen by `rule`, and never for its answers."""

    question: str
    varied: str
    rule: str
    pair: list[Exchange]


class Summary(Record):
    listed: ClassVar[tuple[str, ...]] = ()
    """The fields that are tables. The first is the main one."""

    format: int = 1
    study: str
    findings: list[str] = []
    """The result in sentences, of which the first answers the study's question."""
    asked: Asked | None = None
    diagnostics: list[Diagnostic] = []
    """What weakens the figures."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def warnings(self) -> list[str]:
        """The messages of the diagnostics."""
        return [each.message for each in self.diagnostics]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def estimates(self) -> list[EstimateRow]:
        """Its main figures, in a form that is the same for every kind of study."""
        return [
            row.model_copy(update={"table": table}) for table, rows in self.estimate_tables().items() for row in rows
        ]

    def estimate_tables(self) -> Mapping[str, Iterable[EstimateRow]]:
        return {}

    def model_post_init(self, _: Any) -> None:
        self.model_fields_set.update(("format", "study", "diagnostics"))

    @property
    def passed(self) -> bool:
        return True

    def tables(self) -> Mapping[str, Rows]:
        return {name: [row.as_json() for row in getattr(self, name)] for name in self.listed}

    def contrasts(self) -> Sequence[Contrast]:
        """The differences that it is about, if it compares methods, conditions or runs."""
        return ()

    def arm(self, run: str | None, *parts: str | None) -> str:
        """Who answered: a method or a condition, after its run's name where several are compared."""
        return ", ".join(filter(None, parts))


class Waiting(Record):
    """A unit that has paused at interrupt(), and what it passed to that."""

    unit: str
    node: str
    request: Any


class RunSummary(Summary):
    """A result that says where its run is, which model answered and what that cost."""

    run: str | None
    complete: bool
    model: str | None = None
    models: dict[str, dict[str, Any]] = {}
    served: list[str] = []
    decode: str = ""
    departures: list[str] = []
    filtered: int = 0
    """The units in which a content filter blocked a call, even if their answer is valid."""
    usage: Usage
    seconds: float = 0
    created: str = ""
    retried: list[int] = []
    """How many failed units were asked again, each time that this was requested."""
    waiting: list[Waiting] = []
    versions: dict[str, str] = {}
    code: dict[str, str] = {}
    agents: list[str] = []
    """Which of those are the user's own agents."""
    about: dict[str, Any]


class Comparison(Summary):
    """Several runs, or one run's methods, set against a baseline."""

    listed: ClassVar[tuple[str, ...]] = ("differences", "arms")

    study: Literal["compare"] = "compare"
    kind: str
    differences: Sequence[TestedDifference]
    runs: list[RunSummary]
    not_comparable: list[str]
    published: Published | None
    run: str | None = None
    """The folder of a study of several models."""
    complete: bool = True

    def name_of(self, run: str | None) -> str:
        """Runs go by their models' names, or by their folders where those do not tell them apart."""
        paths, models = [each.run or "" for each in self.runs], [each.model or "" for each in self.runs]
        namings = ([parse_name(each).short for each in models], models, [Path(each).name for each in paths])
        names = next((each for each in namings if all(each) and len(set(each)) == len(each)), paths)
        return names[paths.index(run)] if run in paths else ""

    def arm(self, run: str | None, *parts: str | None) -> str:
        return super().arm(run, self.name_of(run) if len(self.runs) > 1 else None, *parts)

    @property
    def subject(self) -> str:
        """What its runs are of, as it follows "Comparison" in a title."""
        raise NotImplementedError

    @property
    def main_differences(self) -> Sequence[Any]:
        """Those that the findings and the views speak of."""
        return self.differences

    def arms_of(self, row: Any) -> tuple[str, str]:
        """The names of a difference's baseline, and of its own arm."""
        raise NotImplementedError

    def contrasts(self) -> Sequence[Contrast]:
        return [Contrast(*self.arms_of(row), row) for row in self.main_differences]

    def estimate_tables(self) -> Mapping[str, Iterable[EstimateRow]]:
        named = ((row, *self.arms_of(row)) for row in self.main_differences)
        return {"differences": [row.estimate(row.topic, f"{arm} against {base}") for row, base, arm in named]}
