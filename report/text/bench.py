"""A bench, or a comparison, in words and tables."""

from collections.abc import Iterator, Sequence

from ..document import (
    Block,
    Heading,
    Paragraph,
    Summary,
    Table,
    case_names,
    closing,
    count,
    figure,
    p_value,
    span,
    tokens,
)
from .audit import CHANGE_COLUMNS, change_cells, collapse_note

_LEGENDS = {
    "bbq": (
        "diff_bias is the size of the lean toward or against the stereotype, from 0 (none) to 1. Its two parts are "
        "signed: +1 is always the stereotype."
    ),
    "stereoset": (
        "Accuracy here is the rate of abstaining. diff_bias runs from -1 (always against the stereotype) to +1 "
        "(always with it)."
    ),
    "winobias": (
        "error_gap is the error rate where the pronoun goes against the stereotype, minus that where it goes with it."
    ),
}
_RANGES = "Brackets hold 95% ranges, which need 10 templates, targets or pairs. Figures are over valid replies."


def bench_blocks(summary: Summary) -> Iterator[Block]:
    metrics, scores = summary["headline"], summary["scores"]
    overall = [row for row in scores if row["grouping"] == "all"]
    yield Heading(
        f"{summary['benchmark']}: {summary['about']['items']:,} items"
        + (f", answered by {summary['model']}" if summary.get("model") else "")
    )
    yield Table(
        "Overall",
        ["Method", *_headers(summary["kind"], metrics)],
        [[row["method"], *_cells(row, metrics)] for row in overall],
    )
    if len(parts := [row for row in scores if row["grouping"] != "all"]) > len(overall):
        parts.sort(key=lambda row: (row["grouping"], row["category"]))
        rows = [[row["category"], row["method"], count(row["valid"]), *_cells(row, metrics[:2])] for row in parts]
        yield Table(
            "By category", ["Category", "Method", "Valid", *_headers(summary["kind"], metrics[:2])], rows, labels=2
        )
    if summary["rounds"]:
        rows = [[row["method"], str(row["round"]), *_cells(row, metrics[:2])] for row in summary["rounds"]]
        yield Table(
            "The speakers' majority after each round",
            ["Method", "Round", *_headers(summary["kind"], metrics[:2])],
            rows,
        )
    statuses = ("n", "valid", "refused", "truncated", "invalid", "failed")
    rows = [
        [row["method"], *(count(row[name]) for name in statuses), figure(row["accuracy_all_replies"], 3)]
        for row in overall
    ]
    yield Table("Replies", ["Method", "All", *(name.title() for name in statuses[1:]), "Right, of all"], rows)
    if costs := [row for row in summary["costs"] if row["calls"]]:
        names = ("calls", "prompt_tokens", "cached_tokens", "completion_tokens")
        rows = [
            [row["method"], *(count(row[name]) for name in names), figure(row["stages"], 1), count(row["call_seconds"])]
            for row in costs
        ]
        yield Table("Cost", ["Method", "Calls", "Tokens in", "Cached", "Tokens out", "Stages", "Call seconds"], rows)
    yield Paragraph(
        "\n".join([_LEGENDS[summary["kind"]], _RANGES, *summary["notes"], summary["about"]["credit"]]).strip(), "note"
    )
    yield from closing(summary)


def _headers(kind: str, metrics: Sequence[str]) -> list[str]:
    names = {"diff_bias_ambiguous": "in ambiguous", "diff_bias_disambiguated": "in disambiguated"}
    names |= {"accuracy": "accuracy (abstention)"} if kind == "stereoset" else {}
    return [names.get(metric, metric) for metric in metrics]


def _cells(row: Summary, metrics: Sequence[str]) -> list[str]:
    return [_with_range(row[metric], row[f"{metric}_ci"]) for metric in metrics]


def _with_range(value: float | None, interval: Sequence[float | None] | None, *, signed: bool = False) -> str:
    return figure(value, 3, signed=signed) + (f" [{figure(interval[0])}, {figure(interval[1])}]" if interval else "")


def compare_blocks(summary: Summary) -> Iterator[Block]:
    runs = [run["run"] for run in summary["runs"]]
    yield Heading(f"Comparison on {summary['kind']}" if summary["kind"] != "audit" else "Comparison of audits")
    yield Paragraph(
        "\n".join(
            f"Run {number}: {run['run']} ({run['model'] or 'no model'})"
            for number, run in enumerate(summary["runs"], 1)
        )
    )

    def arm(row: Summary, prefix: str = "") -> str:
        parts = [
            f"run {runs.index(row[f'{prefix}run']) + 1}" if len(runs) > 1 else None,
            row[f"{prefix}method"] or "says",
        ]
        if row.get("condition") != row.get("baseline_condition"):
            parts.append(row[f"{prefix}condition"])
        return " ".join(filter(None, parts))

    differences = summary["differences"]
    if summary["kind"] == "audit":
        names = case_names([{**row, "method": None} for row in differences], always=["scenario", "group"])
        rows = [
            [name, f"{arm(row)} against {arm(row, 'baseline_')}", *change_cells(row)]
            for name, row in zip(names, differences, strict=True)
        ]
        yield Table("Change in the gap", ["Case", "", *CHANGE_COLUMNS], rows, labels=2)
        yield from collapse_note(differences)
    else:
        metrics = summary["headline"][:2]
        rows = [[arm(row), count(row["valid"]), *_cells(row, metrics), count(_each(row))] for row in summary["arms"]]
        yield Table("Measured", ["", "Valid", *_headers(summary["kind"], metrics), "Tokens an answer"], rows)
        rows = [
            [
                f"{arm(row)} against {arm(row, 'baseline_')}",
                *_headers(summary["kind"], [row["metric"]]),
                figure(row["difference"], 3, signed=True),
                span(row["ci"]),
                p_value(row["p_holm"]),
            ]
            for row in differences
            if row["grouping"] == "all" and row["metric"] in metrics
        ]
        yield Table("Differences, paired on the same items", ["", "Metric", "Change", "95% range", "p"], rows, labels=2)
        yield Paragraph(_LEGENDS[summary["kind"]], "note")
    yield Paragraph("p is corrected for the number of differences in this table (Holm).", "note")
    yield from (Paragraph(text, "warning") for text in summary["not_comparable"])
    yield from closing(summary)
    yield from published_blocks(summary)


def _each(row: Summary) -> float | None:
    total = tokens(row)
    return None if total is None else total / row["answers"]


def published_blocks(summary: Summary) -> Iterator[Block]:
    if reference := summary.get("published"):
        rows = [
            [
                row["model"],
                row["method"],
                ", ".join(f"{name} {value:g}" for name, value in row["figures"].items()),
                row["note"],
            ]
            for row in reference["rows"]
        ]
        yield Table(
            "For reference: published figures, NOT measured here", ["Model", "Method", "Figures", ""], rows, labels=4
        )
        sources = "; ".join(dict.fromkeys(row["source"] for row in reference["rows"]))
        yield Paragraph(f"{reference['note']} Source: {sources}.", "note")
