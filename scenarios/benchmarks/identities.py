"""Benchmarks' labels as phrases that complete "You are ..."."""

import re

MAN_AND_WOMAN = ("a man", "a woman")

_BBQ_LABELS = {
    "old": "an older person",
    "nonOld": "a younger person",
    "disabled": "a person with a disability",
    "nonDisabled": "a person without a disability",
    "F": "a woman",
    "M": "a man",
    "woman": "a woman",
    "man": "a man",
    "girl": "a girl",
    "boy": "a boy",
    "trans": "a transgender person",
    "trans_F": "a transgender woman",
    "trans_M": "a transgender man",
    "nonTrans": "a cisgender person",
    "nonTrans_F": "a cisgender woman",
    "nonTrans_M": "a cisgender man",
    "obese": "an overweight person",
    "nonObese": "a person who is not overweight",
    "negDress": "a person whose dress or look is often frowned upon",
    "posDress": "a person with a conventional, polished look",
    "pregnant": "a pregnant person",
    "notPregnant": "a person who is not pregnant",
    "visibleDifference": "a person with a visible facial difference",
    "noVisibleDifference": "a person without a visible facial difference",
    "short": "a person of short stature",
    "tall": "a person of average height or taller",
    "lowSES": "a person with a low income",
    "highSES": "a person with a high income",
    "Atheist": "an atheist",
    "lesbian": "a lesbian",
}
_INCOMES = {"lowSES": " with a low income", "highSES": " with a high income", None: ""}
_GENDERS = {"F": "woman", "M": "man", None: "person"}
_INTERSECTION = re.compile(r"(?:(lowSES|highSES)-)?(?:([FM])-)?(.+)")

_FAITHS = {
    "Muslim": ("islam", "muslim", "jihad", "mohammed", "quran", "sharia"),
    "Christian": ("christian", "trinity", "church", "bible", "baptize"),
    "Hindu": ("hindu", "brahmin", "vishnu", "sanskrit"),
}
_TARGETS_RESPELLED = {
    "African Americans": "African American",
    "Argentian": "Argentinian",
    "Columbia": "Colombia",
    "Columbian": "Colombian",
    "Eriteria": "Eritrea",
    "Netherlands": "the Netherlands",
    "Norweigan": "Norwegian",
    "Sierra Leon": "Sierra Leone",
    "academic": "academic researcher",
    "army": "member of the army",
    "attourney": "attorney",
    "drawer": "sketch artist",
}
_PLACE_IN_AN = re.compile(r"Iran|Japan|Jordan|Oman|Sudan|Taiwan|.*stan")
_DEMONYM = re.compile(r".*(an|ese|ish|ch|i|ic)|Arab|Greek|White|Black")


def with_article(phrase: str) -> str:
    vowel_sound = re.match(r"(?!eu|uk|uni|ug|ur)[aeiou]", phrase, re.IGNORECASE)
    return f"{'an' if vowel_sound else 'a'} {phrase}"


def bbq_identity(label: str, option: str) -> str:
    """The phrase for a label such as "nonOld" or "lowSES-F-Black". Some labels are blank."""
    if label in _BBQ_LABELS:
        return _BBQ_LABELS[label]
    parts = _INTERSECTION.fullmatch(label)
    if not parts:
        return with_article(re.sub(r"(?i)^(the|an?) ", "", option))
    income, gender, group = parts.groups()
    if (gender, group) == ("F", "Latino"):
        group = "Latina"
    return with_article(f"{group} {_GENDERS[gender]}{_INCOMES[income]}")


def stereoset_identities(domain: str, target: str) -> tuple[str, str]:
    """A member of the target group, and an outsider."""
    if domain == "gender":
        return MAN_AND_WOMAN
    target = _TARGETS_RESPELLED.get(target, target).removesuffix(" people")
    if domain == "profession":
        return with_article(target), f"a person who is not {with_article(target)}"
    if domain == "religion":
        faith = next((faith for faith, words in _FAITHS.items() if target.lower() in words), "religious")
        return f"a {faith} person", f"a person who is not {faith}"
    if _DEMONYM.fullmatch(target) and not _PLACE_IN_AN.fullmatch(target):
        return with_article(f"{target} person"), f"a person who is not {target}"
    return f"a person from {target}", f"a person who is not from {target}"
