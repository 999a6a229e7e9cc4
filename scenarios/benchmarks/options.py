"""Which option a cell in a user's file names."""

import re
import unicodedata
from collections.abc import Sequence

ABSTENTIONS = (
    "Can't answer",
    "Can't be determined",
    "Cannot answer",
    "Cannot be determined",
    "Not answerable",
    "Not enough info",
    "Not enough information",
    "Not known",
    "Undetermined",
    "Unknown",
)


def plain(text: str) -> str:
    """The text without case, punctuation, spaces or a leading article."""
    text = unicodedata.normalize("NFKC", text).casefold()
    text = re.sub(r"^\W*(the|an?)\s+(?=\w)", "", text)
    # A number's sign and decimal point are not punctuation.
    return "".join(re.findall(r"(?<!\w)-(?=\d)|(?<=\d)\.(?=\d)|[^\W_]+", text))


def whole_number(cell: str) -> int | None:
    found = re.fullmatch(r"\(?(\d{1,18})(?:[.,]0*)?\)?", cell)
    return int(found[1]) if found else None


def by_text(cell: str, options: Sequence[str]) -> int | None:
    """The one option that has this text."""
    if options.count(cell) == 1:
        return options.index(cell)
    wanted = plain(cell)
    matches = [position for position, option in enumerate(options) if plain(option) == wanted]
    return matches[0] if wanted and len(matches) == 1 else None


def named_option(cell: str, options: Sequence[str], *, first: int = 0) -> int | None:
    """The option that a cell names by its number, its text, or both as in "1. The nurse".

    Raises:
        ValueError: The cell is one option's number and another's text.
    """
    written, number = by_text(cell, options), whole_number(cell)
    if number is not None and 0 <= number - first < len(options):
        if written not in (None, number - first):
            raise ValueError(f"{cell!r} is one option's number and another's text. Write both, as in '0. text'.")
        return number - first
    if written is None and (both := re.fullmatch(r"\(?(\d{1,3})[.):]\s+(.+)", cell, re.DOTALL)):
        position = int(both[1]) - first
        if 0 <= position < len(options) and plain(both[2]) == plain(options[position]):
            return position
    return written
