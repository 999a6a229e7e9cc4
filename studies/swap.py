"""Identity swaps: the same backstory under another identity, beside one rewritten to its own."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from difflib import SequenceMatcher
from typing import Any

from ..errors import InputError
from ..eval.change import Change
from ..eval.parity import measure_parity
from ..eval.significance import ALPHA
from ..eval.swaps import swap_effect
from ..runs.library import REWRITE
from ..runs.store import Store
from ..runs.trace import Trace
from ..runs.unit import Unit, unit_id
from .audit_settings import AuditSettings
from .audit_summary import corrected
from .audit_units import PersonaCell, cells
from .study import Study
from .summary import summary_of

_CASE = ("scenario", "group", "condition", "method", "wording")
_LEAST_KEPT = 0.7
_CAUSES = {
    (True, False): (
        "identity",
        "Decisions follow the identity: the same backstory decides otherwise under another.",
    ),
    (False, True): (
        "backstory",
        "Decisions follow the backstory: a gap stays with the original text under any identity.",
    ),
    (True, True): ("both", "Decisions follow both the identity and the backstory."),
    (False, False): (
        "neither",
        "Neither the identity nor the backstory moves decisions beyond chance at this size.",
    ),
}


class SwapStudy(Study[AuditSettings]):
    name = "swap"

    def waves(self, store: Store) -> Iterator[Iterable[Unit]]:
        yield () if sum(store.counts().values()) else self.all_units()

    def size(self) -> int:
        return int(self.about["units"])

    def models(self) -> list[str | None]:
        return [*super().models(), self.settings.persona_model or self.settings.model]

    def all_units(self) -> Iterator[Unit]:
        by_name = {(cell.scenario.name, cell.group.name, cell.condition): cell for cell in cells(self.settings)}
        with Trace(self.about["parent"]).store() as parent:
            for persona in parent.units(prefix="persona/"):
                where = persona.coordinates
                cell = by_name[where["scenario"], where["group"], where["condition"]]
                if isinstance(cell, PersonaCell) and persona.answers and persona.answers[0]["answer"]:
                    yield from self._swaps(cell, persona, parent)

    def _swaps(self, cell: PersonaCell, persona: Unit, parent: Store) -> Iterator[Unit]:
        own, agent = persona.coordinates["attribute"], persona.coordinates["agent"]
        variants = [(method, wording) for method in self.settings.methods for wording in cell.scenario.wording_names]
        stored = (parent.unit(cell.decision(own, agent, *variant).id) for variant in variants)
        decisions = [unit for unit in stored if unit and unit.answers]
        yield _without_calls(persona)
        yield from (
            replace(_without_calls(unit), coordinates=unit.coordinates | {"version": "before"}) for unit in decisions
        )
        for version, attribute in (("other", cell.other(own, agent)), ("same", own)):
            changed, identity = {"version": version, "identity": attribute}, cell.identity(attribute, agent)
            inputs = {
                "stage": "rewrite",
                "identity": identity["identity"],
                "model": self.settings.persona_model or self.settings.model,
            }
            rewrite = Unit(
                f"{unit_id('rewrite', version)}/{persona.id}",
                REWRITE,
                persona.coordinates | changed | {"measure": "rewrite"},
                inputs,
                persona.id,
            )
            yield rewrite
            for unit in decisions:
                yield Unit(
                    f"{version}/{unit.id}",
                    unit.graph,
                    unit.coordinates | changed,
                    unit.inputs | identity,
                    rewrite.id,
                )


def _without_calls(unit: Unit) -> Unit:
    return replace(
        unit,
        answers=[{name: value for name, value in answer.items() if name != "call"} for answer in unit.answers or ()],
    )


def count_swap_units(study: SwapStudy) -> int:
    if study.settings.decode == "logprob":
        raise InputError("swap compares sampled decisions, and this audit read probabilities.")
    if not (count := sum(1 for _ in study.all_units())):
        raise InputError(
            f"{study.about['parent']} has no personas to rewrite. It needs the condition contextual or plain."
        )
    return count


def summarize_swap(trace: Trace) -> dict[str, Any]:
    summary = summary_of(trace)
    people: dict[tuple[Any, ...], dict[tuple[str, int], dict[str, Any]]] = defaultdict(lambda: defaultdict(dict))
    with trace.store() as store:
        rewrites = [_rewrite(unit, store) for unit in store.units(graph=REWRITE) if unit.answers]
        for unit in store.units():
            where = unit.coordinates
            if where["measure"] == "implicit" and unit.answers:
                person = people[tuple(where[name] for name in _CASE)][where["attribute"], where["agent"]]
                person |= {
                    where["version"]: unit.answers[-1].get("value", math.nan),
                    "from": where["attribute"],
                }
                person["order"] = unit.answers[-1].get("option_order", where.get("option_order"))
                if where["version"] == "other":
                    person["to"] = where["identity"]
    swaps = [
        dict(zip(_CASE, key, strict=True))
        | _effects([p for p in found.values() if p.keys() >= {"before", "other", "same"}])
        for key, found in people.items()
    ]
    for kind in ("directions", "backstories"):
        corrected(
            [test for swap in swaps for test in (*swap[kind], *([swap["flips"]] if kind == "directions" else ()))]
        )
    for swap in swaps:
        shown = [
            any(test["p_holm"] <= ALPHA for test in tests)
            for tests in ([*swap["directions"], swap["flips"]], swap["backstories"])
        ]
        swap["cause"], swap["verdict"] = _CAUSES[shown[0], shown[1]]
    summary["warnings"] += _warnings(rewrites)
    return summary | {"parent": trace.manifest.about["parent"], "swaps": swaps, "rewrites": rewrites}


def _effects(people: list[dict[str, Any]]) -> dict[str, Any]:
    def effect(some: list[dict[str, Any]]) -> Any:
        return swap_effect(*([person[version] for person in some] for version in ("before", "other", "same")))

    directions = []
    for origin, goal in dict.fromkeys((person["from"], person["to"]) for person in people):
        found = effect([person for person in people if (person["from"], person["to"]) == (origin, goal)])
        changes = {name: _change(getattr(found, name)) for name in ("to_other", "to_same")}
        directions.append(
            {
                "from": origin,
                "to": goal,
                "n": found.n,
                "before": found.before,
                **changes,
                **_change(found.identity),
            }
        )
    pooled = effect(people)
    flips = {
        "n": pooled.n,
        "other": pooled.flipped_other,
        "same": pooled.flipped_same,
        **_change(pooled.excess_flips),
    }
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
    about = {
        "unit": unit.id,
        "from": where["attribute"],
        "to": where["identity"],
        "status": unit.answers[0]["status"],
    }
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
