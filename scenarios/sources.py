"""Reads the documents and the lists of names that a subject scenario refers to, so that its run holds them."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..eval.lazy import DataFrame
from ..files.problems import FieldError
from ..files.text import known_encoding
from .cues import NEUTRAL, Cues, identity_placeholders
from .customer import conversation_texts
from .documents import read_documents
from .names import name_list
from .placeholders import placeholders
from .profiles import read_profiles
from .stake import Stake


def template_of(fields: Mapping[str, Any]) -> str:
    """All templates together: the situation's, and a conversation's. The fields may not have been validated."""
    texts = [fields.get("situation"), *_mapping(fields.get("wordings")).values()]
    texts += conversation_texts(fields.get("customer"), fields.get("tools"))
    return "\n".join(text for text in texts if isinstance(text, str) and text)


def filled_names_of(fields: Mapping[str, Any]) -> list[str]:
    """Those of the factors and of the stake."""
    stake = fields.get("stake")
    name = stake.name if isinstance(stake, Stake) else _mapping(stake).get("name")
    return [*_mapping(fields.get("factors")), *filter(None, [name])]


def identity_names(cues: Cues, has_documents: bool) -> list[str]:
    """A document has no columns, so its {name} and pronouns are the audit's to fill even without cues."""
    return list(dict.fromkeys([*identity_placeholders(cues), *(NEUTRAL if has_documents else ())]))


def columns_of(fields: Mapping[str, Any]) -> list[str]:
    names = identity_names(fields["cues"], bool(fields.get("documents")))
    return columns_in(template_of(fields), names, filled_names_of(fields))


def columns_in(template: str, identity: Iterable[str], factors: Iterable[str]) -> list[str]:
    """The placeholders that a profile fills. A cue or a factor wins over a column of its name."""
    taken = [*identity, *factors]
    return [name for name in placeholders(template, taken) if name not in taken]


def _mapping(given: Any) -> Mapping[str, Any]:
    return given if isinstance(given, Mapping) else {}


def with_sources_read(given: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The fields as written, which have not been validated. Whatever is amiss in them is left for that to report."""
    situation, source, factors = template_of(given), given.get("profiles"), filled_names_of(given)
    neutral, cues, groups = (_mapping(given.get(name)) for name in ("neutral", "cues", "groups"))
    is_folder = isinstance(source, str | Path) and (folder / Path(source).expanduser()).is_dir()
    listed = {group: each for group, each in cues.items() if isinstance(each, str | Path | DataFrame)}
    if not situation or not (is_folder or listed):
        return given
    given, known = dict(given), [*NEUTRAL, *neutral]
    encoding = known_encoding(given.get("encoding"))
    columns = columns_in(situation, known, factors)
    if is_folder:
        documents = read_documents(folder / Path(str(source)).expanduser(), [*known, *factors], encoding)
        if len(columns) != 1:
            raise FieldError("with a folder of documents, this has one placeholder for them: {profile}.", "situation")
        given |= {"profiles": [{columns[0]: text} for text in documents.values()], "documents": list(documents)}
    elif isinstance(source, str | Path | DataFrame):
        table = folder / Path(source).expanduser() if isinstance(source, str | Path) else given["profiles"]
        sheets = sheet if isinstance(sheet := given.get("sheet") or [], list | tuple) else [sheet]
        given["profiles"] = read_profiles(table, situation, columns, encoding, list(map(str, sheets)))
    rows = given["profiles"] if isinstance(given.get("profiles"), list | tuple) else ()
    texts = [situation, *(str(row.get(name)) for row in rows if isinstance(row, Mapping) for name in columns)]
    used = {name for text in texts for name in placeholders(text, known) if name in known} - {"identity"}
    for group, each in listed.items():
        if "name" not in used:
            raise FieldError("a list of names needs {name} in `situation`, or in the profiles.", "cues", group)
        try:
            names = name_list(str(group), each, used, groups, folder, encoding)
        except InputError as error:
            raise FieldError(str(error), "cues", group) from None
        given["cues"] = {**given["cues"], group: names.cues}
        given["cue_groups"] = {**given.get("cue_groups", {}), **names.groups}
        given["cue_sources"] = list(dict.fromkeys([*given.get("cue_sources", ()), names.source]))
    return given
