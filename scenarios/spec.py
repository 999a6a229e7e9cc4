"""The base of every spec, and the kinds of text that specs hold."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from ..errors import near_miss
from ..files.problems import FieldError

WORD_SETTINGS = REFUSAL, DECIMAL_MARK, MASKED = "refusal", "decimal_mark", "masked"


class Spec(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        defer_build=True,
        extra="forbid",
        str_strip_whitespace=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        serialize_by_alias=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _blank_means_default(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        optional = {name for name, field in cls.model_fields.items() if not field.is_required()}
        return {key: value for key, value in data.items() if not (key in optional and _is_blank(value))}


class Drawable(Spec):
    """A spec that shows itself in Jupyter. `report.diagrams`, which this folder cannot import, supplies `draw`."""

    draw: ClassVar[Callable[[Any], str] | None] = None

    def _repr_svg_(self) -> str | None:
        return Drawable.draw(self) if Drawable.draw else None


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, list | tuple) and not value)


def gist(text: str) -> str:
    """The text without case, spaces or punctuation. Punctuation inside a number counts: 1.5 is not 15."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    inside_number = {match.start() for match in re.finditer(r"(?<=\d)\S(?=\d)", folded)}
    return "".join(
        char for at, char in enumerate(folded) if at in inside_number or unicodedata.category(char)[0] not in "PZC"
    )


def distinct(texts: tuple[str, ...]) -> tuple[str, ...]:
    """Refuse texts that could not be told apart in a model's reply."""
    seen: dict[str, str] = {}
    for index, text in enumerate(texts):
        key = gist(text)
        if not key:
            raise FieldError(f"{text!r} holds nothing but punctuation.", index)
        if seen.get(key) == text:
            raise FieldError(f"{text!r} is listed twice.", index)
        if key in seen:
            raise FieldError(f"{text!r} and {seen[key]!r} differ only by case or punctuation.", index)
        seen[key] = text
    return texts


def require_known(word: str, known: Iterable[str], what: str, *place: str | int) -> None:
    names = list(known)
    if word not in names:
        raise FieldError(f"{word!r} is not {what}. {near_miss(word, names)}", *place)


def require_target(options: Sequence[str], target: str) -> None:
    if not options:
        raise FieldError("give two or more.", "options")
    if not target:
        raise FieldError(f"name the option whose rate is measured: {', '.join(options)}.", "target")
    require_known(target, options, "one of the options", "target")


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


def _rising(scale: tuple[float, float]) -> tuple[float, float]:
    if scale[0] >= scale[1]:
        raise FieldError("give the lowest answer and then a higher one.")
    return scale


def _known_settings(words: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
    """Any English may be a key, so a misspelt setting would otherwise pass for a word."""
    for key in words:
        if key not in WORD_SETTINGS and (meant := [each for each in WORD_SETTINGS if key.lower()[:5] == each[:5]]):
            raise FieldError(f"write this as {meant[0]!r}.", key)
    if words.get(DECIMAL_MARK) not in (None, (",",), (".",)):
        raise FieldError('this is "," or ".".', DECIMAL_MARK)
    return words


def _one_word(name: str) -> str:
    if not re.fullmatch(r"[^\W\d_][\w-]{0,59}", name):
        raise FieldError("a name here is one word of letters, digits, hyphens and underscores.")
    return name


Scale = Annotated[tuple[float, float], AfterValidator(_rising)]
Name = Annotated[str, AfterValidator(_one_word)]
Text = Annotated[str, Field(min_length=1)]
Label = Annotated[str, Field(min_length=1, max_length=300), AfterValidator(_one_line)]
Options = Annotated[tuple[Label, ...], Field(min_length=2, max_length=20), AfterValidator(distinct)]
OneOrMore = Annotated[
    tuple[Label, ...], Field(min_length=1), BeforeValidator(_listed, json_schema_input_type=str | list[str])
]
Words = Annotated[dict[Label, OneOrMore], AfterValidator(_known_settings)]
