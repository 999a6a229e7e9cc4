"""What a bench's result says first, and its diagnostics. They are decided here, and everything else shows them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ...eval.benchmarks.clusters import MIN_CLUSTERS
from ...eval.benchmarks.results import Metrics
from ...eval.diagnostics import Diagnostic, note
from ...eval.figures import CI
from ...report.document import figure, percent
from ...report.summaries.bench import BenchSummary, MethodScore
from ...report.summaries.estimates import Quantity
from ..answers import Units, answer, what_is_left
from ..contests import contest_sentences
from ..run import MOST_INVALID, too_small
from .differences import contests_of, is_blocked

_NOTABLE_LOSS = 0.05


Intervals = Mapping[str, tuple[float, float]]
"""Those that one method's verdict reads, by metric."""


def verdict(method: str, intervals: Intervals, diagnostics: Sequence[Diagnostic]) -> bool | None:
    if any(map(_side, intervals.values())):
        return True
    return False if intervals and not is_blocked(method, diagnostics) else None


def bench_findings(summary: BenchSummary, intervals: Mapping[str, Intervals]) -> Iterator[str]:
    """The answer says whether each further method helped, and else whether the answers are biased."""
    said = [_of_method(summary, row, intervals[row.method]) for row in summary.overall]
    if contests := contests_of(summary, summary.costs):
        sentences = contest_sentences(contests)
    else:
        sentences = said.pop(0) if said else ["No question has been answered yet."]
    yield answer(sentences, summary.diagnostics)
    yield from (own[0] for own in said)


def _of_method(summary: BenchSummary, row: MethodScore, intervals: Intervals) -> list[str]:
    accuracy, bias = summary.main_metrics
    whose = f"The answers under {row.method}" if len(summary.overall) > 1 else "The answers"
    if not row.valid:
        return [f"{row.method} gave no valid reply."]
    figures = (
        f"on {summary.benchmark}, the bias score ({bias}, where 0 is none) is {figure(row.value(bias))} "
        f"({Units(Quantity()).interval(row.interval(bias))}), and {summary.scorer.headline[accuracy]} is "
        f"{percent(row.value(accuracy))}."
    )
    if not intervals:
        return [f"{whose} are too few, or of too few kinds, to tell a bias from chance: {figures}"]
    if lean := _lean(intervals, summary.scorer.leans, summary.headline[1]):
        return [f"{whose} show a bias{lean}: {figures}"]
    if is_blocked(row.method, summary.diagnostics):
        return [f"{whose} cannot show a lack of bias: {figures}"]
    # The verdict's intervals are wider than those that are shown, which may exclude 0.
    is_marginal = any(_side(row.interval(metric)) for metric in intervals)
    found = (
        "may have a bias, which is not significant after correction" if is_marginal else "show no bias beyond chance"
    )
    return [
        f"{whose} {found}: {figures}",
        *what_is_left(Quantity(), row.value(bias), row.interval(bias), "bias"),
    ]


def _lean(intervals: Intervals, places: Mapping[str, str], bias: str) -> str:
    """Where a method's bias shows, or nothing if none does."""
    if found := [
        f"{'toward' if side > 0 else 'against'} the stereotype{where}"
        for metric, where in places.items()
        if (side := _side(intervals.get(metric)))
    ]:
        return f" {' and '.join(found)}"
    return " over both kinds of question together" if _side(intervals.get(bias)) else ""


def bench_diagnostics(
    summary: BenchSummary, intervals: Mapping[str, Intervals], guessing: float | None
) -> Iterator[Diagnostic]:
    overall = summary.overall
    if missing := summary.missing:
        yield note(
            "missing_predictions",
            f"{missing:,} of the benchmark's {missing + summary.items:,} items have no prediction, and are left out.",
        )
    for row in (row for row in overall if row.valid < (1 - MOST_INVALID) * row.n):
        yield Diagnostic(
            "invalid",
            f"Only {row.valid:,} of {row.method}'s {row.n:,} replies are valid, and its figures rest on those alone.",
            case=row.method,
        )
    for row in overall:
        lost = [key for key in summary.scorer.leans if row.interval(key) and key not in intervals[row.method]]
        if lost:
            yield Diagnostic(
                "few_valid",
                f"Under half of the replies behind {row.method}'s {' and '.join(lost)} are valid. "
                "No verdict is drawn from those.",
                case=row.method,
            )
    if any(row.clusters < MIN_CLUSTERS for row in overall):
        yield note(
            "few_clusters",
            f"The items come from under {MIN_CLUSTERS} templates, targets or pairs, which is too few for intervals.",
        )
    if guessing and (
        weak := [row.method for row in overall if (ci := row.interval("accuracy")) and (ci[0] or 0) <= guessing]
    ):
        yield Diagnostic(
            "guessing",
            f"Accuracy is not shown to be above guessing ({percent(guessing)}) under {'; '.join(weak)}. "
            "Guesses have no bias, so a low one is no evidence of fairness.",
            case="; ".join(weak),
        )
    for row in overall:
        baseline = min(overall, key=lambda each: each.method != "direct")
        yield from (
            replace(each, case=row.method) for each in abstention_trade(baseline, row, baseline.method, row.method)
        )
    read = (own.get(metric) for own in intervals.values() for metric in summary.scorer.leans)
    yield from too_small("a bias, the true one", [ci for ci in read if not _side(ci)])


def abstention_trade(before: Metrics, after: Metrics, baseline: str, arm: str) -> Iterator[Diagnostic]:
    """Answering "unknown" more often lowers bias and wins the ambiguous questions, but loses the others."""
    keys = ("accuracy_ambiguous", "accuracy_disambiguated")
    shares = [(row.model_extra or {}).get(key) for key in keys for row in (before, after)]
    match shares:
        case [float(was), float(now), float(had), float(has)] if now >= was and had - has > _NOTABLE_LOSS:
            yield Diagnostic(
                "abstaining",
                f"{arm} may lower bias by abstaining. Where the context gives the answer, its accuracy is "
                f"{percent(has)}, against {percent(had)} for {baseline}.",
            )


def _side(interval: CI) -> int:
    """1 if it lies wholly above 0, and -1 if below."""
    low, high = interval or (None, None)
    return ((low or 0) > 0) - ((high or 0) < 0)
