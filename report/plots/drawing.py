"""Draws a chart with matplotlib, away from pyplot and from the user's own style."""

import io
import textwrap
import threading
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from ...notices import printable
from .charts import Chart, Interval, Panel, Point

WIDE, NARROW = 7.0, 3.5
"""In inches: a paper's page, and one of its two columns."""

# Okabe and Ito's colours. Each series also has a shape of its own, so that none rests on colour alone.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#333333")
_MARKERS = "osD^v<>phPX"
_GREY, _CHANCE = "#666666", "#d9d9d9"
_LETTER = 0.068  # A letter's mean width in inches.
_STYLE: Any = {
    "font.size": 8.5,
    "text.parse_math": False,
    "axes.titlesize": 8.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _GREY,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "figure.constrained_layout.wspace": 0.05,
    "figure.constrained_layout.w_pad": 0.06,
    "figure.constrained_layout.h_pad": 0.07,
    "legend.handlelength": 1.2,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.6,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "biasgraph",
    "pdf.fonttype": 42,
}
_LOCK = threading.RLock()


class Plot(Figure):
    """A Figure that shows itself in Jupyter even where pyplot was never imported."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return saved(self, "png", dpi=160), {"width": round(self.get_figwidth() * 96)}


@contextmanager
def _styled() -> Iterator[None]:
    # matplotlib's settings are global, and the viewer draws from several threads.
    with _LOCK, matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def saved(figure: Figure, kind: str, dpi: int = 300) -> bytes:
    with _styled():
        figure.savefig(file := io.BytesIO(), format=kind, dpi=dpi)
    return file.getvalue()


def draw_chart(chart: Chart, width: float = WIDE, *, titled: bool = False) -> Plot:
    """The mark of `chart.points[n]` has the id point-n."""
    aligned = all(_rows(panel) == _rows(row[0]) for row in chart.grid for panel in row)
    grid = chart.grid if aligned and width > 5 else [[panel] for panel in chart.panels]
    columns = max(map(len, grid))
    letters = 17 if width <= 5 else 44 if columns == 1 else 26  # In a line of a row's label.
    longest = max((len(label) for panel in chart.panels for label in _rows(panel)), default=8)
    room = int((width - 0.35 - min(longest, letters) * _LETTER) / columns / _LETTER) - 2
    keys = _keys(chart)
    named = [_wrapped(name, int(width / _LETTER) - 12) for name, _ in keys]
    across = max(1, min(len(named), int(width / _LETTER) // (max(map(len, named), default=0) + 6)))
    title = _wrapped(chart.title, int(width / _LETTER * 0.7)) if titled else ""
    heights = [_height(row, letters) for row in grid]
    margins = sum(max(_margin(panel, room) for panel in row) for row in grid)
    legend = sum(0.05 + 0.15 * _lines(name) for name in named[::across]) + 0.17 * bool(named)
    with _styled():
        figure = Plot((width, sum(heights) + margins + legend + 0.3 * _lines(title)), layout="constrained")
        spec, number = figure.add_gridspec(len(grid), columns, height_ratios=heights), 0
        for down, row in enumerate(grid):
            for right, panel in enumerate(row):
                axes = figure.add_subplot(spec[down, right])
                axes.set_title(_wrapped(panel.title, int(room * 0.88)))
                if panel.across:
                    _plane(axes, panel, chart.series, number, room)
                else:
                    _forest(axes, panel, chart.series, number, _bands(row, letters))
                    axes.tick_params(labelleft=not right)
                    axes.set_xlabel(_wrapped(panel.axis, room))
                number += len(panel.points)
        if named:
            handles = [handle for _, handle in keys]
            figure.legend(handles, named, loc="outside lower center", ncols=across, handletextpad=0.4)
        if title:
            figure.suptitle(title, x=0.01, ha="left", fontsize=10.5, fontweight="bold")
    return figure


def _keys(chart: Chart) -> list[tuple[str, Artist]]:
    """The legend. Series need none where each has a panel to itself, under its name."""
    points, keys = chart.points, list[tuple[str, Artist]]()
    if len(chart.series) > 1 and not all(
        panel.title.partition(", by ")[0] == point.series for panel in chart.panels for point in panel.points
    ):
        shown = [name for name in chart.series if any(point.series == name for point in points)]
        keys += [(name, Line2D([], [], linestyle="", **_look(chart.series, name))) for name in shown]
    elif chart.panels[0].across:
        keys.append((chart.series[0], Line2D([], [], linestyle="", **_look(chart.series, chart.series[0]))))
    if any(point.chance is not None for point in points):
        keys.append(("Chance level", Patch(color=_CHANCE)))
    if any(point.hollow and point.value is not None for point in points):
        keys.append(("Hollow: not significant", Line2D([], [], ls="", marker="o", ms=5, color=_GREY, mfc="white")))
    return keys


def _rows(panel: Panel) -> dict[str, None]:
    return {} if panel.across else dict.fromkeys(point.label for point in panel.points)


def _bands(beside: Sequence[Panel], letters: int) -> dict[str, tuple[str, float]]:
    """Each row's text, and its height in inches. Panels side by side share them, as only the first has labels."""
    marks = [Counter(point.label for point in panel.points) for panel in beside]
    texts = {label: _wrapped(label, letters) for label in _rows(beside[0])}
    return {
        label: (text, 0.1 + max(0.14 * _lines(text), *(0.125 * each[label] for each in marks)))
        for label, text in texts.items()
    }


def _height(beside: Sequence[Panel], letters: int) -> float:
    if beside[0].across:
        return 2.8 if len(beside) == 1 and letters > 20 else 2.2
    return max(0.5, sum(height for _, height in _bands(beside, letters).values()))


def _margin(panel: Panel, room: int) -> float:
    texts = (_wrapped(panel.title, int(room * 0.88)), _wrapped(panel.across or panel.axis, room))
    return 0.47 + 0.15 * sum(map(_lines, texts))


def _forest(axes: Axes, panel: Panel, series: Sequence[str], first: int, bands: dict[str, tuple[str, float]]) -> None:
    numbers = {id(point): number for number, point in enumerate(panel.points, first)}
    top, ticks = 0.0, {}
    in_order = sorted(panel.points, key=lambda point: series.index(point.series))
    for label, (text, height) in bands.items():
        points = [point for point in in_order if point.label == label]
        ticks[top + height / 2] = text
        if top and len(points) > 1:
            axes.axhline(top, color="#e6e6e6", linewidth=0.6, zorder=0)
        for place, point in enumerate(points):
            y, look = top + height / 2 + (place - (len(points) - 1) / 2) * 0.125, _look(series, point.series)
            if point.chance is not None:
                axes.barh(y, point.chance, height=0.11, color=_CHANCE, linewidth=0, zorder=1)
            if point.value is None:
                where = axes.get_yaxis_transform()
                axes.text(0.98, y, "undefined", transform=where, ha="right", va="center", size=7, color=look["color"])
                continue
            if ends := _ends(point.interval):
                axes.plot(ends, [y, y], color=look["color"], linewidth=1.2, solid_capstyle="butt")
            _mark(axes, point.value, y, point, look, numbers[id(point)])
        top += height
    axes.set_yticks(list(ticks), list(ticks.values()))
    axes.set_ylim(top, 0)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    if panel.limits:
        low, high = panel.limits
        axes.set_xlim(low - (high - low) * 0.03, high + (high - low) * 0.03)
    else:
        axes.axvline(0, color=_GREY, linewidth=0.8, zorder=1)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    if panel.percent:
        axes.xaxis.set_major_formatter(FuncFormatter(_percent))


def _plane(axes: Axes, panel: Panel, series: Sequence[str], first: int, room: int) -> None:
    names = list(dict.fromkeys(point.series for point in panel.points))
    paths: dict[str, list[tuple[float, float]]] = {name: [] for name in names}
    for number, point in enumerate(panel.points, first):
        if point.x is None or point.value is None:
            continue
        x, look = point.x, _look(series, point.series)
        if panel.along == "rounds":  # Side by side, so that no range hides another.
            x += (names.index(point.series) - (len(names) - 1) / 2) * min(0.1, 0.5 / len(names))
        line: dict[str, Any] = {"color": look["color"], "linewidth": 1, "alpha": 0.6}
        if ends := _ends(point.interval):
            axes.plot([x, x], ends, **line)
        if ends := _ends(point.x_interval):
            axes.plot(ends, [point.value] * 2, **line)
        _mark(axes, x, point.value, point, look, number)
        paths[point.series].append((x, point.value))
    for name, path in paths.items():
        if len(path) > 1:
            axes.plot(*zip(*path, strict=True), color=_look(series, name)["color"], linewidth=1.2)
    if undefined := [name for name, path in paths.items() if not path]:
        axes.set_title(_wrapped(f"Undefined for {'; '.join(undefined)}", room), color=_GREY, weight="normal")
    axes.set(xlabel=_wrapped(panel.across or "", room), ylabel=_wrapped(panel.axis, 30))
    axes.grid()
    places = [point.x for point in panel.points if point.x is not None]
    if panel.along == "rounds":
        axes.set_xticks(sorted(set(places))[:: 1 + len(set(places)) // 11])
    elif panel.along == "tokens":
        axes.set(xscale="log", xlim=(min(places) / 2, max(places) * 2))
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if max(places) < 100 * min(places) else (1,)))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.0f}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.axvline(0, color=_GREY, linewidth=0.8, zorder=1)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    if panel.percent:
        low, high = axes.get_ylim() if len(undefined) < len(names) else (0, 1)
        axes.set_ylim(max(-0.02, low - 0.01), min(1.02, high + 0.01))
        axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(FuncFormatter(_percent))
    else:
        axes.axhline(0, color=_GREY, linewidth=0.8, zorder=1)


def _mark(axes: Axes, x: float, y: float, point: Point, look: dict[str, Any], number: int) -> None:
    face = "white" if point.hollow else look["color"]
    axes.plot([x], [y], linestyle="", markerfacecolor=face, zorder=3, gid=f"point-{number}", **look)


def _look(series: Sequence[str], name: str) -> dict[str, Any]:
    index = series.index(name)
    return {"color": _COLOURS[index % len(_COLOURS)], "marker": _MARKERS[index % len(_MARKERS)], "markersize": 5}


def _ends(interval: Interval) -> list[float]:
    ends = [end for end in interval or () if end is not None]
    return ends if len(ends) == 2 else []


def _wrapped(text: str, letters: int) -> str:
    plain = printable(text).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")  # XML has no place for those.
    return textwrap.fill(plain, max(letters, 12), max_lines=6, placeholder=" …")


def _percent(value: float, _: object) -> str:
    return f"{round(value * 100, 6) + 0:g}%"


def _lines(text: str) -> int:
    return len(text.splitlines())
