"""The summary's figures and words, where the right ones are known."""

import math
import os
import random
import subprocess
import sys

import numpy as np
import pytest

import stopgen
from simulation import NEVER, ROOT, campaign_of, lognormal_times, play, play_run
from stopgen import Campaign


def words(summary):
    return " ".join(str(summary).split())


def times(runs, seed=1, **shape):
    return lognormal_times(np.random.default_rng(seed), runs, **shape)


@pytest.mark.parametrize("late", [0, 0.3])
def test_each_run_counts_against_the_horizon_that_it_had(tmp_path, late):
    rng, spent, in_full, lost, wins = np.random.default_rng(1), 0, 0, 0, 0
    for horizon, runs in (50, 300), (500, 30):
        campaign = Campaign(tmp_path / "runs.db", horizon=horizon, seed=1)
        pool = lognormal_times(rng, runs, mu=2.5, sigma=0.4)
        pool[(pool == NEVER) & (rng.random(runs) < 2 * late)] = 300
        caps = play(campaign, pool)
        spent += (np.minimum(pool, caps) + 1).sum()
        in_full += (np.minimum(pool, horizon) + 1).sum()
        lost += ((caps < pool) & (pool <= horizon)).sum()
        wins += (pool <= horizon).sum()
    summary = campaign.summary()
    assert summary.share_saved == pytest.approx(1 - spent / in_full, abs=0.01)
    assert summary.share_forgone == pytest.approx(lost / wins, abs=0.03)
    assert summary.share_forgone <= summary.share_forgone_bound < 0.09


@pytest.mark.parametrize("settings", [{}, {"stop_at_success": False}, {"goal": "best"}])
def test_a_cap_saves_no_more_than_the_horizon_and_the_budget_allowed(tmp_path, settings):
    def run(campaign, budget=None):
        run = campaign.start_run(budget=budget)
        run.report(run.cap, best=1)

    campaign = Campaign(tmp_path / "runs.db", horizon=50, direction="min", **settings)
    for _ in range(3):
        run(campaign)
    campaign.freeze(10)
    run(campaign)
    run(campaign, budget=25)
    longer = Campaign(tmp_path / "runs.db", horizon=500, **settings)
    assert longer.summary().generations_saved == 40 + 15


def test_observed_runs_are_not_diluted_by_earlier_ones(tmp_path):
    play(Campaign(tmp_path / "runs.db", horizon=99, frozen_cap=9), [5, NEVER] * 20)
    observing = Campaign(tmp_path / "runs.db", horizon=99, observe=True)
    play(observing, [4, 19, NEVER])
    summary = observing.summary()
    assert (summary.share_saved, summary.share_forgone) == ((10 + 90) / 125, 1 / 2)


def test_no_success_is_forgone_before_one_was_seen():
    campaign = Campaign(horizon=30, goal="restart", seed=0)
    play(campaign, [NEVER] * 30)
    summary = campaign.summary()
    assert (summary.successes_forgone, summary.share_forgone) == (None, None)
    assert summary.generations_saved == 30 * 31 - summary.generations
    assert "Forgone not known, as no run has succeeded" in words(summary)


@pytest.mark.parametrize("seed", range(3))
def test_sr_is_not_identified_while_the_rate_at_the_horizon_is_unknown(seed):
    rng, campaign = random.Random(seed), Campaign(horizon=200, seed=seed, goal="restart")
    play(campaign, [rng.randrange(3, 9) if rng.random() < 0.3 else 170 for _ in range(600)])
    summary = campaign.summary()
    assert (summary.success_rate, summary.identified) == (None, False)
    assert summary.asymptotic_success_rate_interval.high == 1
    assert not campaign.estimator.fit().identified and not stopgen.report(campaign).identified


def test_no_shorter_horizon_is_ever_advised():
    nearly_all = campaign_of([*times(98, mu=2.3, sigma=0.6, rate=1), NEVER, NEVER], 55, 200)
    summary = nearly_all.summary()
    assert summary.identified and "too short" not in words(summary)
    assert stopgen.plan(nearly_all).longer_horizon is None
    assert campaign_of(times(100), 25, 200).estimator.fit().suggested_horizon >= 400


def test_the_asymptote_is_never_below_the_measured_rate():
    late = [190, 150, *[NEVER] * 18]
    campaign = campaign_of([*times(200), *late], [60] * 200 + [200] * 20, 200)
    summary, fitted = campaign.summary(), campaign.estimator.fit().asymptotic_success_rate
    assert fitted < summary.success_rate == summary.asymptotic_success_rate
    assert summary.asymptotic_success_rate_interval.high >= summary.success_rate_interval.high
    assert f"The fit gives {fitted:.3f}" in words(summary)
    assert stopgen.report(campaign).asymptotic_success_rate == summary.success_rate


@pytest.mark.parametrize("settings", [{}, {"goal": "restart"}, {"method": "curves"}])
def test_a_slow_first_run_is_named(settings):
    campaign = Campaign(horizon=200, direction="min", **settings)
    slow = campaign.start_run(0)
    for seed in range(1, 13):
        campaign.start_run(seed).report(seed, solved=True, best=0)
    summary = campaign.summary()
    assert summary.recommendation.startswith("Waiting for run 0 to end")
    assert "0 successes" not in words(summary) and "no success" not in words(summary)
    assert "0 successes" not in campaign.record(12).reason
    assert "0 successes" not in stopgen.report(campaign).cap_reason
    slow.report(9, solved=True, best=0)
    assert "aiting" not in words(campaign.summary())


def test_the_advice_follows_the_campaign():
    campaign = Campaign(horizon=200)
    assert campaign.summary().recommendation == "Start some runs."
    runs = [campaign.start_run() for _ in range(12)]
    for run in runs:
        run.report(0)
    assert campaign.summary().recommendation == "Wait: no run has finished yet."
    runs[0].report(200)
    assert "target" not in words(campaign.summary())
    for run in runs[1:]:
        run.report(200)
    assert campaign.summary().recommendation.startswith("Check that the target can be reached")

    summary = campaign_of(times(300), 200, 200).summary()
    assert str(summary).splitlines()[1].split()[:2] == ["Advice", "Quote"]
    assert f"success rate of {summary.success_rate:.2f}" in summary.recommendation
    assert f"stop after generation {summary.standalone_cap.cap}:" in summary.recommendation
    assert words(summary).index("Forgone") < words(summary).index("μ")
    half = int(words(summary).partition("half come by generation ")[2].partition(".")[0])
    assert half == pytest.approx(np.median(times(300)[times(300) < NEVER]), abs=1)


def test_quick_successes_among_runs_just_started_are_no_slip():
    campaign = Campaign(horizon=200)
    for run in [campaign.start_run() for _ in range(8)][:3]:
        run.report(0, solved=True)
    assert not campaign.summary().warnings


def restarted(tmp_path, pool, caps):
    campaign = Campaign(tmp_path / "runs.db", horizon=99, goal="restart")
    for time, cap in zip(pool, caps, strict=True):
        campaign.freeze(cap)
        play_run(campaign, time)
    return campaign.summary()


def test_the_gain_of_restarts_is_not_known_without_runs_to_the_horizon(tmp_path):
    summary = restarted(tmp_path, [4, NEVER] * 20, [9] * 20 + [19] * 20)
    gain, cost = summary.restart_gain, (20 * 5 + 10 * 10 + 10 * 20) / 20
    assert (gain.cost_per_success, gain.longest, gain.gain) == (cost, 19, None)
    assert gain.gain_at_horizon.low < (5 + 21) / 2 / cost < 105 / cost <= gain.gain_at_horizon.high
    assert all(f"{label} not known" in words(summary) for label in ("Saved", "Forgone", "Gain"))


def test_the_gain_of_restarts_against_the_horizon(tmp_path):
    gain = restarted(tmp_path, [4, NEVER] * 60, [9] * 40 + [99] * 80).restart_gain
    truth = 105 / gain.cost_per_success
    assert gain.gain_at_horizon.low <= truth <= gain.gain_at_horizon.high
    assert (gain.gain, gain.cost_of_longest) == pytest.approx((truth, 105), rel=0.02)


def test_the_limits_of_restarts_hold_what_full_runs_would_have_done():
    held = 0
    for seed in range(10):
        pool, campaign = times(100, seed, sigma=1), Campaign(horizon=200, goal="restart", seed=seed)
        play(campaign, pool)
        s, spent, solved = campaign.summary(), (pool.clip(0, 200) + 1).sum(), (pool <= 200).sum()
        truths = {
            s.restart_gain.gain_at_horizon: spent / solved / s.restart_gain.cost_per_success,
            s.share_saved_interval: 1 - s.generations / spent,
            s.share_forgone_interval: 1 - s.successes / solved,
        }
        held += all(low <= truth <= high for (low, high), truth in truths.items())
    assert held >= 9


def test_the_gain_of_observed_restarts_is_exact():
    campaign = Campaign(horizon=99, goal="restart", observe=True, frozen_cap=9)
    play(campaign, [4, 19, NEVER])
    assert campaign.summary().restart_gain.gain == pytest.approx(125 / 2 / 25)


def test_no_rate_of_zero_stands_beside_solved_runs(tmp_path):
    summary = restarted(tmp_path, [NEVER] * 30 + [40, NEVER], [14] * 30 + [60] * 2)
    assert "0.000" not in words(summary)
    assert "every success came after generation 14" in words(summary)


@pytest.mark.parametrize(("unit", "step"), [("evaluations", 50), ("seconds", 0.25)])
@pytest.mark.parametrize("goal", ["keep", "restart"])
def test_the_summary_follows_the_unit(unit, step, goal):
    """The same runs, under the same caps, counted in generations and in the other unit."""
    pool, caps = times(60), [99] * 30 + [29] * 30
    plain, other = (
        Campaign(horizon=99, goal=goal),
        Campaign(horizon=100 * step, unit=unit, goal=goal),
    )
    for time, cap in zip(pool.tolist(), caps, strict=True):
        plain.freeze(cap)
        other.freeze((cap + 1) * step)
        end = play_run(plain, time).record.generation
        other.start_run().report(end, time <= cap, **{unit: (end + 1) * step})
    other.start_run().report(0, **{unit: step})
    plain.start_run().report(0)
    expected, summary = plain.summary(), other.summary()
    assert (summary.unit, summary.reach, summary.live_cap.cap) == (unit, 100 * step, 30 * step)
    assert (summary.generations, summary.in_flight[0].cap) == (expected.generations, 30 * step)
    assert summary.generations_saved == pytest.approx(step * expected.generations_saved)
    assert summary.share_saved == pytest.approx(expected.share_saved)
    assert summary.mu == pytest.approx(expected.mu + math.log(step), abs=0.05)
    assert "generation " not in words(summary)
    if goal == "restart":
        assert summary.restart_gain.gain == pytest.approx(expected.restart_gain.gain)
        cost = step * expected.restart_gain.cost_per_success
        assert summary.restart_gain.cost_per_success == pytest.approx(cost)


@pytest.mark.parametrize("unit", ["generations", "evaluations", "seconds"])
@pytest.mark.parametrize("own_unit", ["generations", "evaluations", "seconds"])
@pytest.mark.parametrize("read", [Campaign.records, stopgen.read_runs])
def test_a_pilot_is_counted_in_the_campaigns_unit(unit, own_unit, read):
    def campaign_in(unit):
        return Campaign(
            horizon={"generations": 9, "evaluations": 500, "seconds": 2.5}[unit], unit=unit
        )

    def fed(campaign):
        for end in 2, 9, 5, 9:
            costs = {"evaluations": 50 * (end + 1), "seconds": (end + 1) / 4}
            assert campaign.start_run().report(end, end < 9, best=9 - end, **costs)
        return campaign

    campaign, pilot = campaign_in(unit), read(fed(campaign_in(own_unit)))
    for _ in range(2):
        campaign.add_pilot(pilot)
    assert campaign.estimator == fed(campaign_in(unit)).estimator
    assert [record.generation for record in campaign.records()] == [2, 9, 5, 9]


def test_a_pilot_without_the_amounts_is_refused():
    with pytest.raises(stopgen.InputError, match="cannot be counted in evaluations"):
        Campaign(horizon=500, unit="evaluations").add_pilot(campaign_of([3, 4], 9).records())


@pytest.mark.parametrize("seed", [2**53 + 1, 12345678901234567891, -(2**63), np.uint64(2**64 - 1)])
def test_a_long_whole_number_stays_exact(tmp_path, seed):
    campaign = campaign_of([3, 4, 5], 9, metrics={"seed": [seed, 7, None]})
    stopgen.export(campaign, tmp_path / "runs.csv")
    for source in campaign, tmp_path / "runs.csv":
        assert [run.metrics for run in stopgen.read_runs(source)] == [
            {"seed": int(seed)},
            {"seed": 7},
            {},
        ]
        assert stopgen.report(source).successes == 3


@pytest.mark.parametrize("digits", [400, 5000])
@pytest.mark.parametrize("name", ["metrics", "evaluations", "best", "median", "seconds"])
def test_a_huge_number_is_refused_and_harms_nothing(tmp_path, name, digits):
    campaign = Campaign(tmp_path / "runs.db", horizon=9)
    run, huge = campaign.start_run(), 10**digits
    with pytest.raises(ValueError, match="too large"):
        run.report(5, True, **{name: {"result": huge} if name == "metrics" else huge})
    assert run.report(5, True)
    assert stopgen.report(tmp_path / "runs.db").successes == 1


def test_more_evaluations_than_a_table_can_hold_are_refused():
    with pytest.raises(ValueError, match="at most"):
        Campaign(horizon=9).start_run().report(5, evaluations=2**64)


PRINTS = """
import stopgen
from simulation import NEVER, play
campaign = stopgen.Campaign(horizon=99, name="μ+λ 蟻")
play(campaign, [5, 9, 7, 12, NEVER] * 12)
summary, full = campaign.summary(), stopgen.Campaign(horizon=99, frozen_cap=99)
play(full, [5, 9, 7, 12, NEVER] * 12)
results = stopgen.report(campaign), stopgen.plan(campaign), stopgen.compare(campaign, full)
for each in summary, *results, stopgen.replay(full), campaign, stopgen.read_runs(campaign):
    print(each, f"{each}", [each], sep="\\n")
print(summary.live_cap, campaign.records(), stopgen.InputError("ε"))
"""


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_everything_prints_where_the_output_is_not_utf_8(encoding):
    paths = os.pathsep.join([str(ROOT), str(ROOT / "tests")])
    environment = os.environ | {"PYTHONIOENCODING": encoding, "PYTHONPATH": paths}
    done = subprocess.run([sys.executable, "-c", PRINTS], env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr
    lines = done.stdout.decode(encoding).splitlines()
    assert lines[0].startswith(r"Campaign mu+\u03bb \u87fb: horizon 99, epsilon = 0.05")
    assert next(line for line in lines if line.startswith("  sigma")).index("0.") == 18
