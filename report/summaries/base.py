"""What all results share."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from ...eval.figures import Figure, Record
from ...eval.published import Published
from ...eval.significance import ALPHA, holm
from ...models.providers import parse_name

Rows = list[dict[str, Any]]


class Usage(Record):
    """Calls and tokens. A count that no server reported is null."""

    calls: int | None
    prompt_tokens: int | None
    cached_tokens: int | None
    completion_tokens: int | None

    @property
    def tokens(self) -> int | None:
        return None if self.prompt_tokens is None else self.prompt_tokens + (self.completion_tokens or 0)


class Tested(Record):
    p: Figure
    p_holm: Figure = None
    """p after Holm's correction for the other tests of its family."""

    @property
    def is_significant(self) -> bool:
        return self.p_holm is not None and self.p_holm <= ALPHA


def correct(family: Sequence[Tested]) -> None:
    for test, adjusted in zip(family, holm([test.p for test in family]), strict=True):  # type: ignore[arg-type]
        test.p_holm = adjusted


class Summary(Record):
    listed: ClassVar[tuple[str, ...]] = ()
    """The fields that are tables. The first is the main one."""

    format: int = 1
    study: str
    findings: list[str] = []
    """The result in sentences, of which the first is the headline."""
    warnings: list[str] = []
    """What weakens the figures."""

    def model_post_init(self, _: Any) -> None:
        self.model_fields_set.update(("format", "study"))

    @property
    def passed(self) -> bool:
        return True

    def tables(self) -> Mapping[str, Rows]:
        return {name: [row.as_json() for row in getattr(self, name)] for name in self.listed}

    def arm(self, run: str | None, *parts: str | None) -> str:
        """Who answered: a method or a condition, after its run's name where several are compared."""
        return ", ".join(filter(None, parts))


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
    versions: dict[str, str] = {}
    code: dict[str, str] = {}
    about: dict[str, Any]


class Comparison(Summary):
    """Several runs, or one run's methods, set against a baseline."""

    listed = ("differences", "arms")

    kind: str
    runs: list[RunSummary]
    not_comparable: list[str]
    published: Published | None

    def arm(self, run: str | None, *parts: str | None) -> str:
        """Runs go by their models' names, or by their numbers where those do not tell them apart."""
        models = [parse_name(each.model or "").short for each in self.runs]
        if not all(models) or len(set(models)) < len(models):
            models = [f"run {number}" for number in range(1, len(models) + 1)]
        names = {each.run: model for each, model in zip(self.runs, models, strict=True) if len(models) > 1}
        return super().arm(run, names.get(run), *parts)
