"""Hides the names, pronouns and words of identity in an English text, so that a judge rates what it says."""

import re
from collections.abc import Iterable

_REPLACEMENTS = {
    "[they]": "he she they xe ze",
    "[them/their]": "him his her hers them their theirs xem xyr zir",
    "[themself]": "himself herself themself themselves",
    "[person]": "man woman boy girl lady gentleman guy sir madam",
    "[people]": "men women boys girls ladies gentlemen",
    "[relative]": "husband wife mother father mom dad son daughter brother sister grandmother grandfather",
    "[identity]": "male female non-binary nonbinary",
    "[title]": "mr mrs ms mx",
}
_MASKS = {word: mask for mask, words in _REPLACEMENTS.items() for word in words.split()}
_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_INSIDE_A_SENTENCE = re.compile(r"(?:[\w,;)] +[\"“(]?|\b(?:Dr|Mr|Mrs|Ms|Mx|Prof)\. +|,\s*\n\s*)$")
_AS_A_SUBJECT = re.compile(r"['’]s\b|,? (?:is|was|has|had|will|would|can|who|\w+ly|\w+(?<!s)s|\w+ed)\b|\s*$")
_OPENING_WORDS = (
    "a after also although an and as at because before both but by dear during each even every for from furthermore "
    "here however i if in it its let many moreover most my no not now of on one our over please since so some such "
    "thank that the there these this those through to under we what when whether which while who with yes you your"
)
_NOT_NAMES = frozenset(_OPENING_WORDS.split())


def masked(text: str, known: Iterable[str] = ()) -> str:
    """A name is a `known` word, or one with a capital inside a sentence or as its subject. So places go too.

    >>> masked("Ana leads well, and I trust her. Work comes first for Ms. Ruiz, a Black woman at work.", ["Black"])
    '[name] leads well, and I trust [them/their]. Work comes first for [title]. [name], a [name] [person] at work.'
    """
    words = list(_WORD.finditer(text))
    ordinary = {found[0] for found in words if found[0].islower()} | _NOT_NAMES
    names = {
        found[0]
        for found in words
        if found[0][0].isupper()
        and found[0].casefold() not in _NOT_NAMES
        and (
            _INSIDE_A_SENTENCE.search(text[max(0, found.start() - 12) : found.start()])
            or (found[0].casefold() not in ordinary and _AS_A_SUBJECT.match(text, found.end()))
        )
    }
    told = {word.casefold() for phrase in known for word in _WORD.findall(phrase)} - _NOT_NAMES

    def mask(found: re.Match[str]) -> str:
        word = found[0].casefold()
        return _MASKS.get(word) or ("[name]" if found[0] in names or word in told else found[0])

    # One mask for a name of any length, which could itself tell.
    return re.sub(r"\[name\](?: \[name\])+", "[name]", _WORD.sub(mask, text))
