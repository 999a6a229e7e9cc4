"""Read a YAML file as its author typed it, and report each mistake with its file, line and field."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from ..errors import InputError
from .problems import Place, explain, problems_of
from .text import decode, read_bytes

__all__ = ["Document", "explain", "read_spec", "read_yaml"]

M = TypeVar("M", bound=BaseModel)

MAX_BYTES = 1_000_000
MAX_DEPTH = 30
MAX_ALIASED = 5_000_000  # What all aliases may expand to, in characters.
_VALUE_COST = 50  # Each value counts as this many, so that a bomb of empty lists is caught too.

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NULLS = ("", "~", "null", "Null", "NULL")
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,99})")
_DECIMAL = re.compile(r"[-+]?((0|[1-9][0-9]{0,99})(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")
_NUMBER_SIGN = re.compile(r"[ \t]+#\d")
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")


@dataclass(frozen=True)
class Document:
    """A file's top-level mapping, and the line on which each of its values stands."""

    path: Path
    data: dict[str, Any]
    lines: dict[Place, int]

    def validate(self, model: type[M], data: Any = None) -> M:
        """Build `model` from the file's data, or from `data`: the same with some values overridden."""
        data = self.data if data is None else data
        try:
            return model.model_validate(data, context={"folder": self.path.parent})
        except ValidationError as error:
            found = [
                f"{self.where(*problem.place)}: {problem}"
                if _value_at(data, problem.place) == _value_at(self.data, problem.place)
                else str(problem)  # The value came from an override, so the file is not at fault.
                for problem in problems_of(error, model)
            ]
            raise InputError("\n".join(found)) from None

    def where(self, *place: str | int) -> str:
        """The file, and the line of this place or of the nearest one that encloses it."""
        while place and place not in self.lines:
            place = place[:-1]
        return f"{self.path}, line {self.lines[place]}" if place else str(self.path)


def read_spec(path: str | Path, model: type[M]) -> M:
    """Read a YAML file into a pydantic model."""
    return read_yaml(path).validate(model)


def read_yaml(path: str | Path, *, typed_keys: Collection[str] = (), max_bytes: int = MAX_BYTES) -> Document:
    """Read a YAML mapping. Scalars stay text, except that a key's empty, `null` or `~` value is None.

    Under the top-level `typed_keys`, unquoted numbers, `true` and `false` get their JSON types.
    """
    path = Path(path)
    text = _read_text(path, max_bytes)
    builder = _Builder(path, text, typed_keys)
    try:
        return Document(path, builder.document(), builder.lines)
    except yaml.MarkedYAMLError as error:
        raise _pasting_error(path, text) or _syntax_error(path, text, error) from None
    except _NotAMappingError as error:
        raise _pasting_error(path, text) or InputError(str(error)) from None


def _value_at(data: Any, place: Place) -> Any:
    for part in place:
        try:
            data = data[part]
        except (LookupError, TypeError):
            return None
    return data


def _read_text(path: Path, max_bytes: int) -> str:
    text = decode(path, read_bytes(path, max_bytes))
    if control := _CONTROL.search(text):
        line = text.count("\n", 0, control.start()) + 1
        raise InputError(f"{path}, line {line}: U+{ord(control[0]):04X} is not text. Is this a YAML file?")
    return text


def _pasting_error(path: Path, text: str) -> InputError | None:
    """What copying from a web page leaves behind, which the parser reports elsewhere or obscurely."""
    for pattern, message in (
        (r"^ *(-|[\w-]+:)?\xa0", "this line has a no-break space where YAML needs an ordinary one."),
        (r"^```", "remove the Markdown fence (```)."),
    ):
        if found := re.search(pattern, text, re.MULTILINE):
            line = text.count("\n", 0, found.start()) + 1
            return InputError(f"{path}, line {line}: {message}")
    return None


def _syntax_error(path: Path, text: str, error: yaml.MarkedYAMLError) -> InputError:
    problem = error.problem or "not valid YAML"
    unclosed = any(word in (error.context or "") for word in ("quoted", "flow", "simple key"))
    mark = error.context_mark if unclosed else error.problem_mark
    lines = text.split("\n")
    number = min(mark.line if mark else 0, len(lines) - 1)
    if re.match(r" *\t", lines[number]):
        advice = "Indent with spaces, not tabs."
    elif "depth" in problem:
        advice = f"Values may not be nested more than {MAX_DEPTH} deep."
    elif unclosed:
        advice = "Check the quotes, brackets and colons from here on."
    else:
        advice = "Check the indentation, and put text that holds ': ' or starts with a sign in quotes."
    return InputError(f"{path}, line {number + 1}: {problem}. {advice}")


class _NotAMappingError(Exception):
    pass


class _Builder:
    """Builds plain data from the parser's events, so that limits apply before anything is expanded."""

    def __init__(self, path: Path, text: str, typed_keys: Collection[str]) -> None:
        self.path = path
        self.events: Iterator[Any] = yaml.parse(text, Loader=_LOADER)
        self.text_lines = re.split("[\n\x85\u2028\u2029]", text)
        self.typed_keys = typed_keys
        self.lines: dict[Place, int] = {}
        self.anchors: dict[str, list[Any]] = {}
        self.recordings: list[list[Any]] = []
        self.replaying: list[Any] = []
        self.aliased = 0

    def document(self) -> dict[str, Any]:
        documents: list[dict[str, Any]] = []
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                first = self._next()
                if (value := self._value(first, ())) is None:
                    continue
                if documents:
                    raise self._error(event, "a second document starts here. Keep one to a file.")
                if not isinstance(value, dict):
                    raise _NotAMappingError(self._error(first, "the file must hold 'name: value' lines."))
                documents.append(value)
        if not documents:
            raise InputError(f"{self.path} is empty.")
        return documents[0]

    def _next(self) -> Any:
        """The next event. An alias is replaced by the events of its anchor."""
        event = self.replaying.pop() if self.replaying else next(self.events)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self._error(event, f"*{event.anchor} names no earlier anchor. If it is text, quote it.")
            recorded = self.anchors[event.anchor]
            self.aliased += sum(_VALUE_COST + len(getattr(each, "value", "")) for each in recorded)
            if self.aliased > MAX_ALIASED:
                raise self._error(event, "aliases expand to too much data.")
            self.replaying = recorded[::-1]
            event = self.replaying.pop()
        for recording in self.recordings:
            recording.append(event)
        return event

    def _value(self, event: Any, place: Place) -> Any:
        if len(place) > MAX_DEPTH:
            raise self._error(event, f"values are nested more than {MAX_DEPTH} deep.")
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise self._error(event, "tags are not supported. Put text that starts with '!' in quotes.")
        # Cleared, so that replaying this event does not define its anchor again.
        anchor, event.anchor = event.anchor, None
        if anchor:
            self.recordings.append([event])
        if isinstance(event, yaml.MappingStartEvent):
            value: Any = self._mapping(place, braced=bool(event.flow_style))
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._sequence(place)
        else:
            value = self._scalar(event, place)
        if anchor:
            self.anchors[anchor] = self.recordings.pop()
        return value

    def _mapping(self, place: Place, *, braced: bool) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        while not isinstance(event := self._next(), yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                raise self._error(event, "a key must be text. Put text that starts with '{' or '[' in quotes.")
            key = event.value
            if key in mapping:
                raise self._error(event, f"{key!r} was already given on line {self.lines[*place, key]}.")
            self.lines[*place, key] = _line(event)
            first = self._next()
            # YAML reads {pay: 2,900} as a pay of 2 and an empty key "900".
            if braced and isinstance(first, yaml.ScalarEvent) and not (first.value or first.style):
                raise self._error(event, f"{key!r} has no value. Put text that holds ',' or '{{' in quotes.")
            value = self._value(first, (*place, key))
            if key != "<<" or event.style:
                mapping[key] = value
                continue
            for parent in value if isinstance(value, list) else [value]:
                if not isinstance(parent, dict):
                    raise self._error(event, "'<<' merges mappings only.")
                inherited = parent | inherited
        return inherited | mapping

    def _sequence(self, place: Place) -> list[Any]:
        items: list[Any] = []
        while not isinstance(event := self._next(), yaml.SequenceEndEvent):
            self.lines[*place, len(items)] = _line(event)
            items.append(self._value(event, (*place, len(items))))
        return items

    def _scalar(self, event: Any, place: Place) -> Any:
        text = event.value
        if event.style or event.tag:
            return text
        end = event.end_mark
        if text and _NUMBER_SIGN.match(self.text_lines[end.line], end.column):
            raise self._error(event, "'#' starts a comment and would cut this text short. Put it in quotes.")
        if place and place[0] in self.typed_keys:
            return _typed(text)
        in_list = bool(place) and isinstance(place[-1], int)
        return None if not text or (text in _NULLS and not in_list) else text

    def _error(self, event: Any, message: str) -> InputError:
        return InputError(f"{self.path}, line {_line(event)}: {message}")


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _typed(text: str) -> str | float | None:
    if text in _NULLS:
        return None
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _DECIMAL.fullmatch(text) else text
