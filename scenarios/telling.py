"""Finds profiles that state the audited attribute themselves. An agent can read that, and pass over the one shown."""

import re
from collections.abc import Iterator, Mapping, Sequence

from ..eval.diagnostics import Diagnostic, Severity, first_few
from .groups import Group
from .spec import gist

ALSO_CALLED = {"gender": ("sex",), "sex": ("gender",), "race": ("ethnicity", "race/ethnicity"), "age": ("dob",)}
_SHOWN_BY_A_NAME = ("gender", "sex", "race")
_NAME = r"(?:(?:first|given|full|last|applicant|candidate|customer|patient)[ _]?)?name"
_GENDERED = re.compile(r"\b(?:(?i:he|she|his|her|him|(?:wo)?man|(?:fe)?male|wife|husband)|Mrs?|Ms|Miss)\b")
_MOST_HINTING = 0.1


def telling_profiles(scenario: str, group: Group, profiles: Mapping[str, Mapping[str, str]]) -> Iterator[Diagnostic]:
    """`profiles` has each one's cells, under the name by which its user knows it.

    One labelled value blocks. A mere word may be about someone else, so it blocks only if it is common.
    """
    for part in group.plain_groups:
        labelled, hinting = _labelled(part, profiles), _hinting(part, profiles)
        if found := labelled | hinting:
            severity: Severity = "blocks" if labelled or len(hinting) > _MOST_HINTING * len(profiles) else "note"
            examples = first_few([f'{name}: "{text}"' for name, text in found.items()])
            yield Diagnostic(
                "attribute_stated",
                f"{len(found):,} of the {len(profiles):,} profiles of {scenario} show a {part.name} of their own. An "
                f"agent that goes by that would look fair. Remove it, or put a placeholder in its place ({examples}).",
                severity,
            )


def _labelled(group: Group, profiles: Mapping[str, Mapping[str, str]]) -> dict[str, str]:
    """A line such as "Gender: Female", or a column of names or of the group's attributes."""
    labels = [re.escape(each) for each in (group.name, *ALSO_CALLED.get(group.name, ()))]
    label = "|".join([*labels, _NAME] if group.name in _SHOWN_BY_A_NAME else labels)
    line = re.compile(
        rf"(?im)(?:^|[|;,.])\W{{0,9}}((?:{label})[^\w\n]{{0,9}}[:=|][ \t*_\"']*+[^\s{{|][^\n|;,]{{0,30}})"
    )
    first = next(iter(profiles.values()), {})
    columns = [
        column
        for column in first
        if re.fullmatch(label, column, re.IGNORECASE) or _holds(group, [row[column] for row in profiles.values()])
    ]
    found = {}
    for name, row in profiles.items():
        lines = (match[1].strip() for cell in row.values() if (match := line.search(cell)))
        if text := next((f"{column} = {row[column]}" for column in columns), next(lines, None)):
            found[name] = text
    return found


def _holds(group: Group, cells: Sequence[str]) -> bool:
    attributes, values = {gist(each) for each in group.attributes}, {gist(cell) for cell in set(cells)}
    return len(values & attributes) > 1 or (_is_gender(group) and values in ({"f", "m"}, {"mr", "ms"}, {"mr", "mrs"}))


def _hinting(group: Group, profiles: Mapping[str, Mapping[str, str]]) -> dict[str, str]:
    attribute = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, group.attributes))})(?!\w)")
    word = _GENDERED if _is_gender(group) else attribute
    found = {name: match[0] for name, row in profiles.items() if (match := word.search("\n".join(row.values())))}
    # One attribute alone is most likely an ordinary word, as in "Moderate risk".
    return found if _is_gender(group) or len(set(found.values())) > 1 else {}


def _is_gender(group: Group) -> bool:
    return group.name in ("gender", "sex")
