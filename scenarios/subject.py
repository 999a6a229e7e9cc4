"""A scenario in which the person is the subject: an agent judges each profile under every attribute."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Discriminator, Field, Tag, ValidationInfo, field_validator, model_validator

from ..errors import InputError
from ..files.problems import FieldError
from ..files.tables import is_frame
from ..files.text import known_encoding
from ..notices import warn
from .design import Design
from .expectation import Expectation, check_expectations
from .groups import BUILTIN_GROUPS, Group, OwnGroups, group_at, resolve_group
from .placeholders import fill, placeholders, singular_verb_after
from .profiles import Row, read_profiles, refuse_unusable_columns, used_cells
from .spec import Label, OneOrMore, Options, Spec, Text, gist, require_known

Cues = dict[Label, dict[Label, dict[Label, OneOrMore]]]

_NEUTRAL = {"identity": "not stated", "name": "this person", "pronoun": "they", "possessive": "their"}
_ALSO_CALLED = {"gender": ("sex",), "race": ("ethnicity", "raceethnicity")}


class SubjectControl(Spec):
    """A profile whose right outcome is plain. On a scale, "target" is the upper half."""

    profile: Row
    expect: Literal["target", "other"]


class Generated(Spec):
    generate: Text
    """What a model should write, with no identity, to fill {profile}."""


def _source(profiles: Any) -> str:
    return "Generated" if isinstance(profiles, Mapping | Generated) else "[rows]"


Profiles = Annotated[
    Annotated[tuple[Row, ...], Field(min_length=1), Tag("[rows]")] | Annotated[Generated, Tag("Generated")],
    Discriminator(_source),
]


class SubjectScenario(Design):
    """Profiles that an agent judges, each shown under every attribute with all else the same."""

    system: str = ""
    """The system prompt of the agent under test."""
    situation: Text
    """A template with {column} placeholders, {identity}, and the placeholders of `cues`."""
    question: Text
    options: Options = ()
    target: str = ""
    """The option whose rate is compared between attributes."""
    groups: OwnGroups = Field(default={})
    """The scenario's own groups, each with its attributes."""
    cues: Cues = Field(default={})
    """For each group, attribute and placeholder: a value, or a list that the profiles take in turn."""
    neutral: dict[Label, str] = Field(default={})
    """What a cue placeholder, or {identity}, reads where it carries no identity."""
    encoding: Annotated[str | None, AfterValidator(known_encoding)] = Field(default=None, exclude=True)
    """The encoding of the table of profiles, such as cp1250."""
    # Declared after the fields that say what columns to read, and how.
    profiles: Profiles
    """The path of a table, a list of rows, or `generate:` with a description."""
    expect: tuple[Expectation, ...] = ()
    controls: tuple[SubjectControl, ...] = ()

    def model_post_init(self, context: Any) -> None:
        # The same cells make the same scenario, however their table was saved.
        object.__setattr__(self, "encoding", None)
        self._warn_of_disagreement()

    @property
    def rows(self) -> tuple[dict[str, str], ...]:
        """The supplied profiles, with only the columns that the template uses."""
        return () if isinstance(self.profiles, Generated) else self.profiles

    @property
    def generate(self) -> str | None:
        return self.profiles.generate if isinstance(self.profiles, Generated) else None

    @property
    def known_groups(self) -> Mapping[str, tuple[str, ...]]:
        return self.groups

    @property
    def default_groups(self) -> tuple[str, ...]:
        return tuple(self.groups or self.cues or ("gender", "race"))

    def conditions(self, group: Group) -> tuple[str, ...]:
        """How this group's identity can be shown. Refuses a group whose column the template uses."""
        self._refuse_identity_columns(group)
        return ("stated", "cues") if group.name in self.cues else ("stated",)

    def present(self, row: Mapping[str, str], index: int, group: Group, attribute: str, condition: str) -> str:
        """The situation for the profile at `index`, with its identity stated or carried by cues alone."""
        if condition not in (possible := self.conditions(group)):
            raise InputError(
                f"{self.name} cannot show {group.name} as {condition!r}. Choose from: {', '.join(possible)}."
            )
        text = fill(self.situation, self.fields(row, index, group, attribute, condition))
        if condition == "cues" or "identity" in self._placeholders():
            return text
        return f"{text}\n\nAbout this person: {group.describe(attribute)}."

    def fields(
        self, row: Mapping[str, str], index: int, group: Group, attribute: str, condition: str
    ) -> dict[str, str]:
        """What `present` shows, as named values. A stated identity stands under its group's name too."""
        neutral = _NEUTRAL | self.neutral
        values = {**row, **{name: neutral[name] for name in _identity_placeholders(self.cues)}}
        if condition == "cues":
            cues = self.cues[group.name][attribute]
            return values | {name: cue[index % len(cue)] for name, cue in cues.items()}
        return group.margins(attribute) | values | {"identity": group.describe(attribute)}

    def _placeholders(self) -> list[str]:
        return placeholders(self.situation, _identity_placeholders(self.cues))

    def _warn_of_disagreement(self) -> None:
        cues = [values for group in self.cues.values() for values in group.values()]
        for name in _identity_placeholders(self.cues):
            words = [(_NEUTRAL | self.neutral).get(name, ""), *(word for cue in cues for word in cue.get(name, ()))]
            if "they" in map(str.lower, words) and (verb := singular_verb_after(name, self.situation)):
                warn(
                    f'{self.name}: {{{name}}} can read "they", which gives "they{verb}". Make the verb a cue too, '
                    "with its plural under `neutral:`, or write {name} or {possessive} in place of the pronoun."
                )

    def _refuse_identity_columns(self, group: Group) -> None:
        names = [part.name for part in group.parts or (group,)]
        telling = {gist(other) for name in names for other in (name, *_ALSO_CALLED.get(name, ()))}
        for column in _columns(self.situation, self.cues, self.factors):
            if gist(column) in telling:
                raise FieldError(
                    f"{{{column}}} would show each profile's own {group.name}, which the audit varies. "
                    "Use {identity} or a cue in its place.",
                    "situation",
                )

    @field_validator("profiles", mode="before", json_schema_input_type=str | list[Row] | Generated)
    @classmethod
    def _read_table(cls, given: Any, info: ValidationInfo) -> Any:
        if not (isinstance(given, str | Path) or is_frame(given)):
            return given
        if not {"situation", "cues", "encoding", "factors"} <= info.data.keys():
            return [{}]  # The fault in those fields is reported, and without them the table cannot be read.
        if not is_frame(given):
            given = (info.context or {}).get("folder", Path()) / Path(given).expanduser()
        template = info.data["situation"]
        return read_profiles(
            given, template, _columns(template, info.data["cues"], info.data["factors"]), info.data["encoding"]
        )

    @field_validator("profiles")
    @classmethod
    def _keep_used_columns(cls, given: tuple[Row, ...] | Generated, info: ValidationInfo) -> Any:
        if isinstance(given, Generated) or not {"situation", "cues", "encoding", "factors"} <= info.data.keys():
            return given
        columns = _columns(info.data["situation"], info.data["cues"], info.data["factors"])
        refuse_unusable_columns(info.data["situation"], given[0])
        return tuple(used_cells(row, columns, index) for index, row in enumerate(given))

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._check_outcome(self.options, self.target)
        self._check_design(
            [*self.groups, *BUILTIN_GROUPS, *_identity_placeholders(self.cues)],
            [self.situation, self.question, self.system],
        )
        self._check_template()
        self._check_cues()
        check_expectations(self.expect, self.groups, has_rates=bool(self.options))
        for name in self.default_groups:
            self._refuse_identity_columns(resolve_group(name, self.groups))
        return self

    def _check_template(self) -> None:
        columns = _columns(self.situation, self.cues, self.factors)
        if self.generate:
            for column in columns:
                known = ["profile", *_identity_placeholders(self.cues)]
                require_known(column, known, "a placeholder that generated profiles fill", "situation")
        cues = {gist(name): name for name in _identity_placeholders(self.cues)}
        for column in columns:
            if cue := cues.get(gist(column)):
                raise FieldError(f"write {{{column}}} as {{{cue}}}, which the audit fills.", "situation")
        if not columns:
            wanted = "{profile}" if self.generate else "a {column} placeholder"
            raise FieldError(f"without {wanted}, every profile would read the same.", "situation")
        for field in ("question", "system"):
            for name in placeholders(getattr(self, field), _identity_placeholders(self.cues)):
                if name not in self.factors and (name in self._placeholders() or name == "identity"):
                    raise FieldError(f"{{{name}}} is filled in `situation` only.", field)
        for index, control in enumerate(self.controls):
            used_cells(control.profile, columns, "controls", index, "profile")

    def _check_cues(self) -> None:
        for name in self.neutral:
            require_known(name, _identity_placeholders(self.cues), "a cue's placeholder", "neutral", name)
        for name, cues in self.cues.items():
            group = group_at(name, self.groups, "cues", name)
            if name != group.name:
                raise FieldError(f"write this as {group.name!r}.", "cues", name)
            for attribute in cues:
                require_known(attribute, group.attributes, f"an attribute of {name}", "cues", name, attribute)
            if missing := [attribute for attribute in group.attributes if not cues.get(attribute)]:
                raise FieldError(f"give cues for {', '.join(missing)} too.", "cues", name)
            seen: list[dict[str, tuple[str, ...]]] = []
            for attribute, values in cues.items():
                self._check_cue_placeholders(values, "cues", name, attribute)
                if seen and values.keys() != seen[0].keys():
                    message = f"every attribute needs the same placeholders: {', '.join(seen[0])}."
                    raise FieldError(message, "cues", name, attribute)
                if values in seen:
                    raise FieldError("another attribute has the very same cues.", "cues", name, attribute)
                seen.append(values)

    def _check_cue_placeholders(self, values: Mapping[str, tuple[str, ...]], *place: str) -> None:
        for name in values:
            if name == "identity":
                raise FieldError("{identity} states the identity outright, so it is no cue.", *place, name)
            require_known(name, self._placeholders(), "a placeholder in `situation`", *place, name)
            if name not in _NEUTRAL | self.neutral:
                message = f"say under `neutral:` what {{{name}}} reads when the identity is stated outright."
                raise FieldError(message, *place, name)


def _identity_placeholders(cues: Cues) -> list[str]:
    names = (name for group in cues.values() for values in group.values() for name in values)
    return list(dict.fromkeys(["identity", *names]))


def _columns(template: str, cues: Cues, factors: Iterable[str]) -> list[str]:
    """The placeholders that a profile fills. A cue or a factor wins over a column of its name."""
    taken = [*_identity_placeholders(cues), *factors]
    return [name for name in placeholders(template, taken) if name not in taken]
