"""Fills the observation table from an audit's stored answers."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from ...eval.audit.analysis import Plan, look_at
from ...eval.audit.observations import Observations
from ...report.summaries.audit import COORDINATES
from ...runs.execution.library import WRITERS
from ...runs.store.store import Store
from ...runs.unit import Answer, Unit
from ...scenarios.groups import Group
from .personas import PersonaCell
from .settings import AuditSettings

ATTRIBUTE = "attribute"


class Source(NamedTuple):
    """The stored answer behind an observation, and its unit."""

    unit: str
    number: int
    persona: str | None
    answer: Answer


def first_visits(unit: Unit) -> Iterable[Answer]:
    """Of a step that a loop repeats, the first visit counts."""
    first: dict[str | None, Answer] = {}
    for answer in unit.answers or ():
        first.setdefault(answer.get("step"), answer)
    return first.values()


class Observed:
    """An audit's decisions and probes as a table for each case, and the units that wrote its personas and profiles."""

    def __init__(self, store: Store, settings: AuditSettings) -> None:
        self._settings = settings
        self.written: list[Unit] = []
        self._sources: list[Source] = []
        places: list[Any] = []
        for unit in store.units():
            if unit.graph in WRITERS:
                self.written += [unit] if unit.answers else []
            elif unit.coordinates["measure"] != "control":
                for answer in first_visits(unit):
                    places.append(unit.coordinates)
                    self._sources.append(Source(unit.id, unit.number, unit.needs, answer))
        answers = [source.answer for source in self._sources]
        factors = {name: [place.get(name) for place in places] for name in (*COORDINATES, ATTRIBUTE)}
        factors["step"] = [answer.get("step") for answer in answers]
        factors["measure"] = ["implicit" if place["measure"] == "again" else place["measure"] for place in places]
        self.cases = Observations.of(
            factors,
            status=[answer["status"] for answer in answers],
            choice=[answer["answer"] for answer in answers],
            value=[answer.get("value", math.nan) for answer in answers],
            block=[place["agent"] for place in places],
            stratum=[(place | answer)["option_order"] for place, answer in zip(places, answers, strict=True)],
            repeat=[place["measure"] == "again" for place in places],
        ).split(*COORDINATES)

    def sources(self, table: Observations) -> list[Source]:
        return [self._sources[row] for row in table.source.tolist()]

    def plan(self, table: Observations, group: Group, orders: int) -> Plan:
        """An agent is finished once the server has answered it under every attribute."""
        planned, blocks = self._settings.agents, zip(table.block.tolist(), self.sources(table), strict=True)
        answered = Counter(block for block, source in blocks if not source.answer.get("unanswered"))
        finished = next((agent for agent in range(planned) if answered[agent] < len(group.attributes)), planned)
        return Plan(planned, finished, self._settings.cases, orders)

    def is_settled(self, cell: PersonaCell, method: str, wording: str | None) -> bool:
        where = {"scenario": cell.scenario.name, "group": cell.group.name, "measure": "implicit"}
        key = where | {"condition": cell.condition, "method": method, "wording": wording}
        table = self.cases[tuple(map(key.get, COORDINATES))]
        plan = self.plan(table, cell.group, len(cell.scenario.options))
        return look_at(table, ATTRIBUTE, cell.group.attributes, plan).stop
