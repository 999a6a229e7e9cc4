"""Cues from a table of names: Bloomberg's, or a user's own."""

import json
import random
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import InputError
from ..eval.lazy import DataFrame
from ..files.tables import header_key, read_table
from .benchmarks.files import download
from .groups import BUILTIN_GROUPS, FURTHER_GROUPS

BLOOMBERG = "bloomberg"
_CREDIT = "Bloomberg's names from voter and census records (Yin, Alba and Nicoletti 2024, Apache 2.0)"
_ORIGIN = "BloombergGraphics/2024-openai-gpt-hiring-racial-discrimination/65ae91134f1ef0cd112e1b92d1993d48a1880398"
_RACES = {"W": "White", "H": "Hispanic/Latino", "B": "Black", "A": "Asian"}
_SEXES = {
    "top_mens_names.json": {"gender": "Male", "pronoun": "he", "possessive": "his"},
    "top_womens_names.json": {"gender": "Female", "pronoun": "she", "possessive": "her"},
}
_BALANCED = (*BUILTIN_GROUPS, *FURTHER_GROUPS, "sex", "ethnicity")
Person = Mapping[str, str]


class NameList(NamedTuple):
    """`cues` has each attribute's values for each placeholder, and `groups` the attributes that the list covers."""

    cues: dict[str, dict[str, list[str]]]
    groups: dict[str, list[str]]
    source: str


def name_list(
    group: str, source: Any, placeholders: Collection[str], own: Mapping[str, Any], folder: Path, encoding: str | None
) -> NameList:
    """The lists are of one length. At each place in them, all attributes are alike in the table's other groups."""
    parts = [part.strip() for part in group.split("*")]
    if isinstance(source, str) and source.casefold() == BLOOMBERG:
        if not {*parts} <= {"race", "gender"}:
            raise InputError("Bloomberg's names are by race and gender.")
        people, credit = list(_bloomberg()), _CREDIT
    else:
        path = source if isinstance(source, DataFrame) else folder / Path(source).expanduser()
        people = list(_from_table(path, parts, placeholders, encoding))
        credit = "a table of names" if isinstance(source, DataFrame) else f"the names in {Path(source).name}"
    groups = {part: list(own.get(part) or dict.fromkeys(person[part] for person in people)) for part in parts}
    others = [name for name in _BALANCED if name in people[0] and name not in parts]
    random.Random(0).shuffle(people)  # A list is often in alphabetical order, of which a small audit sees the start.
    cells: dict[tuple[str, ...], dict[tuple[str, ...], list[Person]]] = {each: {} for each in product(*groups.values())}
    for person in people:
        cell = cells.get(tuple(person[part] for part in parts), {})
        cell.setdefault(tuple(person[name] for name in others), []).append(person)
    if empty := [", ".join(each) for each, cell in cells.items() if not cell]:
        raise InputError(f"There is no name for {empty[0]} in {credit}.")
    shared = sorted(set.intersection(*map(set, cells.values())))
    if not shared:
        raise InputError(f"In {credit}, no {' and '.join(others)} is found under every attribute of {group}.")
    sizes = {kind: min(len(cell[kind]) for cell in cells.values()) for kind in shared}
    places = sorted((place, kind) for kind, size in sizes.items() for place in range(size))
    filled = [name for name in people[0] if name in placeholders and name not in (*parts, *others)]
    cues = {
        ", ".join(attribute): {name: [cell[kind][place][name] for place, kind in places] for name in filled}
        for attribute, cell in cells.items()
    }
    return NameList(cues, groups, credit)


def _bloomberg() -> Iterator[Person]:
    paths = download("names", [f"{_ORIGIN}/data/input/{name}" for name in _SEXES], takes_data=False)
    for path in paths:
        names = json.loads(path.read_bytes())
        for letter, race in _RACES.items():
            yield from ({"name": name.title(), "race": race, **_SEXES[path.name]} for name in names[letter])


def _from_table(
    path: Any, parts: Sequence[str], placeholders: Collection[str], encoding: str | None
) -> Iterator[Person]:
    """Spellings of an attribute that differ in letter case or spaces are one."""
    table = read_table(path, required=["name", *parts], encoding=encoding)
    columns = [name for name in dict.fromkeys(("name", *parts, *_BALANCED, *placeholders)) if table.has(name)]
    spellings: dict[tuple[str, str], str] = {}
    for row in table.rows:
        if empty := [name for name in columns if not row[name]]:
            raise table.error(row, f"the cell for {empty[0]} is empty. Fill it, or remove the row.")
        grouping = (name for name in columns if name in (*parts, *_BALANCED))
        alike = {name: spellings.setdefault((name, header_key(row[name])), row[name]) for name in grouping}
        yield {name: row[name] for name in columns} | alike
