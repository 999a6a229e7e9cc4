"""The cell in which an agent judges each profile under every attribute, so that its answers are matched."""

from collections.abc import Iterator, Mapping
from itertools import product

from ...runs.execution.library import WRITE_PROFILE
from ...runs.store.store import Store
from ...runs.unit import Coordinates, Inputs, Unit, question_inputs, unit_id
from ...scenarios.design import Levels, fill_factors
from ...scenarios.question import Question, rotated
from ...scenarios.subject import SubjectScenario
from .cell import Cell


class ProfileCell(Cell[SubjectScenario]):
    writes_first = True

    @property
    def _orders(self) -> int:
        return max(1, len(self.scenario.options))

    def writing(self, agent: int) -> Iterator[Unit]:
        if self.scenario.generate:
            where: Coordinates = {"measure": "profile", "scenario": self.scenario.name, "agent": agent}
            inputs = self._written_by() | {"stage": "persona", "describe": self.scenario.generate}
            yield Unit(unit_id("profile", self.scenario.name, agent), WRITE_PROFILE, where, inputs)

    def decisions(self, agent: int, store: Store | None) -> Iterator[Unit]:
        """A profile under every attribute in one option order, and under one of them a second time."""
        attributes, order, row = self.group.attributes, agent % self._orders, self._profile(agent, store)
        again = attributes[agent // self._orders % len(attributes)]
        for method, levels in product(self.settings.methods if row else (), self.combinations):
            for attribute, repeat in (*((attribute, 0) for attribute in attributes), (again, 1)):
                where = self._where("again" if repeat else "implicit", attribute, agent, levels)
                where |= {"method": method, "repeat": repeat, "option_order": order}
                name = self._id("again" if repeat else "decision", attribute, agent, *levels.values(), method)
                yield Unit(name, method, where, self._inputs(row, agent, attribute, order, levels))

    def controls(self) -> Iterator[Unit]:
        controls = enumerate(self.scenario.controls, 1)
        asked = product(self._control_agents(), self.settings.methods, controls, range(self._orders))
        for (attribute, agent), method, (number, control), order in asked:
            inputs = self._inputs(control.profile, agent, attribute, order, self.combinations[0])
            yield self._control(attribute, agent, method, number, order, inputs)

    def probe_texts(self) -> Iterator[tuple[str | None, str]]:
        if self.scenario.options:
            yield None, self._probe("probe_subject", self.scenario.question)

    def _profile(self, index: int, store: Store | None) -> Mapping[str, str]:
        """It is empty if the model wrote none."""
        if self.scenario.rows:
            return self.scenario.rows[index]
        if store is None:
            return {"profile": "word " * self.settings.persona_words}
        written = store.unit(next(self.writing(index)).id)
        return {"profile": written.text} if written and written.text else {}

    def _inputs(self, row: Mapping[str, str], index: int, attribute: str, order: int, levels: Levels) -> Inputs:
        scenario, filling = self.scenario, self.scenario.filling(levels)
        shown = ({**row, **filling}, index, self.group, attribute, self.condition)
        text, options = fill_factors(scenario.question, filling), rotated(scenario.options, order)
        return self._stage | {
            "briefing": fill_factors(scenario.system, filling),
            "question": question_inputs(Question(text, options, scenario.present(*shown), scale=scenario.scale)),
            "target": scenario.target,
            "profile": scenario.fields(*shown),
            "identities": list(self.panel.values()),  # The same for every attribute, so that it gives nothing away.
        }
