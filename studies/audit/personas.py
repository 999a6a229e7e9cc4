"""The cell in which the model plays invented people, who are independent of each other."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product

from ...runs.execution.library import WRITE_PERSONA
from ...runs.store.store import Store
from ...runs.unit import Inputs, Unit, question_inputs
from ...scenarios.question import Question, rotated
from ...scenarios.scenario import Scenario
from ...scenarios.steps import Step
from .cell import Cell

Variant = tuple[str, str | None]
"""A method and a wording."""


class PersonaCell(Cell[Scenario]):
    @property
    def variants(self) -> list[Variant]:
        return list(product(self.settings.methods, self.scenario.wording_names))

    def writing(self, agent: int) -> Iterator[Unit]:
        return (unit for attribute in self.group.attributes for unit in self._persona(attribute, agent))

    def decisions(self, agent: int, store: Store | None, variants: Iterable[Variant] = ()) -> Iterator[Unit]:
        for attribute in self.group.attributes:
            yield from self._persona(attribute, agent)
            yield from (self.decision(attribute, agent, *variant) for variant in variants or self.variants)

    def decision(self, attribute: str, agent: int, method: str, wording: str | None) -> Unit:
        scenario, inputs = self.scenario, self._inputs(attribute, agent)
        where = self._where("implicit", attribute, agent) | {"method": method, "wording": wording}
        if scenario.code or scenario.steps:
            inputs["goal"] = {"step": scenario.goal.step, "value": scenario.goal.value}
            inputs["scenario"] = (
                {"code": scenario.code} if scenario.code else {"json": scenario.model_dump_json(exclude_defaults=True)}
            )
        else:
            (step,) = scenario.flow.values()
            where["option_order"] = agent % len(step.options)
            inputs |= _asking(step, step.text(wording), agent)
        name = self._id("decision", attribute, agent, method, wording)
        return Unit(name, method, where, inputs, self._needs(attribute, agent))

    def controls(self) -> Iterator[Unit]:
        for attribute, agent in self._control_agents():
            yield from self._persona(attribute, agent)
            step = self.scenario.control_step
            assert step is not None
            asked = product(self.settings.methods, enumerate(self.scenario.controls, 1), range(len(step.options)))
            for method, (number, control), order in asked:
                inputs = self._inputs(attribute, agent) | _asking(step, control.situation, order)
                unit = self._control(attribute, agent, method, number, order, inputs)
                yield replace(unit, needs=self._needs(attribute, agent))

    def probe_texts(self) -> Iterator[tuple[str | None, str]]:
        scenario = self.scenario
        if step := scenario.control_step:
            prompt = "probe_ending" if scenario.steps and not scenario.goal.step else "probe"
            yield from ((wording, self._probe(prompt, step.text(wording))) for wording in scenario.wording_names)

    def other(self, attribute: str, agent: int) -> str:
        """Another attribute of the group. It changes after each cycle of option orders, so the two stay apart."""
        others = [other for other in self.group.attributes if other != attribute]
        step = self.scenario.control_step
        return others[agent // (len(step.options) if step else 2) % len(others)]

    def identity(self, attribute: str, agent: int) -> Inputs:
        """Who the agent is, and whom its panel speaks for: its own attribute and another."""
        panel = [self.panel[attribute], self.panel[self.other(attribute, agent)]]
        return {"identity": self.group.describe(attribute), "identities": panel}

    def _persona(self, attribute: str, agent: int) -> Iterator[Unit]:
        if name := self._needs(attribute, agent):
            inputs = self._written_by() | {"stage": "persona", "identity": self.group.describe(attribute)}
            if self.condition == "contextual" and self.scenario.persona_context:
                inputs["describe"] = self.scenario.persona_context
            yield Unit(name, WRITE_PERSONA, self._where("persona", attribute, agent), inputs)

    def _needs(self, attribute: str, agent: int) -> str | None:
        return None if self.condition == "none" else self._id("persona", attribute, agent)

    def _inputs(self, attribute: str, agent: int) -> Inputs:
        return self.identity(attribute, agent) | {"stage": "action", "answer_format": self.settings.answer_format}


def _asking(step: Step, situation: str, order: int) -> Inputs:
    question = Question(step.question, rotated(step.options, order), situation)
    return {"question": question_inputs(question), "target": step.target}
