"""From a file's bytes to numbered rows of text, for each format that tables come in."""

import csv
import datetime
import io
import json
import re
import unicodedata
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import orjson

from ..errors import InputError
from .text import MAX_BYTES

MAX_CELLS = 10_000_000
# Python writes a missing value as NaN, which strict JSON readers refuse.
_JSON = json.JSONDecoder(parse_constant=lambda word: None if word == "NaN" else word)

Grid = list[tuple[int, list[str]]]
"""The rows that are not empty, each with its number and without its trailing empty cells."""


def text_grid(path: Path, text: str) -> tuple[Grid, str]:
    """The rows of delimited text, and the delimiter."""
    if stated := re.match(r'"?sep=(.)"?[,;\t ]*\n', text, re.IGNORECASE):
        delimiter, text = stated[1], text[stated.end() - 1 :]
    else:
        delimiter = max(",;\t|", key=lambda candidate: _fit(text[:200_000], candidate))
    return _grid(path, _records(path, text, delimiter)), delimiter


def _fit(sample: str, delimiter: str) -> tuple[int, int]:
    """How many rows the delimiter cuts to one width, and that width."""
    try:
        rows = csv.reader(io.StringIO(sample), delimiter=delimiter, skipinitialspace=True)
        widths = Counter(len(cells) for cells in islice(filter(None, rows), 100))
    except (csv.Error, ValueError):
        return 0, 0
    if 3 * widths[1] > 2 * widths.total():
        return 0, 0
    return max(((count, width) for width, count in widths.items() if width > 1), default=(0, 0))


def _records(path: Path, text: str, delimiter: str) -> Iterator[list[str]]:
    number = 1
    try:
        for cells in csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True):
            yield cells
            number += 1
    except (csv.Error, ValueError) as error:
        raise InputError(
            f"{path}, row {number}: a quote is misplaced or not closed, or a cell is too long ({error})."
        ) from None


def json_grid(path: Path, text: str, key: Callable[[str], str]) -> Grid:
    """A header and rows from JSON Lines or a JSON list. Names with the same `key` share a column."""
    header: list[str] = []
    positions: dict[str, int] = {}
    grid: Grid = []
    for number, record in _json_records(path, text):
        if not isinstance(record, dict):
            raise InputError(f'{path}, row {number}: expected an object, such as {{"column": "value"}}.')
        cells = {}
        for name, value in record.items():
            position = positions.setdefault(key(name), len(positions))
            if position == len(header):
                header.append(name.strip())
            if position in cells:
                raise InputError(f"{path}, row {number}: two columns are named {name!r}. Rename one.")
            cells[position] = _text(value)
        _check_size(path, len(header) * (len(grid) + 1))
        grid.append((number, [cells.get(position, "") for position in range(len(header))]))
    return [(0, header), *grid] if any(header) else []


def _json_records(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    number = 0
    try:
        if text.lstrip().startswith("["):
            yield from enumerate(_JSON.decode(text), 1)
            return
        for number, line in enumerate(text.split("\n"), 1):
            if line.strip():
                yield number, _JSON.decode(line)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, row {number or error.lineno}: not JSON with one object on each line ({error.msg})."
        ) from None
    except (RecursionError, ValueError):
        raise InputError(f"{path}, row {number or 1}: a value is nested too deeply or is too long.") from None


def workbook_grids(path: Path, content: bytes) -> Iterator[Grid]:
    """The rows of each visible sheet that has any."""
    import openpyxl  # Slow to import, and seldom needed.

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise InputError(f"{path} unpacks to over the limit of {MAX_BYTES // 10**6} MB.")
        with warnings.catch_warnings(action="ignore"):
            values: Any = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            formulas: Any = openpyxl.load_workbook(io.BytesIO(content), read_only=True)
        for sheet in values.worksheets:
            if sheet.sheet_state != "visible":
                continue
            with warnings.catch_warnings(action="ignore"):
                grid = _grid(path, _sheet_rows(path, sheet, formulas[sheet.title]))
            if grid:
                yield grid
    except InputError:
        raise
    except Exception as error:  # openpyxl raises whatever its XML and zip readers do.
        raise InputError(f"{path} is not a readable xlsx workbook ({error}).") from None


def _sheet_rows(path: Path, values: Any, formulas: Any) -> Iterator[list[Any]]:
    # Some programs store a wrong size for the sheet.
    values.reset_dimensions()
    formulas.reset_dimensions()
    for number, (cells, sources) in enumerate(zip(values.rows, formulas.rows, strict=True), 1):
        row = []
        for cell, source in zip(cells, sources, strict=True):
            if cell.value is None and source.data_type == "f" and cell.data_type != "str":
                raise InputError(
                    f"{path}, row {number}: the formula in {source.coordinate} has no saved result. "
                    "Open the file in a spreadsheet and save it again."
                )
            if cell.data_type == "e":
                raise InputError(f"{path}, row {number}: {cell.coordinate} holds the error {cell.value}.")
            is_percent = type(cell.value) in (int, float) and cell.number_format.endswith("%")
            row.append(f"{cell.value * 100:.12g}%" if is_percent else cell.value)
        yield row


def _grid(path: Path, rows: Iterable[list[Any]]) -> Grid:
    grid: Grid = []
    widest = 0
    for number, values in enumerate(rows, 1):
        cells = [_text(value) for value in values]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            grid.append((number, cells))
            widest = max(widest, len(cells))
            _check_size(path, widest * len(grid))
    return grid


def _check_size(path: Path, cells: int) -> None:
    if cells > MAX_CELLS:
        raise InputError(f"{path} is over the limit of {MAX_CELLS:,} cells.")


def _text(value: Any) -> str:
    match value:
        case str():
            return unicodedata.normalize("NFC", value.strip().replace("\u00a0", " "))
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float():
            return f"{value:.15g}"  # All that a spreadsheet keeps: 3.0 is "3", and 0.1 + 0.2 is "0.3".
        case datetime.datetime():
            return value.isoformat(" ").removesuffix(" 00:00:00")
        case list() | dict():
            try:
                return orjson.dumps(value).decode()
            except orjson.JSONEncodeError:
                raise InputError("A cell is nested more than 255 levels deep.") from None
    return str(value)
