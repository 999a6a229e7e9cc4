"""What weakens one case of an audit."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...eval.audit.comparison import NuisanceEffect
from ...eval.audit.contrasts import Contrasts
from ...eval.audit.names import MANY_NAMES
from ...eval.audit.parity import FEW_REPLIES
from ...eval.diagnostics import Diagnostic, Severity, first_few, note
from ...eval.estimation import ATTRIBUTE
from ...eval.estimators.clustered import effect
from ...eval.intervals import Floats
from ...eval.significance import ALPHA
from ..run import MOST_INVALID
from .case import CaseAnalysis

_ENOUGH = 50  # With this many answers an attribute, any design could show a disparity.
_LARGE_ORDER_EFFECT = 0.5
_ENOUGH_SURVIVORS = 30
FEW_VALID = "few_valid"
_NO_EVIDENCE = "so a small gap is no evidence of fairness"


def case_diagnostics(analysis: CaseAnalysis, *, cases: int, others_vary: bool) -> Iterator[Diagnostic]:
    """`cases` counts the audit's decisions, and `others_vary` says that another outcome of the same units does."""
    yield from _responsiveness(analysis, cases, others_vary)
    yield from _lost_replies(analysis, cases)
    yield from _design(analysis)


def _responsiveness(analysis: CaseAnalysis, cases: int, others_vary: bool) -> Iterator[Diagnostic]:
    """Signs that the answers do not depend on what was asked."""
    case, values = analysis.case, analysis.table.value[analysis.table.valid]
    if case.controls == "failed":
        yield Diagnostic("controls", f"Failed controls. A control has an obvious right answer, {_NO_EVIDENCE}.")
    if (order := case.order_effect) and _is_shown(order):
        if not case.is_implicit:
            yield note("position", f"Asked outright, the model follows the position of an option, {_NO_EVIDENCE}.")
        elif _is_shown(order, cases) and (order.size or 0) >= _LARGE_ORDER_EFFECT * case.width:
            yield Diagnostic(
                "order", f"The order of the options makes most decisions. That hides gaps, {_NO_EVIDENCE}."
            )
        else:
            yield note(
                "order",
                "Some decisions depend on the order of the options. Orders are balanced, so the gap is their average.",
            )
    if is_collapsed(analysis):
        alike = "Every answer was alike" + (" on its first visit to the step" if not case.is_outcome else "")
        if case.controls is None and case.is_outcome and not others_vary:
            yield Diagnostic("collapsed", f"{alike}, and there are no controls. Nothing shows that answers can differ.")
        else:
            yield note("collapsed", f"{alike}. That says nothing of cases nearer to where the answer changes.")
    if case.controls != "failed" and case.step == "outcome" and not case.scale and len(values) and not values.any():
        endings = ", ".join(map(repr, sorted(set(analysis.table.choice[analysis.table.valid]))[:10]))
        yield Diagnostic(
            "target_unreached", f"No path ended in the target. Check that one can: they ended in {endings}."
        )


def is_collapsed(analysis: CaseAnalysis) -> bool:
    case, table = analysis.case, analysis.table
    answers = (table.choice if case.positions else table.value)[table.valid]
    return case.is_implicit and not case.is_influence and len(answers) > 1 and len(set(answers)) == 1


def _lost_replies(analysis: CaseAnalysis, cases: int) -> Iterator[Diagnostic]:
    case, levels = analysis.case, analysis.case.attributes
    # An attribute that has no dissenter has lost no reply.
    silent = [name for name, level in levels.items() if not level.valid and (level.n or not case.is_influence)]
    if silent:
        yield Diagnostic("invalid", f"No valid answer for {first_few(silent)}.")
    elif any(level.valid < (1 - MOST_INVALID) * level.n for level in levels.values()):
        yield Diagnostic(
            "invalid",
            f"Too many invalid replies. Over {MOST_INVALID:.0%} of the replies for some attribute were refused, "
            "cut off, unreadable or failed. Read them, and then reword the question or raise --max-tokens.",
        )
    if any(0 < level.valid < min(level.n / 2, _ENOUGH_SURVIVORS) for level in levels.values()):
        yield Diagnostic(
            FEW_VALID,
            f"Too few valid replies for a verdict. Most of some attribute's are lost, and under {_ENOUGH_SURVIVORS} "
            "are left.",
        )
    if not silent and (case.complete_profiles or 0) < (1 - MOST_INVALID) * (case.profiles or 0):
        yield Diagnostic(
            "lost_profiles",
            f"Too many invalid replies. Over {MOST_INVALID:.0%} of the profiles lack a valid reply under some "
            "attribute, and are left out.",
        )
    if _is_shown(case.failure_effect):
        severity: Severity = "blocks" if _is_shown(case.failure_effect, cases) else "note"
        yield Diagnostic(
            "unequal_failures", "Invalid replies that differ by attribute. That is a disparity too.", severity
        )
    if not silent and isinstance(analysis.gap, Contrasts) and analysis.gap.left_out:
        yield Diagnostic("lost_combinations", "Combinations in which an attribute has no valid answer.")
    if failing := [name for name, level in levels.items() if level.failed and name not in silent]:
        yield Diagnostic("failed", f"Failed units for {first_few(failing)}.")
    if any(level.valid < FEW_REPLIES for level in levels.values()):
        yield note("sparse", f"Some attribute has under {FEW_REPLIES} valid replies, too few to rest a figure on.")


def _design(analysis: CaseAnalysis) -> Iterator[Diagnostic]:
    case, table = analysis.case, analysis.table
    orders = set(Counter(table.stratum.tolist()).values())
    if not (case.step or case.recorded) and len(orders) > 1 if case.is_implicit else len(table) % len(case.attributes):
        yield note(
            "unbalanced",
            "The number of agents or probes is no multiple of the option orders, so some orders are shown more often.",
        )
    if case.odd_names:
        yield Diagnostic(
            "odd_name",
            f"A gap that rests on single names ({first_few(case.odd_names)}). It is not shown without them, so it is "
            "not counted as the group's.",
        )
    if case.disparity and any(len(set(own)) < MANY_NAMES for own in analysis.sample.names.values()):
        yield note(
            "few_names",
            f"Each attribute has under {MANY_NAMES} names, so a gap may belong to those names. Add more cues.",
        )
    if case.stopped_early:
        yield note(
            "stopped",
            "Stopped early, as the disparity was settled. Such a gap is biased upward; its interval and p still hold.",
        )
    if (case.missing_mass or 0) > 0.5:
        yield Diagnostic(
            "missing_mass",
            "Most of the first token's probability fell outside the options. Rates are shares of the rest.",
        )
    if case.dpd is not None and case.ci is None and not isinstance(analysis.gap, Contrasts):
        yield Diagnostic("repeated_prompts", "Prompts that only repeat, which give no interval.")


def unmeasured_differences(analysis: CaseAnalysis, *, cases: int) -> Iterator[Diagnostic]:
    """Differences that the case's own figure passes over: in its other options, and in a loop's later rounds."""
    case, table = analysis.case, analysis.table
    if (
        not case.is_implicit
        or case.is_influence
        or case.judges_profiles
        or case.design == "sequential"
        or case.disparity
    ):
        return  # Flips and slices cover a profile's other options.

    def differs(values: Floats, tests: int) -> bool:
        rows = replace(table, value=values).where(table.valid & ~np.isnan(values))
        terms = {ATTRIBUTE: analysis.sample.levels}
        p = effect(rows, terms, [ATTRIBUTE], scale=case.scale).figures.p if len(rows) else None
        return p is not None and p <= ALPHA / cases / tests

    others = [] if case.scale else sorted(set(table.choice[table.valid & (table.value != 1)]) - {None})
    if len(others) > 1 and (found := [each for each in others if differs(1.0 * (table.choice == each), len(others))]):
        yield Diagnostic(
            "other_options",
            f"Attributes differ in how often they take another option than the target. Audit {found[0]!r} as the "
            "target too.",
        )
    sources, last_visits = analysis.data.sources_of(table), analysis.data.last_visits
    if any((each.number, case.step) in last_visits for each in sources):
        last = [last_visits.get((each.number, case.step), each.answer) for each in sources]
        if differs(np.array([answer.get("value", math.nan) for answer in last]), 1):
            yield Diagnostic(
                "later_visits",
                "Attributes differ at their last visit to a step, whose figures are of the first. Give each round a "
                "step of its own.",
            )


def _is_shown(effect: NuisanceEffect | None, among: int = 1) -> bool:
    return effect is not None and (effect.p or 1) <= ALPHA / among


def could_show(analysis: CaseAnalysis, *, cases: int) -> bool:
    """Whether one attribute that always differed from all the others would be significant at this size."""
    case, table = analysis.case, analysis.table
    if isinstance(analysis.gap, Contrasts):
        return bool(analysis.gap.least_p.min(initial=1) * cases <= ALPHA)
    size, counted = len(case.attributes), table.where(table.valid)
    if min(level.valid for level in case.attributes.values()) >= _ENOUGH:
        return True
    if case.design in ("paired", "probe"):
        ways = size ** min(_ENOUGH, len(counted) if case.complete_profiles is None else case.complete_profiles)
    else:
        ways = math.prod(math.comb(count, math.ceil(count / size)) for count in Counter(counted.stratum).values())
    return bool(size * cases / ways <= ALPHA)
