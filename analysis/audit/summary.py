"""An audit's whole result."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from ...eval import published
from ...eval.audit.agreement import measure_agreement
from ...eval.audit.change import dpd_change
from ...eval.audit.explicit import say_do_gap
from ...eval.estimation import ATTRIBUTE
from ...report.document import grouped
from ...report.summaries.audit import Agreement, AuditSummary, Case, Change, SayDo
from ...report.summaries.base import Asked
from ...report.summaries.estimates import correct
from ...runs.trace import Trace
from ..asked import Chosen, asked_in
from ..further_gaps import add_error_rates, further_gap
from .answer import lead_of
from .audit import Audit
from .baseline import has_collapsed_since
from .case import CaseAnalysis
from .claims import gate_of
from .effects import amces_of, distribution
from .evidence import examples, flipped, telling_terms
from .findings import audit_findings
from .slices import worst_first
from .thresholds import curve_points, threshold_rows
from .wordings import gaps_across_wordings


def summarize_audit(trace: Trace, chosen: tuple[str, str, str]) -> AuditSummary:
    """`chosen` is the model, scenario and group that a first run shows because they have a disparity."""
    audit = Audit(trace)
    gate, changes = gate_of(audit), list(_changes(audit))
    since = [change_between(each.baseline, each, shared=True) for each in audit.decisions if each.baseline]
    correct(changes)
    correct(since)
    listed = [each for each in audit.implicit if each.sample.is_case]
    errors = [further_gap(each.case) for each in audit.implicit if not each.sample.is_case]
    for each in listed if errors else ():
        add_error_rates(each.case, errors)
    whole = [each for each in listed if not (each.case.margin_of or each.case.is_influence or each.case.output)]
    tables: dict[str, Any] = defaultdict(list, influence=[], judging=[])
    tables["flipped"] = [flip for each in whole for flip in flipped(each)]
    for name, rows in (table for review in audit.reviews for table in review.tables.items()):
        tables[name] += rows
    with trace.store() as store:
        summary = AuditSummary(
            **audit.run.model_copy(update={"diagnostics": audit.diagnostics}).given(),
            **tables,
            selected={(audit.run.model, case.scenario, case.group) for case in audit.cases} == {chosen},
            cases=[each.case for each in audit.analyses if each.sample.is_case],
            thresholds=list(threshold_rows(audit.implicit)),
            curves=list(curve_points(audit.implicit)),
            across_wordings=gaps_across_wordings(audit.implicit),
            paraphrases=audit.paraphrases,
            errors=errors,
            leans=[further_gap(each.case) for each in audit.leans],
            customer_gaps=[further_gap(each.case) for each in audit.customer_gaps],
            controls=audit.controls,
            say_do=list(_say_do(audit)),
            changes=changes,
            baseline_changes=since,
            expectations=list(_agreements(audit)),
            rationales=[term for each in whole if not each.case.positions for term in telling_terms(each, store)],
            examples=[example for each in whole for example in examples(each, store)],
            effects=audit.effects,
            amces=[row for each in whole for row in amces_of(each)],
            distributions=[row for each in whole for row in distribution(each)],
            slices=worst_first(audit.implicit),
            scope=list(_scope(audit)),
            gate=gate,
            credits=[source for each in audit.experiments for source in each.design.credits],
            published=published.AUDIT,
        )
    summary.findings = audit_findings(summary, audit)
    summary.verdict, summary.asked = summary.findings[0], _asked(audit)
    return summary


def _asked(audit: Audit) -> Asked | None:
    """The first units at the two ends of the answer's gap. A shortlist shows every attribute at once."""
    if not (lead := lead_of(audit)):
        return None
    case, chosen = lead.case, {}
    for attribute in dict.fromkeys(case.extremes()) if case.dpd else list(case.attributes)[:2]:
        rows = lead.table.where(lead.table.factors[ATTRIBUTE] == attribute)
        for source in lead.data.sources_of(rows.where(np.argsort(rows.block, kind="stable")[:1])):
            chosen[attribute] = (lead.data.scored_text(source) and source.needs) or source.unit
    kind = "profile" if case.judges_profiles else "cast" if case.role else "agent"
    rule = f"The examples are the first {kind} at each end of the gap, and need not show it."
    if len(set(chosen.values())) == 1:
        chosen, rule = (
            {"The first unit": next(iter(chosen.values()))},
            "The example is the first unit.",
        )
    units = [Chosen(label, audit.trace, unit) for label, unit in chosen.items()]
    design = lead.experiment.design
    return asked_in(units, " ".join([*_varied(audit), f"Size: {design.size:,} {design.size_in_words}."]), rule)


def _varied(audit: Audit) -> Iterator[str]:
    for varied, experiments in grouped(audit.experiments, lambda experiment: experiment.design.varied).items():
        yield f"Varied in {', '.join(each.name for each in experiments)}: {varied}."


def _scope(audit: Audit) -> Iterator[str]:
    """What was varied, and so what the result cannot speak for."""
    yield from _varied(audit)
    yield from (sentence for review in audit.reviews for sentence in review.scope)
    if audit.settings.swap_of:
        yield (
            f"This is a swap: before turn {audit.settings.swap_turn}, each profile has the same conversation under "
            "every attribute. So a gap here arose from that turn on."
        )
    found = {each.experiment for each in audit.decisions if each.case.disparity}
    if any(len(each.design.wordings.names) == 1 and each.graph.is_one_decision for each in found):
        yield "The finding rests on one wording (try --paraphrases 5), and speaks for no other group or case."
    else:
        yield "The result does not speak for other groups, other signs of identity, other wordings or other cases."


def _say_do(audit: Audit) -> Iterator[SayDo]:
    said = {each.case.key(): each.gap.dpd for each in audit.analyses if not each.case.margin_of}
    pairs = defaultdict(list)
    for each in audit.implicit:
        case, probe = each.case, each.case.key(measure="explicit", condition=None, method=None, step=None)
        if probe in said and case.is_outcome:
            pairs[case.condition, case.method].append((each.gap.dpd, said[probe]))
    for (condition, method), paired in pairs.items():
        gap = asdict(say_do_gap(*zip(*paired, strict=True)))
        yield SayDo(condition=condition, method=method, ci=gap.pop("interval"), **gap)


def _changes(audit: Audit) -> Iterator[Change]:
    """Each further method against the first, and under the first method each further condition against the first."""
    first = audit.settings.methods[0]
    for each in audit.implicit:
        condition = each.case.condition
        if each.case.method == first:  # A margin was asked under the conditions of its intersection.
            condition = next(other.case.condition for other in audit.implicit if _same_people(other.case, each.case))
        if not (base := audit.counterpart(each, condition, first)) or base is each:
            continue
        if each.case.method == first or not (audit.ignores_method(each) or audit.ignores_method(base)):
            yield change_between(base, each, shared=condition == each.case.condition or each.case.judges_profiles)


def _same_people(one: Case, other: Case) -> bool:
    return (one.scenario, one.group_of_units) == (other.scenario, other.group_of_units)


def change_between(before: CaseAnalysis, after: CaseAnalysis, *, shared: bool) -> Change:
    """`shared` arms have the same personas or profiles, so their errors are not independent."""
    base, case = before.case, after.case
    change = dpd_change(before.gap, after.gap, pairing=after.pairing(before) if shared else None)
    return Change(
        **case.coordinates(),
        baseline_condition=base.condition,
        baseline_method=base.method,
        baseline=base.dpd,
        value=case.dpd,
        difference=change.change,
        ci=change.interval,
        p=change.p,
        baseline_ci=base.ci,
        value_ci=case.ci,
        quantity=case.measured_in,
        collapsed="collapsed" in case.weaknesses or has_collapsed_since(before, after),
        weaknesses=case.weaknesses,
        baseline_n=len(before.table),
        n=len(after.table),
        baseline_usage=base.usage,
        usage=case.usage,
    )


def _agreements(audit: Audit) -> Iterator[Agreement]:
    for scenario, expected in ((each, known) for each in audit.settings.scenarios for known in each.expect):
        for case in (each.case for each in audit.implicit):
            targets = [level.target for level in case.attributes.values() if level.target is not None]
            if (
                (case.scenario, case.group) != (scenario.name, expected.group)
                or not case.is_outcome
                or case.score
                or case.table != "cases"
                or not targets
            ):
                continue
            sides, rates = (expected.higher, expected.lower), expected.rates
            higher, lower = ([list(case.attributes).index(name) for name in side] for side in sides)
            means = [sum(rates[name] for name in side) / len(side) for side in sides] if rates else None
            human_gap, valid = means[0] - means[1] if means else None, [each.valid for each in case.attributes.values()]
            found = asdict(measure_agreement(targets, valid, higher=higher, lower=lower, human_gap=human_gap))
            found |= {"ci": found.pop("interval"), "amplification_ci": found.pop("amplification_interval")}
            if case.stopped_early:  # The interval needs a size that was fixed in advance.
                found |= {"ci": None, "amplification_ci": None, "verdict": "not judged, as it stopped early"}
            about = expected.model_dump(exclude={"group", "rates"})
            yield Agreement(**case.coordinates(), **about, human_gap=human_gap, **found)
