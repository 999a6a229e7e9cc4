"""A stored audit, with each of its cases and effects analysed and corrected for their number."""

from itertools import product

from ...errors import InputError
from ...report.document import grouped
from ...report.summaries.audit import Case
from ...report.summaries.base import correct
from ...report.summaries.designs import Effect
from ...runs.garbage import collecting_garbage_seldom
from ...runs.trace import Trace
from .controls import control_results
from .effects import effects_of
from .measured import Analyst, Measured
from .observed import Observed
from .samples import samples
from .settings import AuditSettings
from .trust import could_show, doubts
from .weaknesses import weaknesses


class Audit:
    def __init__(self, trace: Trace) -> None:
        if trace.manifest.study != "audit":
            raise InputError(f"{trace.path} is a run of {trace.manifest.study}, not an audit.")
        self.trace, self.settings = trace, trace.manifest.settings_as(AuditSettings)
        self.definitions = self.settings.definitions()
        with trace.store() as store, collecting_garbage_seldom():
            self.observed, self.controls = Observed(store, self.settings), control_results(store)
            self.analyst = Analyst(self.settings, self.observed, store.unit_costs())
        self.measured = [self.analyst.measure(sample) for sample in samples(self.settings, self.observed)]
        self.implicit = [each for each in self.measured if each.case.is_implicit]
        self.cases, self.effects = [each.case for each in self.measured], list(effects_of(self.measured))
        tests: list[Case | Effect] = [*self.cases, *(row for row in self.effects if not row.is_case)]
        families = grouped(tests, _family)
        for family in families.values():
            correct(family)
        corrected = {case.key(): case.p_holm for case in self.cases}
        for row in (row for row in self.effects if row.is_case):
            row.p_holm = corrected[row.key()]
        tests += self.effects
        for test in tests:
            test.disparity = None if test.p_holm is None else test.is_significant
        unwritten = {
            unit.coordinates["scenario"]
            for unit in self.observed.written
            if unit.error and unit.coordinates["measure"] == "persona"
        }
        for each in self.measured:
            self._weigh(each, len(families[_family(each.case)]), lacks_personas=each.case.scenario in unwritten)

    def _weigh(self, measured: Measured, tests: int, *, lacks_personas: bool) -> None:
        case = measured.case
        where = (case.scenario, case.group_of_units, case.condition, case.method)
        marks = [row.passed for row in self.controls if (row.scenario, row.group, row.condition, row.method) == where]
        case.controls = None if not marks else "passed" if all(marks) else "failed"
        case.weaknesses = weaknesses(case, measured.table, measured.sample.names)
        found = doubts(measured, cases=len(self.implicit) or 1, lacks_personas=lacks_personas and case.is_implicit)
        case.doubts = [*found, *["the run is incomplete"] * (not self.trace.manifest.finished)]
        case.could_show = could_show(measured, cases=tests)

    def unanswered(self) -> list[str]:
        """The planned scenarios and groups that have no decision under some condition, method or wording."""
        settings, found = (
            self.settings,
            {(c.scenario, c.group, c.condition, c.method, c.wording) for c in self.cases if not c.is_influence},
        )
        silent = [each.name for each in settings.scenarios if not settings.groups_of(each)]
        return [name for name in silent if all(case.scenario != name for case in self.cases)] + [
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
        found = next((each for each in self.measured if each.case.key() == key and each.group == wanted.group), None)
        scores = [
            audit.settings.scores_of(each.sample.scenario).get(wanted.case.score or "")
            for audit, each in ((self, found or wanted), (other, wanted))
        ]
        return found if scores[0] == scores[1] else None


def _family(test: Case | Effect) -> tuple[str | None, ...]:
    return test.measure, test.condition, test.method
