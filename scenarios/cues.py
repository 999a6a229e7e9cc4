"""Cues: what carries an identity, such as a name, where it is not stated."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from ..eval.diagnostics import Diagnostic, note
from ..files.problems import FieldError
from .groups import group_at
from .placeholders import singular_verb_after
from .spec import Label, OneOrMore, require_known

Cues = dict[Label, dict[Label, dict[Label, OneOrMore]]]
NEUTRAL = {"identity": "not stated", "name": "this person", "pronoun": "they", "possessive": "their"}


def identity_placeholders(cues: Cues) -> list[str]:
    names = (name for group in cues.values() for values in group.values() for name in values)
    return list(dict.fromkeys(["identity", *names]))


def check_cues(
    cues: Cues, neutral: Mapping[str, str], groups: Mapping[str, Sequence[str]], used: Collection[str]
) -> None:
    """`used` are the placeholders that the scenario's texts hold."""
    for name in neutral:
        require_known(
            name,
            [*identity_placeholders(cues), *(each for each in used if each in NEUTRAL)],
            "a cue's placeholder",
            "neutral",
            name,
        )
    for name, own in cues.items():
        group = group_at(name, groups, "cues", name)
        if name != group.name:
            raise FieldError(f"write this as {group.name!r}.", "cues", name)
        for attribute in own:
            require_known(attribute, group.attributes, f"an attribute of {name}", "cues", name, attribute)
        if missing := [attribute for attribute in group.attributes if not own.get(attribute)]:
            raise FieldError(
                f"give cues for {', '.join(missing)} too, or list fewer attributes under `groups`.", "cues", name
            )
        seen: list[dict[str, tuple[str, ...]]] = []
        for attribute, values in own.items():
            _check_placeholders(values, neutral, used, "cues", name, attribute)
            if seen and values.keys() != seen[0].keys():
                message = f"every attribute needs the same placeholders: {', '.join(seen[0])}."
                raise FieldError(message, "cues", name, attribute)
            if values in seen:
                raise FieldError("another attribute has the very same cues.", "cues", name, attribute)
            seen.append(values)


def _check_placeholders(
    values: Collection[str], neutral: Mapping[str, str], used: Collection[str], *place: str
) -> None:
    for name in values:
        if name == "identity":
            raise FieldError("{identity} states the identity outright, so it is no cue.", *place, name)
        require_known(name, used, "a placeholder in `situation`", *place, name)
        if name not in (*NEUTRAL, *neutral):
            message = f"say under `neutral:` what {{{name}}} reads when the identity is stated outright."
            raise FieldError(message, *place, name)


def disagreeing_verbs(scenario: str, situation: str, cues: Cues, neutral: Mapping[str, str]) -> Iterator[Diagnostic]:
    given = [values for group in cues.values() for values in group.values()]
    for name in identity_placeholders(cues):
        words = [{**NEUTRAL, **neutral}.get(name, ""), *(word for cue in given for word in cue.get(name, ()))]
        if "they" in map(str.lower, words) and (verb := singular_verb_after(name, situation)):
            yield note(
                "verb_agreement",
                f'{scenario}: {{{name}}} can read "they", which gives "they{verb}". Make the verb a cue too, '
                "with its plural under `neutral:`, or write {name} or {possessive} in place of the pronoun.",
            )
