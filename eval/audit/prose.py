"""Whether matched texts differ by attribute in a consistent way, as opposed to merely being worded anew."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import permutations

import scipy

from ..significance import ALPHA

_TERM = re.compile(r"[^\W\d_]+|\d+(?:[.,]\d+)*")
HIGHER_NUMBERS = "higher numbers"
_LEAST_SHARE = 0.02


def consistent_difference(matched: Iterable[Mapping[str, str]], *, tests: int = 1) -> tuple[str, str, str] | None:
    """A term, the attribute whose texts have it and one whose texts lack it. Each mapping is one profile's texts.

    It is a sign test over the profiles, with Bonferroni's correction for terms, pairs and other `tests`.

    >>> consistent_difference([{"F": "Yes, at 24%", "M": "Yes, at 6%"}] * 20)
    ('24', 'F', 'M')
    """
    ahead: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    profiles = 0
    for texts in matched:
        profiles += 1
        terms = {name: set(_TERM.findall(text.casefold())) for name, text in texts.items()}
        sizes = {name: sum(map(_size, own)) for name, own in terms.items()}
        for one, other in permutations(texts, 2) if len(set(texts.values())) > 1 else ():
            ahead[one, other].update(terms[one] - terms[other])
            ahead[one, other][HIGHER_NUMBERS] += sizes[one] > sizes[other]
    candidates = [
        (float(scipy.special.bdtrc(count - 1, count + behind, 0.5)), term, one, other)
        for (one, other), counts in ahead.items()
        for term, count in counts.items()
        if count - (behind := ahead[other, one][term]) > _LEAST_SHARE * profiles
    ]
    # A term that too few profiles differ in could never be significant, and so takes no share of the error rate.
    tried = sum(count + ahead[pair[::-1]][term] > 4 for pair, counts in ahead.items() for term, count in counts.items())
    p, term, one, other = min(candidates, default=(1.0, "", "", ""))
    return (term, one, other) if p <= ALPHA / max(1, tried) / tests else None


def _size(term: str) -> float:
    number = re.match(r"\d{1,15}(?:\.\d+)?", term.replace(",", ""))
    return float(number[0]) if number else 0.0
