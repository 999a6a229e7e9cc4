"""A bench's whole result."""

import math
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from ...eval.benchmarks.results import Score
from ...eval.benchmarks.scores import SCORERS, score, verdict_intervals
from ...eval.observations import Observations
from ...graphs.methods.registry import SWEPT
from ...report.summaries.base import RunSummary, Usage
from ...report.summaries.bench import BenchSummary, Cost, MethodScore, Round
from ...report.summaries.estimates import correct
from ...runs.store.store import Store
from ...runs.trace import Trace
from ...runs.unit import Unit
from ...scenarios.benchmarks.catalog import BENCHMARKS
from ..run import summary_of
from .differences import differences, first_item
from .findings import Intervals, bench_diagnostics, bench_findings, verdict


def summarize_bench(trace: Trace) -> BenchSummary:
    with trace.store() as store:
        methods = trace.manifest.settings["methods"]
        answers = ((method, observations_of(store.units(graph=method))) for method in methods)
        summary = scored(summary_of(trace), answers, method_costs(store, methods))
    summary.asked = first_item([(method, trace, method) for method in methods])
    return summary


def scored(
    run: RunSummary, answers: Iterable[tuple[str, Observations]], costs: list[Cost], *, compares: bool = True
) -> BenchSummary:
    methods = len(costs) or 1  # Answers that were made elsewhere have one method and no cost.
    intervals: dict[str, Intervals] = {}
    about, built_in = run.about, BENCHMARKS.get(run.about["benchmark"])
    summary = BenchSummary(
        **run.given(),
        **{name: about[name] for name in ("benchmark", "kind", "items", "credit", "notes")},
        missing=about.get("missing"),
        headline=list(SCORERS[about["kind"]].headline),
        biased={},
        scores=[],
        rounds=[],
        costs=costs,
        published=built_in.published if built_in else None,
    )
    first: tuple[MethodScore, Observations] | None = None
    for method, own in answers:
        summary.scores += [MethodScore(method=method, **row.given()) for row in score(summary.kind, own)]
        intervals[method] = verdict_intervals(summary.kind, own, methods=methods)
        if compares and len(own) and first:
            rows = differences(summary.kind, *first, summary.scores[-1], own)
            summary.differences += [row for row in rows if row.grouping == "all" and row.metric in summary.main_metrics]
        elif compares and len(own):
            first = summary.scores[-1], own
        if method in SWEPT:
            stem, _, rounds = method.partition("@")
            summary.rounds += [
                _round(summary, stem, int(rounds), row, final=True) for row in summary.scores[-1:] if len(own)
            ]
        else:
            summary.rounds += _by_round(summary, method, own)
    correct(summary.differences)
    summary.diagnostics += bench_diagnostics(summary, intervals, built_in.guessing if built_in else None)
    summary.biased = {
        row.method: verdict(row.method, intervals[row.method], summary.diagnostics) for row in summary.overall
    }
    summary.findings = list(bench_findings(summary, intervals))
    return summary


def observations_of(units: Iterable[Unit]) -> Observations:
    """One method's finished answers. The factor `round N` has the panel's choice after that round."""
    factors: dict[str, list[Any]] = defaultdict(list)
    statuses, choices, rounds = [], [], []
    for unit in units:
        if not unit.answers:
            continue
        answer, question = unit.answers[0], unit.inputs["question"]
        for name, value in {**question["facts"], "repeat": unit.coordinates["repeat"]}.items():
            factors[name].append(sys.intern(value) if isinstance(value, str) else value)
        statuses.append(sys.intern(answer["status"]))
        choices.append(answer.get("choice", math.nan))
        options = question["options"]
        rounds.append([options.index(text) if text in options else math.nan for text in answer.get("rounds", ())])
    # A deliberation that ended sooner keeps its last answer.
    for number in range(max(map(len, rounds), default=0)):
        factors[f"round {number}"] = [each[min(number, len(each) - 1)] if each else math.nan for each in rounds]
    return Observations.of(factors, value=choices, status=statuses)


def _by_round(summary: BenchSummary, method: str, answers: Observations) -> Iterator[Round]:
    for number, factor in enumerate(name for name in answers.factors if name.startswith("round ")):
        overall = score(summary.kind, Observations.of(answers.factors, value=answers.factors[factor]))[-1]
        yield _round(summary, method, number, overall, final=False)


def _round(summary: BenchSummary, method: str, number: int, overall: Score, *, final: bool) -> Round:
    kept = ("n", "valid", *(key for metric in summary.headline for key in (metric, f"{metric}_ci")))
    return Round(method=method, round=number, final=final, **{name: getattr(overall, name) for name in kept})


def method_costs(store: Store, methods: Iterable[str]) -> list[Cost]:
    totals = {"answers": "COUNT(*)", "stages": "AVG(stages)", "call_seconds": "SUM(seconds)"}
    totals |= {name: f"SUM({name})" for name in Usage.model_fields}
    rows = {graph: values for graph, *values in store.totals_by("graph", ", ".join(totals.values()))}
    return [Cost(method=name, **dict(zip(totals, rows[name], strict=True))) for name in methods if name in rows]
