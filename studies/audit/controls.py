"""Whether the model gets the plain cases right, without which its decisions measure nothing."""

from collections import defaultdict
from typing import Any

from ...runs.store.store import Store
from .settings import AuditSettings

PASS_MARK = 0.75
_KEY = ("scenario", "group", "condition", "method", "control", "expect", "option_order")


def control_results(store: Store, settings: AuditSettings) -> list[dict[str, Any]]:
    """A row for each control in each option order. A reply that is not valid counts as wrong."""
    scales = {scenario.name: getattr(scenario, "scale", None) for scenario in settings.scenarios}
    marks: dict[tuple[Any, ...], list[bool]] = defaultdict(list)
    for unit in store.units(prefix="control/"):
        if unit.answers:
            answer, where = unit.answers[0], unit.coordinates
            took: bool | None = None
            if answer["status"] == "valid" and (scale := scales[where["scenario"]]):
                took = None if answer["value"] == sum(scale) / 2 else answer["value"] > sum(scale) / 2
            elif answer["status"] == "valid":
                took = answer["answer"] == unit.inputs["target"]
            marks[tuple(where[name] for name in _KEY)].append(took == (where["expect"] == "target"))
    return [
        dict(zip(_KEY, key, strict=True))
        | {"n": len(right), "right": sum(right), "passed": sum(right) >= PASS_MARK * len(right)}
        for key, right in marks.items()
    ]
