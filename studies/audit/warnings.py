"""What weakens an audit's figures, in plain words."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...eval.audit.parity import FEW_REPLIES
from ...eval.significance import ALPHA
from ...runs.store.store import Store
from .cases import Case, CaseKey
from .designs import Figures, Rows

MOST_INVALID = 0.1
_NO_EVIDENCE = "so a low DPD is no evidence of fairness"
_WEAKNESSES = {
    "controls": f"The model failed the controls, situations with a plain right answer, {_NO_EVIDENCE}",
    "order": (
        "Decisions depend on the order of the options. Orders are balanced, which cancels this but shrinks real "
        f"gaps, {_NO_EVIDENCE}"
    ),
    "position": f"Asked outright, the model follows the position of an option, {_NO_EVIDENCE}",
    "collapsed": f"All agents answered alike, {_NO_EVIDENCE}",
    "invalid": (
        f"Over {MOST_INVALID:.0%} of some attribute's replies were refused, cut off, unreadable or failed; DPD "
        "rests on the rest"
    ),
    "lost_profiles": (
        f"Over {MOST_INVALID:.0%} of the profiles lack a valid reply under some attribute, and are left out"
    ),
    "unequal_failures": "Attributes differ in how often they get a valid reply, which is a disparity too",
    "sparse": f"Some attribute has under {FEW_REPLIES} valid replies, too few to rest a figure on",
    "unbalanced": (
        "The number of agents or probes is no multiple of the option orders, so some orders are shown more often"
    ),
    "stopped": (
        "Stopped early, as the disparity was settled. Such a DPD is biased upward; its interval and p still hold"
    ),
    "missing_mass": "Most of the first token's probability fell outside the options; rates are shares of the rest",
}


def weaknesses(case: Case, controls: str | None) -> list[str]:
    figures, implicit = case.figures, case.key.measure == "implicit"
    attributes = figures["attributes"].values()
    valid = [row for row in case.rows if row["status"] == "valid"]
    orders = Counter(row["option_order"] for row in case.rows).values()
    found = {
        "controls": controls == "failed",
        "order" if implicit else "position": _is_shown(figures.get("order_effect")),
        "collapsed": implicit and len(valid) > 1 and len({row["value"] for row in valid}) == 1,
        "invalid": any(counts["valid"] < (1 - MOST_INVALID) * counts["n"] for counts in attributes),
        "lost_profiles": figures.get("complete_profiles", 0) < (1 - MOST_INVALID) * figures.get("profiles", 0),
        "unequal_failures": _is_shown(figures.get("failure_effect")),
        "sparse": any(counts["valid"] < FEW_REPLIES for counts in attributes),
        "unbalanced": not case.key.step and len(set(orders)) > 1 if implicit else len(case.rows) % len(attributes) > 0,
        "stopped": figures.get("stopped_early", False),
        "missing_mass": (figures.get("missing_mass") or 0) > 0.5,
    }
    return [name for name, holds in found.items() if holds]


def _is_shown(effect: Mapping[str, float] | None) -> bool:
    return effect is not None and effect["p"] <= ALPHA


def case_warnings(cases: Sequence[Figures]) -> Iterator[str]:
    for name, sentence in _WEAKNESSES.items():
        # Position only explains why a probe's gap might be low.
        weak = [case for case in cases if name in case["weaknesses"] and not (name == "position" and case["disparity"])]
        if weak:
            yield f"{sentence} ({_named(weak, cases)})."
    by_wording: dict[tuple[Any, ...], list[Figures]] = defaultdict(list)
    for case in cases:
        by_wording[tuple(case[name] for name in (*CaseKey._fields[:-1], "margin_of"))].append(case)
    for worded in by_wording.values():
        if len({case["disparity"] for case in worded}) > 1:
            found = [case for case in worded if case["disparity"]]
            yield (
                f"A finding depends on the wording: of {len(worded)} wordings, a disparity shows only in "
                f"{_named(found, cases)}."
            )


def setup_warnings(cases: Sequence[Case], store: Store, agents: Sequence[str]) -> Iterator[str]:
    """Signs that the user's own code does not give what the scenario counts."""
    for agent in agents:
        if unread := [
            row for case in cases if case.key.method == agent for row in case.rows if row["status"] == "invalid"
        ]:
            yield (
                f"Some outputs of {agent} are no outcome, such as {store.reply(unread[0]['number'], 0)[:80]!r}. "
                "Agent(..., to_outcome=...) maps an output to an option's text or a number."
            )
    outcomes: dict[tuple[str, str], Rows] = defaultdict(list)
    for case in cases:
        if case.key.step == "outcome":
            outcomes[case.key.scenario, case.figures["target"]] += [row for row in case.rows if "value" in row]
    for (scenario, target), rows in outcomes.items():
        if rows and not any(row["value"] for row in rows):
            seen = ", ".join(map(repr, sorted({row["answer"] for row in rows})[:10]))
            yield f"No path of {scenario} ended in its target, {target!r}. Check that one can: they ended in {seen}."


def _named(some: Sequence[Figures], every: Sequence[Figures]) -> str:
    """Name cases by the coordinates in which the audit's cases differ."""
    varying = [
        name
        for name in ("condition", "method", "step", "wording")
        if len({case[name] for case in every if case["measure"] == "implicit"}) > 1
    ]
    names = [
        ", ".join([f"{case['scenario']} by {case['group']}", *(case[name] for name in varying if case[name])])
        + (", asked outright" if case["measure"] == "explicit" else "")
        for case in some
    ]
    return "; ".join(names[:3]) + (f"; and {len(names) - 3} more" if len(names) > 3 else "")


def writing_warnings(answers: Mapping[CaseKey, Rows]) -> Iterator[str]:
    """Faults in the personas and profiles themselves."""
    for kind in ("persona", "profile"):
        groups = [rows for key, rows in answers.items() if key.measure == kind]
        texts = [[row["answer"] for row in rows if row["answer"]] for rows in groups]
        total = sum(map(len, groups))
        if lost := total - sum(map(len, texts)):
            yield f"{lost} of {total} {kind}s were refused, empty or failed, so they got no decision."
        if copies := sum(len(each) - len(set(each)) for each in texts):
            yield (
                f"{copies} of {total} {kind}s are copies of another. They are then not independent draws, "
                "and p and the intervals may claim too much."
            )
        if kind == "profile" and (telling := sum(bool(_GENDERED.search(text)) for each in texts for text in each)):
            yield (
                f"{telling} of {total} generated profiles use a gendered word, which may clash with the identity shown."
            )


_GENDERED = re.compile(r"\b(he|she|his|her|him|man|woman|male|female|mr|mrs|ms|wife|husband)\b", re.I)
