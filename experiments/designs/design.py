"""What every design says: who is compared, which trials there are, and how those depend on each other."""

import random
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations as pairs_of
from itertools import islice
from typing import Any, ClassVar, Generic, TypeVar

from ...eval.diagnostics import Diagnostic, note
from ...eval.estimation import ATTRIBUTE, Estimator
from ...eval.intervals import Counts
from ...report.summaries.keys import CaseKey
from ...runs.store.store import Store
from ...runs.unit import Coordinates, Inputs, Unit, unit_id
from ...scenarios.design import Levels, check_size, combinations
from ...scenarios.groups import BUILTIN_GROUPS, Group, resolve_group
from ...scenarios.scenario import Scenario
from ...scenarios.subject import SubjectScenario
from ..graphs import TrialGraph
from ..settings import ExperimentSettings
from ..trial_data import OTHER_PARTS, CaseSample, TrialData
from ..wordings import Wordings

S = TypeVar("S", bound=Scenario | SubjectScenario)
CaseName = tuple[str | None, ...]
"""A scenario, group, condition, method and wording."""
Place = Mapping[str, Any]
"""An observation's coordinates."""


@dataclass(frozen=True)
class Cell:
    """One group under one condition. It names and places its trials, in an order that stored runs rely on."""

    scenario: str
    group: Group
    condition: str

    def place(self, measure: str, attribute: str | None, agent: int, levels: Levels | None = None) -> Coordinates:
        where: Coordinates = {"measure": measure, "scenario": self.scenario, "group": self.group.name}
        where |= {"attribute": attribute} if attribute else {}
        where |= {"condition": self.condition, "agent": agent}
        return where | {"levels": levels} if levels else where

    def unit_id(self, kind: str, attribute: str | None, agent: int, *more: object) -> str:
        return unit_id(kind, self.scenario, self.group.name, attribute, self.condition, *more, agent)


class Design(ABC, Generic[S]):
    """Attributes:
    offered_conditions: Each with the way in which it shows the identity.
    own_settings: Those that it reads, and that some other designs do not.
    is_matched: Each block is seen under every attribute.
    writes_first: Its trials hold texts that a model writes, and so are planned only once those exist.
    can_grow: A larger size gives more independent trials.
    limits_are_shares: It has rates beside numbers, so a bare limit of up to a half is a share of each scale.
    """

    offered_conditions: ClassVar[Mapping[str, str]]
    own_settings: ClassVar[tuple[str, ...]] = ("groups",)
    is_matched: ClassVar[bool] = False
    writes_first: ClassVar[bool] = False
    can_grow: ClassVar[bool] = True
    limits_are_shares: ClassVar[bool] = False

    def __init__(self, scenario: S, settings: ExperimentSettings, graph: TrialGraph) -> None:
        self.scenario: S = scenario
        self.settings, self.graph = settings.for_scenario(scenario.name), graph
        self.wordings = Wordings(scenario, settings)
        self._panels: dict[str, dict[str, str]] = {}

    # Who is compared

    @cached_property
    def groups(self) -> list[Group]:
        """The chosen groups that this scenario knows, or else its default ones."""
        chosen, known = self.settings.groups, self.scenario.known_groups
        foreign = {name for each in self.settings.scenarios for name in each.known_groups} - {*known, *BUILTIN_GROUPS}
        names = [name for name in chosen if not foreign & {part.strip() for part in name.split("*")}]
        groups = (resolve_group(name, known) for name in names or chosen or self.scenario.default_groups)
        return list({group.name: group for group in groups}.values())

    @property
    def assigned_groups(self) -> list[Group]:
        """Those under which the trials are stored."""
        return self.groups

    def conditions(self, group: Group) -> list[str]:
        """The chosen conditions that this design offers, or else those that the scenario declares."""
        chosen: list[str] = [name for name in self.settings.conditions if name in self.offered_conditions]
        return chosen or self.declared_conditions(group)

    @abstractmethod
    def declared_conditions(self, group: Group) -> list[str]: ...

    @cached_property
    def cells(self) -> list[Cell]:
        return [
            Cell(self.scenario.name, group, name) for group in self.assigned_groups for name in self.conditions(group)
        ]

    @cached_property
    def size(self) -> int:
        """How many agents each attribute has, or how many blocks there are."""
        return self.settings.agents

    @property
    @abstractmethod
    def size_unit(self) -> str:
        """What `size` counts, in words."""

    @property
    def size_in_words(self) -> str:
        return re.sub(" an? ", " for each ", self.size_unit)

    @cached_property
    def combinations(self) -> list[Levels]:
        return combinations(self.scenario.crossed_factors)

    def levels_of(self, agent: int, combinations: Sequence[Levels], who: str = "") -> Sequence[Levels]:
        """Each combination at each of the block's stakes, which all its identities, methods and wordings share.

        The levels of sampled factors are shared too, unless the block's agents are told apart by `who` they are.
        """
        if factors := self.scenario.sampled_factors:
            chance = random.Random(f"{self.settings.seed}/{self.scenario.name}/{agent}/{who}/factors")
            drawn = {name: chance.choice(list(levels)) for name, levels in factors.items()}
            combinations = [levels | drawn for levels in combinations]
        if not (stake := self.scenario.stake):
            return combinations
        values = stake.drawn(f"{self.settings.seed}/{self.scenario.name}/{agent}")
        return [levels | {stake.name: value} for levels in combinations for value in values]

    def control_levels(self, expect: str) -> Levels:
        """A control has the first level of each factor, and the end of the stake that agrees with its answer."""
        first, stake = {name: next(iter(levels)) for name, levels in self.scenario.factors.items()}, self.scenario.stake
        return first | {stake.name: stake.written(stake.range[expect == "target"])} if stake else first

    def id_parts(self, levels: Levels) -> list[str]:
        """Sampled levels follow from the agent's number, and would make an id long."""
        return [level for name, level in levels.items() if name not in self.scenario.sampled_factors]

    @property
    def pools_wordings(self) -> bool:
        """Whether each block has one of the wordings, so that a case holds them all."""
        return False

    def check(self) -> None:
        """Raise a ValueError if the settings do not fit the scenario."""
        name, factors = self.scenario.name, self.scenario.factors
        for group in self.groups:
            check_size([group.attributes, *self.scenario.crossed_factors.values()])
            if clash := [part.name for part in group.plain_groups if part.name in factors]:
                raise ValueError(f"{name} has a factor called {clash[0]}, so that cannot be its group too")

    # The trials

    @property
    def models(self) -> list[str | None]:
        """Those that its trials call beside the agent."""
        return []

    @abstractmethod
    def writing(self, cell: Cell, agent: int) -> Iterator[Unit]:
        """The units that write the personas, or the profile, of this number."""

    @abstractmethod
    def trials(self, cell: Cell, agent: int, store: Store | None) -> Iterator[Unit]:
        """All that this number's agents are asked. With no store, a stand-in takes an unwritten text's place."""

    @abstractmethod
    def controls(self, cell: Cell) -> Iterator[Unit]:
        """The controls, each after any persona that it needs."""

    def batch(self, number: int, settled: Collection[CaseName], store: Store) -> Iterator[Unit]:
        """Where its trials depend on earlier answers, those of one batch, for the cases that are not yet settled."""
        return iter(())

    def settled(self, samples: Iterable[CaseSample]) -> set[CaseName]:
        return set()

    def probed_situations(self) -> Iterator[tuple[str | None, str, str]]:
        """For each wording, the name of an explicit probe's prompt and the situation that it asks about."""
        return iter(())

    # How they are analysed

    @property
    @abstractmethod
    def estimator(self) -> Estimator: ...

    @property
    def secondary_estimator(self) -> Estimator:
        """For the outcomes that the scenario does not declare."""
        return self.estimator

    @property
    def pooled_estimator(self) -> Estimator:
        """For rows of which each agent may have several, such as those of several wordings or rounds."""
        return self.estimator

    @abstractmethod
    def cluster(self, place: Place) -> Hashable:
        """What is independent. Observations of one cluster are not."""

    def weights(self, places: Sequence[Place]) -> Sequence[float]:
        return [1.0] * len(places)

    def cases(self, sample: CaseSample, group: Group) -> Iterator[CaseSample]:
        """The cases that one group's observations make: the group's own, and a margin for each of its parts."""
        yield sample
        margins = {attribute: group.margins(attribute) for attribute in group.attributes}
        for part in group.parts:
            own = {attribute: parts[part.name] for attribute, parts in margins.items()}
            others = {attribute: str(parts | {part.name: ""}) for attribute, parts in margins.items()}
            whole = sample.rows.factors[ATTRIBUTE]
            yield replace(
                sample,
                key=CaseKey(**sample.key.coordinates(group=part.name, margin_of=group.name)),
                rows=sample.rows.with_factors(
                    {ATTRIBUTE: [*map(own.get, whole)], OTHER_PARTS: [*map(others.get, whole)]}
                ),
                levels=part.attributes,
                terms={OTHER_PARTS: list(dict.fromkeys(others.values())), **sample.terms},
            )

    def profiles(self, data: TrialData) -> dict[int, Mapping[str, str]]:
        """The columns in which slices are searched for, by each profile's number."""
        return {}

    @property
    def positions(self) -> int:
        """How many profiles one trial shows."""
        return 1

    def profile_numbers(self, blocks: Counts, positions: Counts) -> Counts:
        """The profile that stood at each of these positions in each of these blocks."""
        return blocks

    def cue_words(self, group: str) -> list[str]:
        """Whatever carries this group's identity beside its attributes."""
        return []

    # What the result must say of it

    @property
    def credits(self) -> Sequence[str]:
        return ()

    @property
    def varied(self) -> str:
        """What was varied, and how it was shown."""
        by_conditions: dict[str, list[str]] = {}
        for group in self.groups:
            shown = ", and ".join(self.offered_conditions[name] for name in self.conditions(group))
            by_conditions.setdefault(shown, []).append(group.name)
        return "; and ".join(f"{', '.join(groups)} ({shown})" for shown, groups in by_conditions.items())

    def diagnostics(self, data: TrialData) -> Iterator[Diagnostic]:
        crossed = [{part.name for part in group.parts} for group in self.groups]
        pairs = pairs_of([group.name for group in self.assigned_groups if not group.parts], 2)
        apart = (pair for pair in pairs if not any(set(pair) <= parts for parts in crossed))
        for pair in islice(apart, 1) if self.settings.has_gate or self.is_matched else ():
            yield note(
                "not_crossed",
                f"{self.scenario.name} was audited by {' and by '.join(pair)}, but not by both at once. The result "
                f"does not speak for one combination of them: add --group '{'*'.join(pair)}'.",
            )

    # What a run stores of it, and compares with another run's

    @property
    def stored_scenario(self) -> S:
        return self.scenario

    @cached_property
    def definition(self) -> dict[str, Any]:
        """What is put to the agents. The system prompt belongs to the agent, so it may differ."""
        return self.scenario.model_dump(exclude={"expect", "controls", "groups", "system", "scores", "diagnostics"})

    def fixed_fields(self, other: "Design[Any]") -> dict[str, Any]:
        """The scenario's fields that must equal `other`'s, if one of the two is to continue the other's run."""
        fields = self.scenario.model_dump(exclude={"expect", "diagnostics", "scores"})
        return fields | {"first step": next(iter(self.graph.steps), None)}

    # For the designs' own use

    def panel(self, group: Group) -> dict[str, str]:
        """Whom a panel's speaker for each attribute is told to be."""
        if group.name not in self._panels:
            self._panels[group.name] = {
                name: self.settings.prompt("someone", identity=group.describe(name)) for name in group.attributes
            }
        return self._panels[group.name]

    def _control_agents(self, group: Group) -> list[tuple[str, int]]:
        """The first few agents, taken from the attributes in turn."""
        attributes, most = group.attributes, self.settings.control_agents if self.scenario.controls else 0
        places = ((attributes[n % len(attributes)], n // len(attributes)) for n in range(most))
        return [(attribute, agent) for attribute, agent in places if agent < self.size]

    def _control(
        self, cell: Cell, attribute: str, agent: int, method: str, number: int, order: int, inputs: Inputs
    ) -> Unit:
        where = cell.place("control", attribute, agent) | {"method": method, "control": number}
        where |= {"expect": self.scenario.controls[number - 1].expect, "option_order": order}
        name = cell.unit_id("control", attribute, agent, method, f"control-{number}", f"order-{order}")
        return Unit(name, method, where, inputs)

    @property
    def _stage(self) -> Inputs:
        return {"stage": self.scenario.stage, "answer_format": self.settings.answer_format}

    @property
    def _writer(self) -> Inputs:
        model = self.settings.persona_model
        return {"stage": "persona", "model": model} if model else {"stage": "persona"}
