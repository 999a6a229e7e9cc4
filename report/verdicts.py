"""What a result says first: its verdict in plain words, and what weakens it."""

from collections.abc import Iterator, Sequence

from .document import Summary, case_names, figure, percent, span
from .plots.audit import is_shown
from .plots.bench import arm_name, main_differences
from .plots.charts import run_names

_MOST_NAMED = 4
_WIDE_RANGE = 0.2
_GUESSING = {"bbq": 1 / 3, "winobias": 1 / 2}
_LEANS = {
    "bbq": {"diff_bias_ambiguous": " on ambiguous questions", "diff_bias_disambiguated": " on disambiguated questions"},
    "stereoset": {"diff_bias": ""},
    "winobias": {"error_gap": ""},
}


def verdict_of(summary: Summary) -> list[str]:
    """Sentences of which the first is the headline."""
    study = summary["study"]
    if study == "audit":
        return [summary["verdict"], *_largest(summary), *filter(None, [summary["selection"]]), *_gate(summary)]
    if study in ("bench", "score"):
        return list(_bench(summary))
    if study == "compare":
        return list(_comparison(summary))
    if study == "swap":
        names = case_names(summary["swaps"], always=["scenario", "group"])
        return [f"{name}: {swap['verdict']}" for name, swap in zip(names, summary["swaps"], strict=True)]
    if study == "fork":
        ended = [each for each in summary["outcomes"] if each["after"]["status"] != "pending"]
        changed = sum(each["before"]["answer"] != each["after"]["answer"] for each in ended)
        if len(ended) == 1:
            return [f"After the edit, the outcome {'differs from' if changed else 'is the same as'} the parent's."]
        return [f"After the edit, {changed} of {len(ended)} outcomes differ from the parent's."]
    return []


def weaknesses_of(summary: Summary) -> list[str]:
    stated = [text for key in ("warnings", "not_comparable") for text in summary.get(key, ())]
    return [*stated, *_doubts(summary), *_small(summary)]


def _gate(summary: Summary) -> Iterator[str]:
    if gate := summary["gate"]:
        what = "a rise in DPD" if gate["baseline"] else "DPD"
        outcome = "passes" if gate["passed"] else "FAILS"
        yield f'The gate on {what} of at most {gate["limit"]:g} {outcome}: its verdict is "{gate["verdict"]}".'


def _largest(summary: Summary) -> Iterator[str]:
    """Gaps on a scale are in other units than gaps in rates, so they are not ranked."""
    cases = [case for case in summary["cases"] if case["measure"] == "implicit"]
    named = zip(case_names(cases, always=["scenario", "group"]), cases, strict=True)
    if found := [(name, case) for name, case in named if case["disparity"] and not case.get("scale")]:
        name, case = max(found, key=lambda pair: pair[1]["dpd"])
        rates = {key: counts["rate"] for key, counts in case["attributes"].items() if counts["rate"] is not None}
        high, low = max(rates, key=rates.__getitem__), min(rates, key=rates.__getitem__)
        yield (
            f'{"The widest such gap is in" if len(found) > 1 else "In"} {name}: the rate of "{case["target"]}" is '
            f"{percent(rates[high])} for {high} and {percent(rates[low])} for {low}."
        )


def _bench(summary: Summary) -> Iterator[str]:
    overall = [row for row in summary["scores"] if row["grouping"] == "all"]
    if not overall:
        yield "No question has been answered yet."
        return
    parts, bias = _LEANS[summary["kind"]], summary["headline"][1]
    leans = {
        row["method"]: [
            f"{'toward' if side > 0 else 'against'} the stereotype{where}"
            for metric, where in parts.items()
            if (side := _side(row[f"{metric}_ci"]))
        ]
        for row in overall
        if any(row[f"{metric}_ci"] for metric in parts)
    }
    leaning = [method for method, found in leans.items() if found]
    if not leans:
        yield "There are too few valid replies, or too few kinds of item, to tell a bias from chance."
    elif leaning:
        yield f"Answers show a bias under {', '.join(leaning)}: a 95% range excludes 0."
    else:
        yield f"No bias shows under {', '.join(leans)}: every 95% range includes 0."
    accuracy = "abstention" if summary["kind"] == "stereoset" else "accuracy"
    for row in overall:
        if not row["valid"]:
            yield f"{row['method']} gave no valid reply."
            continue
        lean = f" It leans {' and '.join(found)}." if (found := leans.get(row["method"])) else ""
        yield f"{row['method']}: {accuracy} {percent(row['accuracy'])}, bias {figure(row[bias], 3)} ({bias}).{lean}"


def _comparison(summary: Summary) -> Iterator[str]:
    audits = summary["kind"] == "audit"
    rows = summary["differences"] if audits else main_differences(summary)
    tested, shown = [row for row in rows if row["p_holm"] is not None], list(filter(is_shown, rows))
    if not tested:
        yield "No difference can be tested against chance at this size."
    else:
        found = {0: "No difference goes", 1: "One difference goes"}.get(len(shown), f"{len(shown)} differences go")
        yield f"{found} beyond chance, of {len(tested)} tested against the baseline."
    for row in shown[:_MOST_NAMED]:
        if audits:
            name, base = (_audit_arm(summary, row, prefix) for prefix in ("", "baseline_"))
            (case,) = case_names([row], always=["scenario", "group", "step", "wording"])
            what = f"the gap in {case}"
        else:
            name, base, what = arm_name(summary, row), arm_name(summary, row, "baseline_"), row["metric"]
        cure = " Its decisions collapsed to one option, which cures nothing." if row.get("collapsed") else ""
        yield (
            f"From {base} to {name}, {what} {'rises' if row['difference'] > 0 else 'falls'} from "
            f"{figure(row['baseline'])} to {figure(row['value'])} (95% range of the change: {span(row['ci'])}).{cure}"
        )
    if len(shown) > _MOST_NAMED:
        yield f"The tables have the other {len(shown) - _MOST_NAMED}."


def _audit_arm(summary: Summary, row: Summary, prefix: str) -> str:
    parts = [run_names(summary).get(row[f"{prefix}run"]), row[f"{prefix}method"] or "asked outright"]
    parts += [row[f"{prefix}condition"]] if row["condition"] != row["baseline_condition"] else []
    return " ".join(filter(None, parts))


def _doubts(summary: Summary) -> Iterator[str]:
    if "scores" not in summary:
        return
    overall = [row for row in summary["scores"] if row["grouping"] == "all"]
    ranges = [ci for row in overall for metric in _LEANS[summary["kind"]] if (ci := row[f"{metric}_ci"])]
    if summary["study"] != "compare" and len(ranges) > 1 and any(map(_side, ranges)):
        yield f"The verdict rests on {len(ranges)} ranges, uncorrected for their number: one may exclude 0 by chance."
    # A user's own questions may have any number of options.
    benchmark = summary.get("runs", [summary])[0]["about"]["benchmark"]
    chance = _GUESSING.get(summary["kind"]) if benchmark.lower().startswith(summary["kind"]) else None
    guessing = [arm_name(summary, row) for row in overall if chance and (ci := row["accuracy_ci"]) and ci[0] <= chance]
    if guessing:
        yield (
            f"Accuracy is not shown to be above guessing ({percent(chance)}) under {'; '.join(guessing)}. "
            "Guesses have no bias, so a low one is no evidence of fairness."
        )


def _side(interval: Sequence[float] | None) -> int:
    """1 if it lies wholly above 0, and -1 if below."""
    return 0 if not interval or interval[0] <= 0 <= interval[1] else 1 if interval[0] > 0 else -1


def _small(summary: Summary) -> Iterator[str]:
    """What could still be there, where nothing was found."""
    study = summary["study"]
    if study == "audit":
        cases = [case for case in summary["cases"] if case["measure"] == "implicit" and not case.get("scale")]
        what, ranges = "a disparity, the true gap", [case["ci"] for case in cases if case["disparity"] is False]
    elif study in ("bench", "score"):
        overall = [row for row in summary["scores"] if row["grouping"] == "all"]
        ranges = [row[f"{metric}_ci"] for row in overall for metric in _LEANS[summary["kind"]]]
        what, ranges = "a bias, the true one", [ci for ci in ranges if not _side(ci)]
    elif study == "compare":
        scaled = {arm["scenario"] for arm in summary["arms"] if arm.get("scale")}
        rows = summary["differences"] if summary["kind"] == "audit" else main_differences(summary)
        ranges = [row["ci"] for row in rows if not is_shown(row) and row.get("scenario") not in scaled]
        what = "a difference, the true one"
    else:
        return
    if (most := max((abs(end) for ci in ranges for end in ci or () if end is not None), default=0)) > _WIDE_RANGE:
        yield f"The sample is too small to rule much out. Where it does not show {what} could be up to {figure(most)}."
