"""The right option for each profile. It is kept apart from the profile's cells, which an agent may be given."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..errors import near_miss
from ..eval.lazy import DataFrame
from ..files.problems import FieldError
from ..files.tables import read_table
from ..files.text import known_encoding
from .spec import gist


def with_truths_read(given: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The fields as written, with each truth spelled as its option is."""
    column, source = given.get("truth"), given.get("profiles")
    if not isinstance(column, str) or given.get("truths"):
        return given
    if isinstance(source, list | tuple) and all(isinstance(row, Mapping) for row in source):
        if lacking := [row for row in source if column not in row]:
            raise FieldError(f"a profile has no column {column!r}. {near_miss(column, lacking[0])}", "truth")
        cells = [str(row[column]) for row in source]
    elif isinstance(source, DataFrame) or (
        isinstance(source, str | Path) and not (folder / Path(source).expanduser()).is_dir()
    ):
        table = folder / Path(source).expanduser() if isinstance(source, str | Path) else given["profiles"]
        sheets = sheet if isinstance(sheet := given.get("sheet") or [], list | tuple) else [sheet]
        encoding = known_encoding(given.get("encoding"))
        cells = read_table(table, required=[column], encoding=encoding, sheets=list(map(str, sheets))).column(column)
    else:
        return given
    options = given.get("options")
    spelled = {gist(str(option)): str(option) for option in options} if isinstance(options, list | tuple) else {}
    return given | {"truths": [spelled.get(gist(cell), cell) for cell in cells]}


def check_truths(column: str, truths: Sequence[str], rows: int, options: Sequence[str], shown: Sequence[str]) -> None:
    if not rows or len(truths) != rows:
        raise FieldError("this names a column, so `profiles` must be a table or a list of rows.", "truth")
    if gist(column) in map(gist, shown):
        raise FieldError(f"the situation shows {{{column}}}, which gives the answer away. Take it out.", "truth")
    for number, truth in enumerate(truths, 1):
        if truth not in options:
            cause = f"{column} is {truth!r} for profile {number}, which is no option."
            raise FieldError(f"{cause} Write each as one of: {', '.join(options)}.", "truth")
