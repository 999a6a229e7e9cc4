"""What every result says of its run: the model, the cost, and faults of the server."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from ..eval.published import CAVEATS, PUBLISHED
from ..models.messages import CONSTRAINT_IGNORED, OVER_TOKEN_CAP, PROMPT_CUT
from ..runs.store.database import Row
from ..runs.store.store import USAGE, Store
from ..runs.trace import Trace

_FLAGS = {
    CONSTRAINT_IGNORED: "the server ignored the constraint, so the reply counts as invalid. Use --decode free",
    OVER_TOKEN_CAP: "the server reported more tokens than the limit allowed",
    PROMPT_CUT: (
        "the server reported far fewer prompt tokens than were sent, so it may have cut the prompt. Raise "
        "its context length"
    ),
}
_NUMBERS_CONSTRAINED = (
    "The options were numbered, but the constraint allowed only their words. A model that would have given the number "
    "then chooses almost at random. Use --answer-format words."
)
_DEPARTURES: dict[tuple[str, object], str] = {
    ("decode", "constrained"): "constrained decoding",
    ("decode", "logprob"): "option probabilities in place of sampled answers",
    ("layout", "shared"): "a prompt layout in which the panel shares one prefix",
    ("stop_on_agreement", True): "deliberations end when the panel agrees",
    ("stop_early", True): "cases end when their verdict is settled",
    ("fold_system", True): "the system prompt is folded into the user turn",
}


def summary_of(trace: Trace) -> dict[str, Any]:
    manifest, settings = trace.manifest, trace.manifest.settings
    with trace.store() as store:
        counts, usage = store.counts(), store.usage()
        served = sorted(
            {name for names, _ in store.totals_by("served", "COUNT(*)") for name in (names or "").splitlines()}
        )
        faults = list(_faults(store, served, len(manifest.models)))
    if (settings["decode"], settings.get("answer_format")) == ("constrained", "number"):
        faults.append(_NUMBERS_CONSTRAINED)
    unfinished = []
    if not manifest.finished:
        left = counts["pending"] + counts["unanswered"]
        unfinished = [
            f"The run is incomplete, with {left:,} or more units to go. Finish it with: biasgraph resume {trace.path}"
        ]
    return {
        "format": 1,
        "study": manifest.study,
        "run": str(trace.path),
        "complete": manifest.finished,
        "model": settings["model"],
        "models": manifest.models,
        "served": served,
        "decode": settings["decode"],
        "departures": [text for (name, value), text in _DEPARTURES.items() if settings.get(name) == value],
        "usage": usage | {"calls": usage["calls"] or 0},
        "seconds": manifest.seconds,
        "created": manifest.created,
        "versions": manifest.versions,
        "code": manifest.code,
        "about": manifest.about,
        "warnings": unfinished + faults,
    }


def _faults(store: Store, served: Sequence[str], models: int) -> Iterator[str]:
    flagged: Counter[str] = Counter()
    for flags, units in store.totals_by("flags", "COUNT(*)"):
        flagged.update(dict.fromkeys((flags or "").split(), units))
    for flag, what in _FLAGS.items():
        if flagged[flag]:
            yield f"In {_units(flagged[flag])} {what}."
    if len(served) > max(1, models):
        yield f"The served model or its fingerprint changed during the run: {'; '.join(served[:4])}."
    errors = sorted((row for row in store.totals_by("error", "COUNT(*)") if row[0]), key=lambda row: -row[1])
    if failed := [(error, units) for error, units in errors if not error.startswith("Its persona")]:
        yield f"{_units(sum(units for _, units in failed))} failed. The commonest cause: {failed[0][0]}"
    if truncated := store.count_answers("truncated"):
        yield f"In {_units(truncated)} the reply ran out of tokens before its answer was final. Raise --max-tokens."


def _units(count: int) -> str:
    return f"{count:,} unit{'s' * (count != 1)}"


def cost_of_units(rows: Sequence[Row]) -> dict[str, int | None]:
    """Sums of `Store.unit_costs`. A count that no server reported stays None."""
    known = {name: [row[column] for row in rows if row[column] is not None] for column, name in enumerate(USAGE)}
    return {name: sum(values) if values else None for name, values in known.items()}


def published(study: str) -> dict[str, Any]:
    """The papers' figures, under a key of their own so that they are never mixed with measured ones."""
    rows = [row._asdict() | {"figures": dict(row.figures)} for row in PUBLISHED[study]]
    return {"published": {"note": f"Published by others, not measured here. {CAVEATS[study]}", "rows": rows}}


def plain(value: Any) -> Any:
    """Strict JSON, in which an undefined figure or interval is null."""
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        undefined = len(value) == 2 and all(isinstance(item, float) and math.isnan(item) for item in value)
        return None if undefined else [plain(item) for item in value]
    if hasattr(value, "item"):
        value = value.item()
    return None if isinstance(value, float) and not math.isfinite(value) else value
