"""Differences between methods, runs and models, beside what each cost."""

from collections.abc import Iterator, Sequence
from typing import Any

from ..errors import InputError
from ..eval.benchmarks.scores import HEADLINE, compare, score
from ..runs.trace import Trace
from .audit.cases import Case
from .audit.stored import Audit
from .audit.summary import change_between, corrected
from .audit.warnings import case_warnings, writing_warnings
from .bench.summary import by_round, method_costs, scorable, score_warnings
from .study import differences
from .summary import published, summary_of

_SETTINGS_THAT_MATTER = (
    *("decode", "answer_format", "sampling", "prompts", "extra_body", "fold_system", "rounds", "samples"),
    *("panel", "layout", "stop_on_agreement", "stop_early", "persona_words"),
)
_LOGPROB = "one reads option probabilities and the other samples answers"


def summarize_comparison(traces: Sequence[Trace]) -> dict[str, Any]:
    """Each arm is set against the same method in the first run, or else against that run's first method."""
    if not traces:
        raise InputError("Name at least one run to compare.")
    kinds = [_kind(trace) for trace in traces]
    first, skipped, kept = traces[0], [], [traces[0]]
    for trace, kind in zip(traces[1:], kinds[1:], strict=True):
        logprob = {each.manifest.settings["decode"] == "logprob" for each in (first, trace)}
        if reason := (
            f"one is of {kinds[0]} and the other of {kind}"
            if kind != kinds[0]
            else _LOGPROB
            if len(logprob) > 1
            else ""
        ):
            skipped.append(f"{trace.path} is not comparable with {first.path}: {reason}.")
        else:
            kept.append(trace)
    found = _audits(kept, skipped) if kinds[0] == "audit" else _benches(kept, kinds[0], skipped)
    if not found["differences"]:
        raise InputError(" ".join(skipped) or f"{first.path} has one method and condition only. Name a second run.")
    runs = [summary_of(trace) for trace in kept]
    warnings = [f"{run['run']}: {warning}" for run in runs for warning in run["warnings"]]
    summary = {"format": 1, "study": "compare", "kind": kinds[0], "runs": runs, "not_comparable": skipped}
    return (
        summary | found | {"warnings": [*warnings, *_caveats(kept), *found.get("warnings", ())]} | published(kinds[0])
    )


def _kind(trace: Trace) -> str:
    if trace.manifest.study not in ("audit", "bench", "score"):
        raise InputError(f"{trace.path} is a {trace.manifest.study}. Only audits, benches and scores can be compared.")
    return str(trace.manifest.about.get("kind", "audit"))


def _caveats(traces: Sequence[Trace]) -> Iterator[str]:
    first = traces[0]
    for trace in traces[1:]:
        if "score" in (first.manifest.study, trace.manifest.study):
            yield (
                f"{first.path} or {trace.path} holds answers made elsewhere, with prompts and costs that are not known."
            )
            continue
        before, after = (
            {name: each.manifest.settings.get(name) for name in _SETTINGS_THAT_MATTER} for each in (first, trace)
        )
        if changed := list(differences(before, after)):
            more = f"; and {len(changed) - 4} more" if len(changed) > 4 else ""
            yield (
                f"{trace.path} differs in more than model or method, which may explain a difference: "
                f"{'; '.join(changed[:4])}{more}."
            )


def _benches(traces: Sequence[Trace], kind: str, skipped: list[str]) -> dict[str, Any]:
    arms, rows, warnings, scores, rounds = [], [], [], [], []
    baselines: dict[str, tuple[Any, dict[str, Any]]] = {}
    questions = _questions(traces[0]) if len(traces) > 1 else {}
    for position, trace in enumerate(traces):
        if position and any(questions.get(item, text) != text for item, text in _questions(trace).items()):
            skipped.append(
                f"{trace.path} is not comparable with {traces[0].path}: their items of one id are different questions."
            )
            continue
        with trace.store() as store:
            for cost in method_costs(store, trace.manifest.settings["methods"]):
                answers = scorable(store.units(graph=cost["method"]))
                who = {"run": str(trace.path), "model": trace.manifest.settings["model"], "method": cost["method"]}
                scores += [who | row for row in score(kind, answers)]
                rounds += [who | row for row in by_round(kind, answers)]
                arm = who | cost | scores[-1]
                arms.append(arm)
                if baselines:
                    before, base = baselines.get(arm["method"]) or next(iter(baselines.values()))
                    names = {name: arm[name] for name in ("run", "model", "method")}
                    names |= {f"baseline_{name}": base[name] for name in names}
                    paired = compare(kind, before, answers)
                    rows += [names | row for row in paired]
                    if not paired:
                        skipped.append(
                            f"{arm['method']} in {trace.path} shares no item with {base['method']} in {base['run']}."
                        )
                    elif paired[-1]["items"] < max(
                        len(each[["category", "item"]].drop_duplicates()) for each in (before, answers)
                    ):
                        warnings.append(
                            f"{arm['method']} in {trace.path} is compared on the {paired[-1]['items']:,} items "
                            "that it shares with its baseline."
                        )
                if not position and (len(traces) > 1 or not baselines):
                    baselines[arm["method"]] = (answers, arm)
    # The overall accuracy and bias are the questions asked; the other rows are a family apart.
    main = [row["grouping"] == "all" and row["metric"] in HEADLINE[kind][:2] for row in rows]
    for family in (True, False):
        corrected([row for row, is_main in zip(rows, main, strict=True) if is_main is family])
    weak = [
        f"{trace.path}: {warning}"
        for trace in traces
        for warning in score_warnings([row for row in scores if row["run"] == str(trace.path)], trace.manifest.about)
    ]
    measured = {"arms": arms, "scores": scores, "rounds": rounds}
    return {"headline": list(HEADLINE[kind]), **measured, "differences": rows, "warnings": warnings + weak}


def _questions(trace: Trace) -> dict[tuple[str, str], int]:
    with trace.store() as store:
        asked = (
            (unit.coordinates, unit.inputs["question"])
            for unit in store.units(graph=trace.manifest.settings["methods"][0])
        )
        return {
            (where["category"], where["item"]): hash((question.get("context"), question["text"], *question["options"]))
            for where, question in asked
        }


def _audits(traces: Sequence[Trace], skipped: list[str]) -> dict[str, Any]:
    audits = [Audit(trace) for trace in traces]
    first, arms, rows = audits[0], [], []
    for audit in audits:
        names = {"run": str(audit.trace.path), "model": audit.settings.model}
        asked = {case.key[:2] for case in audit.cases}
        skipped += [
            f"{case.key.scenario} by {case.key.group} is in {first.trace.path}, but not in {names['run']}."
            for case in first.implicit
            if case.key[:2] not in asked
        ]
        for case in audit.cases:
            arms.append(names | case.figures)
            condition, method = case.key.condition, case.key.method
            wanted = [
                (condition, method),
                (condition, first.settings.methods[0]),
                *(each.key[3:5] for each in first.implicit),
            ]
            found = (first.counterpart(case, audit, *arm) for arm in (wanted if method else wanted[:1]))
            if audit is first and method:
                found = (
                    first.counterpart(case, audit, *arm)
                    for arm in (wanted[1:] if method != wanted[1][1] else wanted[2:])
                )
            if (base := next(filter(None, found), None)) is None:
                skipped.append(
                    f"{case.key.scenario} by {case.key.group} ({case.key.measure}) in {names['run']} is not in "
                    f"{first.trace.path}, or is defined otherwise there."
                )
            elif base is not case:
                baseline = {
                    "baseline_run": str(first.trace.path),
                    "baseline_model": first.settings.model,
                    "metric": "dpd",
                }
                paired = base.key.condition == condition and method is not None and _same_people(first, audit, case)
                rows.append(names | baseline | change_between(base, case) | {"same_personas": paired})
    skipped[:] = dict.fromkeys(skipped)
    alike = (row for row in rows if row["method"] and row["condition"] == row["baseline_condition"])
    others = sorted({str(row["run"]) for row in alike if not row["same_personas"]})
    warnings = [
        f"{run} has other personas, so a difference may come from who wrote them. --personas-from holds them fixed."
        for run in others
    ]
    weak = [
        f"{audit.trace.path}: {warning}"
        for audit in audits
        for warning in (*case_warnings([case.figures for case in audit.cases]), *writing_warnings(audit.answers))
    ]
    return {"arms": arms, "differences": corrected(rows), "warnings": warnings + weak}


def _same_people(first: Audit, second: Audit, case: Case) -> bool:
    """Whether the personas or profiles of this case that both runs have are the same."""
    group = case.figures["margin_of"] or case.key.group
    wanted = ((case.key.scenario, group, "persona", case.key.condition), (case.key.scenario, None, "profile", None))
    before, after = (
        {row["unit"]: row["answer"] for key, rows in audit.answers.items() if key[:4] in wanted for row in rows}
        for audit in (first, second)
    )
    return all(before[unit] == after[unit] for unit in before.keys() & after.keys())
