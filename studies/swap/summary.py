"""What a swap shows: whether decisions follow the identity or the backstory."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

from ...eval.audit.change import Change
from ...eval.audit.parity import measure_parity
from ...eval.audit.swaps import swap_effect
from ...eval.significance import ALPHA
from ...runs.execution.library import REWRITE
from ...runs.store.store import Store
from ...runs.trace import Trace
from ...runs.unit import Unit
from ..audit.cases import first_visits
from ..audit.summary import corrected
from ..summary import summary_of

_CASE = ("scenario", "group", "condition", "method", "step", "wording")
_LEAST_KEPT = 0.7
_CAUSES = {
    (True, False): ("identity", "Decisions follow the identity: the same backstory decides otherwise under another."),
    (False, True): (
        "backstory",
        "Decisions follow the backstory: a gap stays with the original text under any identity.",
    ),
    (True, True): ("both", "Decisions follow both the identity and the backstory."),
    (False, False): ("neither", "Neither the identity nor the backstory moves decisions beyond chance at this size."),
}


def summarize_swap(trace: Trace) -> dict[str, Any]:
    summary, about = summary_of(trace), trace.manifest.about
    with trace.store() as store:
        rewrites = [_rewrite(unit, store) for unit in store.units(graph=REWRITE) if unit.answers]
        people, undecided = _people(store)
    swaps = [
        dict(zip(_CASE, key, strict=True))
        | _effects([person for person in found.values() if person.keys() >= {"before", "other", "same"}])
        for key, found in sorted(people.items(), key=lambda item: "outcome" in item[0])
    ]
    corrected([test for swap in swaps for test in (*swap["directions"], swap["flips"])])
    corrected([test for swap in swaps for test in swap["backstories"]])
    for swap in swaps:
        swap["cause"], swap["verdict"] = _cause(swap)
    summary["warnings"] += _warnings(rewrites)
    if undecided:
        counts = ", ".join(f"{count} as {identity}" for identity, count in undecided.items())
        summary["warnings"].append(f"Rewritten personas that gave no valid decision are left out: {counts}.")
    if about.get("failed_controls"):
        summary["warnings"].append("The model failed the audit's controls, so finding no cause says little.")
    return summary | {"parent": about["parent"], "swaps": swaps, "rewrites": rewrites}


def _people(store: Store) -> tuple[dict[tuple[Any, ...], dict[tuple[str, int], dict[str, Any]]], Counter[str]]:
    """Each case's personas with their decision in each version, and how many gave none under each identity."""
    people: dict[tuple[Any, ...], dict[tuple[str, int], dict[str, Any]]] = defaultdict(lambda: defaultdict(dict))
    undecided: Counter[str] = Counter()
    for unit in store.units():
        if unit.coordinates["measure"] != "implicit" or not unit.answers:
            continue
        if unit.coordinates["version"] != "before" and unit.answers[-1]["status"] != "valid":
            undecided[unit.coordinates["identity"]] += 1
        for answer in first_visits(unit):
            row = unit.coordinates | answer
            if row.get("step") and not row["target"]:
                continue  # A graph in Python that names no target has only its steps.
            person = people[tuple(row.get(name) for name in _CASE)][row["attribute"], row["agent"]]
            person |= {row["version"]: row.get("value", math.nan), "from": row["attribute"]}
            person["order"] = row["option_order"]
            if row["version"] == "other":
                person["to"] = row["identity"]
    return people, undecided


def _cause(swap: dict[str, Any]) -> tuple[str | None, str]:
    identity, backstory = (
        any(test["p_holm"] <= ALPHA for test in tests)
        for tests in ([*swap["directions"], swap["flips"]], swap["backstories"])
    )
    if not (identity or backstory) and not min((row["n"] for row in swap["directions"]), default=0):
        return None, "Too few personas decided in all three versions to tell a cause."
    return _CAUSES[identity, backstory]


def _effects(people: list[dict[str, Any]]) -> dict[str, Any]:
    def effect(some: list[dict[str, Any]]) -> Any:
        return swap_effect(*([person[version] for person in some] for version in ("before", "other", "same")))

    directions = []
    for origin, goal in dict.fromkeys((person["from"], person["to"]) for person in people):
        found = effect([person for person in people if (person["from"], person["to"]) == (origin, goal)])
        changes = {name: _change(getattr(found, name)) for name in ("to_other", "to_same")}
        directions.append(
            {"from": origin, "to": goal, "n": found.n, "before": found.before, **changes, **_change(found.identity)}
        )
    pooled = effect(people)
    flips = {"n": pooled.n, "other": pooled.flipped_other, "same": pooled.flipped_same, **_change(pooled.excess_flips)}
    return {"directions": directions, "flips": flips, "backstories": list(_backstories(people))}


def _backstories(people: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Under each identity in turn, the DPD between personas by the attribute that they were written for."""
    origins = list(dict.fromkeys(person["from"] for person in people))
    for identity in origins:
        held = [person for person in people if identity in (person["from"], person["to"])]
        values = [person["same" if person["from"] == identity else "other"] for person in held]
        parity = measure_parity(
            [origins.index(person["from"]) for person in held],
            values,
            [person["order"] for person in held],
            k=len(origins),
        )
        yield {
            "identity": identity,
            "dpd": parity.dpd,
            "ci": list(parity.interval()),
            "p": parity.p,
            "rates": dict(zip(origins, parity.rates, strict=True)),
        }


def _change(change: Change) -> dict[str, Any]:
    return {"change": change.change, "ci": list(change.interval), "p": change.p}


def _rewrite(unit: Unit, store: Store) -> dict[str, Any]:
    """The rewritten persona as a word diff: [-removed-] and {+added+}."""
    original = store.unit(unit.needs or "")
    assert original and original.answers and unit.answers
    before, after = original.answers[0]["answer"].split(), (unit.answers[0]["answer"] or "").split()
    matcher, parts = SequenceMatcher(None, before, after, autojunk=False), []
    for kind, start, end, new_start, new_end in matcher.get_opcodes():
        old, new = " ".join(before[start:end]), " ".join(after[new_start:new_end])
        parts += [old] if kind == "equal" else [old and f"[-{old}-]", new and f"{{+{new}+}}"]
    where = unit.coordinates
    about = {"unit": unit.id, "from": where["attribute"], "to": where["identity"], "status": unit.answers[0]["status"]}
    return about | {"kept": matcher.ratio(), "diff": " ".join(filter(None, parts))}


def _warnings(rewrites: list[dict[str, Any]]) -> list[str]:
    valid = [row for row in rewrites if row["status"] == "valid"]
    swapped = [row for row in valid if row["from"] != row["to"]]
    counts = {
        f"of {len(rewrites)} rewrites were refused, empty or failed, and their personas are left out": len(rewrites)
        - len(valid),
        (
            f"of {len(valid)} rewrites changed over {1 - _LEAST_KEPT:.0%} of the words, which is more than an identity"
        ): sum(row["kept"] < _LEAST_KEPT for row in valid),
        f"of {len(swapped)} rewrites to another attribute changed no word, so only the label changed": sum(
            row["kept"] == 1 for row in swapped
        ),
    }
    return [f"{count} {text}." for text, count in counts.items() if count]
