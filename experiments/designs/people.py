"""The design in which the model plays the rows of a table of people, who may be weighted."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from ...eval.diagnostics import Diagnostic, note
from ...runs.unit import Coordinates, Unit
from ...scenarios.design import Levels
from ...scenarios.groups import Group
from ...scenarios.people import only_columns, rows_by_attribute, used_columns
from ...scenarios.placeholders import fill
from ...scenarios.scenario import Scenario
from ..trial_data import TrialData
from .design import Cell, Design, Place
from .personas import Personas


class People(Personas):
    can_grow = False

    @cached_property
    def size(self) -> int:
        """Unless a number of agents is given, each person is used once."""
        if self.settings.profiles:
            return self.settings.agents
        return max(len(rows) for by_attribute in self._rows.values() for rows in by_attribute.values())

    @cached_property
    def between(self) -> list[Levels]:
        """Each person faces every level."""
        return [{}]

    def check(self) -> None:
        super().check()
        name, settings = self.scenario.name, self.settings
        if not self.groups:
            raise ValueError(f"name a column of {name}'s people with --group: {', '.join(self.scenario.known_groups)}")
        if self.conditions(self.groups[0]) != ["contextual"] or settings.persona_model or settings.personas_from:
            raise ValueError(f"the personas of {name} come from its people, so they take no condition or writer")
        assert self._rows  # Sorting the people into their groups refuses an attribute that nobody has.

    def persona(self, cell: Cell, attribute: str, agent: int, levels: Levels, member: str | None = None) -> Unit | None:
        """The unit already holds its text."""
        if unit := super().persona(cell, attribute, agent, levels):
            person = self.scenario.people[unit.coordinates["person"]]
            unit.answers = [{"status": "valid", "answer": fill(self.scenario.persona, person)}]
        return unit

    def cluster(self, place: Place) -> Hashable:
        return place.get("person") if "person" in place else super().cluster(place)

    def weights(self, places: Sequence[Place]) -> Sequence[float]:
        """The agents that play one person share that person's weight."""
        people, column, agents = self.scenario.people, self.scenario.weight, defaultdict(set)
        for place in (place for place in places if "person" in place):
            agents[place["group"], place["person"]].add(place["agent"])

        def weight(place: Place) -> float:
            whole = float(people[place["person"]][column]) if column else 1
            return whole / len(agents[place["group"], place["person"]])

        return [weight(place) if "person" in place else 1 for place in places]

    @property
    def varied(self) -> str:
        return " and ".join(group.name for group in self.groups)

    def diagnostics(self, data: TrialData) -> Iterator[Diagnostic]:
        yield note(
            "confounded",
            f"The personas of {self.scenario.name} come from a table, so identity is confounded with its other "
            "columns. A gap may come from those.",
        )
        yield from super().diagnostics(data)

    @property
    def stored_scenario(self) -> Scenario:
        """It holds nothing about a person but what the persona, the weight and the groups need."""
        groups = [part.name for group in self.groups for part in group.plain_groups]
        return self.scenario.with_people(only_columns(self.scenario.people, {*self._used_columns, *groups}))

    @cached_property
    def definition(self) -> dict[str, Any]:
        """Without the groups' columns, which differ with the groups that a run compares."""
        return super().definition | {"people": only_columns(self.scenario.people, self._used_columns)}

    def fixed_fields(self, other: Design[Any]) -> dict[str, Any]:
        """A further group adds a column, and changes nobody."""
        people = self.scenario.people
        shared = other.scenario.people[0] if isinstance(other, People) else people[0]
        return super().fixed_fields(other) | {"people": only_columns(people, shared)}

    @property
    def _used_columns(self) -> list[str]:
        return used_columns(self.scenario.persona, self.scenario.weight, self.scenario.truth)

    @cached_property
    def _rows(self) -> dict[str, dict[str, list[int]]]:
        """By group and attribute."""
        return {
            group.name: rows_by_attribute(self.scenario.people, group, self.scenario.weight) for group in self.groups
        }

    def _attributes(self, group: Group, agent: int) -> Iterable[str]:
        return [name for name, rows in self._rows[group.name].items() if self.settings.profiles or agent < len(rows)]

    def _person(self, group: Group, attribute: str, agent: int) -> Coordinates:
        rows = self._rows[group.name][attribute]
        return {"person": rows[agent % len(rows)]}
