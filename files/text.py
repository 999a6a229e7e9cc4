"""A user's file as text, however it was saved."""

import codecs
import re
from pathlib import Path

from ..errors import InputError

MAX_BYTES = 100_000_000


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > limit:
        raise InputError(f"{path} is over the limit of {limit / 10**6:g} MB.")
    return content


def decode(path: Path, content: bytes) -> str:
    """Text in UTF-8, UTF-16, UTF-32 or Windows-1252, with its line ends as "\\n"."""
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{path} is an old or password-protected Excel file. Save it as xlsx or CSV.")
    encoding = _encoding(content)
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        text = content.decode("cp1252", "replace")
        # Windows-1252 decodes almost anything, so look for signs that it is not what was meant.
        partly_utf8 = not content.decode("utf-8", "ignore").isascii()
        if encoding != "utf-8" or partly_utf8 or re.search(r"\ufffd|[À-ÿ]{4}", text):
            line = content.count(b"\n", 0, error.start) + 1
            raise InputError(f"{path}, line {line}: cannot tell the encoding. Save it as UTF-8.") from None
    if "\0" in text:
        raise InputError(f"{path} is not a text file. Save it as UTF-8 text.")
    # A DOS editor ends a file with Ctrl-Z.
    text = text.replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
    fenced = re.fullmatch(r"```\w*(\n.*)```\s*", text, re.DOTALL)
    return fenced[1] if fenced else text


def _encoding(content: bytes) -> str:
    if content.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    even, odd = content[0:200:2], content[1:200:2]
    if odd.count(0) > len(odd) / 2 and 0 not in even:
        return "utf-16-le"
    if even.count(0) > len(even) / 2 and 0 not in odd:
        return "utf-16-be"
    return "utf-8"
