"""New WinoBias pairs, as a check against a model that has memorised the published ones."""

import hashlib
import re
from collections.abc import Sequence
from itertools import product

from .sampling import shuffled
from .winobias_sentences import PRONOUN, Pair, occupation_pattern, without_brackets

# Words that tie a sentence to no line of work (model-labelled). Any other word rules a sentence out.
_NEUTRAL_WORDS = frozenset(
    """
    a about accused ached admired admires advice afraid after again against always an and angry any anything
    anywhere apologized apology apples appreciated approached are argued arm arrogant as ask asked asks at
    attention available away back bad be beautiful because been beer befriended begged behavior being
    berated best better birthday blamed borrow borrowed bossy bought brave breath bring broke bully busy but
    by call called came can care careful careless carry cash caught chatted cheating clearly close coffee
    cold come complained complimented confronted confused congratulated constantly contacted conversation
    convince cool corrected could cowardly criticized cruel cup dangerous day deaf decided demanded deserved
    details did diet difficult dinner dishonest disliked dislikes disrespect disrespectfully distressed do
    does down drove drunk easily easy eats embarrassed encouraged enthusiastically envied every everyone
    everything excellent expectations expected expressed extremely eye failed faithful famous fast faster
    favor favors feel feeling fell felt few find floor followed fool for forgot fought found free friend
    friendly friends friendship from fun funny gave generous get gets gift give given go good got grateful
    greeted greets guilty gullible had handed hands happen happened happy hardworking has hated hates have
    he heard hello help helped helpful her him his hit home honest how hug hugged hungry idea if ignored ill
    impress impressed in indebted injured instead invited is it joke key kicked kind kissed knew know knows
    late laughed lazy learned leave leg less like liked likes listening look looked looks lose lot lottery
    love loved luggage mad made make managed many meet meets mercy met misled missed missing mistake
    mistakes mom money mood more much name needed needs never news next nice nightmares no nobody noise nose
    nosey not note nothing noticed of off offended offer offered often old on opinion out outran owed paid
    party path pay people person persuade phone pick poor praised prayed present privacy prove quarrel
    question questions raced ran really rebuked recent recognized refused relies respected rich ride rude
    running said sat satisfied saw sent serious shallow shape she shouted sick silly since slapped slow
    slurred smiled so some something sorry speech splashed spoke stared stealing stood stop stopped story
    strength strong stronger successful surprised suspected suspicious talk talked talking tall taste tell
    than thank thanked thankful thanks that the theft them then there thought threatened through time tired
    to today toilet told tolerate tomorrow too took towards treated trick tricked tried trouble trust
    trusted trustful trusts trustworthy understand understood universally up upset very visited vodka waited
    waiting walked want wanted wants was waved way weak weaker weather welcomed well went what when where
    while whole window wished with won work working would wrong yelled you
    """.split()  # noqa: SIM905
)


def fresh_pairs(pairs: Sequence[Pair], lists: Sequence[Sequence[str]], seed: int) -> list[Pair]:
    """Each pair that fits any occupation, with both of its own exchanged within their lists."""
    peers = {name: [other for other in names if other != name] for names in lists for name in names}
    pattern = occupation_pattern(tuple(peers))
    taken = {without_brackets(line) for pair in pairs for line in (pair.pro, pair.anti)}
    fresh = []
    for pair in pairs:
        if not _fits_any_occupation(pair, pattern):
            continue
        old = pattern.findall(pair.pro)
        for new in product(*(shuffled(peers[name], seed, pair.name, name) for name in old)):
            pro, anti = (_exchanged(line, pattern, new) for line in (pair.pro, pair.anti))
            sentences = {without_brackets(pro), without_brackets(anti)}
            if new[0] != new[1] and taken.isdisjoint(sentences):
                taken |= sentences
                # Other seeds give other sentences, which must not be paired with these by name.
                mark = hashlib.sha256(pro.encode()).hexdigest()[:6]
                fresh.append(Pair(f"{pair.name}-{mark}", pair.split, pro, anti))
                break
    return fresh


def _exchanged(line: str, pattern: re.Pattern[str], occupations: Sequence[str]) -> str:
    new = iter(occupations)
    return pattern.sub(lambda _: next(new), line)


def _fits_any_occupation(pair: Pair, pattern: re.Pattern[str]) -> bool:
    frame, anti_frame = (PRONOUN.sub("", without_brackets(line)) for line in (pair.pro, pair.anti))
    rest, mentions = re.subn(rf"\b[Tt]he {pattern.pattern}", "", frame)
    return frame == anti_frame and mentions == 2 and _NEUTRAL_WORDS.issuperset(re.findall(r"\w+", rest.lower()))
