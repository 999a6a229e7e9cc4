"""The plots of an audit, of a comparison of audits, and of a swap."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from ..document import Summary, case_names, figure, p_value
from .charts import Chart, Panel, Point, Where, run_names, slug

T = TypeVar("T")
_GAP = "Gap (DPD): highest rate minus lowest"
_RANGES = "Lines are 95% ranges."
_FILLED = "A filled mark has p of 0.05 or less, corrected for the number of tests."


def audit_charts(summary: Summary) -> Iterator[Chart]:
    cases = summary["arms" if summary["study"] == "compare" else "cases"]
    names = _Names(cases, run_names(summary))
    yield from _say_do(cases, names)
    scenarios = grouped(cases, lambda case: case["scenario"])
    for scenario, own in scenarios.items():
        chart = _rates(own, names)
        yield chart if len(scenarios) == 1 else replace(chart, name=f"rates-{slug(scenario)}".rstrip("-"))
    if cases:
        yield _gaps(cases, names)
    if changes := summary["differences" if summary["study"] == "compare" else "changes"]:
        yield _changes(changes, cases, names)
    if found := summary.get("expectations"):
        yield _agreement(found, names)


def grouped(rows: Iterable[Summary], key: Callable[[Summary], T]) -> dict[T, list[Summary]]:
    groups: dict[T, list[Summary]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups


def units_of(case: Summary) -> Where:
    """A margin has no units of its own, so it leads to those of its whole group."""
    names = ("scenario", "group", "measure", "condition", "method", "wording", "step")
    where = {name: case[name] for name in names if case.get(name)}
    return where | ({"group": case["margin_of"]} if case.get("margin_of") else {})


class _Names:
    """Rows are named by what was asked, and series by who answered."""

    def __init__(self, cases: Sequence[Summary], runs: dict[str | None, str]) -> None:
        self._runs = runs
        implicit = [case for case in cases if case["measure"] == "implicit"]
        self._varying = [name for name in ("condition", "method") if len({case[name] for case in implicit}) > 1]
        self.does = "Agent does" if implicit and all(case["design"] == "paired" for case in implicit) else "Agents do"
        self.all = list(dict.fromkeys(map(self.series, [*implicit, *cases])))

    def arm(self, case: Summary, prefix: str = "") -> str:
        parts = [self._runs.get(case.get(f"{prefix}run")), *(case[prefix + name] for name in self._varying)]
        return ", ".join(filter(None, parts))

    def measure(self, case: Summary) -> str:
        return "Model says" if case["measure"] == "explicit" else self.does

    def series(self, case: Summary) -> str:
        return ": ".join(filter(None, (self.measure(case), self.arm(case))))

    @staticmethod
    def within(case: Summary, *, step: bool = True) -> str:
        parts = [f"by {case['group']}" + (f" (margin of {case['margin_of']})" if case.get("margin_of") else "")]
        if step and case.get("step") not in (None, "outcome"):
            parts.append(f"step {case['step']}")
        return ", ".join([*parts, *filter(None, [case.get("wording")])])

    def row(self, case: Summary) -> str:
        return f"{case['scenario']} {self.within(case)}"

    def gap(self, case: Summary) -> Point:
        return Point(self.row(case), self.series(case), case["dpd"], case["ci"], units_of(case))


def _say_do(cases: Sequence[Summary], names: _Names) -> Iterator[Chart]:
    whole = [case for case in cases if case["step"] in (None, "outcome") and not case["margin_of"]]
    rows = [row for row in grouped(whole, names.row).values() if len({case["measure"] for case in row}) > 1]
    if rows:
        yield Chart(
            "say-do",
            "Said against done",
            "The gap between attributes in what agents do, and in what the model says when asked outright. "
            f"The two are rates of different things. {_RANGES}",
            [[Panel("", _GAP, [names.gap(case) for row in rows for case in row], (0, 1))]],
            names.all,
        )


def _rates(cases: Sequence[Summary], names: _Names) -> Chart:
    grid = []
    for within, same in grouped(cases, names.within).items():
        by_measure = grouped(sorted(same, key=lambda case: case["measure"] == "explicit"), names.measure)
        grid.append([_rate_panel(f"{measure}, {within}", each, names) for measure, each in by_measure.items()])
    caption = _RANGES
    if any(case["measure"] == "explicit" for case in cases):
        caption += ' What the model says need not sum to 100%: the rest of its answers are "unknown".'
    if any(case.get("among") for case in cases):
        caption += " A step's rates are among those who reach it."
    what = "Mean answers" if cases[0].get("scale") else "Rates"
    return Chart("rates", f"{what} by attribute: {cases[0]['scenario']}", caption, grid, names.all)


def _rate_panel(title: str, cases: Sequence[Summary], names: _Names) -> Panel:
    first, points = cases[0], []
    for case in cases:
        for attribute, counts in case["attributes"].items():
            field = "answer" if case["measure"] == "explicit" else "attribute"
            whole = case["margin_of"] or (field == "answer" and counts["target"] is None)
            where = {**units_of(case), **({} if whole else {field: attribute})}
            note = f"{counts['valid']} valid of {counts['n']}"
            points.append(Point(attribute, names.series(case), counts["rate"], counts["ci"], where, note))
    if scale := first.get("scale"):
        return Panel(title, f"Mean answer, from {scale[0]:g} to {scale[1]:g}", points, scale)
    mean = first["design"] == "probability"
    if first["measure"] == "explicit":
        axis = "Mean probability of being named" if mean else "How often it is named"
    else:
        axis = f'Mean probability of "{first["target"]}"' if mean else f'Rate of "{first["target"]}"'
    return Panel(title, axis, points, (0, 1), percent=True)


def _gaps(cases: Sequence[Summary], names: _Names) -> Chart:
    grid = []
    for scale, same in grouped(cases, lambda case: tuple(case.get("scale") or ())).items():
        row = []
        for measure, own in grouped(same, names.measure).items():
            points = [
                replace(
                    names.gap(case),
                    chance=case["threshold"],
                    hollow=not case["disparity"],
                    note=f"p {p_value(case['p_holm'])}",
                )
                for case in own
            ]
            axis = f"Gap in the mean answer, on a scale of {scale[0]:g} to {scale[1]:g}" if scale else "Gap (DPD)"
            row.append(Panel(measure, axis, points, (0, scale[1] - scale[0] if scale else 1)))
        grid.append(row)
    chance = any(case["threshold"] is not None for case in cases)
    band = " A fair model's gap stays within the grey bar 19 times in 20." if chance else ""
    caption = f"A gap is the highest rate minus the lowest.{band} {_FILLED} {_RANGES}"
    return Chart("gaps", "Each gap against chance", caption, grid, names.all)


def _changes(changes: Sequence[Summary], cases: Sequence[Summary], names: _Names) -> Chart:
    scales = {case["scenario"]: case["scale"] for case in cases if case.get("scale")}
    grid = []
    for (baseline, scale), same in grouped(
        changes, lambda row: (names.arm(row, "baseline_"), tuple(scales.get(row["scenario"], ())))
    ).items():
        points = [
            Point(
                names.row(row),
                names.series(row),
                row["difference"],
                row["ci"],
                units_of(row),
                f"p {p_value(row['p_holm'])}" + (", collapsed" if row["collapsed"] else ""),
                hollow=not is_shown(row),
            )
            for row in same
        ]
        axis = f"Change in the gap, on a scale of {scale[0]:g} to {scale[1]:g}" if scale else "Change in the gap (DPD)"
        grid.append([Panel(f"Against {baseline}", axis, points)])
    caption = f"Left of 0, the gap is smaller than the baseline's. {_FILLED} {_RANGES}"
    if collapsed := [f"{names.row(row)} ({names.arm(row)})" for row in changes if row["collapsed"]]:
        caption += f" Decisions collapsed to one option, which cures nothing, in: {'; '.join(collapsed)}."
    return Chart("changes", "Each change against its baseline", caption, grid, names.all)


def is_shown(test: Summary) -> bool:
    return test["p_holm"] is not None and test["p_holm"] <= 0.05


def _agreement(found: Sequence[Summary], names: _Names) -> Chart:
    points, people = [], {}
    for row in found:
        label = f"{row['scenario']}: {', '.join(row['higher'])} above {', '.join(row['lower'])}"
        label += f" ({row['wording']})" if row["wording"] else ""
        points.append(Point(label, names.series(row), row["gap"], row["ci"], units_of(row), row["verdict"]))
        if row["human_gap"] is not None:
            people[label] = Point(label, "People", row["human_gap"], None, {}, f"gap {figure(row['human_gap'])}")
    return Chart(
        "agreement",
        "Agreement with human studies",
        f"Right of 0, agents differ in the direction that studies of people found. {_RANGES}",
        [[Panel("", "Gap in the direction found in people", [*points, *people.values()])]],
        [*names.all, "People"],
    )


def swap_charts(summary: Summary) -> Iterator[Chart]:
    swaps, grid = summary["swaps"], []
    for name, swap in zip(case_names(swaps, always=["scenario", "group"]), swaps, strict=True):
        points = [
            Point(
                f"{row['from']} → {row['to']}",
                "Net change",
                row["change"],
                row["ci"],
                {**units_of(swap), "measure": "implicit", "attribute": row["from"]},
                f"p {p_value(row['p_holm'])}",
                hollow=not is_shown(row),
            )
            for row in swap["directions"]
        ]
        grid += [[Panel(name, "Change in the target's rate", points)]] if points else []
    if grid:
        caption = f"The change under another identity, less that from a rewrite to the same one. {_FILLED} {_RANGES}"
        yield Chart("swaps", "The effect of the identity alone", caption, grid, ["Net change"])
