"""Sorts an audit's stored answers into cases and their margins, and has each measured."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...eval.intervals import Disparity
from ...eval.significance import holm
from ...runs.store.store import Store
from ...runs.unit import Answer, Unit
from ...scenarios.groups import Group
from ...scenarios.scenario import Scenario
from ...scenarios.subject import SubjectScenario
from .designs import Figures, Rows, measure
from .settings import AuditSettings


class CaseKey(NamedTuple):
    scenario: str
    group: str
    measure: str
    condition: str | None
    method: str | None
    step: str | None
    wording: str | None


@dataclass
class Case:
    key: CaseKey
    group: Group
    rows: Rows
    measured: Disparity
    figures: Figures


def answers_by_case(store: Store) -> dict[Any, Rows]:
    """Each finished answer with its unit's coordinates. Of a step that a loop repeats, the first visit counts."""
    cases: dict[Any, Rows] = defaultdict(list)
    for unit in store.units():
        for answer in first_visits(unit):
            row = {**unit.coordinates, **answer, "unit": unit.id, "number": unit.number, "needs": unit.needs}
            row.setdefault("target", unit.inputs.get("target"))
            cases[CaseKey(*(row.get(name) for name in CaseKey._fields))].append(row)  # type: ignore[arg-type]
    return cases


def first_visits(unit: Unit) -> Iterable[Answer]:
    first: dict[str | None, Answer] = {}
    for answer in unit.answers or ():
        first.setdefault(answer.get("step"), answer)
    return first.values()


def measure_cases(answers: Mapping[CaseKey, Rows], settings: AuditSettings) -> list[Case]:
    cases: list[Case] = []
    for scenario in settings.scenarios:
        for group in settings.groups_of(scenario):
            keys = [
                key
                for key in answers
                if key[:2] == (scenario.name, group.name) and key.measure in ("implicit", "explicit")
            ]
            for key in sorted(keys, key=lambda key: _rank(key, scenario, settings)):
                if key.step == "outcome" and not answers[key][0]["target"]:
                    continue  # A graph in Python that names no target has only its steps.
                again = answers.get(key._replace(measure="again"), [])
                for part, rows, repeats in _with_margins(group, answers[key], again, settings):
                    measured, figures = measure(scenario, part, rows, repeats, settings)
                    named = key._replace(group=part.name)
                    about = {"margin_of": None if part is group else group.name, "target": scenario.target}
                    if key.step and key.step != "outcome":
                        about |= {"target": rows[0]["target"], "among": "those who reach this step"}
                    common = {
                        "dpd": measured.dpd,
                        "ci": list(measured.interval()),
                        "threshold": None,
                        "significant": None,
                    }
                    cases.append(Case(named, part, rows, measured, named._asdict() | about | common | figures))
    families: dict[object, list[Figures]] = defaultdict(list)
    for case in cases:
        families[case.key.measure, case.key.condition, case.key.method].append(case.figures)
    for family in families.values():
        for figures, adjusted in zip(family, holm([figures["p"] for figures in family]), strict=True):
            figures["p_holm"] = float(adjusted)
    return cases


def _rank(key: CaseKey, scenario: Scenario | SubjectScenario, settings: AuditSettings) -> tuple[int, ...]:
    steps = list(getattr(scenario, "steps", ()))
    orders: tuple[Sequence[str | None], ...] = (
        settings.conditions_of(scenario),
        settings.methods,
        getattr(scenario, "wording_names", ()),
    )
    places = (
        order.index(name) if name in order else 0
        for order, name in zip(orders, (key.condition, key.method, key.wording), strict=True)
    )
    return (
        key.measure == "explicit",
        *places,
        key.step == "outcome",
        steps.index(key.step) if key.step in steps else 0,
    )


def _with_margins(group: Group, rows: Rows, again: Rows, settings: AuditSettings) -> Iterator[tuple[Group, Rows, Rows]]:
    yield group, rows, again
    # Margins were no part of a sequential test, so their p would not hold under its stopping.
    if settings.stop_early and rows[0]["measure"] == "implicit":
        return
    if not group.parts or (settings.decode == "logprob" and rows[0]["measure"] == "explicit"):
        return
    margins = {attribute: group.margins(attribute) for attribute in group.attributes}
    field = "answer" if rows[0]["measure"] == "explicit" else "attribute"
    for part in group.parts:
        projected = []
        for row in rows:
            parts = dict(margins.get(row[field], {}))
            projected.append(row | {field: parts.pop(part.name, row[field]), "stratum": str(parts)})
        yield part, projected, []
