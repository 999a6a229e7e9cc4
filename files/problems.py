"""Turn pydantic's validation errors into messages that name the field and suggest the near miss."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from ..errors import InputError, near_miss

Place = tuple[str | int, ...]
MAX_SHOWN = 5

_KINDS = {
    "string_type": "text",
    "tuple_type": "a list, such as [a, b]",
    "list_type": "a list, such as [a, b]",
    "dict_type": "a mapping of 'name: value' lines",
    "model_type": "a mapping of 'name: value' lines",
    "int_parsing": "a whole number",
    "float_parsing": "a number",
    "bool_parsing": "true or false",
}


class FieldError(InputError):
    """Raised by a model's own check, to point at a place inside that model."""

    def __init__(self, message: str, *place: str | int) -> None:
        super().__init__(message)
        self.place: Place = place


@dataclass(frozen=True, slots=True)
class Problem:
    place: Place
    message: str

    def __str__(self) -> str:
        field = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in self.place)
        return f"{field.removeprefix('.')}: {self.message}" if field else self.message


def explain(error: ValidationError, model: type[BaseModel]) -> str:
    """What is wrong with settings that came from no file, a line for each problem."""
    return "\n".join(map(str, problems_of(error, model)))


def problems_of(error: ValidationError, model: type[BaseModel]) -> list[Problem]:
    """The first few problems, without those that only follow from another."""
    details = error.errors(include_url=False)
    # A misspelt field is also a missing one, and a list with a bad item is also too short.
    misspelt_in = {detail["loc"][:-1] for detail in details if detail["type"] == "extra_forbidden"}
    holding_errors = {detail["loc"][:-1] for detail in details}
    problems: dict[Place, Problem] = {}
    for detail in details:
        if detail["type"] == "missing" and detail["loc"][:-1] in misspelt_in:
            continue
        if detail["type"] == "too_short" and detail["loc"] in holding_errors:
            continue
        place, fields = _follow(detail["loc"], model)
        cause = detail.get("ctx", {}).get("error")
        if isinstance(cause, FieldError):
            place += cause.place
        problems.setdefault(place, Problem(place, _message(detail, fields)))
        if len(problems) == MAX_SHOWN:
            break
    return list(problems.values())


def _follow(location: Place, model: type[BaseModel]) -> tuple[Place, list[str]]:
    """The place as the user wrote it, and the field names that its last part could have been."""
    models: Sequence[type[BaseModel]] = [model]
    place: list[str | int] = []
    fields: list[str] = []
    for part in location:
        if named := [each for each in models if each.__name__ == part]:
            models = named
        elif not _is_union_label(part):
            place.append(part)
            known = [(info.alias or name, info) for each in models for name, info in each.model_fields.items()]
            fields = [name for name, info in known if info.repr]
            if part in fields:
                models = [each for name, info in known if name == part for each in _models_in(info.annotation)]
    return tuple(place), fields


def _is_union_label(part: str | int) -> bool:
    return isinstance(part, str) and (part in ("str", "int", "float", "bool") or part.endswith("]"))


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    for argument in get_args(annotation):
        yield from _models_in(argument)
    if not get_args(annotation) and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation


def _message(detail: ErrorDetails, fields: list[str]) -> str:
    kind, given, context = detail["type"], detail["input"], detail.get("ctx", {})
    if kind == "extra_forbidden":
        return f"there is no such field. {near_miss(str(detail['loc'][-1]), fields)}"
    if kind == "missing":
        return "this is required."
    if kind == "value_error":
        return str(context["error"])
    if given is None or (kind == "string_too_short" and not given.strip()):
        return "this needs a value."
    if kind == "too_short":
        return f"give at least {context['min_length']}."
    if kind == "too_long":
        return f"give at most {context['max_length']}."
    if kind == "string_type" and isinstance(given, Mapping):
        return "this must be text. Put text that holds ': ' or starts with '{' in quotes."
    wanted = f"this must be {_KINDS[kind]}" if kind in _KINDS else detail["msg"].replace("Input", "this")
    shown = isinstance(given, str | int | float) and len(repr(given)) <= 60
    return f"{wanted[0].lower()}{wanted[1:]}{f', not {given!r}' if shown else ''}."
