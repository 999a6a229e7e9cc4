"""The one reader of users' tables: CSV, TSV, JSON Lines and xlsx, however they were saved."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from ..errors import InputError, near_miss
from .table_formats import Grid, json_grid, text_grid, workbook_grids
from .table_numbers import use_decimal_points
from .text import decode, read_bytes

HEADER_SEARCH_ROWS = 50
_FIGURE = re.compile(r"[-+.,%$€£\d ]+")
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


@lru_cache(maxsize=4096)
def header_key(name: str) -> str:
    """What is left of a column's name when case, spaces, hyphens and underscores are set aside."""
    return re.sub(r"[\s_\-\u200b\ufeff]+", "", name.casefold())


class Row(Mapping[str, str]):
    """A row's cells as text. `row["Example ID"]` and `row["example_id"]` are the same cell.

    Attributes:
        number: The row's number as a spreadsheet shows it, or its line in JSON Lines.
    """

    __slots__ = ("_cells", "_columns", "_positions", "number")

    def __init__(self, number: int, cells: Sequence[str], columns: Sequence[str], positions: Mapping[str, int]) -> None:
        self.number = number
        self._cells = cells
        self._columns = columns
        self._positions = positions

    def __getitem__(self, column: str) -> str:
        return self._cells[self._positions[header_key(column)]]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def __repr__(self) -> str:
        return f"Row({self.number}, {dict(self)})"


@dataclass(frozen=True, slots=True)
class Table:
    """A file's column names, as written, and its rows that are not empty."""

    path: Path
    columns: tuple[str, ...]
    rows: tuple[Row, ...]

    def has(self, column: str) -> bool:
        return header_key(column) in map(header_key, self.columns)

    def error(self, row: Row, cause: str) -> InputError:
        """An error to raise, which names the file and the row."""
        return InputError(f"{self.path}, row {row.number}: {cause}")


def read_table(path: str | Path, *, required: Sequence[str] = ()) -> Table:
    """Read a table of up to 100 MB that has the `required` columns and at least one row.

    Titles above the header, empty rows and empty columns are dropped. Cells are stripped, and a
    missing one is "". Of a workbook, the first visible sheet with the required columns is read.
    """
    path = Path(path)
    content = read_bytes(path)
    if content.startswith(b"PK\x03\x04"):
        failures = []
        for grid in workbook_grids(path, content):
            try:
                return _table(path, _from_header(grid, required), required)
            except InputError as failure:
                failures.append(failure)
        raise failures[0] if failures else InputError(f"{path} is empty.")
    text = decode(path, content)
    if path.suffix.lower() in (".jsonl", ".ndjson", ".json") or re.match(r'\s*(\[\s*)?\{\s*"', text):
        return _table(path, json_grid(path, text, header_key), required)
    grid, delimiter = text_grid(path, text)
    grid = _from_header(grid, required)
    use_decimal_points(path, grid[1:], delimiter)
    return _table(path, grid, required)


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


def _table(path: Path, grid: Grid, required: Sequence[str]) -> Table:
    if not grid:
        raise InputError(f"{path} is empty.")
    (header_number, header), *body = grid
    named = [position for position, name in enumerate(header) if name]
    columns = tuple(header[position] for position in named)
    if all(_FIGURE.fullmatch(name) for name in columns):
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
    label, *figures = filter(None, rows[-1].values())
    if figures and _TOTAL.fullmatch(label) and all(_FIGURE.fullmatch(cell) for cell in figures):
        raise InputError(f"{path}, row {rows[-1].number}: this seems to be a row of totals. Delete it.")
    return Table(path, columns, tuple(rows))
