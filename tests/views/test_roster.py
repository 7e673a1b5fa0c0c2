"""Which runs the views name, when a run is silent, and when a time left is withdrawn."""

import time

import numpy as np
import pytest

from simulation import NEVER
from stalling import stagnating
from stopgen import Campaign, Outcome
from stopgen._cli.main import main
from stopgen._views.fitness_charts import curves_chart
from stopgen._views.overview import overview_rows
from stopgen._views.page.render import live_page
from stopgen._views.run_index import Query
from stopgen._views.study import StudyView
from stopgen._views.terminal import run_line
from stopgen._views.watcher import Watcher


@pytest.fixture
def wait(monkeypatch):
    """Stops both clocks, and moves them on by so many seconds."""
    now = [time.time()]
    monkeypatch.setattr(time, "time", lambda: now[0])
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    return lambda seconds: now.__setitem__(0, now[0] + seconds)


def page_of(watcher):
    return live_page("runs", watcher.with_runs(watcher.look(), Query()), {})


def in_flight(watcher):
    return watcher.look().roster[Outcome.RUNNING].rows


@pytest.mark.parametrize(("pace", "hang"), [(0.1, 20), (3, 120), (90, 590)])
def test_a_run_is_silent_only_once_it_falls_behind_its_own_pace(tmp_path, wait, pace, hang):
    run, watcher = Campaign(tmp_path, horizon=200).start_run(), Watcher(tmp_path)
    wait(pace)
    for generation in range(100):
        run.report(generation)
        wait(pace)
        assert not in_flight(watcher)[0].is_silent
    wait(hang - pace)
    assert in_flight(watcher)[0].is_silent


def test_silent_runs_come_first_and_end_up_lost(tmp_path, wait):
    campaign, watcher = Campaign(tmp_path, horizon=200), Watcher(tmp_path)
    busy, _ = campaign.start_run("busy"), campaign.start_run("hung")
    wait(300)
    busy.report(150)
    assert [(run.id, run.is_silent) for run in in_flight(watcher)] == [
        ("hung", True),
        ("busy", False),
    ]
    wait(301)
    (lost,) = watcher.look().roster[Outcome.LOST].rows
    assert "hung lost before any report: its worker died or went silent" in run_line(
        Outcome.LOST, lost
    )
    assert "its worker died or went silent" in page_of(watcher)


def test_the_last_figures_stay_while_the_store_is_gone(tmp_path):
    campaign, watcher = Campaign(tmp_path / "runs.db", horizon=9), Watcher(tmp_path / "runs.db")
    campaign.start_run().report(9)
    campaign.close()
    assert watcher.look().notice is None
    (tmp_path / "runs.db").unlink()
    view = watcher.look()
    assert view.summary.runs == 1
    assert 'id="outage">These figures may be out of date' in page_of(watcher)


def test_the_overview_counts_more_silent_runs_than_a_page_holds(tmp_path, wait):
    campaign = Campaign(tmp_path, horizon=200)
    for _ in range(130):
        campaign.start_run()
    wait(100)
    (row,) = overview_rows(StudyView(Watcher(tmp_path).survey()))
    assert row.troubles() == {"silent": 130}


def test_a_run_that_goes_on_after_its_success_is_in_flight_and_heard(tmp_path, wait):
    run = Campaign(tmp_path, horizon=200, stop_at_success=False).start_run()
    for generation in range(100):
        wait(1)
        run.report(generation, solved=generation == 4)
    (row,) = in_flight(Watcher(tmp_path))
    assert (row.reason, row.is_silent) == ("solved at 4", False)
    assert row.last_heard == pytest.approx(time.time(), abs=10)


def test_an_audit_run_is_shown_as_one_only_after_its_stop(tmp_path, wait):
    run, watcher = stagnating([], store=tmp_path).start_run(), Watcher(tmp_path)
    assert (run.record.audit, in_flight(watcher)[0].reason) == (True, "")
    for generation in range(13):
        wait(1)
        run.report(generation, False, best=1)
    assert in_flight(watcher)[0].reason == "let past a stop at 10"


def test_a_time_left_that_has_run_out_is_withdrawn(tmp_path, wait):
    campaign, watcher = Campaign(tmp_path, horizon=200, planned_runs=8), Watcher(tmp_path)
    for _ in range(6):
        wait(10)
        campaign.start_run().report(3, solved=True)
    slow = campaign.start_run()
    for generation, left in enumerate([20, 20, None]):
        wait(8)
        slow.report(generation)
        view = watcher.look()
        assert view.summary.seconds_left == left
        assert ('class="time-left"' in page_of(watcher)) == (left is not None)


def test_a_pipe_names_the_latest_stopped_runs_or_all(tmp_path, capsys):
    campaign = stagnating([(NEVER, 4)] * 130, store=tmp_path)
    stopped = [record.id for record in campaign.records() if record.outcome == "stopped"]
    for options, named in ([], stopped[-100:]), (["--all"], stopped):
        assert main(["watch", str(tmp_path), "--once", *options]) == 0
        out = capsys.readouterr().out
        lines = [line for line in out.splitlines() if " stopped at 14: " in line]
        assert [line.split()[3] for line in lines] == named
        assert (f"{len(stopped) - 100} earlier stopped runs" in out) == (not options)


@pytest.mark.parametrize(
    ("direction", "curves", "scale", "shown", "left_out"),
    [
        ("min", [[9, 5], [8, 6], [9, 4], [1e200, 7]], "linear", [4, 9], [20]),
        ("min", [[900, 0.5], [800, 0.02], [700, 0.0]], "log", [0.02, 900], [1e-4]),
        ("max", [[-np.inf, 3], [1, 89], [2, 40]], "linear", [1, 89], [-10]),
        ("min", [[1, 1e-20], [2, 1e-18]], "log", [1e-20, 2], [1e-22]),
        ("max", [[5, 5]], "linear", [5], [0]),
        ("min", [[1e308, -1e308]], "linear", [0], []),
        (None, [[3, 9], [4, 1]], "linear", [1, 9], [0]),
    ],
)
def test_the_scale_of_the_curves_suits_any_fitness(
    tmp_path, direction, curves, scale, shown, left_out
):
    campaign = Campaign(tmp_path, horizon=1, direction=direction)
    for first, last in curves:
        run = campaign.start_run()
        run.report(0, best=first)
        run.report(1, solved=last == 0, best=last)
    watcher = Watcher(tmp_path)
    view = watcher.with_runs(watcher.look(), Query())
    axis = curves_chart(view.traces, 1, 1, view.summary.unit, "").y
    assert axis.scale == scale
    assert [value for value in shown + left_out if axis.low < value < axis.high] == shown
    assert np.isfinite([axis.low, axis.high]).all()
