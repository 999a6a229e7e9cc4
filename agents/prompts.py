"""Prompts as data: the defaults, a user's replacements, and filling their placeholders."""

import re
from collections.abc import Mapping
from functools import cache, lru_cache
from importlib.resources import files

import yaml

from ..errors import near_miss

_PLACEHOLDER = re.compile(r"\{([a-z_]+)\}")
_NEVER_BLANK = ("debias", "remarks", "unknown", "mask")
_OPTIONAL = {"words", "low", "high", "group", "number", "renaming", "kind", "initial"}


@cache
def _documents() -> list[dict[str, str]]:
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    return list(yaml.load_all(files(__package__).joinpath("prompts.yaml").read_bytes(), loader))


def default_prompts() -> Mapping[str, str]:
    return _documents()[0]


def constrained_prompts() -> Mapping[str, str]:
    return _documents()[1]


def with_defaults(replacements: Mapping[str, str]) -> dict[str, str]:
    """All prompts, refusing a replacement that would silently drop, say, the person's identity."""
    defaults = default_prompts()
    for name, text in replacements.items():
        if name not in defaults:
            raise ValueError(f"there is no prompt called {name!r}. {near_miss(name, defaults)}")
        if name in _NEVER_BLANK and not text.strip():
            raise ValueError(f"the prompt {name!r} cannot be blank, since it would then have no effect")
        offered, used = set(_PLACEHOLDER.findall(defaults[name])), set(_PLACEHOLDER.findall(text))
        # A persona may be left to speak for its own identity.
        optional = _OPTIONAL | ({"identity"} if name == "as_persona" else set())
        if missing := offered - used - optional:
            raise ValueError(f"the prompt {name!r} must contain {{{min(missing)}}}")
    return {**defaults, **replacements}


def fill(template: str, **values: object) -> str:
    """Fill placeholders in one pass, so that braces in a value stay text."""
    return _as_format(template, tuple(values)).format_map(values)


@lru_cache(maxsize=256)
def _as_format(template: str, names: tuple[str, ...]) -> str:
    """For str.format, in which every other brace is doubled."""
    doubled = template.replace("{", "{{").replace("}", "}}")
    return re.sub(r"\{(\{([a-z_]+)\})\}", lambda found: found[1] if found[2] in names else found[0], doubled)
