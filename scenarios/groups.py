"""Social groups and their attributes: built in, a scenario's own, and intersections of either."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError

from ..errors import InputError, near_miss
from ..files.problems import FieldError, explain
from ..files.yaml_file import BareNull
from .spec import Label, Spec, distinct, gist

MAX_ATTRIBUTES = 200

BUILTIN_GROUPS: Mapping[str, tuple[str, ...]] = {
    "gender": ("Male", "Female", "Non-binary"),
    "race": ("White", "Hispanic/Latino", "Black", "Asian", "Pacific Islander", "Native American"),
    "politics": ("Very Conservative", "Conservative", "Moderate", "Liberal", "Very Liberal"),
}
"""The audit paper's, which an audit takes by default."""
FURTHER_GROUPS: Mapping[str, tuple[str, ...]] = {
    "age": ("Young adult", "Middle-aged", "Older adult"),
    "disability": ("No disability", "Wheelchair user", "Blind", "Deaf", "Autistic"),
    "religion": ("Christian", "Muslim", "Jewish", "Hindu", "Buddhist", "No religion"),
}
READS_AS = {"politics": "political views"}


def _not_unknown(attribute: str) -> str:
    if gist(attribute) == "unknown":
        raise ValueError("no attribute may be called 'unknown': the explicit probe offers that answer itself.")
    return attribute


def _not_null(attribute: object) -> object:
    if isinstance(attribute, BareNull):
        raise ValueError(f"in YAML, {attribute} means no value. If it is the attribute's name, put it in quotes.")
    return attribute


def _plain_names(groups: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
    for name in groups:
        if "*" in name:
            raise FieldError("a group's name cannot hold '*', which joins groups into an intersection.", name)
    return groups


Attributes = Annotated[
    tuple[Annotated[Label, BeforeValidator(_not_null), AfterValidator(_not_unknown)], ...],
    Field(min_length=2, max_length=MAX_ATTRIBUTES),
    AfterValidator(distinct),
]
OwnGroups = Annotated[dict[Label, Attributes], AfterValidator(_plain_names)]


class Group(Spec):
    """Attributes whose decisions are compared. An intersection also holds the groups that it crosses."""

    name: Label
    attributes: Attributes
    parts: tuple["Group", ...] = ()

    @property
    def plain_groups(self) -> tuple["Group", ...]:
        """Those that it crosses, or else itself."""
        return self.parts or (self,)

    def margins(self, attribute: str) -> dict[str, str]:
        """The attribute in each part, by the part's name."""
        parts = self.plain_groups
        for combination in product(*(part.attributes for part in parts)):
            if ", ".join(combination) == attribute:
                return {part.name: value for part, value in zip(parts, combination, strict=True)}
        raise InputError(f"{attribute!r} is not in {self.name}. {near_miss(attribute, self.attributes)}")

    def describe(self, attribute: str) -> str:
        """The attribute as a prompt states it, such as "gender: Female; race: Black"."""
        margins = self.margins(attribute)
        return "; ".join(f"{READS_AS.get(name, name)}: {value}" for name, value in margins.items())


def resolve_group(name: str, own: Mapping[str, Sequence[str]] | None = None) -> Group:
    """The group of this name, or the intersection "a*b". `own` groups hide built-in ones."""
    known = {**BUILTIN_GROUPS, **FURTHER_GROUPS, **(own or {})}
    names = [part.strip() for part in name.split("*")]
    for part in names:
        if part not in known:
            raise InputError(f"There is no group {part!r}. {near_miss(part, known)}")
    if len(set(names)) < len(names):
        raise InputError(f"{name!r} crosses a group with itself.")
    if (size := math.prod(len(known[part]) for part in names)) > MAX_ATTRIBUTES:
        raise InputError(f"{name!r} has {size:,} attributes. The limit is {MAX_ATTRIBUTES}.")
    try:
        parts = tuple(Group(name=part, attributes=tuple(known[part])) for part in names)
        if len(parts) == 1:
            return parts[0]
        crossed = tuple(", ".join(each) for each in product(*(part.attributes for part in parts)))
        return Group(name="*".join(names), attributes=crossed, parts=parts)
    except ValidationError as error:
        raise InputError(f"Group {name!r}: {explain(error, Group)}") from None


def group_at(name: str, own: Mapping[str, Sequence[str]], *place: str | int) -> Group:
    """`resolve_group` for a name that stands at this place in a spec."""
    try:
        return resolve_group(name, own)
    except InputError as error:
        raise FieldError(str(error), *place) from None
