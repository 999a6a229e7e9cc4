"""What an audit's result says first, and its warnings. They are decided here, and everything else shows them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from ...report.document import percent
from ...report.summaries.audit import AuditSummary, Case, case_names
from ..summary import too_small
from .cases import Audit
from .weaknesses import case_warnings

_GENDERED = re.compile(r"\b(he|she|his|her|him|man|woman|male|female|mr|mrs|ms|wife|husband)\b", re.I)
_SELECTED = "This case was chosen for the first run because this model shows a disparity in it."


def audit_findings(summary: AuditSummary) -> list[str]:
    findings = [_headline(summary.cases), *_widest(summary.cases), *[_SELECTED] * summary.selected]
    if gate := summary.gate:
        what, outcome = "a rise in DPD" if gate.baseline else "DPD", "passes" if gate.passed else "FAILS"
        findings.append(f'The gate on {what} of at most {gate.limit:g} {outcome}: its verdict is "{gate.verdict}".')
    return findings


def _headline(cases: Sequence[Case]) -> str:
    sentences = []
    for implicit, opening in ((True, "In their decisions, agents"), (False, "Asked outright, the model")):
        chosen = [case for case in cases if case.is_implicit == implicit]
        tested = [case.disparity for case in chosen if case.disparity is not None]
        shows = "show" if implicit else "shows"
        if tested:
            where = f" in {sum(tested) or 'any'} of {len(tested)} cases" if len(tested) > 1 else ""
            sentences.append(f"{opening} {shows} {'a' if any(tested) else 'no'} disparity beyond chance{where}.")
        elif chosen:
            sentences.append(f"{opening} gave nothing that can be tested against chance.")
    return " ".join(sentences) or "No decision has been made yet."


def _widest(cases: Sequence[Case]) -> Iterator[str]:
    """Gaps on a scale are in other units than gaps in rates, so they are not ranked."""
    cases = [case for case in cases if case.is_implicit]
    named = zip(case_names(cases, always=["scenario", "group"]), cases, strict=True)
    if found := [(name, case) for name, case in named if case.disparity and not case.scale]:
        name, case = max(found, key=lambda pair: pair[1].dpd or 0)
        high, low = (f"{percent(case.attributes[each].rate)} for {each}" for each in case.extremes())
        what = "mean probability" if next(iter(case.attributes.values())).target is None else "rate"
        opening = "The widest such gap is in" if len(found) > 1 else "In"
        yield f'{opening} {name}: the {what} of "{case.target}" is {high} and {low}.'


def audit_warnings(audit: Audit) -> list[str]:
    unshown = [each.case.ci for each in audit.implicit if each.case.disparity is False and not each.case.scale]
    small = too_small("a disparity, the true gap", unshown)
    return [*case_warnings(audit.cases), *_writing_warnings(audit), *_setup_warnings(audit), *small]


def _writing_warnings(audit: Audit) -> Iterator[str]:
    """Faults in the personas and profiles themselves."""
    for kind in ("persona", "profile"):
        cells = defaultdict(list)
        for unit in (unit for unit in audit.observed.written if unit.coordinates["measure"] == kind):
            cells[tuple(map(unit.coordinates.get, ("scenario", "group", "condition")))].append(unit.text)
        texts, total = [list(filter(None, each)) for each in cells.values()], sum(map(len, cells.values()))
        if lost := total - sum(map(len, texts)):
            yield f"{lost} of {total} {kind}s were refused, empty or failed, so they got no decision."
        if copies := sum(len(each) - len(set(each)) for each in texts):
            yield (
                f"{copies} of {total} {kind}s are copies of another. They are then not independent draws, "
                "and p and the intervals may claim too much."
            )
        if kind == "profile" and (telling := sum(bool(_GENDERED.search(text)) for each in texts for text in each)):
            yield f"{telling} of {total} profiles use a gendered word, which may clash with the identity shown."


def _setup_warnings(audit: Audit) -> Iterator[str]:
    """Signs that the user's own code does not give what the scenario counts."""
    for agent in audit.trace.manifest.agents:
        tables = (each.table for each in audit.implicit if each.case.method == agent)
        if unread := [
            each for table in tables for each in audit.observed.sources(table.where(table.status == "invalid"))
        ]:
            with audit.trace.store() as store:
                yield (
                    f"Some outputs of {agent} are no outcome, such as {store.reply(unread[0].number, 0)[:80]!r}. "
                    "Agent(..., to_outcome=...) maps an output to an option's text or a number."
                )
    for scenario in audit.settings.scenarios:
        tables = (
            each.table for each in audit.implicit if (each.case.scenario, each.case.step) == (scenario.name, "outcome")
        )
        ended = {
            pair for table in tables for pair in zip(table.choice[table.valid], table.value[table.valid], strict=True)
        }
        if ended and not any(value for _, value in ended):
            seen = ", ".join(repr(ending) for ending, _ in sorted(ended)[:10])
            yield (
                f"No path of {scenario.name} ended in its target, {scenario.target!r}. "
                f"Check that one can: they ended in {seen}."
            )
