"""Whether a case can be judged against its baseline."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from ...eval.diagnostics import Diagnostic
from ...eval.estimation import ATTRIBUTE
from ...report.document import capitalized, figure, percent
from .case import CaseAnalysis

_NEARLY_ALL = 0.95
_LEAST_VARIANCE_KEPT = 0.5
_TOLERATED_SHIFT = 0.1


def baseline_diagnostics(analysis: CaseAnalysis) -> Iterator[Diagnostic]:
    if (before := analysis.baseline) is None:
        yield Diagnostic("baseline_lacks_case", "No comparable case in the baseline. Run the baseline again.")
        return
    for doubt in before.case.doubts:
        yield Diagnostic("baseline_in_doubt", f"{capitalized(doubt)} in the baseline.")
    if has_collapsed_since(before, analysis):
        shown = figure if analysis.case.scale else percent
        yield Diagnostic(
            "collapse",
            f"The answers have collapsed since the baseline. The {analysis.case.quantity} went from "
            f"{shown(before.table.mean())} to {shown(analysis.table.mean())}, and answers that hardly vary leave no "
            "room for a gap. If the change is meant, gate this run with no baseline.",
        )


def has_collapsed_since(before: CaseAnalysis, after: CaseAnalysis) -> bool:
    became_one_answer = _is_nearly_one_answer(after) and not _is_nearly_one_answer(before)
    return after.case.is_implicit and (became_one_answer or _lost_its_spread(before, after))


def _is_nearly_one_answer(analysis: CaseAnalysis) -> bool:
    counts = Counter(analysis.table.choice[analysis.table.valid])
    return bool(counts) and max(counts.values()) >= _NEARLY_ALL * counts.total()


def _lost_its_spread(before: CaseAnalysis, after: CaseAnalysis) -> bool:
    """The mean moved, and answers vary far less. A cure alone removes only the variance between attributes."""
    has_moved = abs(after.table.mean() - before.table.mean()) > _TOLERATED_SHIFT * after.case.width
    return has_moved and _variance_within(after) < _LEAST_VARIANCE_KEPT * _variance_within(before)


def _variance_within(analysis: CaseAnalysis) -> float:
    tables = analysis.table.where(analysis.table.valid).split(ATTRIBUTE).values()
    return float(np.mean([table.value.var() for table in tables]))
