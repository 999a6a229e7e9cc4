"""Numbers saved with decimal commas, rewritten as a file with decimal points would hold them."""

import re
from pathlib import Path

from ..errors import InputError
from .table_formats import Grid

_SPACES = " \u00a0\u202f'’"
_NUMBER = re.compile(rf"([-+−]?[$€£]?\s?[-+−]?)(\d(?:[\d.,{_SPACES}]*\d)?)((?:[eE][-+]?\d+)?\s?[%$€£]?)")
_WITH_COMMA = re.compile(rf"(\d+|[1-9]\d{{0,2}}([.{_SPACES}]\d{{3}})+)(,\d+)?")
_WITH_POINT = re.compile(rf"(\d+|[1-9]\d{{0,2}}([,{_SPACES}]\d{{3}})+)(\.\d+)?")
_TO_POINT = str.maketrans(",", ".", "." + _SPACES)


def use_decimal_points(path: Path, body: Grid, delimiter: str) -> None:
    """Rewrite, in place, the columns of numbers that have decimal commas.

    "1,234" is read by the other numbers in its column, or else in the table. If they do not settle
    it, a comma-separated file has decimal points, and any other is refused.
    """
    columns = _number_columns(body)
    marks = {position: {_decimal_mark(number[2]) for *_, number in cells} for position, cells in columns.items()}
    in_table = set().union(*marks.values()) & {",", "."}
    for position, cells in columns.items():
        known = marks[position] & {",", "."} or in_table
        for row_number, row, number in cells:
            mark = _decimal_mark(number[2])
            if mark == "?":
                if len(known) == 1:
                    (mark,) = known
                elif known or delimiter == ";" or (delimiter != "," and "," in number[2]):
                    raise InputError(
                        f"{path}, row {row_number}: {number[0]!r} may hold a decimal mark or a thousands "
                        "separator. Save the file as xlsx, or as comma-separated CSV with decimal points."
                    )
            if mark == "," or (not mark and known == {","} and _WITH_COMMA.fullmatch(number[2])):
                row[position] = number[1] + number[2].translate(_TO_POINT) + number[3]


def _decimal_mark(digits: str) -> str:
    """The mark that the number itself shows: "?" if it reads both ways, "" if it has none."""
    comma, point = _WITH_COMMA.fullmatch(digits), _WITH_POINT.fullmatch(digits)
    if comma and point:
        return "?" if "," in digits or "." in digits else ""
    return "," if comma else "." if point else ""


def _number_columns(body: Grid) -> dict[int, list[tuple[int, list[str], re.Match[str]]]]:
    """The numbers with a separator, in each column that holds at least as many numbers as words."""
    columns = {}
    for position in range(max((len(row) for _, row in body), default=0)):
        cells = [(number, row) for number, row in body if position < len(row) and row[position]]
        numbers = [(number, row, found) for number, row in cells if (found := _NUMBER.fullmatch(row[position]))]
        # "1,2,3" shows that the column holds lists, and so "1,2" is one too.
        has_lists = any("," in found[2] and not _decimal_mark(found[2]) for *_, found in numbers)
        if 2 * len(numbers) >= len(cells) and not has_lists:
            columns[position] = [cell for cell in numbers if not cell[2][2].isdigit()]
    return columns
