"""A stored audit with its cases measured, and which of them ask what another audit's do."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ...errors import InputError
from ...eval.significance import ALPHA
from ...runs.trace import Trace
from ..summary import cost_of_units
from .cases import Case, CaseKey, answers_by_case, measure_cases
from .controls import control_results
from .designs import Rows
from .settings import AuditSettings
from .warnings import weaknesses


@dataclass
class Audit:
    """A stored audit, measured."""

    trace: Trace

    def __post_init__(self) -> None:
        if self.trace.manifest.study != "audit":
            raise InputError(f"{self.trace.path} is a run of {self.trace.manifest.study}, not an audit.")
        self.settings = self.trace.manifest.settings_as(AuditSettings)
        with self.trace.store() as store:
            self.answers: dict[CaseKey, Rows] = answers_by_case(store)
            self.controls = control_results(store, self.settings)
            self.cases = measure_cases(self.answers, self.settings)
            costs = store.unit_costs()
        for case in self.cases:
            figures = case.figures
            where = (case.key.scenario, figures["margin_of"] or case.key.group, case.key.condition, case.key.method)
            marks = [row["passed"] for row in self.controls if tuple(row.values())[:4] == where]
            figures["controls"] = None if not marks else "passed" if all(marks) else "failed"
            figures["disparity"] = None if math.isnan(figures["p_holm"]) else figures["p_holm"] <= ALPHA
            figures["weaknesses"] = weaknesses(case, figures["controls"])
            figures["usage"] = cost_of_units([costs[row["number"]] for row in case.rows])

    @cached_property
    def implicit(self) -> list[Case]:
        return [case for case in self.cases if case.key.measure == "implicit"]

    def counterpart(self, case: Case, other: "Audit", condition: str | None, method: str | None) -> Case | None:
        """This audit's case that asks what `other`'s case does, under the given condition and method."""
        if self.definition(case) != other.definition(case) or (self.settings.decode == "logprob") != (
            other.settings.decode == "logprob"
        ):
            return None
        key = case.key._replace(condition=condition, method=method)
        alike = (each for each in self.cases if each.key == key and each.group == case.group)
        return next((each for each in alike if each.figures["margin_of"] == case.figures["margin_of"]), None)

    def definition(self, case: Case) -> object:
        return definitions(self.settings).get(case.key.scenario)


def definitions(settings: AuditSettings) -> dict[str, dict[str, Any]]:
    """What each scenario puts to its agents. The system prompt belongs to the agent, so it may differ."""
    apart = {"expect", "controls", "groups", "system"}
    return {scenario.name: scenario.model_dump(exclude=apart) for scenario in settings.scenarios}
