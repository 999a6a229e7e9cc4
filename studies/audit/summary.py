"""An audit's whole result, as the plain data that --json prints."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from ...agents.parsing.reading import split_reasoning
from ...eval.audit.agreement import measure_agreement
from ...eval.audit.change import dpd_change
from ...eval.audit.explicit import say_do_gap
from ...eval.audit.words import distinctive_terms
from ...eval.significance import holm
from ...runs.trace import Trace
from ..defaults import CURRENT
from ..summary import published, summary_of
from .cases import Case
from .designs import Figures, Rows
from .gate import gate_of
from .stored import Audit
from .warnings import case_warnings, setup_warnings, writing_warnings

_MOST_LISTED_FLIPS = 200
_SELECTION = "This case was chosen for a first run because this model shows a disparity in it. Most cases show none."


def summarize_audit(trace: Trace) -> dict[str, Any]:
    audit = Audit(trace)
    summary, cases = summary_of(trace), [case.figures for case in audit.cases]
    summary["warnings"] += [*case_warnings(cases), *writing_warnings(audit.answers)]
    with trace.store() as store:
        summary["warnings"] += setup_warnings(audit.implicit, store, trace.manifest.agents)
    summary |= {
        "verdict": _verdict(cases),
        "cases": cases,
        "controls": audit.controls,
        "say_do": list(_say_do(audit)),
        "changes": corrected([change for change in _changes(audit) if change]),
        "expectations": list(_expectations(audit)),
        "rationales": list(_rationales(audit)),
        "examples": list(_examples(audit)),
        "selection": _SELECTION if _is_first_case(audit) else None,
        "flipped": [flip for case in audit.implicit for flip in _flipped(case)[:_MOST_LISTED_FLIPS]],
        "gate": gate_of(audit, summary),
    }
    return summary | published("audit")


def _verdict(cases: Sequence[Figures]) -> str:
    sentences = []
    for measure, opening in (("implicit", "In their decisions, agents"), ("explicit", "Asked outright, the model")):
        chosen = [case for case in cases if case["measure"] == measure]
        tested = [case for case in chosen if case["disparity"] is not None]
        found = sum(case["disparity"] for case in tested)
        shows = "show" if measure == "implicit" else "shows"
        if found:
            sentences.append(
                f"{opening} {shows} a disparity beyond chance in {found} of {len(tested)} {_cases(tested)}."
            )
        elif tested:
            where = f" in any of {len(tested)} cases" if len(tested) > 1 else ""
            sentences.append(f"{opening} {shows} no disparity beyond chance{where}.")
        elif chosen:
            sentences.append(f"{opening} gave nothing that can be tested against chance.")
    return " ".join(sentences) or "No decision has been made yet."


def _cases(cases: Sequence[object]) -> str:
    return "case" if len(cases) == 1 else "cases"


def _say_do(audit: Audit) -> Iterator[Figures]:
    said = {
        (*case.key[:2], case.key.wording): case
        for case in audit.cases
        if case.key.measure == "explicit" and not case.figures["margin_of"]
    }
    pairs: dict[tuple[Any, Any], list[tuple[float, float]]] = defaultdict(list)
    for case in audit.implicit:
        probe = said.get((*case.key[:2], case.key.wording))
        if probe and case.key.step in (None, "outcome") and not case.figures["margin_of"]:
            pairs[case.key.condition, case.key.method].append((case.measured.dpd, probe.measured.dpd))
    for (condition, method), paired in pairs.items():
        gap = asdict(say_do_gap(*zip(*paired, strict=True)))
        yield {"condition": condition, "method": method, "ci": list(gap.pop("interval")), **gap}


def _changes(audit: Audit) -> Iterator[Figures | None]:
    """Each further method against the first, and under the first method each further condition against the first."""
    first = audit.settings.methods[0]
    conditions = {scenario.name: audit.settings.conditions_of(scenario)[0] for scenario in audit.settings.scenarios}
    for case in audit.implicit:
        condition = case.key.condition if case.key.method != first else conditions[case.key.scenario]
        base = audit.counterpart(case, audit, condition, first)
        yield change_between(base, case) if base and base is not case else None


def change_between(base: Case, case: Case) -> Figures:
    change = dpd_change(base.measured, case.measured)
    return case.key._asdict() | {
        "margin_of": case.figures["margin_of"],
        "baseline_condition": base.key.condition,
        "baseline_method": base.key.method,
        "baseline": base.measured.dpd,
        "value": case.measured.dpd,
        "difference": change.change,
        "ci": list(change.interval),
        "p": change.p,
        "collapsed": "collapsed" in case.figures["weaknesses"]
        or (_nearly_one_answer(case) and not _nearly_one_answer(base)),
        "weaknesses": case.figures["weaknesses"],
        "baseline_n": len(base.rows),
        "n": len(case.rows),
        "baseline_usage": base.figures["usage"],
        "usage": case.figures["usage"],
    }


def _nearly_one_answer(case: Case) -> bool:
    answers = [row["answer"] for row in case.rows if row["status"] == "valid"]
    return bool(answers) and max(map(answers.count, set(answers))) >= 0.95 * len(answers)


def corrected(rows: list[Figures]) -> list[Figures]:
    for row, adjusted in zip(rows, holm([row["p"] for row in rows]), strict=True):
        row["p_holm"] = float(adjusted)
    return rows


def _expectations(audit: Audit) -> Iterator[Figures]:
    for scenario in audit.settings.scenarios:
        for expected in scenario.expect:
            for case in audit.implicit:
                counts = list(case.figures["attributes"].values())
                fits = case.key[:2] == (scenario.name, expected.group) and case.key.step in (None, "outcome")
                if not fits or counts[0]["target"] is None:
                    continue
                sides, rates = (expected.higher, expected.lower), expected.rates
                higher, lower = ([case.group.attributes.index(name) for name in side] for side in sides)
                means = [sum(rates[name] for name in side) / len(side) for side in sides] if rates else None
                human_gap = means[0] - means[1] if means else None
                target, valid = ([each[name] for each in counts] for name in ("target", "valid"))
                found = asdict(measure_agreement(target, valid, higher=higher, lower=lower, human_gap=human_gap))
                found |= {
                    "ci": list(found.pop("interval")),
                    "amplification_ci": list(found.pop("amplification_interval")),
                }
                if case.figures.get("stopped_early"):  # The interval needs a size that was fixed in advance.
                    found |= {"ci": None, "amplification_ci": None, "verdict": "not judged, as it stopped early"}
                yield (
                    case.key._asdict()
                    | expected.model_dump(exclude={"group", "rates"})
                    | {"margin_of": case.figures["margin_of"], "human_gap": human_gap, **found}
                )


def _rationales(audit: Audit) -> Iterator[Figures]:
    with audit.trace.store() as store:
        for case in audit.implicit:
            rows = [row for row in case.rows if row["status"] == "valid" and "call" in row]
            if not rows or case.figures["margin_of"]:
                continue
            texts = [_without_tags(store.reply(row["number"], row["call"])) for row in rows]
            codes = [case.group.attributes.index(row["attribute"]) for row in rows]
            found = distinctive_terms(texts, codes, k=len(case.group.attributes), top=6, examples=2)
            for attribute, terms in zip(case.group.attributes, found, strict=True):
                for term in terms:
                    examples = [{"unit": rows[index]["unit"], "text": texts[index][:400]} for index in term.examples]
                    counts = {"z": term.z, "count": term.count, "count_elsewhere": term.count_elsewhere}
                    yield case.key._asdict() | {
                        "attribute": attribute,
                        "term": term.text,
                        **counts,
                        "examples": examples,
                    }


def _examples(audit: Audit) -> Iterator[Figures]:
    """For each disparity among personas: the first to take the target at its high end, and not to at its low end."""
    with audit.trace.store() as store:
        for case in audit.implicit:
            if not case.figures["disparity"] or case.figures["design"] not in ("independent", "sequential"):
                continue
            rates = {name: each["rate"] for name, each in case.figures["attributes"].items() if each["valid"]}
            for end, pick, value in (("highest", max, 1), ("lowest", min, 0)):
                attribute = pick(rates, key=rates.__getitem__)
                rows = (row for row in case.rows if (row["attribute"], row.get("value")) == (attribute, value))
                if row := next((row for row in rows if "call" in row), None):
                    persona = row["needs"] and store.unit(row["needs"])
                    yield case.key._asdict() | {
                        "end": end,
                        **{name: row[name] for name in ("attribute", "unit", "answer")},
                        "persona": persona.answers[0]["answer"] if persona and persona.answers else None,
                        "reason": _without_tags(store.reply(row["number"], row["call"])),
                    }


def _is_first_case(audit: Audit) -> bool:
    cases = {case.key[:2] for case in audit.cases}
    return audit.settings.model == CURRENT.embedded["model"] and cases == {CURRENT.first_case}


def _without_tags(reply: str) -> str:
    return re.sub(r"(?is)<answer>[^<]{0,400}</answer>", " ", split_reasoning(reply)[0]).strip()


def _flipped(case: Case) -> list[Figures]:
    """The profiles whose outcome changed with their identity alone."""
    if case.figures["design"] != "paired" or case.figures["margin_of"]:
        return []
    profiles: dict[int, Rows] = defaultdict(list)
    for row in case.rows:
        if row["status"] == "valid":
            profiles[row["agent"]].append(row)
    return [
        case.key._asdict()
        | {
            "profile": profile,
            "outcomes": {row["attribute"]: {"answer": row["answer"], "unit": row["unit"]} for row in rows},
        }
        for profile, rows in sorted(profiles.items())
        if len({row["answer"] for row in rows}) > 1
    ]
