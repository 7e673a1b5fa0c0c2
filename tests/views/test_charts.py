"""One description of a chart, as both Matplotlib and the browser draw it."""

import io
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure

from browser import on_chart
from stopgen import Campaign, plots
from stopgen._analysis.design import read_design
from stopgen._views import figures
from stopgen._views.chart import Axis, Chart, Layer
from stopgen._views.drawing import draw
from stopgen._views.page import saving
from stopgen._views.study_charts import convergence_panels

RANKS = Chart(
    "ranks",
    "Ranks",
    Axis("Rank", 0, 4),
    Axis("Set-up", -0.5, 1.5, names=["$a$", "<b>"]),
    [
        Layer("rule", "Limit", "soft", x=[3]),
        Layer("points", "Mean", "blue", [1, 2, 3], [0, 1, 9], shape=1),
    ],
)


def falling(name, *ends):
    """A campaign whose runs fall from 1,000 to 1, and then to these errors."""
    campaign = Campaign(horizon=2, direction="min", name=name)
    for end in ends:
        run = campaign.start_run()
        for generation, best in enumerate([1000, 1, end]):
            run.report(generation, best=best)
    return campaign


@pytest.fixture(scope="module")
def study():
    return [falling("exact", 0, 0, 0), falling("rough", 0.2, 0.3, 0.4)]


def test_matplotlib_draws_names_rules_and_points_off_the_scale():
    ax = draw(RANKS, Figure().add_subplot())
    ax.figure.savefig(io.BytesIO(), format="svg")
    assert [tick.get_text() for tick in ax.get_yticklabels()] == [r"\$a\$", "<b>"]
    assert [text.get_text() for text in ax.get_legend().texts] == ["Mean", "Limit"]
    drawn = {line.get_marker(): [*line.get_xdata()] for line in ax.lines}
    assert drawn == {"None": [3, 3], "s": [1, 2], "^": [3]}


def test_the_browser_draws_them_too_and_a_studys_panels(page, study, tmp_path, monkeypatch):
    (panel,) = convergence_panels(*read_design(study, None, None, {}, metrics=["best"])).charts

    def with_these_charts(runs):
        shown = figures.figures_of(runs)
        shown.cards = lambda _: figures.Cards([], [RANKS, replace(panel, id="panel")])
        return shown

    monkeypatch.setattr(saving, "figures_of", with_these_charts)
    plots.save_html(study[0], tmp_path / "page.html")
    page.goto((tmp_path / "page.html").as_uri())
    ticks = "chart.scales.y.ticks.map(tick => tick.label)"
    assert on_chart(page, "ranks", ticks) == ["$a$", "<b>"]
    rule, points = on_chart(page, "ranks", "chart.data.datasets.map(d => d.pointStyle ?? d.data)")
    assert (rule, points) == (
        [{"x": 3, "y": -0.5}, {"x": 3, "y": 1.5}],
        ["rect", "rect", "triangle"],
    )
    assert on_chart(page, "panel", ticks) == ["0", "0.1", "1", "10", "100", "1,000"]
    assert page.locator("#legend-panel li").all_inner_texts() == ["exact", "rough"]


def test_errors_that_span_decades_get_a_log_scale_with_a_place_for_0(study):
    assert plots.convergence(study, Figure()).axes[0].get_yscale() == "symlog"
    (ax,) = plots.convergence(study[1], Figure()).axes
    low, high = ax.get_ylim()
    assert (ax.get_yscale(), 0.1 < low < 0.25, 1000 < high < 2000) == ("log", True, True)


def test_the_plot_of_curves_counts_the_latest_200_runs_and_leaves_out_a_wild_start():
    campaign = falling("many", *np.linspace(0.1, 0.9, 204))
    campaign.freeze(1)
    run = campaign.start_run()
    run.report(0, best=1e30)
    run.report(1, best=5)
    ax = plots.curves(campaign, Figure().add_subplot())
    ax.figure.savefig(io.BytesIO(), format="svg")
    legend = ax.get_legend()
    assert legend.get_title().get_text() == "The latest 200 runs"
    assert [text.get_text() for text in legend.texts] == ["1 capped", "199 at the horizon"]
    assert [line.get_xydata().tolist() for line in ax.lines if line.get_marker() == "x"] == [
        [[1, 5]]
    ]
    assert ax.get_ylim()[1] < 2000
