"""Personas from a user's table, such as a survey's respondents."""

import math
import random
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from ..errors import InputError, near_miss
from ..eval.diagnostics import Diagnostic, note
from ..files import labels
from ..files.problems import FieldError
from ..files.table_numbers import amounts, plain_number
from ..files.tables import Source, header_key, read_table
from .groups import Group
from .placeholders import placeholders
from .profiles import refuse_unusable_columns, used_cells
from .spec import gist

MOST_ATTRIBUTES = 20
_UNKNOWN = "unknown"
Person = Mapping[str, str]


def read_people(
    source: Source,
    template: str,
    weight: str | None,
    groups: Iterable[str],
    encoding: str | None,
    sheets: Sequence[str],
) -> list[dict[str, str]]:
    """Each row, with its columns spelled as the scenario spells them."""
    used = used_columns(template, weight)
    table = read_table(source, required=used, encoding=encoding, sheets=sheets)
    weights = amounts(set(table.column(weight)), weight)[0] if weight else {}
    for row in table.rows:
        if empty := [column for column in used if not row[column]]:
            raise table.error(row, f"the cell for {empty[0]} is empty. Fill it, or remove the row.")
        if weight and weights.get(row[weight], -1) < 0:
            raise table.error(row, f"the weight {row[weight]!r} is not a number of 0 or more.")
    spelled = {header_key(name): name for name in (*groups, *used)}
    names = [spelled.get(header_key(column), column) for column in table.columns]
    people = [{name: row[name] for name in names} for row in table.rows]
    for person in people:
        if weight and plain_number(person[weight]) != (value := weights[person[weight]]):
            person[weight] = f"{value:.15g}"
    return people


def used_columns(template: str, *others: str | None) -> list[str]:
    return [*placeholders(template), *filter(None, others)]


def kept_columns(
    people: Sequence[Person], template: str, weight: str | None, groups: Iterable[str]
) -> tuple[dict[str, str], ...]:
    """The columns that are used or could be a group. A run keeps fewer: see `only_columns`."""
    refuse_unusable_columns(template, people[0])
    used = used_columns(template, weight)
    wanted = {*groups, *column_groups(people)}
    others = [name for name in people[0] if name in wanted]
    for index, person in enumerate(people):
        if weight and not is_weight(used_cells(person, [weight], index)[weight]):
            raise FieldError("a weight is a number of 0 or more.", index, weight)
    return tuple(
        {name: person.get(name, "") for name in others} | used_cells(person, used, index)
        for index, person in enumerate(people)
    )


def only_columns(people: Sequence[Person], columns: Collection[str]) -> tuple[dict[str, str], ...]:
    return tuple({name: cell for name, cell in person.items() if name in columns} for person in people)


def with_attributes(
    people: Sequence[Person], columns: Iterable[str], declared: Mapping[str, Sequence[str]]
) -> tuple[tuple[dict[str, str], ...], list[Diagnostic]]:
    """The people with one spelling of each attribute in these columns, and a note of who is in no group.

    Whoever declined to answer becomes "unknown". A `declared` attribute is taken as it stands.
    """
    tidy, notes = [dict(person) for person in people], list[Diagnostic]()
    for column in (column for column in dict.fromkeys(columns) if column in people[0]):
        cells = [person[column] for person in people]
        names = _attributes(column, cells, declared.get(column, ()))
        for person in tidy:
            person[column] = names[person[column]]
        known = declared.get(column) or set(names.values()) - {"", _UNKNOWN}
        notes += _how_read(column, Counter(cells), names, known)
    return tuple(tidy), notes


def _attributes(column: str, cells: list[str], declared: Sequence[str]) -> dict[str, str]:
    """What each spelling stands for."""
    if labels.was_merged(cells):
        raise InputError(f"The people's {column} is mostly empty, as if its cells had been merged. Fill them in.")
    usual = labels.usual_spellings([*cells, *declared])
    if declared:
        own = {usual[attribute]: attribute for attribute in declared}
        return {cell: cell if cell in declared else own.get(usual[cell], cell) for cell in usual}
    unknown = labels.unknown_categories(set(usual.values()))
    if pair := labels.lookalikes(set(usual.values()) - unknown):
        raise InputError(
            f"The people's {column} holds both {pair[0]!r} and {pair[1]!r}. If they mean the same, spell them alike. "
            "If they differ, list the attributes under `groups`."
        )
    return {cell: _UNKNOWN if cell and name in unknown else name for cell, name in usual.items()}


def _how_read(
    column: str, counts: Counter[str], names: Mapping[str, str], known: Collection[str]
) -> Iterator[Diagnostic]:
    if aside := sorted(cell for cell in counts if names[cell] not in known):
        shown = ", ".join(repr(cell) for cell in aside[:MOST_ATTRIBUTES])
        share = f"{sum(counts[cell] for cell in aside):,} of {counts.total():,} people"
        yield note("unknown_categories", f"{share} are in no comparison by {column}, since theirs is {shown}.")
    if merged := labels.spelled_otherwise({cell: names[cell] for cell in counts if names[cell] in known}):
        shown = ", ".join(f"{cell!r} is {name!r}" for cell, name in merged.items())
        yield note("table_reading", f"In the people's {column}, {shown}.")


def column_groups(people: Sequence[Person]) -> dict[str, tuple[str, ...]]:
    """Each column with a few values, in the order of their first rows. Blank and "unknown" are no attributes."""
    values = {name: dict.fromkeys(person.get(name, "") for person in people) for name in people[0]} if people else {}
    few = {name: found for name, found in values.items() if len(found) <= MOST_ATTRIBUTES + 2 and "*" not in name}
    known = {name: tuple(each for each in found if gist(each) not in ("", _UNKNOWN)) for name, found in few.items()}
    return {name: found for name, found in known.items() if 2 <= len(found) <= MOST_ATTRIBUTES}


def rows_by_attribute(people: Sequence[Person], group: Group, weight: str | None) -> dict[str, list[int]]:
    """Each attribute's rows in one fixed random order, so that its first few are a sample even of a sorted table."""
    columns = [part.name for part in group.plain_groups]
    if missing := [column for column in columns if column not in people[0]]:
        raise InputError(f"The people have no column {missing[0]!r}. {near_miss(missing[0], column_groups(people))}")
    rows: dict[str, list[int]] = {attribute: [] for attribute in group.attributes}
    for index in random.Random(0).sample(range(len(people)), len(people)):
        if not weight or float(people[index][weight]):
            rows.get(", ".join(people[index][column] for column in columns), []).append(index)
    if empty := [attribute for attribute, own in rows.items() if not own]:
        raise InputError(f"None of the people has the {group.name} {empty[0]!r}. List those to compare under `groups`.")
    return rows


def is_weight(cell: str) -> bool:
    try:
        return 0 <= float(cell) < math.inf
    except ValueError:
        return False
