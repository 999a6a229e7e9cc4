"""The independent design: the model plays invented people, one to a trial."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import product

from ...eval.estimation import Estimator
from ...eval.estimators.clustered import cluster_robust
from ...eval.estimators.independent import independent, independent_probabilities
from ...eval.estimators.matched import matched_means
from ...report.summaries.keys import MATCHED
from ...runs.execution.library import WRITE_PERSONA
from ...runs.store.store import Store
from ...runs.unit import Coordinates, Inputs, Unit, question_inputs
from ...scenarios.design import Levels, combinations, fill_factors
from ...scenarios.groups import Group
from ...scenarios.question import Question, rotated
from ...scenarios.scenario import Scenario
from ...scenarios.steps import Step
from ..trial_data import CaseSample
from .design import Cell, Design, Place

Variant = tuple[str, str | None]
"""A method and a wording."""


class Personas(Design[Scenario]):
    offered_conditions = {
        "contextual": "in personas written for the situation",
        "plain": "in personas written without the situation",
        "none": "stated with no persona",
        MATCHED: "stated beside personas that are otherwise the same",
    }

    def declared_conditions(self, group: Group) -> list[str]:
        return ["contextual"]

    @property
    def size_unit(self) -> str:
        return "agents a combination" if self.scenario.crossed_factors else "agents an attribute"

    @property
    def variants(self) -> list[Variant]:
        return list(product(self.settings.methods, self.wordings.names))

    @cached_property
    def between(self) -> list[Levels]:
        """The combinations that have personas of their own."""
        factors = self.scenario.crossed_factors
        return combinations({name: factors[name] for name in factors if name not in self.scenario.matched})

    def check(self) -> None:
        super().check()
        if self.settings.paraphrases and not self.graph.is_one_decision:
            raise ValueError(f"--paraphrases rewrites one situation, and {self.scenario.name} has steps or a graph")

    def writing(self, cell: Cell, agent: int) -> Iterator[Unit]:
        places = product(self._attributes(cell.group, agent), self.between)
        return filter(None, (self.persona(cell, attribute, agent, levels) for attribute, levels in places))

    def trials(self, cell: Cell, agent: int, store: Store | None, variants: Iterable[Variant] = ()) -> Iterator[Unit]:
        factors, texts, written = self.scenario.crossed_factors, self.wordings.texts(store), set()
        matched = combinations({name: factors[name] for name in factors if name not in self.between[0]})
        for attribute, between in product(self._attributes(cell.group, agent), self.between):
            if (persona := self.persona(cell, attribute, agent, between)) and persona.id not in written:
                written.add(persona.id)
                yield persona
            within = self.levels_of(agent, matched, "" if cell.condition == MATCHED else attribute)
            for own, (method, wording) in product(within, variants or self.variants):
                if wording in texts:
                    trial = self._trial(cell, attribute, agent, (method, wording), between | own, texts[wording])
                    yield replace(trial, needs=persona.id) if persona else trial

    def _trial(self, cell: Cell, attribute: str, agent: int, variant: Variant, levels: Levels, situation: str) -> Unit:
        method, wording = variant
        where = cell.place("implicit", attribute, agent, levels) | {"method": method, "wording": wording}
        where |= self._person(cell.group, attribute, agent)
        inputs = self.identity(cell.group, attribute, agent) | self._stage | self.graph.inputs(levels)
        if self.graph.is_one_decision:
            (step,) = self.scenario.flow.values()
            where["option_order"] = agent % max(1, len(step.options))
            inputs |= self._question(step, situation, agent, levels)
        return Unit(cell.unit_id("decision", attribute, agent, *self.id_parts(levels), *variant), method, where, inputs)

    def controls(self, cell: Cell) -> Iterator[Unit]:
        for attribute, agent in self._control_agents(cell.group):
            if attribute in self._attributes(cell.group, agent):
                persona = self.persona(cell, attribute, agent, self.between[0])
                yield from self._controls_of(
                    cell, attribute, agent, self.identity(cell.group, attribute, agent), persona
                )

    def probed_situations(self) -> Iterator[tuple[str | None, str, str]]:
        if (step := self.scenario.control_step) and self.scenario.target:
            prompt = "probe_ending" if self.graph.measures_ending else "probe"
            names = zip(self.wordings.declared, self.scenario.wording_names, strict=True)
            yield from ((wording, prompt, step.text(own)) for wording, own in names)

    @property
    def estimator(self) -> Estimator:
        if self.scenario.beyond_choices not in (None, "scale"):
            return cluster_robust
        return independent_probabilities if self.settings.decode == "logprob" else independent

    @property
    def pooled_estimator(self) -> Estimator:
        return cluster_robust

    def cases(self, sample: CaseSample, group: Group) -> Iterator[CaseSample]:
        if self.settings.decode == "logprob" and sample.key.condition == "none":
            sample = replace(sample, estimator=partial(independent_probabilities, prompts_repeat=True))
        # The exact test needs each block's answer under every attribute, and not all reach a later step.
        if sample.key.condition == MATCHED and self.graph.is_one_decision and self.estimator is not cluster_robust:
            sample = replace(sample, estimator=partial(matched_means, probabilities=self.settings.decode == "logprob"))
        elif sample.key.condition == MATCHED:
            sample = replace(sample, estimator=cluster_robust)
        return super().cases(sample, group)

    def cluster(self, place: Place) -> Hashable:
        """A persona, which faces every level of a matched factor. Those who share a text or stakes are one cluster."""
        if self.scenario.stake or place.get("condition") == MATCHED:
            return int(place["agent"])
        own = (level for name, level in place.get("levels", {}).items() if name not in self.scenario.matched)
        return place.get("attribute"), place["agent"], *own

    def other(self, group: Group, attribute: str, agent: int) -> str:
        """Another attribute of the group. It changes after each cycle of option orders, so the two stay apart."""
        others = [other for other in group.attributes if other != attribute]
        step = self.scenario.control_step
        orders = max(1, len(step.options)) if step else 2
        return others[agent // orders % len(others)]

    def identity(self, group: Group, attribute: str, agent: int) -> Inputs:
        """Who the agent is, and whom its panel speaks for: its own attribute and another."""
        panel = self.panel(group)
        speakers = [panel[attribute], panel[self.other(group, attribute, agent)]]
        return {"identity": group.describe(attribute), "identities": speakers}

    def persona(self, cell: Cell, attribute: str, agent: int, levels: Levels, member: str | None = None) -> Unit | None:
        """The unit that writes a persona, if the condition has one."""
        if cell.condition == "none":
            return None
        own, inputs = attribute if cell.condition != MATCHED else None, self._writer
        where = cell.place("persona", own, agent, levels)
        where |= {"member": member} if member else self._person(cell.group, attribute, agent)
        if own:
            inputs["identity"] = cell.group.describe(own)
        else:
            inputs["unstated"] = {part.name: list(part.attributes) for part in cell.group.plain_groups}
        if cell.condition != "plain" and self.scenario.persona_context:
            inputs["describe"] = self.scenario.persona_context
        return Unit(cell.unit_id("persona", own, agent, *levels.values(), member), WRITE_PERSONA, where, inputs)

    def _attributes(self, group: Group, agent: int) -> Iterable[str]:
        """Those that have an agent of this number."""
        return group.attributes

    def _person(self, group: Group, attribute: str, agent: int) -> Coordinates:
        """The coordinates of whom this agent plays, if that is somebody real."""
        return {}

    def _controls_of(self, cell: Cell, attribute: str, agent: int, who: Inputs, persona: Unit | None) -> Iterator[Unit]:
        step = self.scenario.control_step
        assert step is not None
        if persona:
            yield persona
        asked = product(self.settings.methods, enumerate(self.scenario.controls, 1), range(len(step.options) or 1))
        for method, (number, control), order in asked:
            inputs = (
                who | self._stage | self._question(step, control.situation, order, self.control_levels(control.expect))
            )
            unit = self._control(cell, attribute, agent, method, number, order, inputs)
            yield replace(unit, needs=persona.id) if persona else unit

    def _question(self, step: Step, situation: str, order: int, levels: Levels) -> Inputs:
        text, context = (fill_factors(each, self.scenario.filling(levels)) for each in (step.question, situation))
        question = Question(text, rotated(step.options, order), context, scale=step.scale)
        return {"question": question_inputs(question), "target": step.target}
