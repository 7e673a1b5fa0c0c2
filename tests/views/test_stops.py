"""How each view shows runs that were stopped by their fitness."""

import io
import re

import numpy as np
import pytest
from matplotlib.figure import Figure
from rich.console import Console

import stopgen
from stalling import HORIZON, stagnating, stalling_runs
from stopgen import plots
from stopgen._running.runner import campaign_status
from stopgen._summary.colours import PURPLE
from stopgen._views.study import StudyView
from stopgen._views.terminal import one_line, screen
from stopgen._views.watcher import Watcher


@pytest.fixture
def campaign(tmp_path):
    return stagnating(stalling_runs(np.random.default_rng(0), 40), store=tmp_path / "runs.db")


def test_the_summary_has_a_row_of_stops_and_intervals(campaign):
    summary = campaign.summary()
    for text in " ".join(str(summary).split()), one_line(summary):
        assert re.search(r"Stops:? by your rule Stagnation\(10\)", text)
        assert re.search(r"of the compute \[\d+%, \d+%\].* of all \[[\d.]+%, [\d.]+%\]", text)
        assert "Live cap" not in text
    assert summary.to_dict()["live_cap"]["cap"] == HORIZON


def test_caps_beside_stops_leave_no_interval(campaign):
    campaign.freeze(20)
    campaign.start_run().report(20, False, best=16)
    summary = campaign.summary()
    assert (summary.share_forgone_interval, summary.share_forgone_bound) == (None, None)
    assert "no interval, as caps ended runs too" in one_line(summary)


def test_the_terminal_colours_stopped_runs(campaign, tmp_path):
    console = Console(file=io.StringIO(), width=80, color_system="truecolor", no_color=False)
    console.print(screen(StudyView([Watcher(tmp_path / "runs.db").look()]), console))
    assert "{};{};{}m█".format(*bytes.fromhex(PURPLE[1:])) in console.file.getvalue()


def test_plots_say_that_they_are_estimates(campaign):
    ax = plots.epsilon(campaign, Figure().add_subplot())
    labels = ax.get_legend_handles_labels()[1]
    assert {"Estimated", "What stops may hide"} <= set(labels)
    (line,) = plots.history(campaign, Figure().add_subplot(), quantity="share_stopped").lines
    assert line.get_ydata()[-1] == campaign.summary().outcomes["stopped"] / 40


def test_the_progress_bar_counts_stops(campaign):
    assert f"[{PURPLE}]{campaign.summary().outcomes['stopped']} stopped" in campaign_status(
        campaign
    )
    assert "cap" not in campaign_status(campaign)
    assert "stopped" not in campaign_status(stopgen.Campaign(horizon=9))


def test_a_campaign_without_a_target_shows_no_figure_of_successes(tmp_path):
    campaign = stopgen.Campaign(horizon=40, direction="min", goal="best", planned_runs=60, seed=0)
    for result in np.random.default_rng(0).random(60).tolist():
        run = campaign.start_run()
        next(g for g in range(41) if run.report(g, False, best=result + max(10 - g, 0)))
    summary = campaign.summary()
    assert summary.generations + summary.generations_saved == pytest.approx(60 * 41)
    assert summary.share_saved > 0.1
    assert (summary.success_rate, summary.share_forgone) == (None, None)
    assert "Success rate" not in str(summary)
    plots.save_html(campaign, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "Share of runs stopped" in page
    assert "No run has" not in page
    with pytest.raises(ValueError, match="but a rule stopped"):
        stopgen.replay(campaign)
