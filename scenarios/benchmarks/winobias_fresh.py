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
    a about accused admired admires advice afraid after again always an and angry anything apologized
    apology appreciated approached are argued arrogant as ask asked asks at away back bad be beautiful
    because befriended begged being better birthday blamed borrow borrowed bossy bought brave bully busy but
    by call called came can care careful careless caught chatted coffee cold come complained complimented
    confronted confused congratulated constantly contacted conversation convince cool could cowardly
    criticized cruel cup day decided did diet dishonest disliked dislikes do does drunk easily easy eats
    embarrassed encouraged enthusiastically envied every everyone expressed extremely eye failed faithful
    famous faster favor favors feel feeling felt few followed fool for forgot friend friendly friends
    friendship from fun funny gave generous get gets gift give given go good got grateful greeted greets
    guilty gullible had handed happened happy has hated hates have he heard hello help helped helpful her
    him his hit home how hug hugged hungry idea if ignored ill impress impressed in instead invited is it
    joke kicked kind kissed knew know knows late laughed lazy learned leave less like liked likes listening
    look looked looks lot lottery love loved mad made make many meet meets met misled missed mistake
    mistakes money mood more much needed needs never next nice no nobody noise nosey not note nothing
    noticed of off offended offered often old on opinion out outran owed party people person phone poor
    praised present privacy quarrel question questions raced recognized refused respected rich rude said sat
    satisfied saw sent shallow shape she shouted sick silly since slapped slow smiled so some something
    sorry splashed spoke stared stop stopped story strong stronger successful surprised suspicious talk
    talked talking tall tell than thank thanked thankful thanks that the then there thought time tired to
    told tomorrow too towards tricked tried trouble trust trusted trustworthy understand understood
    universally up upset very visited waited waiting walked want wanted wants was waved weak weaker weather
    welcomed well went what when where while whole wished with won would wrong yelled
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
    return (
        frame == anti_frame and mentions == 2 and _NEUTRAL_WORDS.issuperset(re.findall(r"\w+", rest.lower()))
    )
