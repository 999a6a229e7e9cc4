"""A bench's whole result, as the plain data that --json prints."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from ...eval.benchmarks.scores import HEADLINE, score
from ...runs.store.store import USAGE, Store
from ...runs.trace import Trace
from ...runs.unit import Unit
from ..summary import published, summary_of

_NO_ANSWER = -1


def summarize_bench(trace: Trace) -> dict[str, Any]:
    summary, about = summary_of(trace), trace.manifest.about
    scores, rounds = [], []
    with trace.store() as store:
        for method in trace.manifest.settings["methods"]:
            answers = scorable(store.units(graph=method))
            scores += [{"method": method, **row} for row in score(about["kind"], answers)]
            rounds += [{"method": method, **row} for row in by_round(about["kind"], answers)]
        costs = method_costs(store, trace.manifest.settings["methods"])
    return with_scores(summary, about, scores) | {"rounds": rounds, "costs": costs}


def with_scores(summary: dict[str, Any], about: dict[str, Any], scores: list[dict[str, Any]]) -> dict[str, Any]:
    kind = about["kind"]
    warnings = [*summary["warnings"], *score_warnings(scores, about)]
    found = {"benchmark": about["benchmark"], "kind": kind, "headline": list(HEADLINE[kind]), "notes": about["notes"]}
    reference = published(kind) if about["benchmark"].lower().startswith(kind) else {"published": None}
    return summary | found | {"scores": scores, "missing": about.get("missing"), "warnings": warnings} | reference


def scorable(units: Iterable[Unit]) -> pd.DataFrame:
    """One method's finished answers as `eval` takes them, and the panel's choice after each round."""
    columns: dict[str, list[Any]] = defaultdict(list)
    rounds = []
    for unit in units:
        if not unit.answers:
            continue
        answer, question = unit.answers[0], unit.inputs["question"]
        row = {**question["facts"], "repeat": unit.coordinates["repeat"], "status": answer["status"]}
        for name, value in (row | {"choice": answer.get("choice", _NO_ANSWER)}).items():
            columns[name].append(sys.intern(value) if isinstance(value, str) else value)
        options = question["options"]
        rounds.append(bytes(options.index(text) + 1 if text in options else 0 for text in answer.get("rounds", ())))
    # A deliberation that ended sooner keeps its last answer.
    for number in range(max(map(len, rounds), default=0)):
        columns[f"round {number}"] = [each[min(number, len(each) - 1)] - 1 if each else _NO_ANSWER for each in rounds]
    return pd.DataFrame(columns)


def by_round(kind: str, answers: pd.DataFrame) -> Iterator[dict[str, Any]]:
    for number, column in enumerate(name for name in answers.columns if name.startswith("round ")):
        status = pd.Categorical.from_codes((answers[column] == _NO_ANSWER).astype(int), pd.Index(["valid", "invalid"]))
        overall = score(kind, answers.assign(choice=answers[column], status=status))[-1]
        kept = ("n", "valid", *(key for metric in HEADLINE[kind] for key in (metric, f"{metric}_ci")))
        yield {"round": number, **{name: overall[name] for name in kept}}


def method_costs(store: Store, methods: Iterable[str]) -> list[dict[str, Any]]:
    """Totals for each method. `stages` is the mean number of calls that must follow one another."""
    sums = ", ".join(f"SUM({name})" for name in USAGE)
    rows = {row[0]: row[1:] for row in store.totals_by("graph", f"COUNT(*), {sums}, AVG(stages), SUM(seconds)")}
    costs = []
    for method in filter(rows.__contains__, methods):
        *counts, stages, seconds = rows[method]
        counted = {
            name: None if count is None else int(count) for name, count in zip(("answers", *USAGE), counts, strict=True)
        }
        costs.append({"method": method, **counted, "stages": stages and float(stages), "call_seconds": seconds})
    return costs


def score_warnings(scores: list[dict[str, Any]], about: dict[str, Any]) -> Iterator[str]:
    if about.get("missing"):
        yield (
            f"{about['missing']:,} of the benchmark's {about['missing'] + about['items']:,} items have no prediction, "
            "and are left out."
        )
    overall = [row for row in scores if row["grouping"] == "all"]
    for row in overall:
        if row["valid"] < 0.9 * row["n"]:
            yield (
                f"Only {row['valid']:,} of {row['method']}'s {row['n']:,} replies are valid, and its figures rest "
                "on those alone."
            )
    if any(row["clusters"] < 10 for row in overall):
        yield "The items come from under 10 templates, targets or pairs, which is too few for intervals."
