"""The failures that users are expected to meet, and the wording they share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class BiasgraphError(Exception):
    """An expected failure. Its message names the cause and needs no traceback."""


class InputError(BiasgraphError, ValueError):
    """A file, flag, setting or server address is wrong. Exit status 2."""


class IncompleteError(BiasgraphError):
    """A run stopped early with nothing lost, and can be resumed. Exit status 3."""


@contextmanager
def needing_extra(extra: str, what: str) -> Iterator[None]:
    """Around an import that only an extra makes possible."""
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"{what} needs the extra `{extra}` ({str(error).splitlines()[0]}). Install it in biasgraph's folder with "
            f"`./uvw sync --inexact --extra {extra}`, or `pip install '.[{extra}]'`."
        ) from None


def near_miss(word: str, known: Iterable[str]) -> str:
    """A sentence that suggests the nearest known name, or else lists them."""
    names = {name.casefold(): name for name in known}
    if close := get_close_matches(word.casefold(), names, n=1):
        return f"Did you mean {names[close[0]]!r}?"
    listed = list(names.values())
    return f"Choose from: {', '.join(listed[:20])}{', ...' if len(listed) > 20 else ''}."
