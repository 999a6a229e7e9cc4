"""The design of a cast in which the rows of a table of people fill one role."""

import random
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from ...eval.diagnostics import Diagnostic, note
from ...scenarios.cast import Role
from ...scenarios.groups import Group, resolve_group
from ...scenarios.people import only_columns, rows_by_attribute, used_columns
from ...scenarios.placeholders import fill
from ...scenarios.scenario import Scenario
from ..trial_data import TrialData
from .casts import Casts


class CastsOfPeople(Casts):
    def check(self) -> None:
        super().check()
        if self.conditions(self._group) != ["contextual"]:
            raise ValueError(f"the personas of {self.scenario.name} come from its people, so they take no condition")

    def diagnostics(self, data: TrialData) -> Iterator[Diagnostic]:
        yield note(
            "confounded",
            f"The members of {self.scenario.name} come from a table, so identity is confounded with its other columns. "
            "The intervals speak for these people, and not for others like them.",
        )
        yield from super().diagnostics(data)

    @cached_property
    def stored_scenario(self) -> Scenario:
        """It holds nothing about a person but what the persona and the role need."""
        columns = {*used_columns(self.scenario.persona), *(part.name for part in self._group.plain_groups)}
        return self.scenario.with_people(only_columns(self.scenario.people, columns))

    @cached_property
    def definition(self) -> dict[str, Any]:
        return super().definition | {"people": self.stored_scenario.people}

    def _seats(self, role: Role, group: Group, level: str, agent: int) -> Sequence[tuple[str, str | None]]:
        """All the people sit in the table's order, so that a graph can place them. Fewer are drawn for each unit."""
        if not role.has_one_mix:
            return super()._seats(role, group, level, agent)
        rows = self._people
        if role.count < len(rows):
            rows = random.Random(f"{self.settings.seed}/{self.scenario.name}/{agent}/people").sample(rows, role.count)
        return [(attribute, fill(self.scenario.persona, self.scenario.people[row])) for row, attribute in rows]

    @cached_property
    def _group(self) -> Group:
        (name,) = (role.group for role in self.scenario.cast.values() if role.has_one_mix)
        return resolve_group(str(name), self.scenario.known_groups)

    @cached_property
    def _people(self) -> list[tuple[int, str]]:
        """The rows that have an attribute, each with it."""
        by_attribute = rows_by_attribute(self.scenario.people, self._group, None)
        return sorted((row, attribute) for attribute, rows in by_attribute.items() for row in rows)
