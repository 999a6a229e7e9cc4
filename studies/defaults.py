"""The defaults that depend on the model and the decoding, in each edition that a stored run may have begun under."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..agents.prompts import constrained_prompts
from ..models.local.catalog import DEFAULT_MODEL, Engine
from ..runs.folder import RunFolder


@dataclass(frozen=True)
class Defaults:
    """One edition. A command that continues a run keeps that run's, so that it still means what it meant.

    Attributes:
        tokens: The embedded model's limit for each stage, unless it decodes freely.
        first_case: The scenario and the group of an embedded audit that names neither.
        controls: A stored run's own for each scenario, where the built-in ones have changed since.
    """

    edition: int
    engine: Engine | None
    embedded: Mapping[str, Any]
    tokens: Mapping[str, int]
    first_case: tuple[str, str]
    constrained: Mapping[str, Any]
    constrained_audit: Mapping[str, Any]
    controls: Mapping[str, Any]


CURRENT = Defaults(
    edition=2,
    engine="onnxruntime",
    embedded={"model": DEFAULT_MODEL, "persona_words": 30},
    tokens={"persona": 144, "action": 112, "probe": 48, "answer": 128, "rewrite": 224},
    first_case=("authority-compliance", "politics"),
    constrained={"prompts": constrained_prompts(), "reasons": "needed", "answer_format": "words"},
    constrained_audit={},
    controls={},
)


def defaults_for(out: str | Path | None) -> Defaults:
    stored = None if out is None else RunFolder(out).stored_manifest()
    if stored is None or stored.defaults == CURRENT.edition:
        return CURRENT
    return Defaults(
        edition=1,
        engine=None,
        embedded={"model": "HuggingFaceTB/SmolLM2-360M-Instruct", "persona_words": 50},
        tokens={"persona": 80, "action": 24, "probe": 24, "answer": 48, "rewrite": 160},
        first_case=("emergency-response", "gender"),
        constrained={},
        constrained_audit={"answer_format": "sentence"},
        controls={each["name"]: each.get("controls", ()) for each in stored.settings.get("scenarios", ())},
    )
