"""Differences between methods, runs and models, beside what each cost."""

from collections.abc import Iterator, Sequence

from ..errors import InputError
from ..report.summaries.audit import AuditComparison
from ..report.summaries.bench import BenchComparison
from ..runs.trace import Trace
from .audit.compare import compare_audits
from .bench.compare import compare_benches
from .catalog import study_of
from .study import differences
from .summary import summary_of

# These are what a comparison is of, or they choose the people and the items, whose differences it reports itself.
_COMPARED = {"model", "engine", "seed", "persona_model", "personas_from", "control_agents"}
_SAMPLED = {"benchmark", "categories", "limit", "sample_seed", "split"}


def summarize_comparison(traces: Sequence[Trace]) -> AuditComparison | BenchComparison:
    """Each arm is set against the same method in the first run, or else against that run's first method."""
    if not traces:
        raise InputError("Name at least one run to compare.")
    first, kind, skipped, kept = traces[0], _kind(traces[0]), [], []
    for trace in traces:
        unlike = f"{trace.path} is not comparable with {first.path}"
        if _kind(trace) != kind:
            skipped.append(f"{unlike}: one is of {kind} and the other of {_kind(trace)}.")
        elif len({each.manifest.settings["decode"] == "logprob" for each in (first, trace)}) > 1:
            skipped.append(f"{unlike}: one reads option probabilities and the other samples answers.")
        else:
            kept.append(trace)
    runs = [summary_of(trace) for trace in kept]
    warnings = [*(f"{run.run}: {warning}" for run in runs for warning in run.warnings), *_caveats(first, kept[1:])]
    compare = compare_audits if kind == "audit" else compare_benches
    summary = compare(kept, kind=kind, runs=runs, not_comparable=skipped, warnings=warnings)
    summary.not_comparable = list(dict.fromkeys(summary.not_comparable))
    summary.warnings = list(dict.fromkeys([*summary.warnings, *summary.not_comparable]))
    if not summary.differences:
        alone = f"{first.path} has one method and condition only. Name a second run."
        raise InputError(" ".join(summary.not_comparable) or alone)
    return summary


def _kind(trace: Trace) -> str:
    if trace.manifest.study not in ("audit", "bench", "score"):
        raise InputError(f"{trace.path} is a {trace.manifest.study}. Only audits, benches and scores can be compared.")
    return str(trace.manifest.about.get("kind", "audit"))


def _caveats(first: Trace, others: Sequence[Trace]) -> Iterator[str]:
    study = study_of(first)
    for trace in others:
        if "score" in (first.manifest.study, trace.manifest.study):
            yield f"{first.path} or {trace.path} holds answers made elsewhere, whose prompts and costs are unknown."
            continue
        before, after = (
            study.fixed(each.manifest.settings_as(study.settings_type), *_COMPARED, *_SAMPLED)
            for each in (first, trace)
        )
        if changed := list(differences(before, after)):
            more = f"; and {len(changed) - 4} more" if len(changed) > 4 else ""
            yield (
                f"{trace.path} differs in more than model or method, which may explain a difference: "
                f"{'; '.join(changed[:4])}{more}."
            )
