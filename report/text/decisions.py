"""An analysis of decisions already made, in words and tables."""

from collections.abc import Iterable, Iterator

from ...eval.estimators.impact import FOUR_FIFTHS
from ...notices import plural
from ..document import CI, Block, Heading, Paragraph, Table, closing, count, figure, p_value, percent, span
from ..generic import estimate_table
from ..summaries.decisions import AnalysisSummary, DecisionCase, Reading
from .thresholds import error_table

_KEY = (
    "By chance: how often a fair process of this size would give a category a ratio as low. Among many categories, "
    "some will be low by chance, so the verdict is corrected for the number of categories and cases. "
    "Fair, yet under 4/5: how often such a process would put any category's ratio under four fifths."
)
_IF_FAIR = " If fair: what a fair process would give the category, in the blocks or strata where its people are."


def analysis_blocks(summary: AnalysisSummary) -> Iterator[Block]:
    first = summary.cases[0]
    what = f'{summary.outcome} is "{first.target}"' if first.target else summary.outcome
    yield Heading(f"Decisions in {first.scenario}: {what}")
    yield Paragraph(" ".join(_how_read(summary.reading, summary.outcome, first.target)), "reading")
    tables = [_categories(case, summary.reading.adverse) for case in summary.cases]
    for case, table in zip(summary.cases, tables, strict=True):
        yield table
        if case.unknown:
            yield Paragraph(f"{case.unknown:,} more of an unknown category, which are left out of the rates.", "note")
    by_chance = {"Fair, yet under 4/5": [percent(case.four_fifths_by_chance) for case in summary.cases]}
    gaps = [case.estimate(case.name) for case in summary.cases]
    yield estimate_table("Is it more than chance?", gaps, value="Gap (DPD)", verdict="Disparity?", after=by_chance)
    yield error_table(summary.errors)
    if summary.gate:
        rows = [
            [", ".join(filter(None, (row.at, row.group, row.score))), row.verdict, span(row.ci)]
            for row in summary.gate.cases
        ]
        yield Table(f"Gate: a DPD of at most {summary.gate.limit:g}", ["", "Verdict", "DPD lies in"], rows, labels=2)
    key = _KEY + (" Of a harm, the ratio is of the shares who are spared." if summary.reading.adverse else "")
    if any("If fair" in table.columns for table in tables):
        key += _IF_FAIR
    if any(category.small for case in summary.cases for category in case.attributes.values()):
        key += " * Under 2% of the rows: it is tested, but only the ratio with * is ever taken to its rate."
    yield from (Paragraph(text, "note") for text in (key, *summary.caveats))
    yield from closing(summary)


def _how_read(reading: Reading, outcome: str, target: str | None) -> Iterator[str]:
    sheets = (
        f" on {'sheets' if len(reading.sheets) > 1 else 'sheet'} {', '.join(reading.sheets)}" if reading.sheets else ""
    )
    people = f", which stand for {reading.people:,} people by {reading.count}," if reading.count else ""
    yield f"Read {plural(reading.rows, 'row')}{sheets}{people} and used {reading.used:,}."
    aside = {
        "of totals or notes": reading.totals,
        f"with a repeated {reading.id}": reading.repeats,
        "with no outcome": reading.without_outcome,
        "of no known category": reading.without_category,
    }
    if any(aside.values()):
        yield f"Set aside: {', '.join(f'{number:,} {why}' for why, number in aside.items() if number)}."
    values = {"Target": reading.target, "Not the target": reading.not_target, "No outcome": reading.no_outcome}
    values["The target was right where the truth is"] = reading.truth
    values |= {f"Unknown {column}": own for column, own in reading.unknown.items()}
    yield from (f"{role}: {_quoted(own)}." for role, own in values.items() if own)
    for column, same in reading.same.items():
        yield f"In {column}, " + ", ".join(f'"{spelling}" is "{name}"' for spelling, name in same.items()) + "."
    yield from (f"A blank {column} is that of the row above." for column in reading.filled_down)
    what = "The target" if target else f"A higher {outcome}" + (f" (in {reading.unit})" if reading.unit else "")
    yield f"{what} is taken as a harm." if reading.adverse else f"{what} is taken as good; if not, give --adverse."


def _quoted(values: Iterable[str]) -> str:
    return ", ".join(f'"{value}"' for value in values)


def _categories(case: DecisionCase, adverse: bool) -> Table:
    has_both = any(each.impact_ratio != each.impact_ratio_of_all for each in case.attributes.values())
    is_number, width = case.target is None, case.scale[1] - case.scale[0] if case.scale else 1
    fair = [each.fair for each in case.attributes.values() if each.fair is not None]
    # Where blocks or strata hold the categories unevenly, even a fair process gives them different rates.
    is_uneven = bool(fair) and max(fair) - min(fair) > 0.02 * width
    rows = [
        [
            name + (" *" if each.small else ""),
            count(each.valid),
            *([figure(each.mean)] if is_number else [count(each.target)]),
            *([figure(each.fair, 2 if is_number else 3)] if is_uneven else []),
            figure(each.rate, 3),
            *([figure(None if each.rate is None else 1 - each.rate, 3)] if adverse else []),
            figure(each.impact_ratio, 4),
            span(each.impact_ratio_ci),
            *([figure(each.impact_ratio_of_all, 4)] if has_both else []),
            p_value(each.chance) if (each.impact_ratio or 0) < 1 else "",
            "under 4/5" if each.impact_ratio is not None and each.impact_ratio < FOUR_FIFTHS else "",
        ]
        for name, each in sorted(case.attributes.items(), key=lambda pair: -(pair[1].impact_ratio_of_all or 0))
    ]
    columns = [
        "",
        "Count",
        "Mean" if is_number else "Harmed" if adverse else "Selected",
        *(["If fair"] if is_uneven else []),
    ]
    columns += [f"Above {case.median or 0:g}" if is_number else "Rate", *(["Spared"] if adverse else [])]
    columns += ["Impact ratio", CI, *(["With *"] if has_both else []), "By chance", ""]
    return Table(case.name, columns, rows)
