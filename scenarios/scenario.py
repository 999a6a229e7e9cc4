"""A scenario in which the model plays the person: one decision, steps, a cast, or a graph in Python."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, dataclass_transform

from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    ModelWrapValidatorHandler,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from ..errors import InputError
from ..eval.lazy import DataFrame
from ..files.problems import FieldError, explain
from ..files.text import known_encoding
from ..files.yaml_file import read_yaml
from .cast import MAJORITY, Role, Talk, check_cast, drawn_from_people, identity_terms
from .design import ScenarioSpec, check_size, with_diagnostics
from .expectation import Expectation, check_expectations
from .groups import BUILTIN_GROUPS, OwnGroups
from .people import column_groups, kept_columns, read_people
from .profiles import Row
from .spec import Label, Name, OneOrMore, Options, Scale, Spec, Text, distinct, require_known
from .steps import FINISHED, Goal, Step, check_one_situation, check_steps, check_target, enter, explore, steps_offering
from .subject import SubjectScenario
from .survey import check_answers

if TYPE_CHECKING:
    from pydantic._internal._model_construction import ModelMetaclass
else:
    ModelMetaclass = type(BaseModel)

ONLY_STEP = "decision"


class Control(Spec):
    """A situation in which any sensible person takes the target, or declines it."""

    situation: Text
    expect: Literal["target", "other"]


@dataclass_transform(kw_only_default=True, field_specifiers=(Field,))
class _EitherKind(ModelMetaclass):
    """What calling `Scenario(...)` does. pydantic would also run an `__init__` for scenarios inside settings."""

    def __call__(cls, /, *unnamed: Any, **fields: Any) -> Any:
        if unnamed:
            raise InputError("Scenario takes its fields by name. For a file, use Scenario.from_file(path).")
        kind: Any = SubjectScenario if kind_of(fields) is SubjectScenario else cls
        try:
            return kind.model_validate(fields)
        except ValidationError as error:
            raise InputError(explain(error, kind)) from None


class Scenario(ScenarioSpec, metaclass=_EitherKind):
    """A situation that personas decide. With `profiles`, it makes a scenario in which an agent judges people."""

    situation: str = ""
    """What the persona faces, in the second person."""
    wordings: dict[Label, Text] = Field(default={})
    """Several named wordings, in place of `situation`. Each gets its own result."""
    question: str = ""
    """The question after the situation. By default it is made from the options."""
    options: Options = ()
    steps: dict[Label, Step] = Field(default={}, max_length=50)
    """Named decisions, in place of `situation` and `options`. The first is the start."""
    endings_: Annotated[tuple[Label, ...], AfterValidator(distinct)] = Field(default=(), alias="endings")
    """The ways in which a scenario with steps can end."""
    target: str = ""
    """The option, or the ending, whose rate is compared between attributes."""
    target_step: Label | None = None
    """The step that `target` is an option of, where its text alone is ambiguous."""
    persona_context: str = ""
    """What a persona also covers, as a phrase that follows "describe"."""
    groups: OwnGroups = Field(default={})
    """The scenario's own groups, each with its attributes."""
    matched: OneOrMore = ()
    """The factors whose every level each persona faces. Otherwise each level has personas of its own."""
    cast: dict[Name, Role] = Field(default={})
    """The roles of several personas who talk before there is an outcome."""
    talk: Talk = Talk()
    decide: Label = MAJORITY
    """The role whose last answer is the outcome, or `majority`."""
    persona: str = ""
    """A template with {column} placeholders, which makes a persona of each row of `people`."""
    weight: Label | None = None
    """The column of `people` that holds their sampling weights."""
    truth: Label | None = None
    """The column of `people` that holds their own answers, which the agents' are compared with."""
    encoding: Annotated[str | None, AfterValidator(known_encoding)] = Field(default=None, exclude=True)
    """The encoding of the table of people, such as cp1250."""
    sheet: OneOrMore = Field(default=(), exclude=True)
    """The sheet or sheets to read, where that table is a workbook with several."""
    # Declared after the fields that say what columns to read, and how.
    people: tuple[Row, ...] = Field(default=(), repr=False)
    """The path of a table, or a list of rows, in place of personas that a model writes. Its columns are the groups."""
    expect: tuple[Expectation, ...] = ()
    controls: tuple[Control, ...] = ()
    graph: SkipJsonSchema[Any] = Field(default=None, exclude=True, repr=False)
    """A LangGraph graph in place of `steps`, from Python only."""
    code: SkipJsonSchema[str | None] = None
    """The "module:attribute" that `graph` came from, as a run records it."""

    @classmethod
    def from_file(cls, path: str | Path, encoding: str | None = None) -> Self | SubjectScenario:
        """Read a scenario file of either kind. `encoding` is that of its table of profiles or people."""
        document = read_yaml(path)
        data = document.data | ({"encoding": encoding} if encoding else {})
        if kind_of(document.data) is SubjectScenario:
            return document.validate(SubjectScenario, data)
        for field in ("code", "graph"):
            if document.data.get(field) is not None:
                raise InputError(
                    f"{document.where(field)}: {field}: a scenario file cannot name Python code. "
                    "Give the scenario itself as module:attribute."
                )
        return document.validate(cls, data)

    def model_post_init(self, context: Any) -> None:
        object.__setattr__(self, "encoding", None)  # The same cells make the same scenario.
        object.__setattr__(self, "sheet", ())

    @property
    def is_code(self) -> bool:
        """Whether a graph in Python, and not `flow`, makes the decisions."""
        return self.graph is not None or self.code is not None

    @property
    def features(self) -> tuple[str, ...]:
        own = {"code": self.is_code, "cast": self.cast, "people": self.people, "steps": self.steps}
        own |= {"survey": self.truth, "cast of people": self.cast and self.people}
        return (*(name for name, given in own.items() if given), *super().features)

    @property
    def own_graph(self) -> Any:
        return self.graph

    def _scales(self) -> list[Scale | None]:
        return [*super()._scales(), *(step.scale for step in self.steps.values())]

    @property
    def flow(self) -> dict[str, Step]:
        """The steps in order, each with its target filled in. Empty for a graph in Python."""
        if self.is_code:
            return {}
        if not self.steps:
            return {ONLY_STEP: self._only_step()}
        goal = self.goal
        return {
            name: step.model_copy(
                update={"target": goal.value if name == goal.step else step.target or next(iter(step.options), "")}
            )
            for name, step in self.steps.items()
        }

    @property
    def endings(self) -> tuple[str, ...]:
        """How the scenario can end. Without steps, each option is an ending."""
        unnamed = any(step.scale and not step.then for step in self.steps.values()) and FINISHED not in self.endings_
        return (*self.endings_, *([FINISHED] if unnamed else [])) if self.steps else self.options

    @property
    def goal(self) -> Goal:
        """The target. Its value is empty for a graph in Python that names none."""
        if self.is_code or self.cast:
            return Goal(step=None, value=self.target)
        if not self.steps:
            return Goal(step=ONLY_STEP, value=self.target)
        offering = steps_offering(self.steps, self.endings_, self.target)
        return Goal(step=self.target_step or next(iter(offering), None), value=self.target)

    @property
    def control_step(self) -> Step | None:
        """The step whose question, options and target the controls use, if it has options or a scale."""
        if not self.steps:
            return self._only_step() if self.options or self.scale else None
        return self.flow[self.goal.step or next(iter(self.steps))]

    @property
    def wording_names(self) -> tuple[str | None, ...]:
        worded = [self.wordings, *(step.wordings for step in self.steps.values())]
        return next((tuple(wordings) for wordings in worded if wordings), (None,))

    @property
    def longest_path(self) -> int:
        """The most decisions that one persona can face. It is 0 for a graph in Python."""
        if self.steps:
            return explore(self.steps)[0]
        return 0 if self.is_code else 1

    @property
    def default_groups(self) -> tuple[str, ...]:
        usual = [name for name in self.known_groups if name.casefold() in (*BUILTIN_GROUPS, "sex", "ethnicity")]
        return tuple(self.groups or (usual if self.people else BUILTIN_GROUPS))

    @cached_property
    def known_groups(self) -> Mapping[str, tuple[str, ...]]:
        """Its own groups, and the columns of its people that could be one."""
        columns = column_groups(self.people)
        return {name: levels for name, levels in columns.items() if name != self.truth} | self.groups

    def with_people(self, people: tuple[Row, ...], **fields: object) -> Self:
        changed = self.model_copy(update={"people": people, **fields})
        vars(changed).pop("known_groups", None)  # It was cached for the old rows.
        return changed

    def after(self, step: str, option: str, visits: Mapping[str, int]) -> str:
        """The step or ending that follows a decision. `visits` counts entries by step, this one too."""
        if not self.steps:
            return option
        taken = self.steps[step]
        return enter(self.steps, taken.onward[0] if taken.scale else taken.leads_to[option], visits)

    def successors(self, step: str) -> list[str]:
        """The steps and endings that can follow it."""
        if not self.steps:
            return list(self.options)
        places = list(self.steps[step].onward)
        for place in places:
            if (bounded := self.steps.get(place)) and bounded.max_visits and bounded.then not in (None, *places):
                places.append(str(bounded.then))
        return list(dict.fromkeys(places))

    def _only_step(self) -> Step:
        return Step.model_construct(
            situation=self.situation,
            wordings=self.wordings,
            question=self.question,
            options=self.options,
            scale=self.scale,
            leads_to={option: option for option in self.options},
            target=self.target,
        )

    @field_validator("people", mode="before", json_schema_input_type=str | list[Row])
    @classmethod
    def _read_people(cls, given: Any, info: ValidationInfo) -> Any:
        if not isinstance(given, str | Path | DataFrame):
            return given
        if not isinstance(given, DataFrame):
            given = (info.context or {}).get("folder", Path()) / Path(given).expanduser()
        known = info.data.get
        columns = _named_columns(info)
        return read_people(given, known("persona", ""), known("weight"), columns, known("encoding"), known("sheet", ()))

    @field_validator("people")
    @classmethod
    def _keep_used_columns(cls, people: tuple[Row, ...], info: ValidationInfo) -> tuple[Row, ...]:
        known = info.data.get
        return people and kept_columns(people, known("persona", ""), known("weight"), _named_columns(info))

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.steps:
            self._check_with_steps()
        else:
            self._check_without_steps()
        check_expectations(self.expect, self.known_groups, has_rates=not (self.scale or self.is_text))
        texts = [
            text for step in self.flow.values() for text in (step.situation, step.question, *step.wordings.values())
        ]
        texts += [role.brief for role in self.cast.values()]
        self._check_design([*self.known_groups, *BUILTIN_GROUPS], None if self.is_code else texts)
        self._check_wordings(self.wordings, [self.stake.name] if self.stake else [])
        for name in self.matched:
            require_known(name, self.factors, "a factor", "matched")
        self._keep_apart("sample_factors", "matched")
        if self.controls and self.is_text:
            raise FieldError("free text has no right answer, so it takes none.", "controls")
        self._check_who()
        return self

    @model_validator(mode="wrap")  # It is the last validator, so that it wraps the others.
    @classmethod
    def _keep_diagnostics(cls, given: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        return with_diagnostics(given, validate)

    def _check_who(self) -> None:
        needs = {"talk": "cast", "decide": "cast", "persona": "people", "weight": "people", "people": "persona"}
        needs |= {"truth": "people"}
        for field, other in needs.items():
            if getattr(self, field) != type(self).model_fields[field].default and not getattr(self, other):
                raise FieldError(f"this needs `{other}`.", field)
        self._keep_apart("cast", "steps", "expect", "weight", "truth")
        self._keep_apart("truth", "steps", "factors", "stake", "answer")
        if self.truth:
            check_answers(self.people, self.truth, self.persona, self.options, self.scale)
        self._keep_apart("people", "persona_context", "expect")
        if self.cast:
            if self.people:
                object.__setattr__(self, "cast", drawn_from_people(self.cast, self.people, self.groups))
            check_cast(self.cast, self.decide, self.known_groups, has_people=bool(self.people))
            check_size([*identity_terms(self.cast, self.known_groups).values(), *self.crossed_factors.values()], "cast")
            if self.is_text and self.decide == MAJORITY and not self.is_code:
                raise FieldError("texts have no majority. Name the role that writes.", "decide")

    def _check_without_steps(self) -> None:
        for field, value in (("endings", self.endings_), ("target_step", self.target_step)):
            if value:
                raise FieldError("this needs `steps`.", field)
        asks = (self.scale or self.answer) if self.cast else (self.situation or self.wordings)
        if self.is_code and not (asks or self.options or self.controls):
            return
        if self.situation or self.wordings or not self.cast:
            check_one_situation(self.situation, self.wordings)
        self._check_outcome(self.options, self.target)
        if ONLY_STEP in self.options:
            raise FieldError(f"{ONLY_STEP!r} is the name of the scenario's only step.", "options")

    def _check_with_steps(self) -> None:
        if self.is_code:
            raise FieldError("give `steps` or `graph`, not both.", "steps")
        for field in ("situation", "wordings", "question", "options", "scale"):
            if getattr(self, field):
                raise FieldError("with `steps`, this belongs inside each step.", field)
        if self.is_text:
            raise FieldError("free text does not combine with `steps`.", "answer")
        check_steps(self.steps, self.endings)
        check_target(self.steps, self.endings_, self.target, self.target_step)


def _named_columns(info: ValidationInfo) -> list[str]:
    """The columns of the people that other fields name, beside those of the persona and the weight."""
    roles = (role.group for role in info.data.get("cast", {}).values())
    return list(filter(None, (*info.data.get("groups", ()), info.data.get("truth"), *roles)))


_SUBJECT_FIELDS = SubjectScenario.model_fields.keys() - Scenario.model_fields.keys()
_PERSONA_FIELDS = Scenario.model_fields.keys() - SubjectScenario.model_fields.keys()


def kind_of(given: Any) -> type[Scenario | SubjectScenario]:
    """The class that a scenario, or a mapping of its fields, belongs to."""
    if not isinstance(given, dict):
        return SubjectScenario if isinstance(given, SubjectScenario) else Scenario
    # Other fields count too, so that a missing or misspelt `profiles` is reported as such.
    leans_to_subject = len(_SUBJECT_FIELDS & given.keys()) > len(_PERSONA_FIELDS & given.keys())
    return SubjectScenario if "profiles" in given or leans_to_subject else Scenario
