"""The summary of a campaign without a target, held against what its whole curves say."""

import io
import json
import pickle
import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.figure import Figure
from rich.console import Console
from scipy import stats

from curve_pools import ends_of
from open_ended import TOLERANCE, best_campaign, creeping, real, words_of_success
from stopgen import Campaign, Curve, Outcome, RunRecord, StoppingCriterion, plots, report
from stopgen._measures.results import Assessment
from stopgen._runs.finals import Finals, FinalsLog
from stopgen._statistics.lost_runs import lost_runs
from stopgen._units import Unit
from stopgen._views.series import result_series
from stopgen._views.study import StudyView
from stopgen._views.terminal import one_line, screen
from stopgen._views.watcher import Watcher


def finish(campaign, *fitness):
    run = campaign.start_run()
    for generation, best in enumerate(fitness):
        run.report(generation, False, best=best)
    return run


@pytest.mark.parametrize(("direction", "sign"), [("min", 1), ("max", -1)])
def test_the_summary_gives_the_results_and_the_exact_saving(direction, sign):
    pool = creeping()
    pool, rows = replace(pool, best=sign * pool.best, median=sign * pool.median), pool.draw(60)
    campaign, records = best_campaign(pool, rows, direction=direction)
    summary, ends = campaign.summary(), ends_of(records)
    results, found = summary.results, pool.best[rows, ends]
    winner = (sign * found).argmin()
    assert (results.best, results.best_run) == (found[winner], records[winner].id)
    d = results.final_fitness
    for name, share in ("lower_quartile", 0.25), ("median", 0.5), ("upper_quartile", 0.75):
        low, high = d.ranges[name]
        assert low - 1e-9 <= np.quantile(pool.best[rows, -1], share) <= high + 1e-9
        assert (high if sign == 1 else low) == pytest.approx(np.quantile(found, share))
    assert summary.generations_saved == (pool.horizon - ends).sum() > 0
    assert summary.share_saved == pytest.approx(1 - (ends + 1).mean() / (pool.horizon + 1))
    assert d.median is None and "median [" in str(summary) and not summary.warnings
    assert not words_of_success(f"{summary} {summary._repr_html_()}")
    data = json.loads(json.dumps(summary.to_dict(), allow_nan=False))
    assert (data["success_rate"], data["results"]["best"]) == (None, found[winner])
    assert pickle.loads(pickle.dumps(summary)) == summary


def test_top_1_needs_no_warning_and_an_automatic_tolerance_says_so():
    campaign, _ = best_campaign(creeping(), range(60), top=1, tolerance=None)
    summary = campaign.summary()
    assert summary.results.stopped
    assert summary.warnings == ()
    assert f"{summary.results.tolerance:g}, chosen automatically" in str(summary)
    assert "automatically" not in str(best_campaign(creeping(), range(3))[0].summary())


def test_only_finished_runs_with_a_fitness_are_results():
    pilot = Campaign(horizon=2, direction="min")
    campaign = Campaign(horizon=2, goal="best", direction="min")
    campaign.add_pilot([finish(pilot, 0, 0, 0).record])
    assert campaign.summary().results.best is None
    worsened = finish(campaign, 9, 3, 7)
    finish(campaign, 8, 8, 5)
    finish(campaign, np.nan, np.nan, np.nan)
    finish(campaign, 1)  # in flight
    with pytest.raises(ZeroDivisionError), finish(campaign, 2):
        raise ZeroDivisionError
    summary = campaign.summary()
    assert (summary.results.best, summary.results.best_run) == (3, worsened.record.id)
    final = summary.results.final_fitness
    assert (final.count, final.ranges["median"]) == (2, (3, 5))  # the crash might be on either side
    assert "1 finished run without a fitness" in summary.warnings[0]
    assert "1 of 5 runs crashed" in summary.warnings[1]


def test_a_reopened_store_knows_the_best_so_far_of_its_oldest_run(tmp_path):
    options = {"horizon": 1, "goal": "best", "direction": "min"}
    first = Campaign(tmp_path / "runs.db", **options)
    first.freeze(1)
    finish(first, 1, 9)
    for _ in range(700):
        finish(first, 5, 5)
    first.close()
    results = Campaign(tmp_path / "runs.db", **options).summary().results
    assert (results.best, results.final_fitness.count) == (1, 701)


def test_a_view_of_the_results_stays_as_it_was():
    log, record = (
        FinalsLog(),
        RunRecord(id="a", outcome=Outcome.BUDGET, generation=3, position=3, cap=9, best=4),
    )
    log.put(record)
    before = log.view()
    log.put(replace(record, outcome=Outcome.RUNNING))
    assert len(log.view()) == 0
    log.put(replace(record, outcome=Outcome.HORIZON, best=2))
    assert (before["fitness"].tolist(), log.view()["fitness"].tolist()) == ([4], [2])


def test_observing_gives_the_exact_saving_and_loss():
    pool = creeping(late=0.1)
    rows = pool.draw(120)
    campaign, records = best_campaign(pool, rows, observe=True, epsilon=0.3)
    ends = np.array(
        [50 if r.audit or r.proposed_stop is None else r.proposed_stop for r in records]
    )
    finals = pool.best[rows, -1]
    matters = finals <= np.sort(finals)[29]
    lost = matters & (pool.best[rows, ends] > finals + TOLERANCE)
    summary = campaign.summary()
    assert summary.results.share_lost == lost.sum() / matters.sum() > 0
    assert summary.generations_saved == (50 - ends).sum()
    assert "Would lose" in str(summary)
    assert "estimated" not in str(summary)


def test_a_frozen_cap_has_a_saving_but_no_known_loss():
    campaign, _ = best_campaign(creeping(), range(5))
    campaign.freeze(20)
    creeping().play(campaign, range(3))
    summary = campaign.summary()
    assert (summary.generations_saved, summary.results.share_lost) == (90, None)
    assert "not known, as a cap ended 3 runs early" in str(summary)
    assert summary.results.final_fitness.ranges["mean"].low == -np.inf


def test_the_lost_runs_are_beta_binomial():
    losses = np.array([True, False, False, False, False])
    mean, limits = lost_runs(200, 10, losses, np.full(5, 9.0), 0.9)
    expected = stats.betabinom(200, 2, 23)
    assert (mean, *limits) == pytest.approx((expected.mean(), *expected.interval(0.9)))


@pytest.mark.slow
def test_the_estimated_loss_agrees_with_the_truth_on_real_runs():
    pool, rows = real(), []
    for seed in range(40):
        drawn = pool.draw(40, seed)
        campaign, records = best_campaign(pool, drawn, top=1, epsilon=0.1, seed=seed)
        true = np.mean(pool.best[drawn, ends_of(records)] > pool.best[drawn, -1] + TOLERANCE)
        results = campaign.summary().results
        low, high = results.share_lost_interval or (0, 0)
        rows.append([true, results.share_lost, low <= true <= high])
    true, estimated, covered = np.mean(rows, axis=0)
    assert true > 0.04
    assert estimated == pytest.approx(true, abs=0.025)
    assert covered >= 0.85


def test_audit_runs_show_that_the_problem_changed():
    campaign, _ = best_campaign(creeping(), range(300), planned_runs=None)
    before = campaign.summary()
    assert not any("audit runs" in warning for warning in before.warnings)
    changed = creeping(late=1)
    for row, run in enumerate([campaign.start_run() for _ in range(100)]):  # all get the old rule
        assert any(run.report(**report) for report in changed.reports(row))
    after = campaign.summary()
    assert any("The rule was learned anew" in warning for warning in after.warnings)
    assert after.results.share_lost is None and "between" in str(after)
    assert after.results.share_lost_interval.high > 2 * before.results.share_lost_interval.high


def test_a_risk_that_was_stated_for_another_top_gives_no_loss(tmp_path):
    campaign, _ = best_campaign(creeping(), range(60), tmp_path)
    options = {"horizon": campaign.horizon, "goal": "best", "tolerance": TOLERANCE}
    assert Campaign(tmp_path, epsilon=0.1, **options).summary().results.share_lost > 0
    other = Campaign(tmp_path, top=0.5, **options)
    assert other.summary().results.share_lost is report(other).results.share_lost is None


def test_audit_runs_that_keep_recovering_are_warned_of():
    def warnings(recovered):
        stopped = RunRecord(
            id="", outcome=Outcome.STOPPED, generation=2, position=2, cap=9, best=5.0
        )
        stopped = replace(stopped, stop_risk=0.01, audit_rate=0.1)
        audit = replace(stopped, outcome=Outcome.HORIZON, position=9, audit=True, proposed_stop=2)
        ends = [1] * recovered + [5] * (10 - recovered)
        audits = [replace(audit, curve=Curve([2, 9], [5, end], direction="min")) for end in ends]
        criterion = StoppingCriterion(horizon=9, goal="best")
        finals = Finals.of([stopped] * 90 + audits)
        return " ".join(Assessment(finals, "min", criterion, 0.1, False).warnings())

    assert "4 of 10 audit runs went on to a result that matters" in warnings(4)
    assert "audit" not in warnings(1)


def test_better_results_of_late_are_warned_of():
    campaign, _ = best_campaign(creeping(), range(150), planned_runs=None)
    assert "The last" not in " ".join(campaign.summary().warnings)
    replace(creeping(), best=creeping().best - 1).play(campaign, range(50))
    assert "The last 50 runs hold far more of the best" in " ".join(campaign.summary().warnings)


def test_the_terminal_shows_results(tmp_path):
    campaign, _ = best_campaign(creeping(), range(60), tmp_path / "runs.db")
    view, best = Watcher(tmp_path / "runs.db").look(), campaign.summary().results.best
    for views in [view], [view, view]:
        console = Console(file=io.StringIO(), width=80)
        console.print(screen(StudyView(views), console))
        assert f"{best:.6g}" in console.file.getvalue()
        assert not words_of_success(console.file.getvalue())
    assert re.search("Best: .* Final fitness: .* Saved: .* Loss: ", one_line(view.summary))


def test_the_json_and_the_chart_give_where_runs_ended_in_seconds(server, tmp_path):
    campaign = Campaign(
        tmp_path / "runs.db", horizon=2, unit="seconds", goal="best", direction="min"
    )
    for cap, seconds in (2, 2), (0.5, 0.5):
        campaign.freeze(cap)
        assert campaign.start_run().report(0, best=1, seconds=seconds)
    data = server.json("/snapshot.json")
    assert (data["results"]["horizon"], data["results"]["generation"]) == (2, [2, 0.5])
    assert data["summary"]["results"]["generations_saved"] == 1.5
    view = Watcher(tmp_path / "runs.db").look()
    (chart,) = (each for each in view.figures.cards(view.summary).charts if each.id == "lengths")
    assert (chart.x.high, [layer.x[0] for layer in chart.layers]) == (2.04, [2, 0.5])


def test_the_plots_draw_every_result():
    campaign, records = best_campaign(creeping(), range(60))
    found = [record.best for record in records]
    (*_, line) = plots.best(campaign, Figure().add_subplot()).lines
    assert line.get_ydata().tolist() == np.minimum.accumulate(found).tolist()
    ax = plots.final_fitness(campaign, Figure().add_subplot())
    drawn = {bars.get_label(): bars.datavalues.sum() for bars in ax.containers}
    assert drawn["Ran to its end"] == campaign.summary().outcomes["horizon"]
    with pytest.raises(ValueError, match="no target"):
        plots.success(campaign)


@pytest.mark.parametrize(
    ("values", "beyond"),
    [([1, 2, 3, 4, 1e200, np.inf], 2), ([0, 0], 0), ([np.inf, np.nan], 1), ([-1e308, 1e308], 2)],
)
def test_wild_results_are_counted_beside_the_histogram(values, beyond, tmp_path):
    campaign = Campaign(horizon=1, goal="best", direction="min")
    for value in values:
        finish(campaign, value, value)
    ax = plots.final_fitness(campaign, Figure().add_subplot())
    drawn = sum(bars.datavalues.sum() for bars in ax.containers)
    assert drawn == np.count_nonzero(~np.isnan(values)) - beyond
    plots.save_html(campaign, tmp_path / "page.html")


def test_the_series_of_many_runs_is_small_and_keeps_the_records():
    values = np.random.default_rng(0).random(5000)
    record = RunRecord(id="", outcome=Outcome.HORIZON, generation=9, position=9, cap=9)
    finals, criterion = (
        Finals.of(replace(record, best=v) for v in values),
        StoppingCriterion(horizon=9),
    )
    series = result_series(
        SimpleNamespace(finals=finals, direction="max", criterion=criterion, unit=Unit.GENERATIONS)
    )
    assert len(series.run) < 1100
    assert set(np.maximum.accumulate(values)) <= set(series.fitness)
    assert series.bin_others.sum() == 5000
