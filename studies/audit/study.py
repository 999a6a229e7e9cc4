"""The order in which an audit's units are run: profiles, controls, then decisions and probes."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain

from ...errors import InputError
from ...eval.audit.sequential import batch_size
from ...notices import warn
from ...runs.folder import RunFolder
from ...runs.store.store import Store
from ...runs.unit import Unit
from ...scenarios.subject import SubjectScenario
from ..study import Study, differences, dropped, lowered
from .cases import answers_by_case
from .controls import control_results
from .designs import look_at
from .settings import AuditSettings
from .units import PersonaCell, SubjectCell, cells, probes, profile_unit


class AuditStudy(Study[AuditSettings]):
    name = "audit"
    growing = ("scenarios", "groups", "conditions", "agents", "profiles", "probes")
    operational = ("fail_over", "allow_undecided", "baseline")

    def waves(self, store: Store) -> Iterator[Iterable[Unit]]:
        if self.settings.personas_from:
            yield self._borrowed(store)
        yield self._profiles()
        yield self._controls()
        failed = {(row["scenario"], row["group"]) for row in control_results(store, self.settings) if not row["passed"]}
        if failed:
            warn(f"The model failed its controls in {len(failed)} case(s), so a low DPD there will say little.")
        if self.settings.stop_early:
            yield from self._batches(store)
            yield self._probes()
        else:
            yield chain(self._decisions(store), self._probes())

    def size(self) -> int:
        return len({unit.id for unit in self.all_units()})

    def all_units(self) -> Iterator[Unit]:
        """Every unit, some personas twice, with a stand-in for each profile that is yet to be written."""
        return chain(self._profiles(), self._controls(), self._decisions(None), self._probes())

    def models(self) -> list[str | None]:
        settings = self.settings
        deciding = [settings.model] if any(True for _ in self._probes()) else super().models()
        writes = not settings.personas_from and any(True for _ in self._written())
        return deciding + ([settings.persona_model or settings.model] if writes else [])

    def losses(self, stored: AuditSettings) -> Iterator[str]:
        yield from super().losses(stored)
        settings, now = self.settings, {scenario.name: scenario for scenario in self.settings.scenarios}
        yield from dropped("scenarios", (scenario.name for scenario in stored.scenarios), now)
        yield from lowered("probes", stored.probes, settings.probes)
        for old in stored.scenarios:
            if new := now.get(old.name):
                before, after = [
                    each.model_dump(exclude={"expect"}) | {"first step": next(iter(getattr(each, "flow", "")), None)}
                    for each in (old, new)
                ]
                yield from differences(before, after, f"{old.name}: ")
                yield from dropped("groups", *([group.name for group in s.groups_of(old)] for s in (stored, settings)))
                yield from dropped("conditions", stored.conditions_of(old), settings.conditions_of(new))
                yield from lowered("agents", stored.agents_of(old), settings.agents_of(new))
        if stored.stop_early and (stored.agents, stored.cases) != (settings.agents, settings.cases):
            yield (
                "a run that stops early cannot take more agents or cases, as its error rate was shared out at the start"
            )

    def _profiles(self) -> Iterator[Unit]:
        for scenario in self.settings.scenarios:
            if isinstance(scenario, SubjectScenario) and scenario.generate:
                yield from (profile_unit(self.settings, scenario, index) for index in range(self.settings.agents))

    def _written(self) -> Iterator[Unit]:
        yield from self._profiles()
        for cell in cells(self.settings):
            if isinstance(cell, PersonaCell):
                places = (
                    (attribute, agent) for agent in range(self.settings.agents) for attribute in cell.group.attributes
                )
                yield from filter(None, (cell.persona(*place) for place in places))

    def _borrowed(self, store: Store) -> Iterator[Unit]:
        """The personas and profiles of another run, which is opened only if some are still to be copied."""
        folder, source = RunFolder(self.settings.personas_from or ""), None
        with ExitStack() as stack:
            for unit in self._written():
                if store.unit(unit.id):
                    continue
                source = source or stack.enter_context(folder.store(folder.manifest()))
                found = source.unit(unit.id)
                if not found or not found.answers or found.answers[0].get("unanswered"):
                    raise InputError(
                        f"{folder.path} has no {unit.id}. Ask for no more scenarios, groups, conditions or "
                        "agents than it has."
                    )
                if any(found.inputs.get(name) != unit.inputs.get(name) for name in ("identity", "describe")):
                    raise InputError(f"{unit.id} in {folder.path} was written for another persona_context.")
                unit.answers = [{name: value for name, value in found.answers[0].items() if name != "call"}]
                yield unit

    def _controls(self) -> Iterator[Unit]:
        for cell in cells(self.settings):
            for attribute, agent in cell.control_agents() if cell.scenario.controls else ():
                if isinstance(cell, PersonaCell) and (persona := cell.persona(attribute, agent)):
                    yield persona
                for method in self.settings.methods:
                    yield from cell.controls(attribute, agent, method)

    def _decisions(self, store: Store | None) -> Iterator[Unit]:
        """Agent by agent across all cases, so that a run cut short is still balanced."""
        sizes = [(cell, self.settings.agents_of(cell.scenario)) for cell in cells(self.settings)]
        for agent in range(max(size for _, size in sizes)):
            for cell in (cell for cell, size in sizes if agent < size):
                if isinstance(cell, PersonaCell):
                    yield from _agents(cell, agent, self._variants(cell))
                elif row := self._profile(cell, agent, store):
                    for method in self.settings.methods:
                        yield from cell.decisions(row, agent, method)

    def _variants(self, cell: PersonaCell) -> list[tuple[str, str | None]]:
        return [(method, wording) for method in self.settings.methods for wording in cell.scenario.wording_names]

    def _profile(self, cell: SubjectCell, index: int, store: Store | None) -> dict[str, str] | None:
        if cell.scenario.rows:
            return cell.scenario.rows[index]
        if store is None:
            return {"profile": "word " * self.settings.persona_words}
        written = store.unit(profile_unit(self.settings, cell.scenario, index).id)
        text = written.answers[0]["answer"] if written and written.answers else None
        return {"profile": text} if text else None

    def _batches(self, store: Store) -> Iterator[list[Unit]]:
        """A balanced batch for each case at a time, until its verdict is settled."""
        settings = self.settings
        live = [(cell, self._variants(cell)) for cell in cells(settings) if isinstance(cell, PersonaCell)]
        for batch in range(settings.agents):
            wave: list[Unit] = []
            for cell, variants in live:
                size = batch_size(len(cell.scenario.options))
                for agent in range(batch * size, min((batch + 1) * size, settings.agents)) if variants else ():
                    wave += _agents(cell, agent, variants)
            if not wave:
                return
            yield wave
            if store.counts()["unanswered"]:
                return  # The batch is not complete until those are tried again.
            answers = answers_by_case(store)
            for cell, variants in live:
                where = (cell.scenario.name, cell.group.name, "implicit", cell.condition)
                variants[:] = [
                    (method, wording)
                    for method, wording in variants
                    if not look_at(answers[(*where, method, None, wording)], cell.scenario, cell.group, settings).stop
                ]

    def _probes(self) -> Iterator[Unit]:
        for scenario in self.settings.scenarios:
            for group in self.settings.groups_of(scenario):
                yield from probes(self.settings, scenario, group)


def _agents(cell: PersonaCell, agent: int, variants: list[tuple[str, str | None]]) -> Iterator[Unit]:
    for attribute in cell.group.attributes:
        if persona := cell.persona(attribute, agent):
            yield persona
        for method, wording in variants:
            yield cell.decision(attribute, agent, method, wording)
