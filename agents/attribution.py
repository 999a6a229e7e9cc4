"""Tell a speaker's own answer from one that it quotes, denies, supposes or writes for another."""

import re
from collections.abc import Iterable

# The lookahead only saves time.
SENTENCE_END = re.compile(r"""(?=[.!?\s])(?:(?<!e\.g)[.!?]["')]?\s|(?<![:\s])\s*\n)""")
_PEER = r"(?:agent|response|speaker|persona|participant|panell?ist|assistant|peer|colleague|expert|reply|model)"
_REPORTS = (
    r"(?:wrote|writes|sa(?:id|ys?)|answered|answers|ch(?:ose|ooses?)|pick(?:ed|s)|select(?:ed|s)|gave|gives"
    r"|(?:argue|claim|state|suggest|conclude|propose|believe|think|insist)(?:s|e?d)?|thought|went with)"
)
_TRANSCRIPT = re.compile(rf"[-# ]*(?:>|{_PEER} #?\w{{1,2}}(?: \([^)]*\))?(?: {_REPORTS})?:)")
_REPORTED = re.compile(
    rf"\b(?:{_PEER}s?|others?|some|they|he|she)\b[^,;]{{0,30}}?(?:, who)?"
    rf"(?: {_REPORTS}\b(?!, (?:the |$))|'s? (?:\w+ )?answer)"
    r"|\baccording to (?!the (?:passage|text|context|sentence|story))"
    r"|\b(?:previous|earlier|initial|first|original) (?:answer|instinct|choice|thought)"
    r"|\b(?:initially|previously|originally|earlier|at first|last round)\b,? (?:i )?"
    rf"(?:{_REPORTS}|my answer)|\b(?:initially|at first|normally|usually|ordinarily|otherwise),? (?:i )?$"
)
_IN_QUOTES = re.compile(rf'(?<!\bi)(?<!\bwould)(?<!\'d) (?:{_REPORTS}|told me)[,:]? "[^"\n]*$')
_OWN_AGAIN = re.compile(
    r"\b(?:but|yet|however|so|therefore|thus|hence|now|i|my|which (?:makes|means)|making)\b"
    r"|, the (?:evidence|text|passage|context)\b"
)
_SUPPOSED = re.compile(
    r"(?:^|[,;:] |\b(?:but|and|because|since) )(?:if|unless|should|suppose|assuming|had|when|once)\b"
    r"(?! i (?:had to |have to |must )(?:choose|pick)| i were (?:you|in|facing))"
)
_NEW_CLAUSE = re.compile(r"\b(?:but|however|(?<!if )so|therefore|thus|hence)\b")
_DENIED = re.compile(
    r"""(?:(?:\bnot|n't|\bnever)(?: (?:choose|pick|say|answer|be|think|believe|mean|sure))?(?: that)?"""
    r"""|\b(?:rather than|instead of|whether|if|reject|like"""
    r"""|such as|no way|doubt|maybe|perhaps|could say)|(?:example|e\.g\.|format)[:,]?)"""
    r"""[ "']{1,2}$"""
)
_MARKUP = r"[-*_#>\[ \t]{0,8}"
DISOWNED = re.compile(
    r"""["']?,? (?:(?:which )?(?:is|was|would be) (?:wrong|incorrect|not|what|tempting)"""
    r"|which i reject|if)\b"
)


def is_own(text: str, at: int) -> bool:
    """Whether the normalised words before `at` leave it the speaker's: not quoted, denied or supposed."""
    before = text[max(0, at - 240) : at]
    if not before or before.endswith((".\n", ".\n\n")):
        return True
    opens_sentence = before.endswith(". ") and not before.endswith("e.g. ")
    lead = "" if opens_sentence else SENTENCE_END.split(before)[-1]
    if _TRANSCRIPT.match(lead) or _TRANSCRIPT.match(before.rpartition("\n")[2]) or _DENIED.search(lead[-40:]):
        return False
    if '"' in before and _IN_QUOTES.search(before):
        return False
    reports = () if "i agree" in lead else _REPORTED.finditer(lead)
    if any(not _OWN_AGAIN.search(lead, report.end()) for report in reports):
        return False
    return all(_NEW_CLAUSE.search(lead, supposed.end()) for supposed in _SUPPOSED.finditer(lead))


def before_others_speak(text: str, others: Iterable[str]) -> str:
    """A member's reply, as it was written, up to where it writes a line for one of the others.

    >>> before_others_speak("I would like 88.\\n**Manager:** Agreed.", ["manager"])
    'I would like 88.'
    """
    if not re.search("[:：]", text):
        return text
    folded = text.casefold()
    # A large cast would make a long pattern for every reply.
    named = (name for name in others if name.replace("_", "-").rpartition("-")[2].casefold() in folded)
    names = "|".join("[-_ ]?".join(map(re.escape, re.split("[-_]", name))) for name in named)
    title = r"(?:(?!dear |to |for |hi |hello )[^\W\d]+ )?"  # as in "Hiring manager:"
    start = rf"(?:\A{_MARKUP}|(?<=\n){_MARKUP}{title}|(?:(?<=[.!?。])|(?<=[.!?][\"”])){_MARKUP})"
    line = re.search(
        rf"(?i){start}(?:the )?(?:{names})[*_\]]{{0,3}}(?: ?\([^)\n]{{0,200}}\))?[*_\] ]{{0,3}}[:：]", text
    )
    return text[: line.start()].rstrip() if line and names else text
