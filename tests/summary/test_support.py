"""A success rate that the runs cannot bear out is widened or withheld, wherever it is shown."""

import math
import pickle
import random

import numpy as np
import pandas
import pytest

import stopgen
from simulation import NEVER, campaign_of, lognormal_times, play
from stopgen import Campaign, StopgenError, plots
from stopgen._runs.run_set import run_set_of
from stopgen._views.figures import figures_of
from stopgen._views.series import shown_runs


def times(runs, seed=1, **shape):
    return lognormal_times(np.random.default_rng(seed), runs, **shape)


def with_crashes(pool, crashes, name="default"):
    """So many of the hopeless runs crash early, as when bloat fills the memory."""
    campaign = Campaign(horizon=200, frozen_cap=200, name=name)
    hopeless = np.flatnonzero(pool == NEVER).tolist()
    crashing = set(random.Random(1).sample(hopeless, crashes))
    for number, time in enumerate(pool.tolist()):
        run = campaign.start_run()
        if number in crashing:
            run.report(2)
            run.finish("crashed")
        else:
            run.report(min(time, 200), time <= 200)
    return campaign


@pytest.fixture(scope="module")
def drifted():
    campaign = Campaign(horizon=200, seed=1, name="drifted")
    play(campaign, [*times(300, rate=0.8), *times(100, seed=2, rate=0.2)])
    return campaign


def test_a_few_crashes_change_nothing_more_widen_and_many_withhold():
    pool = times(200)
    truth = (pool < NEVER).mean()
    campaigns = [with_crashes(pool, crashes) for crashes in (2, 12, 60)]
    few, more, many = (campaign.summary() for campaign in campaigns)
    assert few.success_rate_interval == campaigns[0].estimator.success_rate_interval()
    assert not few.warnings
    assert more.success_rate == campaigns[1].estimator.success_rate and more.mu
    assert more.success_rate_interval.low < campaigns[1].estimator.success_rate_interval().low
    assert (many.success_rate, many.mu, many.asymptotic_success_rate) == (None, None, None)
    assert many.success_rate_if_crashes_fail == pytest.approx(truth)
    assert many.success_rate_interval.low < truth - 0.05
    assert [each.has_enough(success_rate=0.08) for each in campaigns] == [True, False, False]


def test_crashes_give_no_false_verdict_and_hide_no_plain_one():
    crashing = with_crashes(times(200), 60, "crashing")
    for rate, verdict in (0.5, None), (0.1, "sooner"):
        other = campaign_of(times(200, seed=2, rate=rate), 200, 200)
        result = stopgen.compare(other, crashing, unit="generations")
        assert (result.pairs[0].verdict, result.rows[1].success_rate) == (verdict, None)


@pytest.mark.parametrize("seed", range(5))
def test_the_rate_with_crashes_as_failures_is_never_above_the_estimate(seed):
    rng = random.Random(seed)
    campaign = Campaign(horizon=200, epsilon=0.01)
    for time in times(60, seed, sigma=1).tolist():
        campaign.freeze(rng.choice([20, 200]))
        run = campaign.start_run()
        if min(time, run.cap) > 150 and rng.random() < 0.3:
            run.report(150)
            run.finish("crashed")
        else:
            run.report(min(time, run.cap), time <= run.cap)
    assert campaign.summary().success_rate_if_crashes_fail <= campaign.estimator.success_rate


def test_drift_gives_two_parts_and_no_pooled_figure(drifted):
    summary, report, plan = drifted.summary(), stopgen.report(drifted), stopgen.plan(drifted)
    before, after = summary.parts
    assert summary.standalone_cap.cap == report.cap == report.horizon
    assert (before.first_run, after.last_run) == (1, 400) and before.last_run <= 300
    assert (before.success_rate, after.success_rate) == pytest.approx((0.8, 0.2), abs=0.07)
    assert report.parts == summary.parts and f"Runs 1 to {before.last_run}" in str(report)
    pooled = summary.success_rate, summary.mu, summary.sigma, summary.share_saved, plan.mu
    assert {*pooled, report.success_rate, report.effort, report.moments_fit, plan.restarts} == {
        None
    }
    assert not drifted.has_enough(mu=9) and not drifted.has_enough(success_rate=0.4)
    figures = figures_of(shown_runs(run_set_of(stopgen.read_runs(drifted))))
    assert "not pooled" in figures.cards(report).tiles[0].detail
    assert np.isnan(figures.series()["curves"].observed).all()


def test_drift_gives_no_verdict(drifted):
    other = campaign_of(times(100, rate=0.1), 200, 200)
    result = stopgen.compare(other, drifted, unit="generations")
    (pair,), row = result.pairs, result.rows[1]
    assert (pair.verdict, pair.withheld, pair.success_difference) == (None, "drift", None)
    assert (row.success_rate, row.expected_running_time, row.effort) == (None, None, None)
    assert math.isnan(result.campaigns[1].success_rate) and str(result)
    assert pair.effect_size is None


def test_drift_gives_no_cap_metrics_or_line(drifted):
    report, plan = stopgen.report(drifted), stopgen.plan(drifted)
    assert (report.cap, plan.cap, report.metrics) == (200, 200, {})
    assert "later runs differ" in plan.recommendation and str(plan)
    assert (plan.sample_size.runs_for_mu, plan.patience) == (None, None)
    other = campaign_of(times(100, rate=0.1), 200, 200)
    result = stopgen.compare(other, drifted, metric="seconds", baseline=1, unit="generations")
    assert [side.against_baseline is None for side in result.campaigns] == [False, True]
    assert result.rows[1].metric is None and str(result)
    with pytest.warns(stopgen.StopgenWarning, match="drifted is not drawn"):
        (panel,) = plots.success_curves([other, drifted]).axes
    (whole,) = plots.success_curves([other, campaign_of(times(50), 200, 200, name="b")]).axes
    assert 2 * len(panel.lines) == len(whole.lines)


@pytest.mark.parametrize("by", ["solved", "generation", "error", "seconds"])
def test_a_sorted_table_has_not_drifted(by):
    pool, noise = times(300), np.random.default_rng(2).random((2, 300))
    table = pandas.DataFrame({"solved": pool <= 200, "generation": pool.clip(0, 200)})
    table["error"], table["seconds"] = noise[0] + (pool > 200) / 2, table.generation * noise[1]
    runs, campaign = stopgen.read_runs(table.sort_values(by, kind="stable")), Campaign(horizon=200)
    campaign.add_pilot(runs)
    for result in stopgen.report(runs), campaign.summary(), stopgen.report(campaign):
        assert result.success_rate == pytest.approx((pool <= 200).mean())


@pytest.mark.parametrize(("last", "is_known"), [(50, False), (199, True)])
def test_a_loop_that_ends_short_of_the_horizon_gives_the_rate_by_then(last, is_known):
    campaign = Campaign(horizon=200, frozen_cap=200)
    for time in [5, 9, NEVER, NEVER] * 5:
        with campaign.start_run() as run:
            run.report(min(time, last), time <= last)
    summary = campaign.summary()
    assert (summary.reach, summary.success_rate_at_reach) == (200 if is_known else last, 0.5)
    assert summary.success_rate == (0.5 if is_known else None)
    assert (summary.success_rate_interval.high < 1) == is_known


def test_a_precision_that_drift_rules_out_is_refused():
    pool = [*times(250, rate=0.8), *times(999, seed=2, rate=0.2)]

    def work(campaign, seed):
        time = int(pool[seed])
        campaign.start_run(seed).report(min(time, 200), time <= 200)

    campaign = Campaign(horizon=200, frozen_cap=200)
    with pytest.raises(StopgenError, match="less readily"):
        stopgen.run_campaign(campaign, work, until_success_rate_within=0.04)


def test_crashed_runs_might_have_had_any_final_fitness():
    campaign = Campaign(horizon=1, goal="best", direction="min", observe=True)
    for result in range(9):
        campaign.start_run().report(1, best=result)
    for _ in range(2):
        campaign.start_run().finish("crashed")
    for results in campaign.summary().results, stopgen.report(campaign).results:
        found = results.final_fitness
        assert (found.count, found.median, found.ranges["median"]) == (9, None, (3, 5))


def test_runs_that_drift_have_no_pooled_estimator_and_are_not_shuffled():
    campaign = campaign_of(np.r_[times(150, rate=0.8), times(50, rate=0.2)], 200, 200)
    copied = pickle.loads(pickle.dumps(campaign.estimator)) + stopgen.Estimator()
    for estimator in campaign.estimator, stopgen.read_runs(campaign).estimator, copied:
        low, high = estimator.success_rate_interval()
        assert (estimator.runs, estimator.success_rate, estimator.mu) == (200, None, None)
        assert low < 0.25 and high > 0.75 and campaign.criterion.decide(estimator).cap == 200
    replay = stopgen.replay(campaign)
    assert (replay.shuffles, replay.shuffled_mean) == (0, None) and replay.in_order.successes
    assert "not known yet" not in str(campaign.summary())


@pytest.mark.parametrize(("rates", "is_pooled"), [((0.5,) * 4, True), ((0.9, 0.1) * 2, False)])
def test_folders_are_pooled_only_if_their_runs_are_alike(tmp_path, rates, is_pooled):
    for number, rate in enumerate(rates):
        (folder := tmp_path / str(number)).mkdir()
        for run, end in enumerate(times(15, number, rate=rate).clip(max=200)):
            (folder / f"{run}.csv").write_text(f"generation,solved\n{end},{int(end < 200)}\n")
    report = stopgen.report(tmp_path, rows="runs")
    assert (report.success_rate is not None, len(report.parts)) == (is_pooled, 4 * (not is_pooled))
