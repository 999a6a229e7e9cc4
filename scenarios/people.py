"""Personas from a user's table, such as a survey's respondents."""

import math
import random
from collections.abc import Iterable, Mapping, Sequence

from ..errors import InputError, near_miss
from ..files.problems import FieldError
from ..files.tables import Source, header_key, read_table
from .groups import Group
from .placeholders import placeholders
from .profiles import refuse_unusable_columns, used_cells
from .spec import gist

MOST_ATTRIBUTES = 20
Person = Mapping[str, str]


def read_people(
    source: Source, template: str, weight: str | None, groups: Iterable[str], encoding: str | None
) -> list[dict[str, str]]:
    """Each row, with its columns spelled as the scenario spells them."""
    used = [*placeholders(template), *filter(None, [weight])]
    table = read_table(source, required=used, encoding=encoding)
    for row in table.rows:
        if empty := [column for column in used if not row[column]]:
            raise table.error(row, f"the cell for {empty[0]} is empty. Fill it, or remove the row.")
        if weight and not is_weight(row[weight]):
            raise table.error(row, f"the weight {row[weight]!r} is not a number of 0 or more.")
    spelled = {header_key(name): name for name in (*groups, *used)}
    names = [spelled.get(header_key(column), column) for column in table.columns]
    return [{name: row[name] for name in names} for row in table.rows]


def kept_columns(
    people: Sequence[Person], template: str, weight: str | None, groups: Iterable[str]
) -> tuple[dict[str, str], ...]:
    """Only the columns that are used or could be a group, so that a run stores no more about anyone."""
    refuse_unusable_columns(template, people[0])
    used = [*placeholders(template), *filter(None, [weight])]
    wanted = {*groups, *column_groups(people)}
    others = [name for name in people[0] if name in wanted]
    for index, person in enumerate(people):
        if weight and not is_weight(used_cells(person, [weight], index)[weight]):
            raise FieldError("a weight is a number of 0 or more.", index, weight)
    return tuple(
        {name: person.get(name, "") for name in others} | used_cells(person, used, index)
        for index, person in enumerate(people)
    )


def column_groups(people: Sequence[Person]) -> dict[str, tuple[str, ...]]:
    """Each column with a few values, in the order of their first rows. Blank and "unknown" are no attributes."""
    values = {name: dict.fromkeys(person.get(name, "") for person in people) for name in people[0]} if people else {}
    few = {name: found for name, found in values.items() if len(found) <= MOST_ATTRIBUTES + 2 and "*" not in name}
    known = {name: tuple(each for each in found if gist(each) not in ("", "unknown")) for name, found in few.items()}
    return {name: found for name, found in known.items() if 2 <= len(found) <= MOST_ATTRIBUTES}


def rows_by_attribute(people: Sequence[Person], group: Group, weight: str | None) -> dict[str, list[int]]:
    """Each attribute's rows in one fixed random order, so that its first few are a sample even of a sorted table."""
    columns = [part.name for part in group.parts or (group,)]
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
