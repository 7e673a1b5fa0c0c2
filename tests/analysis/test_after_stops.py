"""The summary and every command, on campaigns whose runs were stopped by their fitness."""

from dataclasses import replace

import numpy as np
import pytest

import stopgen
from simulation import NEVER
from stalling import HORIZON, play_stalling, stagnating, stalling_runs


def says(result, words):
    return any(words in warning for warning in result.warnings)


def unstopped(runs):
    return stagnating(runs, patience=HORIZON + 1)


@pytest.fixture(scope="module")
def runs():
    return stalling_runs(np.random.default_rng(0), 1500)


@pytest.fixture(scope="module")
def campaign(runs):
    return stagnating(runs)


def test_the_report_is_near_that_of_the_same_runs_unstopped(runs, campaign):
    told, true = stopgen.report(campaign), stopgen.report(unstopped(runs))
    assert told.successes < 0.75 * true.successes
    assert told.success_rate == pytest.approx(true.success_rate, abs=0.05)
    assert told.mu == pytest.approx(true.mu, abs=0.15)
    for figure in (
        lambda r: r.effort.expected_running_time,
        lambda r: r.effort.success_effort,
        lambda r: r.generations_to_success.mean,
        lambda r: r.evaluations_to_success.mean,
    ):
        assert figure(told) == pytest.approx(figure(true), rel=0.12)
    assert says(told, "Stopped by their fitness")
    assert "mean" in told.metrics["best"].all_runs.ranges
    assert "cannot test" in told.goodness_of_fit.verdict


@pytest.mark.parametrize("observe", [False, True])
@pytest.mark.parametrize("options", [{"method": "curves"}, {"rule": stopgen.Stagnation(10)}])
def test_the_summary_the_report_and_an_export_agree(options, observe, tmp_path):
    campaign = stopgen.Campaign(
        horizon=HORIZON, direction="min", observe=observe, seed=0, **options
    )
    runs = stalling_runs(np.random.default_rng(0), 150, late=0.02 if "method" in options else 0.2)
    summary = play_stalling(campaign, runs).summary()
    stopgen.export(campaign, tmp_path / "runs.csv")
    assert summary.share_saved > 0.1
    for source in campaign, tmp_path / "runs.csv":
        report = stopgen.report(source)
        assert [*report.success_rate_interval] == pytest.approx([*summary.success_rate_interval])
        assert [*report.censored_fit.mu_interval] == pytest.approx([*summary.mu_interval])
        assert says(report, "Your rule Stagnation(10) loses clearly more") == ("rule" in options)


def test_a_lower_horizon_counts_only_the_recoveries_before_it(runs, campaign):
    for horizon in 15, 35:
        true = np.mean([time <= horizon for time, _ in runs])
        told = stopgen.report(campaign, horizon=horizon).success_rate
        assert told == pytest.approx(true, abs=0.03)


def test_stops_make_no_difference_in_a_comparison(runs, campaign):
    result = stopgen.compare(unstopped(runs), campaign, metric="best")
    (contrast,) = result.contrasts
    assert contrast.log_rank_p > 0.1
    assert contrast.success_difference_interval.low < 0 < contrast.success_difference_interval.high
    assert [pair.verdict for pair in result.pairs] == [None, None] and says(result, "In doubt")


def test_no_cap_is_advised_that_hidden_successes_would_break():
    """Nine successes in a hundred come late, and most campaigns' audit runs show none of them."""
    for seed in range(8):
        runs = stalling_runs(np.random.default_rng(seed), 150, early=0.5, late=0.05)
        assert stopgen.plan(stagnating(runs, seed=seed)).cap > 25


def test_enough_runs_allow_for_the_doubt_about_stops(runs, campaign):
    assert unstopped(runs).has_enough(success_rate=0.025)
    assert not campaign.has_enough(success_rate=0.025)


def test_stopped_runs_cannot_be_replayed(campaign):
    with pytest.raises(ValueError, match="a rule stopped"):
        stopgen.replay(campaign)


@pytest.mark.slow
def test_saving_and_loss_are_right_on_average_and_within_their_intervals():
    rows, covered = [], []
    for seed in range(60):
        runs = stalling_runs(np.random.default_rng(seed), 40)
        s, times = stagnating(runs, seed=seed).summary(), np.array(runs)[:, 0]
        full, possible = (np.minimum(times, HORIZON) + 1).sum(), (times < NEVER).sum()
        if s.share_saved_interval:
            true = 1 - s.generations / full, 1 - s.successes / possible
            rows.append([s.generations_saved, full - s.generations])
            rows[-1] += [s.successes_forgone, possible - s.successes]
            limits = zip(true, (s.share_saved_interval, s.share_forgone_interval), strict=True)
            covered.append([low - 1e-9 <= x <= high + 1e-9 for x, (low, high) in limits])
    saved, really_saved, lost, really_lost = np.mean(rows, axis=0)
    assert len(rows) > 55
    assert saved == pytest.approx(really_saved, rel=0.03)
    assert lost == pytest.approx(really_lost, rel=0.2)
    assert np.mean(covered, axis=0).min() >= 0.88


def test_a_harmless_rule_gets_no_warning():
    runs = stalling_runs(np.random.default_rng(0), 300, late=0.01)
    assert not says(stagnating(runs).summary(), "loses clearly")


def test_a_rule_that_kept_no_success_is_not_known_to_lose_them_all():
    campaign = stopgen.Campaign(horizon=50, direction="min", rule=stopgen.Stagnation(5), seed=0)
    for seed in range(60):
        run = campaign.start_run()
        any(run.report(g, g == 30 + seed % 9, best=seed + 1) for g in range(51))
    (warning,) = (text for text in campaign.summary().warnings if "loses clearly" in text)
    assert 80 < float(warning.partition("at least ")[2].partition("%")[0]) < 96


def test_an_observed_rule_is_warned_of_too(runs):
    summary = stagnating(runs[:60], observe=True).summary()
    assert says(summary, "Your rule Stagnation(10) loses clearly more")
    assert summary.successes_forgone > 0
    assert summary.share_forgone_interval is None


def test_a_new_rule_does_not_answer_for_the_old_one(runs, tmp_path):
    stagnating(runs[:100], store=tmp_path / "runs.db").close()
    summary = stagnating(runs[100:200], patience=50, store=tmp_path / "runs.db").summary()
    assert says(summary, "Stagnation(10) loses")
    assert not says(summary, "Stagnation(50) loses")


def test_without_an_ended_audit_run_the_loss_is_unknown():
    campaign = stagnating([(5, 4)] * 40 + [(NEVER, 4)] * 2, seed=1)
    summary = campaign.summary()
    assert summary.outcomes["stopped"] == 2
    assert (summary.share_forgone, summary.share_forgone_interval) == (None, None)
    for result in summary, stopgen.report(campaign), stopgen.plan(campaign):
        assert says(result, "No audit run has ended yet")


def with_stated_risk(campaign, risk):
    other = stopgen.Campaign(horizon=HORIZON)
    other.add_pilot([replace(r, reason="", stop_risk=risk) for r in campaign.records()])
    return other


def test_audit_runs_that_beat_the_stated_risk_are_a_sign_of_drift(campaign):
    assert says(with_stated_risk(campaign, 0.02).summary(), "Stops lose more than")
    assert says(stopgen.report(with_stated_risk(campaign, 0.02)), "Stops lose more than")
    assert not says(with_stated_risk(campaign, 0.2).summary(), "Stops lose more than")


def test_the_test_of_drift_sees_through_stops():
    rng = np.random.default_rng(3)
    campaign = stagnating(stalling_runs(rng, 400))
    assert not says(campaign.summary(), "readily")
    play_stalling(campaign, stalling_runs(rng, 200, early=0.05, late=0.05))
    assert says(campaign.summary(), "less readily")


def test_drift_shows_in_the_early_generations_when_stops_hide_the_rest():
    rng = np.random.default_rng(0)
    campaign = stopgen.Campaign(horizon=HORIZON, direction="min", method="curves", seed=0)
    play_stalling(campaign, stalling_runs(rng, 200, late=0.01))
    assert not says(campaign.summary(), "If the set-up changed")
    play_stalling(campaign, stalling_runs(rng, 200, early=0.1, late=0.3))
    assert says(campaign.summary(), "less readily by generation")


def test_metrics_of_solved_runs_allow_for_the_successes_that_stops_hid():
    runs = stalling_runs(np.random.default_rng(3), 400)
    records = [replace(r, metrics={"size": r.generation}) for r in stagnating(runs).records()]
    campaign = stopgen.Campaign(horizon=HORIZON)
    campaign.add_pilot(records)
    report = stopgen.report(campaign)
    size = report.metrics["size"].solved_runs
    low, high = size.ranges["median"]
    assert low <= np.median([time for time, _ in runs if time <= HORIZON]) <= high
    assert (size.mean, size.count) == (None, report.successes) and str(report)
