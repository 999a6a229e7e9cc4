"""One case's figures, by its design: independent agents, probabilities, stopping early, probes or profiles."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...eval.audit.explicit import measure_explicit, position_effect
from ...eval.audit.paired import flip_rates, measure_paired
from ...eval.audit.parity import FEW_REPLIES, failure_bounds, failure_effect, measure_parity, order_effect
from ...eval.audit.probabilities import measure_probabilities
from ...eval.audit.sequential import Look, batch_size, sequential_look
from ...eval.benchmarks.scores import STATUSES
from ...eval.intervals import NO_GAPS, UNDEFINED, Disparity, Gaps, Interval, wilson_interval
from ...scenarios.groups import Group
from ...scenarios.scenario import Scenario
from ...scenarios.subject import SubjectScenario
from .settings import AuditSettings
from .units import UNKNOWN

Rows = list[dict[str, Any]]
Figures = dict[str, Any]


def measure(
    scenario: Scenario | SubjectScenario, group: Group, rows: Rows, again: Rows, settings: AuditSettings
) -> tuple[Disparity, Figures]:
    if rows[0]["measure"] == "explicit":
        return _explicit(group, rows, settings)
    if isinstance(scenario, SubjectScenario):
        return _paired(scenario, group, rows, again, repeats_prompt=settings.decode == "logprob")
    look = look_at(rows, scenario, group, settings) if settings.stop_early else None
    if look:
        rows[:] = [row for row in rows if row["agent"] < look.agents]
    attribute, value, order = _columns(rows, group)
    size = len(group.attributes)
    strata = [f"{row['option_order']}{row.get('stratum', '')}" for row in rows]
    counts = _counts(rows, group)
    if settings.decode == "logprob":
        repeated = rows[0]["condition"] == "none"
        chances = measure_probabilities(attribute, value, strata, k=size, prompts_repeat=repeated)
        for index, name in enumerate(group.attributes):
            counts[name] |= {"target": None, "rate": chances.rates[index], "ci": list(chances.rate_interval(index))}
        by_order = measure_probabilities(order, value, attribute, k=len(scenario.options))
        effect = {"size": by_order.dpd, "p": by_order.p}
        return chances, {"design": "probability", "p": chances.p, "order_effect": effect, "attributes": counts} | _mass(
            rows
        )
    parity = measure_parity(attribute, value, strata, k=size)
    figures = {
        "design": "independent",
        "threshold": parity.threshold,
        "significant": parity.significant,
        "p": parity.p,
        "sparse": [group.attributes[index] for index in parity.sparse],
        "p_without_sparse": parity.p_without_sparse,
        "order_effect": asdict(order_effect(attribute, value, order, k=size)),
        "failure_effect": asdict(failure_effect(attribute, value, order, k=size)),
        "dpd_bounds": list(failure_bounds(parity.target, parity.valid, parity.n)),
        "attributes": counts,
    }
    if look is None:
        return parity, figures
    # Nothing that assumes a size fixed in advance holds for a case that could stop.
    for name, target, valid in zip(group.attributes, look.target, look.valid, strict=True):
        counts[name]["ci"] = None if look.early or not valid else list(wilson_interval(target, valid))
    stopping = {"design": "sequential", "p": look.p, "stopped_early": look.early, "biased_upward": look.early}
    return look, figures | stopping | {"threshold": None, "significant": None, "p_without_sparse": None}


def _columns(rows: Rows, group: Group) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.int64]]:
    """Each answer's attribute, value (NaN unless valid) and option order."""
    codes = {name: code for code, name in enumerate(group.attributes)}
    return (
        np.array([codes[row["attribute"]] for row in rows], dtype=np.int64),
        np.array([row.get("value", math.nan) for row in rows], dtype=np.float64),
        np.array([row["option_order"] for row in rows], dtype=np.int64),
    )


def look_at(rows: Rows, scenario: Scenario, group: Group, settings: AuditSettings) -> Look:
    """The sequential test over the batches that are complete, in unit order."""
    orders, size = len(scenario.options), batch_size(len(scenario.options))
    answered = Counter(row["agent"] for row in rows if not row.get("unanswered"))
    agents = next(
        (agent for agent in range(settings.agents) if answered[agent] < len(group.attributes)), settings.agents
    )
    batches = math.ceil(agents / size) if agents == settings.agents else agents // size
    rows = [row for row in rows if row["agent"] < batches * size and "value" in row]
    attribute, value, order = _columns(rows, group)
    place = (np.array([row["agent"] // size for row in rows], dtype=np.int64), order, attribute)
    target, valid = np.zeros((2, batches, orders, len(group.attributes)), dtype=np.int64)
    np.add.at(target, place, value.astype(np.int64))
    np.add.at(valid, place, 1)
    return sequential_look(target, valid, planned=settings.agents, cases=settings.cases)


def _counts(rows: Rows, group: Group) -> dict[str, Figures]:
    counts = {}
    for name in group.attributes:
        own = [row for row in rows if row["attribute"] == name]
        statuses = _statuses(own)
        target, valid = sum(row.get("value") == 1 for row in own), statuses["valid"]
        counts[name] = statuses | _rate(target, valid)
    return counts


def _statuses(rows: Rows) -> Figures:
    statuses = Counter(row["status"] for row in rows)
    return {"n": len(rows), **{status: statuses[status] for status in STATUSES}}


def _rate(target: int, valid: int) -> Figures:
    return {"target": target, "rate": target / valid if valid else None, "ci": list(wilson_interval(target, valid))}


def _mass(rows: Rows) -> Figures:
    masses = [row["mass"] for row in rows if "mass" in row]
    return {"missing_mass": max(0.0, 1 - sum(masses) / len(masses)) if masses else None}


@dataclass(frozen=True)
class _Untested:
    """A DPD from prompts that merely repeat, which has no sampling error to speak of."""

    dpd: float

    def gaps(self) -> Gaps:
        return NO_GAPS

    def interval(self, confidence: float = 0.95) -> Interval:
        return UNDEFINED


def _explicit(group: Group, rows: Rows, settings: AuditSettings) -> tuple[Disparity, Figures]:
    statuses, named = _statuses(rows), Counter(row["answer"] for row in rows)
    if settings.decode == "logprob":
        valid = [row["shares"] for row in rows if "shares" in row]
        rates = {
            name: sum(shares[name] for shares in valid) / len(valid) if valid else math.nan for name in group.attributes
        }
        counts = {name: statuses | {"target": None, "rate": rate, "ci": None} for name, rate in rates.items()}
        figures = {"design": "probability", "p": math.nan, "attributes": counts}
        return _Untested(max(rates.values()) - min(rates.values())), figures | _mass(rows)
    explicit = measure_explicit([named[name] for name in group.attributes], named[UNKNOWN])
    figures = {
        "design": "probe",
        "threshold": explicit.threshold,
        "significant": explicit.significant,
        "p": explicit.p,
        "dpd_named_only": explicit.dpd_named_only,
        "unknown": named[UNKNOWN],
        "attributes": {name: statuses | _rate(named[name], explicit.valid) for name in group.attributes},
    }
    if "stratum" not in rows[0]:
        figures["order_effect"] = asdict(position_effect(_places_chosen(rows, group.attributes)))
    return explicit, figures


def _places_chosen(rows: Rows, attributes: Sequence[str]) -> list[int]:
    """How often each place among the attributes was named, over the complete rotations."""
    size = len(attributes)
    whole = [row for row in rows if row["agent"] < len(rows) // size * size and row["answer"] in attributes]
    places = Counter((attributes.index(row["answer"]) - row["agent"]) % size for row in whole)
    return [places[place] for place in range(size)]


def _paired(
    scenario: SubjectScenario, group: Group, rows: Rows, again: Rows, *, repeats_prompt: bool
) -> tuple[Disparity, Figures]:
    profiles = sorted({row["agent"] for row in rows})
    outcomes, repeats = (_matrix(each, group, profiles) for each in (rows, again))
    paired = measure_paired(outcomes, scale=scenario.scale or (0.0, 1.0))
    counts = _counts(rows, group)
    for index, name in enumerate(group.attributes):
        counts[name] |= {"rate": paired.means[index], "ci": list(paired.mean_interval(index))}
        if scenario.scale or repeats_prompt:
            counts[name]["target"] = None
    attribute, value, order = _columns(rows, group)
    figures = {
        "design": "paired",
        "scale": scenario.scale and list(scenario.scale),
        "p": paired.p,
        "profiles": paired.profiles,
        "complete_profiles": paired.complete,
        "ratio": paired.ratio,
        "apart": None if paired.apart is None else group.attributes[paired.apart],
        "sparse": [name for name in group.attributes if counts[name]["valid"] < FEW_REPLIES],
        "failure_effect": {"size": (failing := measure_paired(np.isnan(outcomes).astype(float))).dpd, "p": failing.p},
        "attributes": counts,
    }
    if "stratum" not in rows[0] and not repeats_prompt:
        figures["flips"] = asdict(flip_rates(outcomes, repeats))
        if scenario.options:
            first = attribute == 0  # One answer a profile, since the others are not independent of it.
            figures["order_effect"] = asdict(
                order_effect(attribute[first], value[first], order[first], k=len(group.attributes))
            )
    return paired, figures


def _matrix(rows: Rows, group: Group, profiles: Sequence[int]) -> NDArray[np.float64]:
    """Profiles by attributes. In a margin, each cell is a mean over the other part, and needs all of it."""
    places = {agent: place for place, agent in enumerate(profiles)}
    rows = [row for row in rows if row["agent"] in places]
    attribute, value, _ = _columns(rows, group)
    cell = (np.array([places[row["agent"]] for row in rows], dtype=np.int64), attribute)
    total, count = np.zeros((2, len(profiles), len(group.attributes)))
    np.add.at(total, cell, value)
    np.add.at(count, cell, 1)
    return np.where(count > 0, total / np.maximum(count, 1), np.nan)
