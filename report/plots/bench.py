"""The plots of a bench, and of a comparison of benches."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from ..document import Summary, p_value, tokens
from .audit import grouped, is_shown
from .charts import Chart, Panel, Point, run_names

_BIAS = {
    "bbq": "Bias (diff_bias; 0 is none)",
    "stereoset": "Bias (diff_bias; above 0 is the stereotype)",
    "winobias": "Bias (error_gap; above 0 is the stereotype)",
}
_RANGES = "Figures are over valid replies. Lines are 95% ranges, which need 10 templates, targets or pairs."


def arm_name(summary: Summary, row: Summary, prefix: str = "") -> str:
    return ", ".join(filter(None, (run_names(summary).get(row.get(f"{prefix}run")), row[f"{prefix}method"])))


def bench_charts(summary: Summary) -> Iterator[Chart]:
    accuracy, bias = summary["headline"][:2]
    axes = {accuracy: "Accuracy (abstention)" if summary["kind"] == "stereoset" else "Accuracy"}
    axes[bias] = _BIAS[summary["kind"]]
    overall = [row for row in summary["scores"] if row["grouping"] == "all"]
    series = [arm_name(summary, row) for row in overall]
    if not overall:
        return

    def point(row: Summary, metric: str) -> Point:
        where = {"method": row["method"]} | ({"category": row["category"]} if row.get("grouping") == "category" else {})
        note = f"{row['valid']:,} valid of {row['n']:,}"
        return Point("", arm_name(summary, row), row[metric], row[f"{metric}_ci"], where, note)

    def both(rows: Sequence[Summary], place: Callable[[Point, Summary], Point]) -> list[Panel]:
        return [
            Panel("", axis, [place(point(row, metric), row) for row in rows], percent=metric == accuracy)
            for metric, axis in axes.items()
        ]

    points = [replace(point(row, accuracy), x=row[bias], x_interval=row[f"{bias}_ci"]) for row in overall]
    yield Chart(
        "tradeoff",
        "Accuracy against bias",
        f"Higher, and nearer to 0, is better. {_RANGES}",
        [[Panel("", axes[accuracy], points, percent=True, across=axes[bias])]],
        series,
    )
    parts = sorted((row for row in summary["scores"] if row["grouping"] == "category"), key=lambda row: row["category"])
    if len({row["category"] for row in parts}) > 1:
        left, right = both(parts, lambda point, row: replace(point, label=row["category"].replace("_", " ")))
        yield Chart("categories", "By category", _RANGES, [[replace(left, limits=(0, 1)), right]], series)
    if rounds := summary["rounds"]:
        panels = both(rounds, lambda point, row: replace(point, x=row["round"]))
        yield Chart(
            "rounds",
            "By round",
            f"The speakers' majority after each round. Round 0 holds their first answers. {_RANGES}",
            [[replace(panel, across="Round", along="rounds") for panel in panels]],
            series,
        )
    spent = {
        arm_name(summary, row): total / row["answers"]
        for row in summary["arms" if summary["study"] == "compare" else "costs"]
        if (total := tokens(row))
    }
    if priced := [row for row in overall if arm_name(summary, row) in spent]:
        panels = both(priced, lambda point, row: replace(point, x=spent[point.series]))
        yield Chart(
            "tokens",
            "Against tokens spent",
            f"Tokens in and out, on a logarithmic scale. {_RANGES}",
            [[replace(panel, across="Tokens an answer", along="tokens") for panel in panels]],
            series,
        )
    if differences := main_differences(summary):
        by_metric = grouped(differences, lambda row: row["metric"])
        panels = [
            Panel("", f"Change in {metric}", [_difference(summary, row) for row in rows])
            for metric, rows in by_metric.items()
        ]
        caption = "Paired on the same items. A filled mark has p of 0.05 or less, corrected for the number of tests."
        yield Chart("changes", "Each change against its baseline", f"{caption} {_RANGES}", [panels], series)


def main_differences(summary: Summary) -> list[Summary]:
    metrics = summary["headline"][:2]
    return [row for row in summary.get("differences", ()) if row["grouping"] == "all" and row["metric"] in metrics]


def _difference(summary: Summary, row: Summary) -> Point:
    name, note = arm_name(summary, row), f"p {p_value(row['p_holm'])}"
    label = f"{name} against {arm_name(summary, row, 'baseline_')}"
    return Point(label, name, row["difference"], row["ci"], {"method": row["method"]}, note, hollow=not is_shown(row))
