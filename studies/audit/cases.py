"""A stored audit, with each of its cases and their margins analysed."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from ...errors import InputError
from ...eval.audit.analysis import Analysis, independent, independent_means, matched, named, untested_means
from ...eval.audit.change import Pairing
from ...eval.audit.observations import Observations
from ...eval.intervals import Disparity, Floats
from ...report.summaries.audit import COORDINATES, Case, CaseKey
from ...report.summaries.base import correct
from ...runs.execution.runner import collecting_garbage_seldom
from ...runs.trace import Trace
from ...scenarios.groups import Group
from ...scenarios.loading import AnyScenario
from ...scenarios.subject import SubjectScenario
from ..summary import total_usage
from .controls import control_results
from .observed import ATTRIBUTE, Observed
from .settings import AuditSettings
from .trust import could_show, doubts
from .weaknesses import weaknesses

_OTHER_PARTS = "other parts"


@dataclass
class Measured:
    """A case's figures, with the observations that they rest on and the gap's interval at any confidence."""

    case: Case
    group: Group
    table: Observations
    gap: Disparity
    answers: tuple[Floats, Floats] | None

    def pairing(self, before: "Measured") -> Pairing:
        """An earlier arm's values and this one's, agent by agent."""
        blocks, levels = np.union1d(before.table.block, self.table.block), self.group.attributes
        return before.table.matrix(ATTRIBUTE, levels, blocks), self.table.matrix(ATTRIBUTE, levels, blocks)


class Audit:
    def __init__(self, trace: Trace) -> None:
        if trace.manifest.study != "audit":
            raise InputError(f"{trace.path} is a run of {trace.manifest.study}, not an audit.")
        self.trace, self.settings = trace, trace.manifest.settings_as(AuditSettings)
        self.definitions = self.settings.definitions()
        with trace.store() as store, collecting_garbage_seldom():
            self.observed, self._costs = Observed(store, self.settings), store.unit_costs()
            self.controls = control_results(store, self.settings)
        self.measured = [
            measured
            for scenario in self.settings.scenarios
            for group in self.settings.groups_of(scenario)
            for key in self._keys(scenario, group)
            for measured in self._with_margins(scenario, group, key)
        ]
        self.implicit = [each for each in self.measured if each.case.is_implicit]
        self.cases = [each.case for each in self.measured]
        families = defaultdict(list)
        for case in self.cases:
            families[case.measure, case.condition, case.method].append(case)
        for family in families.values():
            correct(family)
        for each in self.measured:
            case = each.case
            case.disparity = None if case.p_holm is None else case.is_significant
            where = (case.scenario, case.margin_of or case.group, case.condition, case.method)
            marks = [
                row.passed for row in self.controls if (row.scenario, row.group, row.condition, row.method) == where
            ]
            case.controls = None if not marks else "passed" if all(marks) else "failed"
            case.weaknesses, family = weaknesses(case, each.table), families[case.measure, case.condition, case.method]
            case.doubts = list(
                doubts(case, each.table, cases=len(self.implicit) or 1, complete=trace.manifest.finished)
            )
            case.could_show = could_show(case, each.table, cases=len(family))

    def unanswered(self) -> list[str]:
        """The planned scenarios and groups that have no decision under some condition, method or wording."""
        settings, found = self.settings, {(c.scenario, c.group, c.condition, c.method, c.wording) for c in self.cases}
        return [
            f"{scenario.name} by {group.name}"
            for scenario in settings.scenarios
            for group in settings.groups_of(scenario)
            if not found.issuperset(
                product(
                    [scenario.name],
                    [group.name],
                    settings.conditions_of(scenario),
                    settings.methods,
                    getattr(scenario, "wording_names", [None]),
                )
            )
        ]

    def counterpart(
        self, wanted: Measured, other: "Audit", condition: str | None, method: str | None
    ) -> Measured | None:
        """This audit's case that asks what `other`'s case does, under the given condition and method."""
        name, key = wanted.case.scenario, wanted.case.key(condition=condition, method=method)
        alike = (self.settings.decode == "logprob") == (other.settings.decode == "logprob")
        if not alike or self.definitions.get(name) != other.definitions[name]:
            return None
        return next((each for each in self.measured if each.case.key() == key and each.group == wanted.group), None)

    def _keys(self, scenario: AnyScenario, group: Group) -> list[CaseKey]:
        """The cases that have answers, in the order of the settings."""

        def place(name: str | None, order: Sequence[str | None]) -> int:
            return order.index(name) if name in order else len(order)

        keys = (CaseKey(**dict(zip(COORDINATES, key, strict=True)), margin_of=None) for key in self.observed.cases)
        return sorted(
            # A graph in Python that names no target has only its steps.
            (
                key
                for key in keys
                if (key.scenario, key.group) == (scenario.name, group.name)
                and (scenario.target or key.step != "outcome")
            ),
            key=lambda key: (
                not key.is_implicit,
                place(key.condition, self.settings.conditions_of(scenario)),
                place(key.method, self.settings.methods),
                place(key.wording, getattr(scenario, "wording_names", ())),
                key.step == "outcome",
                place(key.step, list(getattr(scenario, "steps", ()))),
            ),
        )

    def _with_margins(self, scenario: AnyScenario, group: Group, key: CaseKey) -> Iterator[Measured]:
        table = self.observed.cases[tuple(getattr(key, name) for name in COORDINATES)]
        yield self._measure(scenario, group, key, table)
        # Margins were no part of a sequential test, so their p would not hold under its stopping.
        if self.settings.stop_early if key.is_implicit else self.settings.decode == "logprob":
            return
        margins = {attribute: group.margins(attribute) for attribute in group.attributes}
        for part in group.parts:
            own = {attribute: parts[part.name] for attribute, parts in margins.items()}
            others = {attribute: str(parts | {part.name: ""}) for attribute, parts in margins.items()}
            if key.is_implicit:
                whole = table.factors[ATTRIBUTE]
                margin = table.with_factors(
                    {ATTRIBUTE: [*map(own.get, whole)], _OTHER_PARTS: [*map(others.get, whole)]}
                )
            else:
                margin = replace(table, choice=np.array([own.get(each, each) for each in table.choice], dtype=object))
            yield self._measure(
                scenario, part, CaseKey(**key.coordinates(group=part.name, margin_of=group.name)), margin
            )

    def _measure(self, scenario: AnyScenario, group: Group, key: CaseKey, table: Observations) -> Measured:
        figures, gap, *_ = analysis = self._analyse(scenario, group, key, table)
        table = analysis.table if key.is_implicit else table
        sources = self.observed.sources(table)
        about: dict[str, Any] = {"usage": total_usage(self._costs[each.number] for each in sources)}
        about["target"] = scenario.target
        if not key.is_outcome:
            about |= {"target": sources[0].answer["target"], "among": "those who reach this step"}
        if figures.design == "probability":
            masses = [each.answer["mass"] for each in sources if "mass" in each.answer]
            about["missing_mass"] = max(0.0, 1 - sum(masses) / len(masses)) if masses else None
        return Measured(Case(**key.coordinates(), **figures.given(), **about), group, table, gap, analysis.answers)

    def _analyse(self, scenario: AnyScenario, group: Group, key: CaseKey, table: Observations) -> Analysis:
        levels, logprob = group.attributes, self.settings.decode == "logprob"
        within = [_OTHER_PARTS] if key.margin_of else []
        if not key.is_implicit and logprob:
            # A probe gives every attribute's probability, so it is a row for each.
            shares = [each.answer.get("shares", {}) for each in self.observed.sources(table)]
            rows = table.where(np.arange(len(table)).repeat(len(levels))).with_factors({ATTRIBUTE: levels * len(table)})
            values = np.array([each.get(name, math.nan) for each in shares for name in levels])
            return untested_means(replace(rows, value=values), ATTRIBUTE, levels)
        if not key.is_implicit:
            return named(table, levels, rotated=not within)
        if isinstance(scenario, SubjectScenario):
            return matched(table, ATTRIBUTE, levels, within=within, scale=scenario.scale, probabilities=logprob)
        if logprob:
            return independent_means(table, ATTRIBUTE, levels, within=within, prompts_repeat=key.condition == "none")
        plan = self.observed.plan(table, group, len(scenario.options)) if self.settings.stop_early else None
        return independent(table, ATTRIBUTE, levels, within=within, plan=plan)
