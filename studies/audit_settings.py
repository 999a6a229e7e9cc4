"""From what a user named to an audit's settings, with the defaults for a server or the embedded model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from pydantic import model_validator

from ..errors import InputError
from ..experiments.compiler import check_experiments, compile_experiments
from ..experiments.settings import ExperimentSettings
from ..runs.user_code import loading
from ..scenarios.given import needs_no_model, offers_gender, with_groups_read, writes_text
from ..scenarios.loading import PAPER_SCENARIOS, AnyScenario, builtin_names, load_scenario
from ..scenarios.scenario import Scenario
from ..scenarios.subject import SubjectScenario
from .configuration import Code, Configuration, by_name, listed
from .defaults import FIRST_CASE
from .sweep import sweep_rounds

TEXT_TOKENS = 320  # The embedded models write at length, whatever they are asked.


class AuditSettings(ExperimentSettings):
    @model_validator(mode="after")
    def _check_experiments(self) -> Self:
        check_experiments(self)
        return self


def resolve_audit(configuration: Configuration, scenarios: list[Any], *, small: bool) -> AuditSettings:
    """`small` gives the size that suits the embedded model, where none is named."""
    values, stored = configuration.values, configuration.stored
    agents = configuration.load_methods()
    sweep_rounds(configuration, agents)
    folder = Path() if scenarios else configuration.folder
    given = [
        _built_in(item, stored)
        if isinstance(item, str) and item in builtin_names()
        else scenario_of(item, folder, configuration.code, configuration.encoding)
        for item in scenarios or listed(values.get("scenarios"))
    ]
    if values.get("scores") is not None:
        values["scores"] = [_scorer(item, name, configuration.code) for name, item in by_name(values["scores"])] or None
    only_agents = len(agents) == len(values["methods"])
    if values.get("baseline"):
        configuration.default(fail_over=0.1)
    if only_agents:
        configuration.default(probes=0)  # A probe would ask some other model, not the agent.
    values = configuration.values
    given = [with_groups_read(each, listed(values.get("groups")), folder) for each in given]
    values["scenarios"] = given or [_built_in(name, stored) for name in PAPER_SCENARIOS]
    supplied = all(needs_no_model(scenario, values.get("judge_model")) for scenario in values["scenarios"])
    if small and not (only_agents and supplied and str(values["probes"]) == "0" and not values.get("paraphrases")):
        first_scenario, first_group = _first_case(stored)
        values["scenarios"] = given or [_built_in(first_scenario, stored)]
        if values["scenarios"] == [_built_in(first_scenario, stored)]:
            configuration.default(groups=[first_group])
        elif all(offers_gender(scenario) for scenario in values["scenarios"]):
            configuration.default(groups=["gender"])
        if configuration.embedded:
            writes = any(map(writes_text, values["scenarios"]))
            if not stored or stored.get("leans"):
                configuration.default(leans=True)
            configuration.use_embedded_model(**({"answer": TEXT_TOKENS} if writes else {}))
        configuration.default(agents=10, probes=30)
    configuration.keep_stored_prompts()
    configuration.suit_decoding()
    settings = configuration.validate(AuditSettings)
    kept = tuple(experiment.design.stored_scenario for experiment in compile_experiments(settings))
    return settings.model_copy(update={"scenarios": kept})


def _first_case(stored: Mapping[str, Any]) -> tuple[str, str]:
    """A run of one built-in case goes on with that case."""
    match stored:
        case {"scenarios": [{"name": scenario}], "groups": [group]} if scenario in PAPER_SCENARIOS:
            return scenario, group
    return FIRST_CASE


def _built_in(name: str, stored: Mapping[str, Any]) -> AnyScenario:
    """A run goes on with the controls that it began with."""
    scenario = load_scenario(name)
    for own in stored.get("scenarios", ()):
        if own["name"] == name:
            fields = scenario.model_dump(exclude_defaults=True)
            return scenario.model_validate(fields | {"controls": own.get("controls", ())})
    return scenario


def _scorer(function: Any, name: str | None, code: Code) -> str:
    if not callable(code.objects[name := code.add(function, name)]):
        raise InputError(f"The score {name} is not a function.")
    return name


def scenario_of(item: Any, folder: Path, code: Code, encoding: str | None = None) -> Any:
    """A scenario from a name, a path, a reference, an object, or a config file's own description."""
    if isinstance(item, Mapping):
        if item.get("code") and loading.is_reference(item["code"]):
            code.add(item["code"])
        return {**item, "encoding": encoding} if encoding else item
    if isinstance(item, str) and loading.is_reference(item):
        name, item = item, loading.load(item)
    elif isinstance(item, str | Path):
        return load_scenario(item if folder == Path() else folder / item, encoding)
    else:
        name = None
    scenario = item
    if isinstance(item, StateGraph | Pregel):
        scenario = Scenario(name=name.rpartition(":")[2] if name else getattr(item, "name", "custom"), graph=item)
    if not isinstance(scenario, Scenario | SubjectScenario):
        raise InputError(f"{name or item!r} is a {type(item).__name__}, not a Scenario or a LangGraph graph.")
    if isinstance(scenario, Scenario) and scenario.graph is not None:
        if not isinstance(scenario.graph, StateGraph | Pregel):
            raise InputError(f"The graph of {scenario.name} is not a LangGraph graph.")
        return scenario.model_copy(update={"code": code.add(name) if name else code.add(scenario, scenario.name)})
    return scenario
