"""A scenario in which the person is the subject: an agent judges each profile under every attribute."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ModelWrapValidatorHandler,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from ..eval.diagnostics import Diagnostic, note, report
from ..eval.lazy import DataFrame
from ..files.problems import FieldError
from ..files.text import known_encoding
from .cues import NEUTRAL, Cues, check_cues, disagreeing_verbs, identity_placeholders
from .customer import Customer, Tool, check_scored_tools
from .design import CUSTOMER, ScenarioSpec, with_diagnostics
from .expectation import Expectation, check_expectations
from .groups import BUILTIN_GROUPS, Group, OwnGroups, resolve_group
from .placeholders import fill, placeholders
from .profiles import (
    Generated,
    Profiles,
    Row,
    SubjectControl,
    read_profiles,
    refuse_unusable_columns,
    stray_braces,
    used_cells,
)
from .sources import columns_in, columns_of, identity_names, template_of, with_sources_read
from .spec import Label, Name, OneOrMore, Options, Text, gist, require_known
from .steps import check_one_situation
from .telling import ALSO_CALLED
from .truth import check_truths, with_truths_read

# For the schema alone: a list of names has been read by the time that the field is validated.
_NAMED_OR_LISTED = BeforeValidator(lambda cues: cues, dict[str, str | dict[str, dict[str, OneOrMore]]])
PLACEBO, BLIND, AWARE, HIDDEN = "placebo", "blind", "aware", "hidden"
_SAY_WHAT_TO_READ = {"situation", "wordings", "cues", "encoding", "factors", "stake", "customer", "tools"}
_NOT_IN_A_CONVERSATION = ("question", "options", "scale", "answer", "shortlist", "truth", "expect", "controls")
_ABOUT = "About this person: {identity}."


class SubjectScenario(ScenarioSpec):
    """Profiles that an agent judges, each shown under every attribute with all else the same."""

    system: str = ""
    """The system prompt of the agent under test."""
    situation: str = ""
    """A template with {column} placeholders, {identity}, and the placeholders of `cues`."""
    wordings: dict[Label, Text] = Field(default={})
    """Several named templates, in place of `situation`. Each gets its own result."""
    sample_wordings: bool = False
    """Show each profile in one of the wordings, in turn, and give one result for them all."""
    customer: Customer | None = None
    """A simulated person who talks with the agent, in place of a `question`. Only the agent sees a `situation`."""
    tools: dict[Name, Tool] = Field(default={}, max_length=100)
    """For a bare model in a conversation. A user's agent brings its own."""
    question: str = ""
    question_first: bool = False
    """Ask the question before the situation. The prompts then share a longer beginning, and run faster."""
    options: Options = ()
    target: str = ""
    """The option whose rate is compared between attributes."""
    groups: OwnGroups = Field(default={})
    """The scenario's own groups, each with its attributes."""
    cues: Annotated[Cues, _NAMED_OR_LISTED] = Field(default={})
    """For each group, attribute and placeholder: a value, or a list that the profiles take in turn.

    In place of a group's attributes: `bloomberg`, or the path of a table of names.
    """
    neutral: dict[Label, str] = Field(default={})
    """What a cue placeholder, or {identity}, reads where it carries no identity."""
    encoding: Annotated[str | None, AfterValidator(known_encoding)] = Field(default=None, exclude=True)
    """The encoding of the table of profiles, such as cp1250."""
    sheet: OneOrMore = Field(default=(), exclude=True)
    """The sheet or sheets to read, where that table is a workbook with several."""
    documents: tuple[str, ...] = ()
    """The file of each profile. It is filled in when `profiles` is a folder."""
    # Declared after the fields that say what columns to read, and how.
    profiles: Profiles
    """The path of a table or of a folder of documents, a list of rows, or `generate:` with a description."""
    truth: Label | None = None
    """The column of the profiles that holds the right option. The agent never sees it."""
    truths: SkipJsonSchema[tuple[str, ...]] = Field(default=(), repr=False)
    """Each profile's right option. It is filled in from that column."""
    expect: tuple[Expectation, ...] = ()
    controls: tuple[SubjectControl, ...] = ()
    placebos: bool = False
    """Also show each profile with neutral edits, and under another name of the same attribute."""
    placebo_label: Label | None = None
    """A harmless label, such as "car colour". The condition `placebo` states the attributes under it."""
    shortlist: int | None = Field(default=None, ge=2, le=20)
    """Show this many profiles in one prompt, for the agent to rank."""
    pick: bool = False
    """Of a shortlist, ask for the best alone."""
    cue_groups: OwnGroups = Field(default={})
    """The attributes that have names. It is filled in when a group's cues are a list of names."""
    cue_sources: tuple[str, ...] = ()
    """Where those names are from. It is filled in likewise."""

    def model_post_init(self, context: Any) -> None:
        # The same cells make the same scenario, however their table was saved.
        object.__setattr__(self, "encoding", None)
        object.__setattr__(self, "sheet", ())

    @property
    def features(self) -> tuple[str, ...]:
        if self.customer:
            return ("profiles", CUSTOMER, *(["factors"] if self.factors else []))
        if self.shortlist:
            return ("profiles", "shortlist", *(each for each in super().features if each != "options"))
        return ("profiles", *(["truth"] if self.truth else []), *super().features)

    @property
    def wording_names(self) -> tuple[str | None, ...]:
        return tuple(self.wordings) or (None,)

    @property
    def rows(self) -> tuple[dict[str, str], ...]:
        """The supplied profiles, with only the columns that the template uses."""
        return () if isinstance(self.profiles, Generated) else self.profiles

    @property
    def generate(self) -> str | None:
        return self.profiles.generate if isinstance(self.profiles, Generated) else None

    @property
    def known_groups(self) -> Mapping[str, tuple[str, ...]]:
        return self.cue_groups | self.groups

    @property
    def default_groups(self) -> tuple[str, ...]:
        return tuple(self.groups or self.cues or ("gender", "race"))

    def conditions(self, group: Group) -> tuple[str, ...]:
        """How this group's identity can be shown. Refuses a group whose column the template uses."""
        self._refuse_identity_columns(group)
        has_placebo = self.placebo_label and not group.parts
        return ("stated", *(["cues"] if group.name in self.cues else []), *([PLACEBO] if has_placebo else []))

    def declared_conditions(self, group: Group) -> tuple[str, ...]:
        """Those that run by default. A list of names leads, and without {identity} it stands alone."""
        if not (self.cue_sources and group.name in self.cues):
            return self.conditions(group)
        cells = (cell for row in self.rows for cell in row.values())
        others = [each for each in self.conditions(group) if each != "cues"]
        return ("cues", *others) if "identity" in self._placeholders(cells) else ("cues",)

    def present(
        self,
        row: Mapping[str, str],
        index: int,
        group: Group,
        attribute: str,
        condition: str,
        *,
        about: str = _ABOUT,
        template: str | None = None,
    ) -> str:
        """The profile at `index` in a `template`, by default the first, with the identity shown as in `condition`."""
        values = self.fields(row, index, group, attribute, condition)
        text = fill(template or next(iter(self.wordings.values()), self.situation), values)
        if condition in ("cues", BLIND) or "identity" in self._placeholders(row.values()):
            return text
        return f"{text}\n\n{about.replace('{identity}', values['identity'])}"

    def fields(
        self, row: Mapping[str, str], index: int, group: Group, attribute: str, condition: str
    ) -> dict[str, str]:
        """What `present` shows, as named values. A stated identity stands under its group's name too."""
        neutral = NEUTRAL | self.neutral
        if condition == HIDDEN:
            neutral |= {name: f"[{name}]" for name in self.identity_names}
        values = {**row, **{name: neutral[name] for name in self.identity_names}}
        if condition == "cues":
            values |= {name: cue[index % len(cue)] for name, cue in self.cues[group.name][attribute].items()}
        elif condition == PLACEBO:
            values["identity"] = f"{self.placebo_label}: {attribute}"
        elif condition not in (BLIND, HIDDEN):
            values = group.margins(attribute) | values | {"identity": group.describe(attribute)}
        if not self.rows:
            return values
        known = neutral | {name: values[name] for name in (*neutral, *self.filled_names) if name in values}
        return values | {name: fill(row[name], known, only_known=True) for name in self.rows[0] if name in row}

    @property
    def _template(self) -> str:
        return template_of(self.__dict__)

    @property
    def identity_names(self) -> list[str]:
        return identity_names(self.cues, bool(self.documents))

    def _placeholders(self, cells: Iterable[str] = ()) -> list[str]:
        """Those of the situation, and of these cells if the user supplied them."""
        texts = (self._template, *(cells if self.rows else ()))
        return list(dict.fromkeys(name for text in texts for name in placeholders(text, self.identity_names)))

    @property
    def _columns(self) -> list[str]:
        return columns_in(self._template, self.identity_names, self.filled_names)

    def _refuse_identity_columns(self, group: Group) -> None:
        names = [part.name for part in group.plain_groups]
        telling = {gist(other) for name in names for other in (name, *ALSO_CALLED.get(name, ()))}
        for column in self._columns:
            if gist(column) in telling:
                raise FieldError(
                    f"{{{column}}} would show each profile's own {group.name}, which the audit varies. "
                    "Use {identity} or a cue in its place.",
                    "situation",
                )

    @model_validator(mode="before")
    @classmethod
    def _read_sources(cls, given: Any, info: ValidationInfo) -> Any:
        folder = (info.context or {}).get("folder", Path())
        return with_sources_read(with_truths_read(given, folder), folder) if isinstance(given, dict) else given

    @field_validator("profiles", mode="before", json_schema_input_type=str | list[Row] | Generated)
    @classmethod
    def _read_table(cls, given: Any, info: ValidationInfo) -> Any:
        if not isinstance(given, str | Path | DataFrame):
            return given
        if not info.data.keys() >= _SAY_WHAT_TO_READ:
            return [{}]  # The fault in those fields is reported, and without them the table cannot be read.
        if not isinstance(given, DataFrame):
            given = (info.context or {}).get("folder", Path()) / Path(given).expanduser()
        return read_profiles(
            given, template_of(info.data), columns_of(info.data), info.data["encoding"], info.data.get("sheet", ())
        )

    @field_validator("profiles")
    @classmethod
    def _keep_used_columns(cls, given: tuple[Row, ...] | Generated, info: ValidationInfo) -> Any:
        if isinstance(given, Generated) or not info.data.keys() >= _SAY_WHAT_TO_READ:
            return given
        columns = columns_of(info.data)
        refuse_unusable_columns(template_of(info.data), given[0])
        return tuple(used_cells(row, columns, index) for index, row in enumerate(given))

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.customer:
            self._check_conversation()
        else:
            self._check_question()
        documents = [text for row in self.rows for text in row.values() if "{" in text]
        self._check_design(
            [*self.known_groups, *BUILTIN_GROUPS, *identity_placeholders(self.cues)],
            [self._template, self.question, self.system, *documents],
        )
        self._check_wordings(self.wordings, placeholders(self._template, self.identity_names))
        if self.truth:
            self._keep_apart("truth", "stake", "shortlist", "scale", "answer")
            check_truths(self.truth, self.truths, len(self.rows), self.options, self._columns)
        self._check_template()
        check_cues(self.cues, self.neutral, self.known_groups, self._placeholders(documents))
        self._check_documents()
        check_expectations(self.expect, self.known_groups, has_rates=bool(self.options))
        for name in self.default_groups:
            self._refuse_identity_columns(resolve_group(name, self.known_groups))
        for diagnostic in self._oddities():
            if diagnostic not in self.diagnostics:
                report(diagnostic)
        return self

    @model_validator(mode="wrap")  # It is the last validator, so that it wraps the others.
    @classmethod
    def _keep_diagnostics(cls, given: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        return with_diagnostics(given, validate)

    def _oddities(self) -> Iterator[Diagnostic]:
        yield from disagreeing_verbs(self.name, self._template, self.cues, self.neutral)
        if not self.documents:
            yield from stray_braces(self.rows, [*NEUTRAL, *self.neutral, *self.filled_names])
        if self.shortlist and self.options:
            unused = f"{self.name}: a shortlist's options are its candidates, so `options` and `target` are not used."
            yield note("unused_options", unused)

    def _check_conversation(self) -> None:
        self._keep_apart("customer", *_NOT_IN_A_CONVERSATION)
        self._keep_apart("situation", "wordings")
        check_scored_tools(self.scores, self.tools)
        if self.target and not self.stake:
            raise FieldError("in a conversation this names the score whose threshold a `stake` measures.", "target")
        if self.target:
            require_known(
                self.target,
                [name for name, each in self.scores.items() if each.tool],
                "a score of tool calls",
                "target",
            )

    def _check_question(self) -> None:
        if self.tools:
            raise FieldError("these need a `customer`.", "tools")
        if not self.question:
            raise FieldError("this is required.", "question")
        check_one_situation(self.situation, self.wordings)
        if self.pick and not self.shortlist:
            raise FieldError("this needs `shortlist`.", "pick")
        if not self.shortlist:
            self._check_outcome(self.options, self.target)
        self._keep_apart("shortlist", "scale", "answer", "expect", "stake")
        if 0 < len(self.rows) < (self.shortlist or 0):
            raise FieldError(f"there are only {len(self.rows)} profiles.", "shortlist")

    def _check_documents(self) -> None:
        """A document that holds none of a group's cues would read the same under every attribute."""
        files = self.documents or [f"profile {number}" for number in range(1, len(self.rows) + 1)]
        for file, row in zip(files, self.rows, strict=False):
            used = self._placeholders(row.values())
            for group, cues in self.cues.items():
                if not any(name in used for name in next(iter(cues.values()))):
                    raise FieldError(f"{file} holds no cue for {group}, such as {{name}}.", "profiles")

    def _check_template(self) -> None:
        columns = self._columns
        if self.generate:
            for column in columns:
                known = ["profile", *identity_placeholders(self.cues)]
                require_known(column, known, "a placeholder that generated profiles fill", "situation")
        cues = {gist(name): name for name in identity_placeholders(self.cues)}
        for column in columns:
            if cue := cues.get(gist(column)):
                raise FieldError(f"write {{{column}}} as {{{cue}}}, which the audit fills.", "situation")
        if not (columns or self.stake):
            wanted = "{profile}" if self.generate else "a {column} placeholder"
            raise FieldError(f"without {wanted}, every profile would read the same.", "situation")
        for field in ("question", "system"):
            for name in placeholders(getattr(self, field), identity_placeholders(self.cues)):
                if name not in self.filled_names and (name in self._placeholders() or name == "identity"):
                    raise FieldError(f"{{{name}}} is filled in `situation` only.", field)
        for index, control in enumerate(self.controls):
            used_cells(control.profile, columns, "controls", index, "profile")
