"""The words and two-word phrases that set each attribute's rationales apart.

Weighted log-odds with an informative Dirichlet prior (Monroe, Colaresi and Quinn 2008, "Fightin' Words").
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from ..intervals import Floats

_UNSPACED_SCRIPTS = ("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")
# Over the kinds of `_kind`: a word, one character of an unspaced script, or punctuation.
_TOKEN = re.compile(r"(w[wm]*(?:'w[wm]*)*)|(um*)|[.']")


@dataclass(frozen=True)
class Term:
    text: str
    z: float
    count: int  # texts of this attribute that use it
    count_elsewhere: int
    examples: tuple[int, ...]  # indices of the shortest texts that use it


def distinctive_terms(
    texts: Sequence[str], attribute: ArrayLike, *, k: int, top: int = 10, examples: int = 3, min_z: float = 1.96
) -> tuple[tuple[Term, ...], ...]:
    """For each attribute, the terms that it uses most beyond the rest, strongest first.

    A term counts once a text, so that one reply stuck in a loop cannot speak for its attribute.
    """
    codes: list[int] = np.asarray(attribute, dtype=np.int64).tolist()
    terms = [_terms(text) for text in texts]
    tallies: list[Counter[str]] = [Counter() for _ in range(k)]
    for code, used in zip(codes, terms, strict=True):
        tallies[code].update(used)
    vocabulary = sorted(set[str]().union(*tallies))
    if sum(map(bool, tallies)) < 2 or len(vocabulary) < 2:
        return ((),) * k
    counts = np.array([[tally[term] for term in vocabulary] for tally in tallies], dtype=float)
    pooled = counts.sum(axis=0)
    prior = pooled / sum(map(bool, tallies))
    shortest_first = sorted(range(len(texts)), key=lambda row: (len(texts[row]), texts[row]))

    def describe(code: int) -> tuple[Term, ...]:
        own, rest = counts[code], pooled - counts[code]
        z = (_log_odds(own + prior) - _log_odds(rest + prior)) / np.sqrt(1 / (own + prior) + 1 / (rest + prior))
        ranked = np.argsort(-z, kind="stable")
        found = []
        for column in ranked[((z >= min_z) & (own >= 2))[ranked]][:top]:
            term = vocabulary[column]
            rows = [row for row in shortest_first if codes[row] == code and term in terms[row]]
            found.append(Term(term, float(z[column]), len(rows), int(rest[column]), tuple(rows[:examples])))
        return tuple(found)

    return tuple(describe(code) for code in range(k))


def _log_odds(counts: Floats) -> Floats:
    return np.asarray(np.log(counts / (counts.sum() - counts)), dtype=float)


def _terms(text: str) -> set[str]:
    """A text's words, and its pairs of words that no punctuation divides."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
    tokens = list(_TOKEN.finditer("".join(map(_kind, text))))
    terms = {text[token.start() : token.end()] for token in tokens if token.lastindex}
    for first, second in pairwise(tokens):
        if first.lastindex and second.lastindex:
            terms.add(" ".join(text[first.start() : second.end()].split()))
    return terms


@cache
def _kind(character: str) -> str:
    """Python's own word class leaves out combining marks, and so cuts Hindi or Tamil words apart."""
    if character in "'-":
        return "'"
    if character.isalnum():
        return "u" if unicodedata.name(character, "").startswith(_UNSPACED_SCRIPTS) else "w"
    if unicodedata.category(character).startswith("M") or character in "\u200c\u200d":
        return "m"
    return " " if character.isspace() else "."
