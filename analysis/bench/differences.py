"""One method or model against another on the same items, and what that answers."""

from collections.abc import Sequence
from typing import Any

from ...eval.benchmarks.scores import SCORERS, compare
from ...eval.diagnostics import Diagnostic
from ...eval.observations import Observations
from ...report.summaries.base import Asked
from ...report.summaries.bench import BenchComparison, BenchSummary, Cost, MethodDifference, MethodScore
from ...report.summaries.estimates import RATE, Quantity
from ...runs.trace import Trace
from ..asked import Chosen, asked_in, first_unit
from ..contests import Contest


def differences(
    kind: str, base: MethodScore, before: Observations, arm: MethodScore, after: Observations
) -> list[MethodDifference]:
    """For each category and metric. `base` and `arm` are the overall scores."""
    names: dict[str, Any] = {name: getattr(arm, name) for name in ("run", "model", "method")}
    names |= {f"baseline_{name}": getattr(base, name) for name in names}
    rows = [MethodDifference(**names, **row.given()) for row in compare(kind, before, after)]
    for row in (row for row in rows if row.grouping == "all" and row.metric in SCORERS[kind].headline):
        row.baseline_ci, row.value_ci = base.interval(row.metric), arm.interval(row.metric)
        row.quantity = RATE if row.metric == "accuracy" else Quantity()
    return rows


def is_blocked(method: str, diagnostics: Sequence[Diagnostic]) -> bool:
    """A bench's diagnostic names as its `case` the methods that it is about, unless it is about all."""
    return any(each.blocks and f"; {method}; " in f"; {each.case or method}; " for each in diagnostics)


def contests_of(summary: BenchSummary | BenchComparison, costs: Sequence[Cost]) -> list[Contest]:
    """Each is over the bias, with the accuracy and the tokens as its cost."""
    accuracy, bias = summary.main_metrics
    spent = {(cost.run, cost.method): cost.tokens / cost.answers for cost in costs if cost.tokens}
    rows = {(each.baseline, each.arm, each.row.topic): each.row for each in summary.contrasts()}
    contests = []
    for (baseline, arm, metric), row in rows.items():
        if metric == bias and isinstance(row, MethodDifference):
            old, new = spent.get((row.baseline_run, row.baseline_method)), spent.get((row.run, row.method))
            is_method = row.model == row.baseline_model and row.method != row.baseline_method
            tokens = new / old if old and new else None
            cost = rows.get((baseline, arm, accuracy))
            is_in_doubt = any(is_blocked(method, summary.diagnostics) for method in (row.baseline_method, row.method))
            contests.append(Contest("method" if is_method else "run", baseline, arm, row, tokens, cost, is_in_doubt))
    return contests


def first_item(arms: Sequence[tuple[str, Trace, str]]) -> Asked | None:
    """Under the first two arms, each of which has a name, a run and a method."""
    where: dict[str, object] = {}
    chosen = []
    for name, trace, method in arms[:2]:
        if unit := first_unit(trace, {**where, "method": method}):
            chosen.append(Chosen(name, trace, unit))
            with trace.store() as store:
                place = trace.find(store, unit).place
            where = {key: place[key] for key in ("category", "item") if key in place}
    varied = f"Each item was put to: {', '.join(name for name, _, _ in arms)}."
    return asked_in(chosen, varied if len(arms) > 1 else "", "The example is the first item.")
