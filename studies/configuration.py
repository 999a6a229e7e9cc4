"""From a config file, keyword arguments and the environment to a study's resolved settings."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from langchain_core.runnables import Runnable
from langgraph.graph import StateGraph
from pydantic import ValidationError

from ..agents.calling import Agent
from ..agents.prompts import constrained_prompts
from ..agents.settings import Settings, Stages
from ..errors import InputError, near_miss
from ..files.yaml_file import Document, explain, read_yaml
from ..graphs.methods.registry import METHODS, SINGLE_CALL, SWEPT
from ..models import chat_model
from ..models.keys import KeyOwners
from ..models.local import embedded
from ..models.local.catalog import built_in, full_name
from ..models.providers import EMBEDDED, OPENAI_MODEL, ModelName, parse_name
from ..models.settings import MODEL_SETTINGS, Sampling
from ..runs.execution.library import BUILT_IN, as_method
from ..runs.folder import Manifest
from ..runs.migration import REWORDED_PROMPTS, upgrade_config
from ..runs.user_code import loading
from ..runs.user_code.digest import source_digest
from .defaults import EMBEDDED_SETTINGS, EMBEDDED_TOKENS

S = TypeVar("S", bound=Settings)
_LARGEST_CONFIG = 50_000_000  # A stored one holds its profile tables.
_REASONING_TOKENS = 8192
_EVERY_STAGE: tuple[str, ...] = ("temperature", "top_p", "max_tokens")
_PLURALS = {
    "scenario": "scenarios",
    "group": "groups",
    "condition": "conditions",
    "method": "methods",
    "category": "categories",
}


@dataclass
class Code:
    """The user's own graphs and agents, by the names under which a run knows them."""

    objects: dict[str, Any] = field(default_factory=dict)
    digests: dict[str, str] = field(default_factory=dict)
    references: dict[str, str] = field(default_factory=dict)

    @classmethod
    def named(cls, given: Any) -> "Code":
        """From references, objects, or a mapping of names to either."""
        code = cls()
        for name, item in by_name(given):
            code.add(item, name)
        return code

    def add(self, item: Any, name: str | None = None) -> str:
        reference = item if isinstance(item, str) else None
        if reference is not None:
            if not loading.is_reference(reference):
                raise InputError(f"{reference!r} does not name code as module:attribute.")
            item = loading.load(reference)
        name = name or reference or getattr(item, "__name__", None) or getattr(item, "name", None) or "custom"
        if name in BUILT_IN or self.objects.get(name, item) is not item:
            raise InputError(f"The name {name!r} is taken. Name your own methods as in methods={{'mine': graph}}.")
        self.objects[name], self.digests[name] = item, source_digest(item, reference)
        if reference:
            self.references[name] = reference
        return str(name)

    def changed_since(self, manifest: Manifest) -> list[str]:
        """Code whose digest the run does not know counts as unchanged."""
        return [name for name, digest in self.digests.items() if manifest.code.get(name) not in (None, "", digest)]

    def agents(self, methods: tuple[str, ...]) -> dict[str, Agent]:
        own = {name: as_method(self.objects[name]) for name in methods if name in self.objects}
        return {name: method for name, method in own.items() if isinstance(method, Agent)}


def by_name(given: Any) -> list[tuple[str | None, Any]]:
    if isinstance(given, Mapping):
        return list(given.items())
    return [(None, item) for item in listed(given)]


def listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [] if given is None else [given]


class Configuration:
    """Settings on their way to being resolved. Keyword arguments override the file, and both override defaults.

    `continued` is the run that the command goes on with. It keeps its own values for the defaults that depend on
    the model, so that the same command still finishes it after an upgrade.
    """

    def __init__(
        self,
        config: str | Path | None,
        overrides: Mapping[str, Any],
        base: Mapping[str, Any] | None = None,
        continued: Manifest | None = None,
    ) -> None:
        self.stored: dict[str, Any] = {}
        if continued:
            self.stored = continued.settings | continued.settings_as(Settings).model_dump()
        self._document: Document | None = None
        self.values: dict[str, Any] = dict(base or {})
        keys = KeyOwners(self.values)
        self.folder = Path(config).parent if config else Path()
        if config is not None:
            self._document = read_yaml(config, typed_keys=("extra_body",), max_bytes=_LARGEST_CONFIG)
            self._override(upgrade_config(self._document.data))
            keys.add(self._document.data, self.values)
        self._override(overrides)
        keys.add(overrides, self.values, is_last=True)
        self.values |= keys.settings()
        self.encoding: str | None = self.values.pop("encoding", None)
        self.code = Code()
        self.chat: chat_model.Chat | None = None
        if isinstance(model := self.values.get("model"), Runnable):
            self.chat, self.values["model"] = model, chat_model.name_of(model)
        elif isinstance(model, Path):
            self.values["model"] = str(model)
        elif "base_url" not in self.values and (address := os.environ.get("OPENAI_BASE_URL")):
            self._use_address(address)
        elif base and model != base.get("model") and self._name("model").provider and not overrides.get("base_url"):
            self.values["base_url"] = []  # The parent run's server does not capture a provider's model.
        self._qualify_names(name for name in MODEL_SETTINGS if self.values.get(name) != (base or {}).get(name))
        self.guard_openai_key(self.values.get(name) for name in MODEL_SETTINGS if name != "model")
        self._leave_room_to_reason()

    def guard_openai_key(self, others: Iterable[object]) -> None:
        """Where another model of the study is OpenAI's, OPENAI_API_KEY is too, and does not go to a server."""
        if self.values.get("base_url") and any(parse_name(str(name)).provider == "openai" for name in others):
            self.values["api_key_env"] = ""

    def _leave_room_to_reason(self) -> None:
        """A token limit that the user gave is exact. The default ones are for the answer alone."""
        writer = ("persona", "rewrite") if self._name("persona_model").says_where else ()
        given = self.values.get("sampling", {})
        for stage in writer if self.embedded else Stages.model_fields:
            own = given.get(stage, {}) if isinstance(given, Mapping) else None
            if isinstance(own, Mapping) and "max_tokens" not in own:
                self._default_for_model(sampling={stage: {"reasoning_tokens": _REASONING_TOKENS}})

    def _name(self, setting: str) -> ModelName:
        return parse_name(str(self.values.get(setting) or ""))

    def _use_address(self, address: str) -> None:
        """OPENAI_BASE_URL is for the models whose names do not say where they are."""
        if not self._name("model").says_where:
            self.values["base_url"] = address
            return
        for setting in MODEL_SETTINGS:
            if (name := self._name(setting)).name and not name.says_where:
                self.values[setting] = f"openai:{name.name}"

    def _qualify_names(self, settings: Iterable[str]) -> None:
        """Give each model the one name under which a run stores it."""
        on_server = bool(self.values.get("base_url"))
        for setting in settings:
            name = self._name(setting)
            is_bare = name.name and not (name.says_where or on_server or name.name.startswith(chat_model.PREFIX))
            if is_bare and OPENAI_MODEL.match(name.name):
                self.values[setting] = f"openai:{name.name}"
            elif name.is_embedded or (is_bare and not self.embedded):
                self.values[setting] = EMBEDDED * on_server + full_name(name.name)

    def _override(self, given: Mapping[str, Any]) -> None:
        values = {_PLURALS.get(name, name): value for name, value in given.items() if value is not None}
        if str(values.get("agents")).lstrip("0").isdigit() and "profiles" not in given:
            values["profiles"] = values["agents"]
        everywhere = {name: values.pop(name) for name in _EVERY_STAGE if name in values}
        self.values = _merged(self.values, values)
        if everywhere:
            try:
                Sampling.model_validate(everywhere)
            except ValidationError as error:
                raise InputError(explain(error, Sampling)) from None
            if "max_tokens" in everywhere:
                everywhere["reasoning_tokens"] = 0
            self.values = _merged(self.values, {"sampling": dict.fromkeys(Stages.model_fields, everywhere)})

    def default(self, **defaults: Any) -> None:
        self.values = _merged(defaults, self.values)

    def _default_for_model(self, **defaults: Any) -> None:
        self.default(**_as_stored(defaults, self.stored))

    def keep_stored_prompts(self) -> None:
        """A run that is continued keeps its own text of the prompts whose default depends on the release."""
        if stored := self.stored.get("prompts"):
            self.default(prompts={name: stored[name] for name in REWORDED_PROMPTS})

    def load_methods(self) -> dict[str, Agent]:
        """Import the user's own methods, and return those that are opaque agents."""
        names = []
        for name, item in by_name(self.values.get("methods", "direct")):
            if isinstance(item, str) and not loading.is_reference(item):
                if item not in METHODS | SWEPT:
                    raise InputError(
                        f"There is no method {item!r}. {near_miss(item, METHODS)} Your own is module:attribute."
                    )
                names.append(item)
                continue
            names.append(name := self.code.add(item, name))
            if not isinstance(own := self.code.objects[name], Agent | Runnable | StateGraph) and not callable(own):
                raise InputError(f"{name} is a {type(own).__name__}, not a graph, a Runnable, a function or an Agent.")
        self.values["methods"] = names
        return self.code.agents(tuple(names))

    @property
    def embedded(self) -> bool:
        """Whether the main model is."""
        name = self._name("model")
        elsewhere = name.says_where or self.values.get("base_url") or name.name.startswith(chat_model.PREFIX)
        return name.is_embedded or not elsewhere

    def name_embedded_models(self, settings: Iterable[str] = MODEL_SETTINGS) -> None:
        for setting in settings:
            if (name := self._name(setting)).name and not name.says_where and not self.values.get("base_url"):
                self.values[setting] = full_name(name.name)

    def use_embedded_model(self, **tokens: int) -> None:
        """`tokens` replaces the default limits of some stages."""
        self.default(decode="constrained")
        # Only a built-in model can have been a default.
        stored = self.stored if self.stored.get("model") in built_in() else {}
        self.default(**_as_stored(EMBEDDED_SETTINGS, stored))
        self.name_embedded_models()
        self.default(concurrency=embedded.calls_in_flight(self._name("model").name), timeout=embedded.TIMEOUT)
        if self.values["decode"] != "free":
            limits = EMBEDDED_TOKENS | tokens
            self._default_for_model(sampling={stage: {"max_tokens": most} for stage, most in limits.items()})

    def suit_decoding(self) -> None:
        if self.values.get("decode") == "constrained":
            self._default_for_model(prompts=constrained_prompts(), reasons="needed", answer_format="words")

    def validate(self, model: type[S]) -> S:
        self.default(sampling=Stages().model_dump())
        if self._document:
            settings = self._document.validate(model, self.values)
        else:
            try:
                settings = model.model_validate(self.values)
            except ValidationError as error:
                raise InputError(explain(error, model)) from None
        if self.chat and settings.decode != "free":
            raise InputError(f"A LangChain model decodes freely. For {settings.decode} decoding, give its base_url.")
        several = [name for name in settings.methods if name not in SINGLE_CALL]
        if settings.decode == "logprob" and several:
            raise InputError(
                f"--decode logprob is for single-call methods ({', '.join(SINGLE_CALL)}), not {several[0]}."
            )
        return settings


def _as_stored(defaults: Mapping[str, Any], stored: Mapping[str, Any]) -> dict[str, Any]:
    """The same names as in `defaults`, each with its stored value if it has one."""
    return {
        name: _as_stored(value, stored.get(name, {})) if isinstance(value, Mapping) else stored.get(name, value)
        for name, value in defaults.items()
    }


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for name, value in changes.items():
        both = isinstance(value, Mapping) and isinstance(merged.get(name), Mapping)
        merged[name] = _merged(merged[name], value) if both else value
    return merged
