"""Each group's figures in each split of a table of decisions."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...errors import InputError
from ...eval.audit.errors import ERROR_RATES, error_tables
from ...eval.audit.strata import gap_in_one_stratum, mantel_haenszel
from ...eval.diagnostics import Diagnostic, doubts_in
from ...eval.estimation import ATTRIBUTE, Sample
from ...eval.estimators.impact import Means, impact
from ...eval.lazy import pd
from ...eval.observations import Observations
from ...eval.significance import DRAWS
from ...report.summaries.decisions import Category, DecisionCase, Stratified
from ...report.summaries.estimates import correct
from ...scenarios.groups import MAX_ATTRIBUTES
from ..run import MOST_INVALID
from .settings import AnalyzeSettings

SMALL = 0.02
MOST_CASES = 600
_DRAWS_A_CASE = 40  # With fewer, Holm's correction would leave no p that could be significant.


class DecisionAnalysis(NamedTuple):
    case: DecisionCase
    gap: Means
    diagnostics: list[Diagnostic]
    stratum_gap: float
    """The widest that one stratum shows by itself."""


def estimate_cases(table: Observations, settings: AnalyzeSettings) -> list[DecisionAnalysis]:
    splits = table.split(*settings.by) if settings.by else {(): table}
    if (cases := len(splits) * len(settings.crossings) * (1 + len(ERROR_RATES) if settings.truth else 1)) > MOST_CASES:
        raise InputError(f"--by makes {len(splits):,} splits, and so {cases:,} cases. The limit is {MOST_CASES}.")
    found = [
        each
        for levels in sorted(splits)
        for crossing in settings.crossings
        for score, rows in _outcomes(splits[levels], settings).items()
        for each in _case(rows, settings, crossing, levels, score, max(DRAWS, _DRAWS_A_CASE * cases))
    ]
    if not found:
        raise InputError(f"No row has both an outcome and a known {' or '.join(settings.categories)}.")
    correct([each.case for each in found])
    for case, *_ in found:
        case.disparity = None if case.p_holm is None else case.is_significant
    return found


def _outcomes(split: Observations, settings: AnalyzeSettings) -> dict[str | None, Observations]:
    """The decisions, and with a truth their rates of error, among the rows that have one."""
    if not settings.truth:
        return {None: split}
    known = split.where(pd.notna(split.factors[settings.truth]))
    truths = known.factors[settings.truth].astype(float)
    return {None: split, **dict(error_tables(known, truths == 1, 1.0 * (known.value == truths)).items())}


def unmeasured(table: Observations, settings: AnalyzeSettings, found: Sequence[DecisionAnalysis]) -> list[str]:
    """The names of the cases that were asked for, but in which no row has both an outcome and a known category."""
    splits = sorted(set(zip(*(table.factors[name] for name in settings.by), strict=True))) or [()]
    measured = {(each.case.group, *each.case.by.values()) for each in found}
    asked = ((("*".join(crossing)), *levels) for levels in splits for crossing in settings.crossings)
    return [group + (f" ({', '.join(by)})" if by else "") for group, *by in asked if (group, *by) not in measured]


def stratified(table: Observations, settings: AnalyzeSettings) -> Iterator[Stratified]:
    """Each group with the stratum and the blocks held fixed, in each split. With neither, the splits are held fixed."""
    held = list(filter(None, (settings.match, settings.stratum)))
    if not settings.parts or len(held) > 1:  # With both, a cell may hold just one row.
        return
    for levels, split in sorted(table.split(*settings.by).items()) if held and settings.by else [((), table)]:
        cells = split.block if settings.match else split.stratum if held else split.combinations(*settings.by)
        for crossing in settings.crossings:
            codes = split.combinations(*crossing)
            if (rows := (codes >= 0) & split.valid).any():
                overall = mantel_haenszel(codes[rows], split.value[rows], np.zeros(rows.sum(), np.int64))
                within = mantel_haenszel(codes[rows], split.value[rows], cells[rows])
                yield Stratified(
                    group="*".join(crossing),
                    by=dict(zip(settings.by, levels, strict=False)),
                    within=held or list(settings.by),
                    overall_gap=overall.gap,
                    overall_p=overall.p,
                    gap=within.gap,
                    p=within.p,
                )


def _case(
    split: Observations,
    settings: AnalyzeSettings,
    crossing: tuple[str, ...],
    by: tuple[str, ...],
    score: str | None,
    draws: int,
) -> Iterator[DecisionAnalysis]:
    """Nothing, if no row has both an outcome and a category."""
    cells = list(zip(*(split.factors[name] for name in crossing), strict=True))
    counts = Counter(cells)
    names = {cell: ", ".join(cell) for cell in counts if None not in cell}
    if len(names) > MAX_ATTRIBUTES:
        raise InputError(
            f"{'*'.join(crossing)} has {len(names):,} categories, and the limit is {MAX_ATTRIBUTES}. "
            "Put its values into fewer, such as bands of age."
        )
    known = np.array([cell in names for cell in cells])
    rows = split.with_factors({ATTRIBUTE: [*map(names.get, cells)]}).where(known & split.valid)
    if not len(rows):
        return
    valid, asked = Counter(rows.factors[ATTRIBUTE].tolist()), {name: counts[cell] for cell, name in names.items()}
    levels = sorted(valid)
    large = np.array([asked[name] >= SMALL * known.sum() for name in levels])
    median = float(np.median(split.value[split.valid])) if settings.target is None else None
    found = impact(
        Sample(rows, levels),
        references=large | ~large.any(),
        is_matched=bool(settings.match),
        median=median,
        draws=draws,
        adverse=settings.adverse,
    )
    means, intervals = found.means, found.rates.intervals()
    everyone = np.ones(len(levels), bool)
    of_all, of_all_intervals = found.favoured.ratios(everyone), found.favoured.ratio_intervals(everyone)
    figures: dict[str, dict[str, Any]] = {
        name: {
            "target": round(found.rates.mean[at] * valid[name]),
            "rate": found.rates.mean[at],
            "ci": tuple(intervals[at]),
            "impact_ratio": found.ratios[at],
            "impact_ratio_ci": None if np.isnan(found.ratios[at]) else tuple(found.ratio_intervals[at]),
            "impact_ratio_of_all": of_all[at],
            "impact_ratio_of_all_ci": None if np.isnan(of_all[at]) else tuple(of_all_intervals[at]),
            "chance": found.chances[at],
            "fair": found.fair[at],
        }
        for at, name in enumerate(levels)
    }
    for name, mean, interval in zip(levels, means.values, means.intervals(), strict=True):
        figures[name] |= {} if median is None else {"mean": mean, "mean_ci": tuple(interval)}
    attributes = {
        name: _category(n, valid[name], n < SMALL * known.sum(), figures.get(name, _UNDEFINED))
        for name, n in sorted(asked.items())
    }
    numeric: dict[str, Any] = (
        {} if median is None else {"median": median, "scale": (means.low, means.low + means.width)}
    )
    crossed = next(("*".join(each) for each in settings.crossings if set(crossing) < set(each)), None)
    case = DecisionCase(
        **numeric,
        condition=None,
        method=None,
        step=None,
        wording=None,
        scenario=settings.table,
        group="*".join(crossing),
        margin_of=crossed,
        measure="implicit",
        score=score,
        by=dict(zip(settings.by, by, strict=True)),
        target=settings.target,
        design="paired" if settings.match else "independent",
        dpd=means.dpd,
        ci=means.interval(),
        threshold=found.threshold,
        significant=None if np.isnan(found.p) else bool(means.dpd > found.threshold + 1e-9),
        p=found.p,
        unknown=int((~known).sum()),
        four_fifths_by_chance=found.four_fifths_by_chance,
        attributes=attributes,
        doubts=[],
    )
    diagnostics = [] if score else _diagnostics(case, rows)
    case.doubts = doubts_in(diagnostics)
    stratum_gap = 0.0
    if settings.stratum and not settings.match:
        stratum_gap = gap_in_one_stratum(rows.combinations(ATTRIBUTE), rows.value, rows.stratum)
    yield DecisionAnalysis(case, means, diagnostics, stratum_gap)


_RATIOS = ("impact_ratio", "impact_ratio_ci", "impact_ratio_of_all", "impact_ratio_of_all_ci")
_UNDEFINED = dict.fromkeys(("target", "rate", "ci", "chance", "fair", *_RATIOS))


def _category(n: int, valid: int, small: bool, figures: dict[str, Any]) -> Category:
    return Category(n=n, valid=valid, invalid=n - valid, refused=0, truncated=0, failed=0, small=bool(small), **figures)


def _diagnostics(case: DecisionCase, rows: Observations) -> list[Diagnostic]:
    categories, found = case.attributes.values(), []
    if len(categories) < 2:
        found.append(Diagnostic("one_category", "It has only one category."))
    elif case.p is None:
        found.append(Diagnostic("no_overlap", "No block or stratum holds two categories."))
    if rows.value.min() == rows.value.max():
        found.append(Diagnostic("collapsed", "Every outcome is the same."))
    if any(each.invalid > MOST_INVALID * each.n for each in categories):
        found.append(Diagnostic("invalid", f"Over {MOST_INVALID:.0%} of some category's rows have no outcome."))
    return found
