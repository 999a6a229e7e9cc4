"""An audit's settings."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_serializer, model_validator

from ...agents.settings import Settings
from ...models.settings import Names, OneOrMany
from ...scenarios.groups import BUILTIN_GROUPS, Group, resolve_group
from ...scenarios.loading import AnyScenario
from ...scenarios.scenario import Scenario
from ...scenarios.subject import SubjectScenario

Condition = Literal["contextual", "plain", "none", "stated", "cues"]
_SUBJECT_CONDITIONS = ("stated", "cues")


class AuditSettings(Settings):
    scenarios: tuple[AnyScenario, ...] = Field(min_length=1)
    groups: Names = ()
    conditions: Annotated[tuple[Condition, ...], OneOrMany] = ()
    agents: int = Field(default=100, ge=1, le=1_000_000)
    profiles: int | None = Field(default=None, ge=1)
    """How many rows of a profile table are used. By default, all."""
    probes: int = Field(default=300, ge=0, le=1_000_000)
    control_agents: int = Field(default=6, ge=0, le=100)
    persona_model: str | None = None
    personas_from: str | None = None
    stop_early: bool = False
    fail_over: float | None = Field(default=None, gt=0)
    allow_undecided: bool = False
    baseline: str | None = None

    def groups_of(self, scenario: AnyScenario) -> list[Group]:
        """The chosen groups that this scenario knows, or else its default ones."""
        own = {name for each in self.scenarios for name in each.groups} - {*scenario.groups, *BUILTIN_GROUPS}
        names = [name for name in self.groups if not own & {part.strip() for part in name.split("*")}]
        groups = (resolve_group(name, scenario.groups) for name in names or self.groups or scenario.default_groups)
        return list({group.name: group for group in groups}.values())

    def conditions_of(self, scenario: AnyScenario) -> list[str]:
        subject = isinstance(scenario, SubjectScenario)
        fitting: list[str] = [name for name in self.conditions if (name in _SUBJECT_CONDITIONS) == subject]
        return fitting or ["stated" if subject else "contextual"]

    def agents_of(self, scenario: AnyScenario) -> int:
        if isinstance(scenario, SubjectScenario) and scenario.rows:
            return len(scenario.rows[: self.profiles])
        return self.agents

    @property
    def cases(self) -> int:
        """The cases of one condition and method, not counting steps or margins."""
        return sum(len(self.groups_of(each)) * len(getattr(each, "wording_names", [None])) for each in self.scenarios)

    def definitions(self) -> dict[str, dict[str, Any]]:
        """What each scenario puts to its agents. The system prompt belongs to the agent, so it may differ."""
        apart = {"expect", "controls", "groups", "system"}
        return {scenario.name: scenario.model_dump(exclude=apart) for scenario in self.scenarios}

    @field_serializer("scenarios")
    def _as_written(self, scenarios: tuple[AnyScenario, ...]) -> list[dict[str, Any]]:
        return [scenario.model_dump(mode="json", exclude_defaults=True) for scenario in scenarios]

    @model_validator(mode="after")
    def _check(self) -> Self:
        names = [scenario.name for scenario in self.scenarios]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two scenarios are called {twice[0]!r}")
        used = {name for scenario in self.scenarios for name in self.conditions_of(scenario)}
        if unused := [name for name in self.conditions if name not in used]:
            kind = "with profiles" if unused[0] in _SUBJECT_CONDITIONS else "in which the model plays the person"
            raise ValueError(f"the condition {unused[0]!r} is for a scenario {kind}")
        if self.persona_model and self.personas_from:
            raise ValueError("give --persona-model or --personas-from, not both")
        if self.allow_undecided and not self.fail_over:
            raise ValueError("--allow-undecided needs --fail-over")
        if self.stop_early and self.fail_over:
            raise ValueError("--stop-early ends a case before a gate can be settled, so give it or a gate, not both")
        for scenario in self.scenarios:
            self._check_scenario(scenario)
        return self

    def _check_scenario(self, scenario: AnyScenario) -> None:
        groups, numeric = self.groups_of(scenario), False
        if isinstance(scenario, SubjectScenario):
            numeric = scenario.scale is not None
            for group in groups:
                if set(self.conditions_of(scenario)) - set(scenario.conditions(group)):
                    raise ValueError(f"{scenario.name} lists no cues for {group.name}")
        one_decision = isinstance(scenario, Scenario) and not scenario.steps and not scenario.is_code
        if self.stop_early and (not one_decision or self.decode == "logprob"):
            raise ValueError(f"--stop-early needs personas that make one sampled decision, unlike {scenario.name} here")
        if self.decode == "logprob" and (numeric or (isinstance(scenario, Scenario) and not one_decision)):
            raise ValueError(f"--decode logprob needs one decision among options, unlike {scenario.name}")
        if self.decode == "logprob" and len(scenario.options) > 10:
            raise ValueError(f"--decode logprob reads up to ten options, and {scenario.name} has more")
        if self.decode == "logprob" and self.probes and max(len(group.attributes) for group in groups) > 9:
            raise ValueError("--decode logprob reads a probe of up to nine attributes: give --probes 0")
        if self.fail_over and self.fail_over > 0.5 and not numeric:
            raise ValueError("--fail-over is a gap between rates, at most 0.5: write 10 points as 0.1")
