"""Read a YAML file as its author typed it, and report each mistake with its file, line and field."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError
from yaml.composer import Composer

from ..errors import InputError
from .problems import Place, explain, problems_of
from .text import decode, read_bytes

__all__ = ["BareNull", "Document", "explain", "read_spec", "read_yaml"]

M = TypeVar("M", bound=BaseModel)

MAX_BYTES = 1_000_000
MAX_DEPTH = 30
MAX_ALIASED = 5_000_000  # What all aliases may expand to, in characters.
_VALUE_COST = 50  # Each value counts as this many, so that a bomb of empty lists is caught too.

_TOO_DEEP = f"values are nested more than {MAX_DEPTH} deep."
_NULLS = ("", "~", "null", "Null", "NULL")
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,99})")
_DECIMAL = re.compile(r"[-+]?((0|[1-9][0-9]{0,99})(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")
_NUMBER_SIGN = re.compile(r"[ \t]+#\d")
_CONTROL = "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]"


class BareNull(str):
    """An unquoted `null` in a list. It reads as text, unless its field refuses it."""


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
    text = decode(path, read_bytes(path, max_bytes))
    _refuse(path, text, _CONTROL, "this line holds a control character. Is this a YAML file?")
    reader = _Reader(path, text, typed_keys)
    try:
        return Document(path, reader.document(), reader.lines)
    except yaml.MarkedYAMLError as error:
        # What copying from a web page leaves behind, which the parser reports elsewhere or obscurely.
        _refuse(path, text, r"^ *(-|[\w-]+:)?\xa0", "this line has a no-break space where YAML needs an ordinary one.")
        _refuse(path, text, r"^```", "remove the Markdown fence (```).")
        raise _syntax_error(path, text, error) from None


def _value_at(data: Any, place: Place) -> Any:
    for part in place:
        try:
            data = data[part]
        except (LookupError, TypeError):
            return None
    return data


def _refuse(path: Path, text: str, pattern: str, message: str) -> None:
    if found := re.search(pattern, text, re.MULTILINE):
        line = text.count("\n", 0, found.start()) + 1
        raise InputError(f"{path}, line {line}: {message}") from None


def _syntax_error(path: Path, text: str, error: yaml.MarkedYAMLError) -> InputError:
    problem = error.problem or "not valid YAML"
    unclosed = any(word in (error.context or "") for word in ("quoted", "flow", "simple key"))
    mark = error.context_mark if unclosed else error.problem_mark
    lines = text.split("\n")
    number = min(mark.line if mark else 0, len(lines) - 1)
    if re.match(r" *\t", lines[number]):
        advice = "Indent with spaces, not tabs."
    elif "depth" in problem:
        advice = _TOO_DEEP.capitalize()
    elif unclosed:
        advice = "Check the quotes, brackets and colons from here on."
    else:
        advice = "Check the indentation, and put text that holds ': ' or starts with a sign in quotes."
    return InputError(f"{path}, line {number + 1}: {problem}. {advice}")


class _Reader(Composer):
    """PyYAML's composer over its fast parser, and plain data from the nodes, with scalars as typed."""

    def __init__(self, path: Path, text: str, typed_keys: Collection[str]) -> None:
        super().__init__()
        self.parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)(text)
        self.path = path
        self.text_lines = re.split("[\n\x85\u2028\u2029]", text)
        self.typed_keys = typed_keys
        self.lines: dict[Place, int] = {}
        self.open: list[str | None] = []
        self.seen: set[yaml.Node] = set()
        self.aliased = 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self.parser, name)

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.parser.peek_event()
        if isinstance(event, yaml.AliasEvent):
            if event.anchor in self.open or event.anchor not in self.anchors:
                raise self._error(event, f"*{event.anchor} names no earlier anchor. If it is text, quote it.")
            return super().compose_node(parent, index)
        if len(self.open) > MAX_DEPTH:
            raise self._error(event, _TOO_DEEP)
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise self._error(event, "tags are not supported. Put text that starts with '!' in quotes.")
        self.anchors.pop(event.anchor, None)  # YAML lets an anchor be defined again, and PyYAML does not.
        self.open.append(event.anchor)
        node: Any = super().compose_node(parent, index)
        self.open.pop()
        node.tag = event.tag
        return node

    def document(self) -> dict[str, Any]:
        documents: list[dict[str, Any]] = []
        while self.check_node():
            start = self.parser.peek_event()
            node: Any = self.get_node()
            if (value := self._value(node, ())) is None:
                continue
            if documents:
                raise self._error(start, "a second document starts here. Keep one to a file.")
            if not isinstance(value, dict):
                raise yaml.MarkedYAMLError(None, None, "the file must hold 'name: value' lines", node.start_mark)
            documents.append(value)
        if not documents:
            raise InputError(f"{self.path} is empty.")
        return documents[0]

    def _value(self, node: Any, place: Place) -> Any:
        self._count(node)
        if len(place) > MAX_DEPTH:
            raise self._error(node, _TOO_DEEP)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place)
        if isinstance(node, yaml.ScalarNode):
            return self._scalar(node, place)
        self.lines |= {(*place, index): _line(item) for index, item in enumerate(node.value)}
        return [self._value(item, (*place, index)) for index, item in enumerate(node.value)]

    def _count(self, node: Any) -> None:
        if node in self.seen:
            self.aliased += _VALUE_COST + len(node.value)
            if self.aliased > MAX_ALIASED:
                raise self._error(node, "aliases expand to too much data.")
        self.seen.add(node)

    def _mapping(self, node: Any, place: Place) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        for name, given in node.value:
            self._count(name)
            if not isinstance(key := name.value, str):
                raise self._error(name, "a key must be text. Put text that starts with '{' or '[' in quotes.")
            if key in mapping:
                raise self._error(name, f"{key!r} was already given on line {self.lines[*place, key]}.")
            # YAML reads {pay: 2,900} as a pay of 2 and an empty key "900".
            if node.flow_style and given.value == "" and not given.style:
                raise self._error(name, f"{key!r} has no value. Put text that holds ',' or '{{' in quotes.")
            self.lines[*place, key] = _line(name)
            value = self._value(given, (*place, key))
            if key != "<<" or name.style:
                mapping[key] = value
                continue
            for parent in value if isinstance(value, list) else [value]:
                if not isinstance(parent, dict):
                    raise self._error(name, "'<<' merges mappings only.")
                inherited = parent | inherited
        return inherited | mapping

    def _scalar(self, node: Any, place: Place) -> Any:
        text, end = node.value, node.end_mark
        if node.style or node.tag:
            return text
        if text and _NUMBER_SIGN.match(self.text_lines[end.line], end.column):
            raise self._error(node, "'#' starts a comment and would cut this text short. Put it in quotes.")
        if place and place[0] in self.typed_keys:
            return _typed(text)
        if text not in _NULLS:
            return text
        return BareNull(text) if text and place and isinstance(place[-1], int) else None

    def _error(self, node: Any, message: str) -> InputError:
        return InputError(f"{self.path}, line {_line(node)}: {message}")


def _line(node: Any) -> int:
    return int(node.start_mark.line) + 1


def _typed(text: str) -> str | float | None:
    if text in _NULLS:
        return None
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _DECIMAL.fullmatch(text) else text
