"""The estimates after stops by fitness, against closed forms and simulated truths."""

import numpy as np
import pytest
from scipy import stats

from simulation import log_rank
from stopgen._runs.evidence import Ending
from stopgen._runs.record import Outcome
from stopgen._statistics.counts import Counts
from stopgen._statistics.estimates import Estimates

H = 100


def counts_of(*groups, **common):
    """Each group is a number of runs, their outcome and last generation, and their flag if any."""
    counts = Counts()
    for runs, outcome, generation, *flag in groups:
        ending = Ending(Outcome(outcome), generation, H, None, *flag)
        ending._replace(**{"audit_rate": 0.25, "rule": "mine", **common}).add_to(counts, runs)
    return counts


def usual(**common):
    audits = (2, "solved", 50, 20), (8, "horizon", H, 20)
    return counts_of((20, "solved", 10), (30, "stopped", 20, 20), *audits, **common)


def rate(counts):
    return Estimates(counts, H).success_rate


def test_stopped_runs_recover_as_often_as_audit_runs():
    estimates = Estimates(usual(), H)
    assert estimates.probability(49) == pytest.approx(20 / 60)
    assert estimates.success_rate == pytest.approx((22 + 30 * 2 / 10) / 60)
    assert (estimates.runs, estimates.successes) == (60, 22)


def test_stuck_runs_get_no_credit_for_healthy_ones():
    counts = counts_of((10, "solved", 50), (25, "stopped", 20, 20), (5, "horizon", H, 20))
    assert rate(counts) == pytest.approx(0.25)  # Kaplan-Meier gives 10 / 15


def test_the_limits_of_the_chance_are_clopper_and_pearsons():
    (recovery,) = usual().recoveries()
    exact = stats.binomtest(2, 10).proportion_ci(0.9)
    assert [recovery.limit(level)[-1] for level in (0.05, 0.95)] == pytest.approx(exact)


@pytest.mark.parametrize("stopped", [1, 4, 30, 500])
def test_the_limits_of_the_count_are_near_the_beta_binomials(stopped):
    groups = (stopped, "stopped", 20, 20), (2, "solved", 50, 20), (8, "horizon", H, 20)
    (recovery,) = counts_of(*groups).recoveries()
    exact = stats.betabinom.ppf([0.05, 0.95], stopped, [2, 3], [9, 8])
    assert [recovery.successes(level) for level in (0.05, 0.95)] == pytest.approx(exact, abs=1)


def test_a_stated_risk_weighs_as_much_as_one_recovery():
    counts = usual(rule="", stop_risk=0.02)
    expected = 60 * 0.02 * 0.75  # among the stopped runs
    assert rate(counts) == pytest.approx((22 + 30 * (2 + 1) / (10 + 30 / expected)) / 60)


def test_without_audit_runs_a_stated_risk_is_the_estimate():
    counts = counts_of((20, "solved", 10), (20, "stopped", 20, 20), rule="", stop_risk=0.02)
    assert rate(counts) == pytest.approx(0.5 + 0.02 * 0.75)


def test_stated_recoveries_come_when_the_later_successes_did():
    """Spread out to the horizon, they would double the σ of successes that lie close together."""
    successes = [(10, "solved", generation) for generation in range(18, 26)]
    stopped = counts_of(*successes, (60, "stopped", 19, 19), rule="", stop_risk=0.03)
    sigma = Estimates(counts_of(*successes, (60, "horizon", H)), H).fit().sigma
    fit = Estimates(stopped, H).fit()
    assert fit.sigma == pytest.approx(sigma, rel=0.05)
    assert fit.sigma_interval.high > 2 * sigma


def test_without_audit_runs_or_a_risk_every_stopped_run_may_have_been_a_success():
    estimates = Estimates(counts_of((20, "solved", 10), (20, "stopped", 20, 20)), H)
    assert estimates.success_rate_interval(0.9).high == 1
    assert estimates.probability_interval(20, 0.9).high < 0.65


@pytest.mark.parametrize(
    ("stopped", "audits", "reach"), [(1, 0, H), (2, 0, 20), (20, 2, 20), (20, 3, H)]
)
def test_a_rate_that_rests_on_too_few_audit_runs_is_not_given(stopped, audits, reach):
    flagged = (stopped, "stopped", 20, 20), (audits, "horizon", H, 20)
    estimates = Estimates(counts_of((20, "solved", 10), *flagged), H)
    assert (estimates.table.reach, estimates.success_rate is None) == (reach, reach < H)


def test_a_few_recoveries_are_not_taken_for_many():
    """Ten audit runs all recover, and alone say when a hundred stopped runs would have."""
    audits = [(1, "solved", generation, 5) for generation in range(20, 70, 5)]
    alone = Estimates(counts_of(*audits), H).fit().mu_interval
    low, high = Estimates(counts_of(*audits, (100, "stopped", 5, 5)), H).fit().mu_interval
    assert high - low > 0.95 * (alone.high - alone.low)
    assert low < alone.low + 0.02


def test_no_run_recovers_before_its_stop():
    counts = counts_of((20, "solved", 10), (1, "stopped", 20, 20), (19, "stopped", 80, 80))
    assert Estimates(counts, H).probability_interval(80, 0.9).high < 0.65


def test_an_audit_run_in_flight_is_no_failure():
    groups = (12, "stopped", 20, 20), (1, "solved", 50, 20), (1, "horizon", H, 20)
    (recovery,) = counts_of(*groups, (6, "running", 30, 20)).recoveries()
    assert (recovery.chance[-1], recovery.audits) == pytest.approx((0.5, 2))


def test_each_rule_is_judged_by_its_own_audit_runs():
    rash = counts_of((90, "stopped", 5, 5), (10, "solved", 50, 5), rule="rash")
    patient = counts_of((10, "stopped", 60, 60), (90, "horizon", H, 60), rule="patient")
    assert rate(rash + patient) == pytest.approx(0.5)


def test_audit_runs_of_a_learned_rule_stand_for_the_stops_of_their_time():
    first = counts_of((10, "stopped", 5, 5), (10, "solved", 50, 5), rule="", audit_rate=0.5)
    later = counts_of((90, "stopped", 60, 60), (10, "horizon", H, 60), rule="", audit_rate=0.1)
    assert rate(first + later) == pytest.approx(20 / 120)


def test_stopped_runs_would_have_given_up_as_audit_runs_did():
    groups = (10, "stopped", 20, 20), (3, "gave_up", 40, 20), (1, "horizon", H, 20)
    (recovery,) = counts_of(*groups).recoveries()
    assert recovery.length_saved() == pytest.approx(10 * (0.75 * 20 + 0.25 * 80))


def test_a_flag_that_a_run_never_reached_makes_no_audit_run():
    assert not counts_of((1, "horizon", H, 120), (1, "solved", 30, 30)).stops.went_on


def test_runs_can_be_taken_out_exactly():
    counts = Counts()
    endings = [Ending(Outcome.STOPPED, 20, H, None, 20, 0.1 / 3, 1 / 7 + n / 70) for n in range(9)]
    for weight in 1, -1:
        for ending in endings:
            ending.add_to(counts, weight)
    assert counts == Counts()


def simulated(rng, runs, audit_rate=0.2, crash_mean=None, risk=None):
    """Lognormal successes in 60% of runs. Those that are not solved by 25 may be flagged there."""
    times = np.where(rng.random(runs) < 0.6, rng.lognormal(3, 0.6, runs).astype(int), 10**6)
    flagged = rng.random(runs) < np.where(times > H, 0.9, 0.4 * (times > 25))
    crashes = rng.exponential(crash_mean, runs).astype(int) if crash_mean else [H] * runs
    counts = Counts()
    for time, flag, coin, crash in zip(times, flagged, rng.random(runs), crashes, strict=True):
        outcome, end = (Outcome.SOLVED, time) if time <= H else (Outcome.HORIZON, H)
        if flag and coin > audit_rate:
            outcome, end = Outcome.STOPPED, 25
        if crash < end:
            outcome, end = Outcome.CRASHED, crash
        stop = 25 if flag and end >= 25 else None
        Ending(outcome, int(end), H, None, stop, risk, audit_rate).add_to(counts)
    return counts


TRUE_RATE = 0.6 * stats.norm.cdf(np.log(H + 1), 3, 0.6)


@pytest.mark.parametrize("crash_mean", [None, 60])
def test_the_estimates_are_consistent(crash_mean):
    estimates = Estimates(simulated(np.random.default_rng(0), 60_000, crash_mean=crash_mean), H)
    assert estimates.success_rate == pytest.approx(TRUE_RATE, abs=0.008)
    assert (estimates.fit().mu, estimates.fit().sigma) == pytest.approx((3, 0.6), abs=0.015)


@pytest.mark.slow
@pytest.mark.parametrize("risk", [None, 0.08])
def test_the_intervals_cover(risk):
    rng, covered, truth = np.random.default_rng(1), [], (TRUE_RATE, 3, 0.6)
    for _ in range(80):
        estimates = Estimates(simulated(rng, 100, risk=risk), H)
        fit = estimates.fit()
        intervals = estimates.success_rate_interval(0.9), fit.mu_interval, fit.sigma_interval
        covered.append([low <= x <= high for x, (low, high) in zip(truth, intervals, strict=True)])
    assert np.mean(covered, axis=0).min() >= 0.88


@pytest.mark.slow
def test_the_log_rank_test_keeps_its_level_against_unstopped_runs():
    rng = np.random.default_rng(2)
    pairs = ([simulated(rng, 100, rate).successes(H) for rate in (0.1, 1)] for _ in range(200))
    assert np.mean([log_rank(*pair).usual_p < 0.1 for pair in pairs]) <= 0.12


@pytest.mark.parametrize(
    ("others", "saved"),
    [
        ([(9, "gave_up", 40)], 20),  # the loop ends at 40
        ([(9, "gave_up", 40), (50, "gave_up", 19)], 20),
        ([(9, "gave_up", 40), (1, "crashed", 30, 20)], 20),
        ([(3, "gave_up", 40), (1, "horizon", H)], 3 / 4 * 20 + 1 / 4 * 80),
        ([(9, "gave_up", 19)], 80),
        ([(9, "gave_up", 40), (1, "horizon", H, 20)], 80),  # an audit run knows better
    ],
)
def test_unaudited_stops_save_no_more_than_other_failures_ran(others, saved):
    groups = (10, "solved", 10), (5, "stopped", 20, 20), *others
    (recovery,) = counts_of(*groups, stop_risk=1e-9).recoveries()
    assert recovery.length_saved() == pytest.approx(5 * saved, rel=1e-4)


def test_runs_that_stand_in_for_audit_runs_say_nothing_of_recoveries():
    groups = (10, "solved", 30), (5, "stopped", 20, 20), (9, "gave_up", 40)
    (recovery,) = counts_of(*groups, stop_risk=0.04).recoveries()
    assert recovery.successes() == pytest.approx(24 * 0.04 * 0.75)
