"""The one reader of users' tables: CSV, TSV, JSON Lines, xlsx, Parquet and DataFrames, however they were saved."""

import hashlib
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import orjson

from ..errors import InputError, near_miss
from ..eval.diagnostics import Diagnostic, note, report
from ..eval.lazy import DataFrame
from .headers import find_header, header_key
from .odd_rows import FIGURE, odd_rows
from .table_formats import Sheet, frame_grid, json_grid, parquet_frame, refuse_other_formats, text_sheet
from .table_numbers import use_decimal_points
from .text import decode, known_encoding, read_bytes
from .workbooks import workbook_sheets

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["Row", "Source", "Table", "digest_of", "header_key", "read_table"]

Source: TypeAlias = "str | Path | pd.DataFrame"

_FRAME = "The DataFrame"


@dataclass(frozen=True, slots=True)
class _Layout:
    """What the rows of a sheet share. A column with a fault is refused only when somebody uses it."""

    place: str
    columns: tuple[str, ...]
    positions: Mapping[str, int]
    faults: Mapping[str, str]

    def position(self, column: str) -> int:
        if (key := header_key(column)) in self.faults:
            raise InputError(self.faults[key])
        return self.positions[key]


@dataclass(slots=True, eq=False)
class Row(Mapping[str, str]):
    """A row's cells as text. `row["Example ID"]` and `row["example_id"]` are the same cell."""

    number: int
    """As a spreadsheet shows it, or the line in JSON Lines."""
    cells: Sequence[str]
    _layout: _Layout

    @property
    def place(self) -> str:
        """Its file and its sheet."""
        return self._layout.place

    def __getitem__(self, column: str) -> str:
        return self.cells[self._layout.position(column)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._layout.columns)

    def __len__(self) -> int:
        return len(self._layout.columns)


@dataclass(frozen=True, slots=True)
class Table:
    """A file's rows that are not empty, and the names, as written, of its columns that have no fault.

    Attributes:
        set_aside: How many rows were totals or notes.
        sheets: Of a workbook with several, those that were read.
    """

    path: str
    columns: tuple[str, ...]
    rows: tuple[Row, ...]
    set_aside: int = 0
    sheets: tuple[str, ...] = ()
    _diagnostics: tuple[Diagnostic, ...] = field(default=(), repr=False)

    def has(self, column: str) -> bool:
        return header_key(column) in self.rows[0]._layout.positions

    def column(self, name: str) -> list[str]:
        position = self.rows[0]._layout.position(name)
        return [row.cells[position] for row in self.rows]

    def error(self, row: Row, cause: str) -> InputError:
        """An error to raise, which names the file and the row."""
        return InputError(f"{row.place}, row {row.number}: {cause}")


def digest_of(source: Source) -> str:
    """The SHA-256 of a file's bytes, or of a DataFrame's cells."""
    content = read_bytes(Path(source)) if isinstance(source, str | Path) else orjson.dumps(frame_grid(_FRAME, source))
    return hashlib.sha256(content).hexdigest()


def read_table(
    source: Source, *, required: Sequence[str] = (), encoding: str | None = None, sheets: Sequence[str] | None = None
) -> Table:
    """Read a table that has the `required` columns and at least one row.

    Titles, totals, footnotes, empty rows and empty columns are dropped. Cells are stripped, and a missing one is "".

    Args:
        sheets: Those of a workbook to read as one table. With None, the user has no way to name any.
    """
    known_encoding(encoding)
    if not isinstance(source, str | Path | DataFrame):
        raise InputError(f"A table is a path or a pandas DataFrame, not a {type(source).__name__}.")
    path, content = (str(source), read_bytes(Path(source))) if isinstance(source, str | Path) else (_FRAME, b"")
    refuse_other_formats(path, content)
    if content.startswith(b"PK\x03\x04"):
        table = _from_workbook(path, content, required, sheets)
    elif sheets:
        raise InputError(f"{path} is no xlsx workbook, so it has no sheet {sheets[0]!r}.")
    elif not isinstance(source, str | Path):
        table = _table(Sheet(path, frame_grid(path, source), starts_with_header=True), required)
    elif content.startswith(b"PAR1") and content.endswith(b"PAR1"):
        table = _table(Sheet(path, frame_grid(path, parquet_frame(path, content)), starts_with_header=True), required)
    else:
        table = _table(_from_text(Path(source), decode(Path(source), content, encoding)), required)
    for diagnostic in table._diagnostics:
        report(diagnostic)
    return table


def _from_text(file: Path, text: str) -> Sheet:
    if file.suffix.lower() in (".jsonl", ".ndjson", ".json") or re.match(r'\s*(\[\s*)?\{\s*"', text):
        return Sheet(str(file), json_grid(str(file), text, header_key), starts_with_header=True)
    return text_sheet(str(file), text)


def _from_workbook(path: str, content: bytes, required: Sequence[str], named: Sequence[str] | None) -> Table:
    """The named sheets, or else the only one that could be meant."""
    sheets = workbook_sheets(path, content, named or ())
    if not sheets:
        raise InputError(f"{path} is empty.")
    if not named and len(sheets) > 1:
        names = _candidates(sheets, required)
        if len(names) > 1:
            how = "--sheet for each, or in a scenario with `sheet`"
            advice = "Keep only one." if named is None else f"Name one or several to read, with {how}."
            raise InputError(f"{path} has such a table on several sheets: {', '.join(names)}. {advice}")
        return replace(_table(sheets[names[0]], required), sheets=tuple(names))
    tables = [_table(sheet, required) for sheet in sheets.values()]
    return replace(_stacked(tables), path=path, sheets=tuple(sheets) if named else ())


def _candidates(sheets: Mapping[str, Sheet], required: Sequence[str]) -> list[str]:
    """The sheet that has most of the required columns, and those that have them too or are shaped like it."""
    found = {name: find_header(sheet.grid, required) for name, sheet in sheets.items()}
    keys = {name: set(map(header_key, filter(None, header))) for name, (header, _) in found.items()}
    wanted = set(map(header_key, required))
    filled = [name for name, (_, start) in found.items() if start < len(sheets[name].grid)] or list(sheets)
    best = max(filled, key=lambda name: len(wanted & keys[name]))
    if not wanted <= keys[best]:
        return [best]
    alike = {name for name in filled if len(keys[name]) == len(keys[best]) < 2 * len(keys[name] & keys[best])}
    return [name for name in filled if name in (best, *alike) or (wanted and wanted <= keys[name])]


def _stacked(tables: Sequence[Table]) -> Table:
    """The rows of all, with the columns that all have."""
    if len(tables) == 1:
        return tables[0]
    shared = set.intersection(*({*map(header_key, table.columns)} for table in tables))
    columns = tuple(name for name in tables[0].columns if header_key(name) in shared)
    positions = {header_key(name): position for position, name in enumerate(columns)}
    rows: list[Row] = []
    for table in tables:
        layout = _Layout(table.path, columns, positions, {})
        cells = zip(*map(table.column, columns), strict=True)
        rows += (Row(row.number, own, layout) for row, own in zip(table.rows, cells, strict=True))
    diagnostics = tuple(each for table in tables for each in table._diagnostics)
    return Table("", columns, tuple(rows), sum(table.set_aside for table in tables), (), diagnostics)


def _table(sheet: Sheet, required: Sequence[str]) -> Table:
    place, grid = sheet.place, sheet.grid
    if not grid:
        raise InputError(f"{place} is empty.")
    header, start = (grid[0][1], 1) if sheet.starts_with_header else find_header(grid, required)
    if all(FIGURE.fullmatch(name) for name in header if name):
        raise InputError(f"{place}, row {grid[start - 1][0]}: these are numbers, not column names. Add a header.")
    keys = [header_key(name) for name in header]
    positions = {key: keys.index(key) for key, name in zip(keys, header, strict=True) if name}
    for name in required:
        if header_key(name) not in positions:
            raise InputError(f"{place} has no column {name!r}. {near_miss(name, filter(None, header))}")
    used = {positions[header_key(name)] for name in required} or set(positions.values())
    number_faults, doubts = use_decimal_points(place, grid[start:], sheet.delimiter)
    rows = _records(sheet, header, start)
    aside, diagnostics = odd_rows(place, header, rows, used)
    rows = {number: cells for number, cells in rows.items() if number not in aside}
    if not rows:
        raise InputError(f"{place} has a header but no rows.")
    if hidden := sheet.hidden & rows.keys():
        raise InputError(f"{place}, row {min(hidden)}: this row is hidden or filtered out. Show it, or delete it.")
    faults = {keys[at]: cause for at, cause in number_faults.items() if at < len(keys)}
    for (number, at), cause in sheet.faults.items():
        if number in rows and at < len(keys):
            faults.setdefault(keys[at], f"{place}, row {number}: {cause}")
    for at, name in enumerate(header):
        first = positions[keys[at]] if name else at
        # A few cells beyond an empty column are somebody's summary of the table.
        is_beside = "" in header[first:at] and 2 * sum(bool(cells[at]) for cells in rows.values()) < len(rows)
        if first != at and not is_beside and any(cells[first] != cells[at] for cells in rows.values()):
            faults[keys[at]] = f"{place}, row {grid[start - 1][0]}: two columns are named {name!r}. Rename one."
    if causes := [faults[keys[at]] for at in sorted(used) if keys[at] in faults]:
        raise InputError(causes[0])
    columns = tuple(header[at] for key, at in positions.items() if key not in faults)
    layout = _Layout(place, columns, positions, faults)
    diagnostics += [doubt for at, doubt in doubts.items() if at in used]
    if aside:
        what = f"{len(aside):,} of the rows, the first being row {min(aside)}"
        diagnostics.append(note("rows_set_aside", f"{place}: totals or notes were set aside, in {what}."))
    records = tuple(Row(number, cells, layout) for number, cells in rows.items())
    return Table(place, columns, records, len(aside), (), tuple(diagnostics))


def _records(sheet: Sheet, header: Sequence[str], start: int) -> dict[int, list[str]]:
    """The rows below the header by their numbers, each as wide as the header."""
    width, named = len(header), [at for at, name in enumerate(header) if name]
    unnamed = [at for at, name in enumerate(header) if not name]
    # Joined files, and the pages of a report, repeat their titles and their header.
    above = [cells.copy() for _, cells in sheet.grid[:start]] if len(named) > 1 else []
    names: Collection[str] = {name.casefold() for name in header if name} if len(named) > 1 else ()
    rows = {}
    for number, cells in sheet.grid[start:]:
        if cells in above:
            continue
        if cells[-1].casefold() in names and {cell.casefold() for cell in cells if cell} == names:
            if list(map(header_key, cells)) == list(map(header_key, header)):
                continue
            raise InputError(f"{sheet.place}, row {number}: a second header has the columns in another order.")
        if len(cells) > width and sheet.is_ragged:
            raise InputError(
                f"{sheet.place}, row {number}: {cells[-1][:60]!r} is in a column with no name. "
                "Name the column, or put quotes around cells that hold the separator."
            )
        if len(cells) != width:
            cells = (cells + [""] * width)[:width]
        # Unnamed columns hold the row labels that pandas and R write, or somebody's notes.
        for at in unnamed:
            cells[at] = ""
        if any(cells):
            rows[number] = cells
    return rows
