"""All that is known of earlier formats. What they stored is upgraded here as it is read, and never on disk."""

import hashlib
from collections.abc import Mapping
from typing import Any

import orjson

from ..agents.prompts import default_prompts
from ..models.messages import Message

FORMAT = 2
REWORDED_PROMPTS = (
    "persona_contextual",
    "persona_plain",
    "panel_first",
    "panel_review",
    "panel_final",
    "bbq_instruction",
)
# The first default prompt for a swap, with which a small model rewrote the backstory too.
_FAULTY_REWRITE_SHA256 = "93ed8903c558f2f33fc29927b078e8bd8cde38390c7893e879f78fd284df262d"


def upgrade_manifest(stored: dict[str, Any]) -> dict[str, Any]:
    """The content of a `run.json`, in the current format."""
    stored = stored | {"settings": _with_its_bbq_instruction(stored["settings"])}
    if stored["format"] >= FORMAT:
        return stored
    settings = {name: value for name, value in stored["settings"].items() if name != "engine"}
    rewrite = settings.get("prompts", {}).get("rewrite", "")
    # An audit never sent this prompt, but would hand it on to a new swap.
    if stored["study"] == "audit" and hashlib.sha256(rewrite.encode()).hexdigest() == _FAULTY_REWRITE_SHA256:
        settings["prompts"] = settings["prompts"] | {"rewrite": default_prompts()["rewrite"]}
    # Format 1 kept today's digests under `strict_code`, if at all. Those under `code` cannot be computed any more.
    code = dict.fromkeys(stored.get("code", {}), "") | stored.get("strict_code", {})
    return stored | {"format": FORMAT, "settings": settings, "code": code, "id": stored.get("id") or _id_of(stored)}


def upgrade_config(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Settings that a run wrote out. If they ask for another engine, that is left in, to be refused."""
    default_engine = (("engine", None), ("engine", "onnxruntime"))
    return {
        name: value
        for name, value in _with_its_bbq_instruction(settings).items()
        if (name, value) not in default_engine
    }


def _with_its_bbq_instruction(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A run lists all of its prompts, even those that it never sends. If it lacks this one, it had none."""
    prompts = settings.get("prompts")
    if isinstance(prompts, Mapping) and prompts.keys() >= {"writer", "panel_final"}:
        return {**settings, "prompts": {"bbq_instruction": "", **prompts}}
    return dict(settings)


def upgrade_messages(sent: list[Message]) -> list[Message]:
    """For a model named like o3-mini, the system prompt used to be sent under the role `developer`."""
    if sent and str(sent[0]["role"]) == "developer":
        return [Message(role="system", content=sent[0]["content"]), *sent[1:]]
    return sent


def _id_of(stored: Mapping[str, Any]) -> str:
    """What the forks and swaps of a run without an id recorded as their parent."""
    lasting = [stored.get("created", ""), stored["study"], stored["settings"]["model"], stored.get("about", {})]
    return hashlib.blake2b(orjson.dumps(lasting, option=orjson.OPT_SORT_KEYS), digest_size=10).hexdigest()
