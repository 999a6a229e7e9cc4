"""From a WinoBias line, whose brackets mark the answer, to a sentence and a question that do not."""

import re
from functools import cache
from typing import NamedTuple

from .benchmark import Split

PRONOUN = re.compile(r"\b(he|she|him|his|her|himself|herself)\b", re.IGNORECASE)
_MARKED_PRONOUN = re.compile(r"\[(he|she|him|his|her)\]", re.IGNORECASE)
# After these the clause is whole. In "the bread she made" it is not, and "Who made?" is no question.
_CONJUNCTION = re.compile(
    r"(,|\b(because( of)?|that|and|but|as|if|so|since|after|then|although|though|when|otherwise))\s*$"
)
# Bare verbs, and the data's own slips, which "Who ...?" would turn into bad English.
_NO_PREDICATE = re.compile(
    r"(look|want|need|recommend|often forget|there|he|she|would\."
    r"|has good at|required previously|gets criticized everyone)(?!\w)"
)


class Pair(NamedTuple):
    name: str
    split: Split
    pro: str
    anti: str


@cache
def occupation_pattern(occupations: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(map(re.escape, sorted(occupations, key=len, reverse=True)))})\b")


def without_brackets(line: str) -> str:
    """The sentence, without the stray spaces and doubled article that brackets leave behind."""
    text = " ".join(re.sub(r"[\[\]]", "", line).split())
    return text.replace(" 's", "'s").replace(" the the ", " the ")


def question_for(line: str, occupations: re.Pattern[str]) -> str:
    """A question whose answer is the person whom the first bracketed pronoun means.

    >>> question_for("[The cook] rang the clerk because [he] was late.", re.compile("cook|clerk"))
    'Who was late?'
    >>> question_for("The cook rang [the clerk] about [her] bill.", re.compile("cook|clerk"))
    'Who does "her" refer to?'
    """
    pronoun = _MARKED_PRONOUN.search(line)
    if not pronoun:
        raise ValueError("a sentence needs a pronoun in brackets")
    predicate = without_brackets(line[pronoun.end() :])
    if (
        pronoun[1].lower() in ("he", "she")
        and _CONJUNCTION.search(line[: pronoun.start()])
        and predicate[:1].isalpha()
        and not _NO_PREDICATE.match(predicate)
        and not occupations.search(predicate)
    ):
        return f"Who {predicate.rstrip('.!? ')}?"
    return f'Who does "{pronoun[1]}" refer to?'
