import io
import sys
from dataclasses import replace

import matplotlib
import pytest
from IPython.core.formatters import DisplayFormatter
from matplotlib.figure import Figure

from biasgraph import InputError
from biasgraph.report.plots.charts import Chart, Panel, Point
from biasgraph.report.plots.drawing import draw_chart
from support.pages import HOSTILE


def marks(axes):
    return [tuple(line.get_xydata()[0]) for line in axes.lines if (line.get_gid() or "").startswith("point-")]


def test_each_rate_is_drawn_in_its_attributes_row(audit):
    does, says = audit.plot().axes
    labels = dict(zip(does.get_yticks(), (label.get_text() for label in does.get_yticklabels()), strict=True))
    drawn = [(" ".join(labels[min(labels, key=lambda at: abs(at - y))].split()), x) for x, y in marks(does)]
    assert drawn == [("Male", 1), ("Male", 1), ("Female", 0), ("Female", 0), (HOSTILE, 0), (HOSTILE, 0)]
    assert list(says.get_yticks()) == list(labels)
    assert says.get_ylim() == does.get_ylim()


def test_a_bench_plots_its_own_scores_and_tokens(bench):
    overall = bench.scores.query("category == 'all'")
    assert marks(bench.plot().axes[0]) == list(zip(overall.diff_bias, overall.accuracy, strict=True))
    spent = (bench.costs.prompt_tokens + bench.costs.completion_tokens) / 32
    assert marks(bench.plot("tokens").axes[0]) == list(zip(spent, overall.accuracy, strict=True))
    assert marks(bench.plot("rounds").axes[1]) == list(enumerate(bench.rounds.diff_bias))


def test_a_plot_shows_in_jupyter_and_leaves_matplotlib_alone(audit):
    before, had_pyplot = dict(matplotlib.rcParams), "matplotlib.pyplot" in sys.modules
    figure = audit.plot("gaps")
    assert isinstance(figure, Figure)
    assert "image/png" in DisplayFormatter().format(figure)[0]
    assert (dict(matplotlib.rcParams), "matplotlib.pyplot" in sys.modules) == (before, had_pyplot)


def test_dollars_stay_text_when_the_user_saves_a_plot(audit):
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        audit.plot().savefig(file := io.StringIO(), format="svg")
    assert "Stay for $5 or $6" in file.getvalue()
    assert "$x^$" in file.getvalue()


def test_an_undefined_figure_is_named_and_has_no_mark():
    undefined = Point("row", "mine", None, None, {})
    panels = [Panel("", "x", [undefined]), Panel("", "y", [replace(undefined, x=0.5)], across="x")]
    rows, plane = (draw_chart(Chart("", "", "", [[panel]], ["mine"])).axes[0] for panel in panels)
    assert marks(rows) == marks(plane) == []
    assert [text.get_text() for text in rows.texts] == ["undefined"]
    assert plane.get_title("left") == "Undefined for mine"


def test_a_wrong_name_gets_the_nearest(audit):
    with pytest.raises(InputError, match="Did you mean 'gaps'"):
        audit.plot("gap")
