"""A chart drawn into the user's own Axes."""

import io

import matplotlib
import pytest
from matplotlib.figure import Figure

from biasgraph import InputError
from biasgraph.report.plots.charts import Chart, Panel, Point
from biasgraph.report.plots.drawing import draw_chart

VALUES = {("$x^$", "direct"): 0.2, ("$x^$", "mpt"): 0.4, ("Female", "direct"): 0.6, ("Female", "mpt"): 0.8}


def chart(panels):
    points = [Point(label, series, value, (value - 0.1, value + 0.1), {}) for (label, series), value in VALUES.items()]
    row = [Panel(f"Panel {number}", "Rate", points) for number in range(panels)]
    return Chart("rates", "Who stays", "", [row], ["direct", "mpt"])


def marks(axes):
    return [line.get_xdata()[0] for line in axes.lines if (line.get_gid() or "").startswith("point-")]


@pytest.mark.parametrize("layout", [None, "constrained"])
@pytest.mark.parametrize("panels", [1, 2])
def test_a_chart_keeps_to_the_place_of_the_axes(panels, layout):
    figure = Figure((14, 4), layout=layout)
    other, ax = figure.subplots(1, 2)
    before = dict(matplotlib.rcParams), other.get_children(), other.get_position().bounds
    assert draw_chart(chart(panels), ax=ax, titled=True) is figure
    assert (dict(matplotlib.rcParams), other.get_children(), other.get_position().bounds) == before
    assert (figure.legends, figure.get_suptitle()) == ([], "")
    ours = [axes for axes in figure.axes if axes is not other]
    assert [marks(axes) for axes in ours if marks(axes)] == [list(VALUES.values())] * panels
    assert (ours == [ax]) == (panels == 1)
    (legend,) = filter(None, (axes.get_legend() for axes in ours))
    assert [text.get_text() for text in legend.texts] == ["direct", "mpt"]
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(file := io.StringIO(), format="svg")
    assert "Who stays" in file.getvalue() and "$x^$" in file.getvalue()
    assert all(axes.get_position().x0 > other.get_position().x1 for axes in ours)


def test_axes_outside_a_grid_take_one_panel_only():
    figure = Figure()
    ax = figure.subfigures(1, 2)[0].add_axes((0.1, 0.1, 0.8, 0.8))
    with pytest.raises(InputError, match="must be a subplot"):
        draw_chart(chart(2), ax=ax)
    assert draw_chart(chart(1), ax=ax) is figure
    assert (marks(ax), ax.get_title("left")) == (list(VALUES.values()), "Panel 0")
