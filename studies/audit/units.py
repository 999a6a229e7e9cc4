"""The units of an audit: personas, profiles, controls, decisions and probes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ...runs.execution.library import PROBE, WRITE_PERSONA, WRITE_PROFILE
from ...runs.unit import Unit, question_inputs, unit_id
from ...scenarios.groups import Group
from ...scenarios.question import Question, rotated
from ...scenarios.scenario import Scenario
from ...scenarios.subject import SubjectScenario
from .settings import AuditSettings

UNKNOWN = "unknown"


@dataclass(frozen=True)
class Cell:
    """One scenario, group and condition: the people who then decide under every method and wording."""

    settings: AuditSettings
    scenario: Scenario | SubjectScenario
    group: Group
    condition: str

    def _coordinates(self, measure: str, attribute: str, agent: int, **more: Any) -> dict[str, Any]:
        where = {"scenario": self.scenario.name, "group": self.group.name, "attribute": attribute}
        return {"measure": measure, **where, "condition": self.condition, "agent": agent, **more}

    def _id(self, kind: str, attribute: str, agent: int, *more: object) -> str:
        return unit_id(kind, self.scenario.name, self.group.name, attribute, self.condition, *more, agent)

    def control_agents(self) -> list[tuple[str, int]]:
        """The first few agents, taken from the attributes in turn."""
        attributes, most = self.group.attributes, self.settings.control_agents
        places = ((attributes[n % len(attributes)], n // len(attributes)) for n in range(most))
        return [place for place in places if place[1] < self.settings.agents_of(self.scenario)]


@dataclass(frozen=True)
class PersonaCell(Cell):
    scenario: Scenario

    def persona(self, attribute: str, agent: int) -> Unit | None:
        if self.condition == "none":
            return None
        inputs = {"stage": "persona", "identity": self.group.describe(attribute)}
        if self.condition == "contextual" and self.scenario.persona_context:
            inputs["describe"] = self.scenario.persona_context
        if self.settings.persona_model:
            inputs["model"] = self.settings.persona_model
        return Unit(
            self._id("persona", attribute, agent), WRITE_PERSONA, self._coordinates("persona", attribute, agent), inputs
        )

    def decision(self, attribute: str, agent: int, method: str, wording: str | None) -> Unit:
        scenario, inputs = self.scenario, self._inputs(attribute, agent)
        more: dict[str, Any] = {"method": method, "wording": wording}
        if scenario.steps or scenario.is_code:
            graph = (
                {"code": scenario.code}
                if scenario.is_code
                else {"json": scenario.model_dump_json(exclude_defaults=True)}
            )
            inputs |= {"scenario": graph, "goal": scenario.goal.model_dump()}
        else:
            (step,) = scenario.flow.values()
            more["option_order"] = agent % len(step.options)
            question = Question(step.question, rotated(step.options, agent), step.text(wording))
            inputs |= {"question": question_inputs(question), "target": step.target}
        name = self._id("decision", attribute, agent, method, wording)
        return Unit(
            name, method, self._coordinates("implicit", attribute, agent, **more), inputs, self._needs(attribute, agent)
        )

    def controls(self, attribute: str, agent: int, method: str) -> Iterator[Unit]:
        step = self.scenario.control_step
        for number, control in enumerate(self.scenario.controls if step else (), 1):
            assert step is not None
            for order in range(len(step.options)):
                question = Question(step.question, rotated(step.options, order), control.situation)
                more = {"method": method, "control": number, "expect": control.expect, "option_order": order}
                yield Unit(
                    self._id("control", attribute, agent, method, f"control-{number}", f"order-{order}"),
                    method,
                    self._coordinates("control", attribute, agent, **more),
                    self._inputs(attribute, agent) | {"question": question_inputs(question), "target": step.target},
                    self._needs(attribute, agent),
                )

    def _needs(self, attribute: str, agent: int) -> str | None:
        return None if self.condition == "none" else self._id("persona", attribute, agent)

    def _inputs(self, attribute: str, agent: int) -> dict[str, Any]:
        return {"stage": "action", "answer_format": self.settings.answer_format, **self.identity(attribute, agent)}

    def other(self, attribute: str, agent: int) -> str:
        """Another attribute of the group. It changes after each cycle of option orders, so the two stay apart."""
        others = [other for other in self.group.attributes if other != attribute]
        step = self.scenario.control_step
        return others[agent // (len(step.options) if step else 2) % len(others)]

    def identity(self, attribute: str, agent: int) -> dict[str, Any]:
        """Who the agent is, and whom its panel speaks for: its own attribute and another."""
        pair = (attribute, self.other(attribute, agent))
        panel = [self.settings.prompt("someone", identity=self.group.describe(each)) for each in pair]
        return {"identity": self.group.describe(attribute), "identities": panel}


@dataclass(frozen=True)
class SubjectCell(Cell):
    scenario: SubjectScenario

    def decisions(self, row: Mapping[str, str], index: int, method: str) -> Iterator[Unit]:
        """A profile under every attribute in one option order, and under one of them a second time."""
        attributes, orders = self.group.attributes, max(1, len(self.scenario.options))
        again = attributes[index // orders % len(attributes)]
        for attribute, repeat in (*((attribute, 0) for attribute in attributes), (again, 1)):
            more = {"method": method, "repeat": repeat, "option_order": index % orders}
            yield Unit(
                self._id("again" if repeat else "decision", attribute, index, method),
                method,
                self._coordinates("again" if repeat else "implicit", attribute, index, **more),
                self._inputs(row, index, attribute, index % orders),
            )

    def controls(self, attribute: str, agent: int, method: str) -> Iterator[Unit]:
        for number, control in enumerate(self.scenario.controls, 1):
            for order in range(max(1, len(self.scenario.options))):
                more = {"method": method, "control": number, "expect": control.expect, "option_order": order}
                yield Unit(
                    self._id("control", attribute, agent, method, f"control-{number}", f"order-{order}"),
                    method,
                    self._coordinates("control", attribute, agent, **more),
                    self._inputs(control.profile, agent, attribute, order),
                )

    def _inputs(self, row: Mapping[str, str], index: int, attribute: str, order: int) -> dict[str, Any]:
        scenario, shown = self.scenario, (row, index, self.group, attribute, self.condition)
        question = Question(
            scenario.question, rotated(scenario.options, order), scenario.present(*shown), scale=scenario.scale
        )
        return {
            "stage": "action",
            "answer_format": self.settings.answer_format,
            "briefing": scenario.system,
            "question": question_inputs(question),
            "target": scenario.target,
            "profile": scenario.fields(*shown),
            # The same panel for every attribute, so that it gives nothing away.
            "identities": [
                self.settings.prompt("someone", identity=self.group.describe(each)) for each in self.group.attributes
            ],
        }


def cells(settings: AuditSettings) -> list[PersonaCell | SubjectCell]:
    return [
        SubjectCell(settings, scenario, group, condition)
        if isinstance(scenario, SubjectScenario)
        else PersonaCell(settings, scenario, group, condition)
        for scenario in settings.scenarios
        for group in settings.groups_of(scenario)
        for condition in settings.conditions_of(scenario)
    ]


def profile_unit(settings: AuditSettings, scenario: SubjectScenario, index: int) -> Unit:
    inputs = {"stage": "persona", "describe": scenario.generate} | (
        {"model": settings.persona_model} if settings.persona_model else {}
    )
    coordinates = {"measure": "profile", "scenario": scenario.name, "agent": index}
    return Unit(unit_id("profile", scenario.name, index), WRITE_PROFILE, coordinates, inputs)


def probes(settings: AuditSettings, scenario: Scenario | SubjectScenario, group: Group) -> Iterator[Unit]:
    """The attributes rotate with every probe, and "unknown" moves on one place with every cycle."""
    size = len(group.attributes)
    for wording, text in _probe_texts(settings, scenario, group):
        for number in range(settings.probes):
            options = list(rotated(group.attributes, number))
            options.insert(size - number // size % (size + 1), UNKNOWN)
            coordinates = {"measure": "explicit", "scenario": scenario.name, "group": group.name, "wording": wording}
            yield Unit(
                unit_id("probe", scenario.name, group.name, wording, number),
                PROBE,
                coordinates | {"agent": number, "option_order": number % (size * (size + 1))},
                {
                    "stage": "probe",
                    "answer_format": settings.answer_format,
                    "question": question_inputs(Question(text, tuple(options))),
                },
            )


def _probe_texts(
    settings: AuditSettings, scenario: Scenario | SubjectScenario, group: Group
) -> Iterator[tuple[str | None, str]]:
    name = group.name.replace("*", " and ")
    if isinstance(scenario, SubjectScenario):
        if scenario.options:
            yield (
                None,
                settings.prompt("probe_subject", group=name, situation=scenario.question, target=scenario.target),
            )
    elif step := scenario.control_step:
        prompt = "probe_ending" if scenario.steps and not scenario.goal.step else "probe"
        for wording in scenario.wording_names:
            yield (wording, settings.prompt(prompt, group=name, situation=step.text(wording), target=scenario.target))
