"""The one reader of users' tables: CSV, TSV, JSON Lines, xlsx and DataFrames, however they were saved."""

import hashlib
import re
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import orjson

from ..errors import InputError, near_miss
from .odd_rows import FIGURE, check_rows
from .table_formats import Grid, frame_grid, json_grid, text_grid
from .table_numbers import use_decimal_points
from .text import decode, known_encoding, read_bytes
from .workbooks import workbook_grids

if TYPE_CHECKING:
    import pandas as pd

Source: TypeAlias = "str | Path | pd.DataFrame"

HEADER_SEARCH_ROWS = 50
_FRAME = "The DataFrame"


@lru_cache(maxsize=4096)
def header_key(name: str) -> str:
    """What is left of a column's name when case, spaces, hyphens and underscores are set aside."""
    return re.sub(r"[\s_\-\u200b\ufeff]+", "", name.casefold())


@dataclass(slots=True, eq=False)
class Row(Mapping[str, str]):
    """A row's cells as text. `row["Example ID"]` and `row["example_id"]` are the same cell."""

    number: int
    """As a spreadsheet shows it, or the line in JSON Lines."""
    cells: Sequence[str]
    _columns: Sequence[str]
    _positions: Mapping[str, int]

    def __getitem__(self, column: str) -> str:
        return self.cells[self._positions[header_key(column)]]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)


@dataclass(frozen=True, slots=True)
class Table:
    """A file's column names, as written, and its rows that are not empty."""

    path: str
    columns: tuple[str, ...]
    rows: tuple[Row, ...]

    def has(self, column: str) -> bool:
        return header_key(column) in map(header_key, self.columns)

    def error(self, row: Row, cause: str) -> InputError:
        """An error to raise, which names the file and the row."""
        return InputError(f"{self.path}, row {row.number}: {cause}")


def is_frame(value: object) -> bool:
    # pandas is slow to import, and whoever holds a DataFrame has imported it.
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame)


def digest_of(source: Source) -> str:
    """The SHA-256 of a file's bytes, or of a DataFrame's cells."""
    content = read_bytes(Path(source)) if isinstance(source, str | Path) else orjson.dumps(frame_grid(_FRAME, source))
    return hashlib.sha256(content).hexdigest()


def read_table(source: Source, *, required: Sequence[str] = (), encoding: str | None = None) -> Table:
    """Read a table of up to 100 MB that has the `required` columns and at least one row.

    Titles above the header, empty rows and empty columns are dropped. Cells are stripped, and a
    missing one is "". Of a workbook, the first visible sheet with the required columns is read.
    """
    known_encoding(encoding)
    if not isinstance(source, str | Path):
        if not is_frame(source):
            raise InputError(f"A table is a path or a pandas DataFrame, not a {type(source).__name__}.")
        return _table(_FRAME, frame_grid(_FRAME, source), required)
    file = Path(source)
    path, content = str(file), read_bytes(file)
    if content.startswith(b"PK\x03\x04"):
        return _from_workbook(path, content, required)
    text = decode(file, content, encoding)
    if file.suffix.lower() in (".jsonl", ".ndjson", ".json") or re.match(r'\s*(\[\s*)?\{\s*"', text):
        return _table(path, json_grid(path, text, header_key), required)
    grid, delimiter = text_grid(path, text)
    grid = _from_header(grid, required)
    use_decimal_points(path, grid[1:], delimiter)
    return _table(path, grid, required)


def _from_workbook(path: str, content: bytes, required: Sequence[str]) -> Table:
    failures = []
    for grid, hidden in workbook_grids(path, content):
        try:
            table = _table(path, _from_header(grid, required), required)
        except InputError as failure:
            failures.append(failure)
            continue
        for row in table.rows:
            if row.number in hidden:
                raise table.error(row, "this row is hidden or filtered out. Show it, or delete it.")
        return table
    raise failures[0] if failures else InputError(f"{path} is empty.")


def _from_header(grid: Grid, required: Sequence[str]) -> Grid:
    """The rows from the header down: the first with the required names, or as wide as most rows."""
    top = [cells for _, cells in grid[:HEADER_SEARCH_ROWS]]
    if wanted := set(map(header_key, required)):
        matches = [len(wanted.intersection(map(header_key, cells))) for cells in top]
        if any(matches):
            return grid[matches.index(max(matches)) :]
    widths = Counter(len(cells) for cells in top)
    usual = max(widths, key=lambda width: (widths[width], width), default=0)
    filled = max((sum(map(bool, cells)) for cells in top if len(cells) == usual), default=0)
    for position, cells in enumerate(top):
        if len(cells) >= usual and sum(map(bool, cells)) >= min(2, filled):
            return grid[position:]
    return grid


def _table(path: str, grid: Grid, required: Sequence[str]) -> Table:
    if not grid:
        raise InputError(f"{path} is empty.")
    (header_number, header), *body = grid
    named = [position for position, name in enumerate(header) if name]
    columns = tuple(header[position] for position in named)
    if all(FIGURE.fullmatch(name) for name in columns):
        raise InputError(f"{path}, row {header_number}: these are numbers, not column names. Add a header.")
    positions: dict[str, int] = {}
    for position, name in enumerate(columns):
        if positions.setdefault(header_key(name), position) != position:
            raise InputError(f"{path}, row {header_number}: two columns are named {name!r}. Rename one.")
    for name in required:
        if header_key(name) not in positions:
            raise InputError(f"{path} has no column {name!r}. {near_miss(name, columns)}")
    rows = []
    for number, cells in body:
        # Joined files repeat their header.
        if cells == header and len(columns) > 1:
            continue
        # Unnamed columns on the left are the row labels that pandas and R write.
        for position in range(named[0], len(cells)):
            if cells[position] and (position >= len(header) or not header[position]):
                raise InputError(
                    f"{path}, row {number}: {cells[position][:60]!r} is in a column with no name. "
                    "Name the column, or put quotes around cells that hold the separator."
                )
        kept = tuple(cells[position] if position < len(cells) else "" for position in named)
        if any(kept):
            rows.append(Row(number, kept, columns, positions))
    if not rows:
        raise InputError(f"{path} has a header but no rows.")
    check_rows(path, {row.number: row.cells for row in rows})
    return Table(path, columns, tuple(rows))
