"""Restarts from a cold start, and what a search shows."""

import json
import random
import sys
from pathlib import Path

import numpy as np
import pytest

import stopgen
from stopgen import Campaign, Outcome, StopgenWarning
from stopgen._criteria.search_rule import WEIGHTS
from stopgen._running.runner import campaign_status

ROOT = Path(__file__).parents[2]


def play(campaign, curve, run_id=None, sign=1, solved_at=None, first=0, last=None):
    """One run, whose error at each generation is `curve(generation)`."""
    run = campaign.start_run(run_id)
    for g in range(first, campaign.horizon + 1):
        if run.report(
            g, g == solved_at, best=sign * curve(g), median=sign * (curve(g) + 9 * 0.8**g)
        ):
            break
        if g == last:
            run.finish("interrupted")
            break
    return run.record


def settling(seed, jump_at=None):
    """Has its own level by generation 20, and may drop below all others later."""
    level = 1 + random.Random(seed).random()
    return lambda g: 0.5 if g >= (jump_at or np.inf) else level + max(20 - g, 0)


def search(horizon, runs, store=None, direction="min", **options):
    campaign = Campaign(store, horizon=horizon, goal="restart", direction=direction, **options)
    for seed in range(runs):
        play(campaign, settling(seed), seed, sign=1 if direction == "min" else -1)
    return campaign


def ends(campaign):
    return [record.generation for record in campaign.records()]


def test_stuck_runs_are_restarted_without_a_target_in_either_direction():
    lower, higher = search(200, 40), search(200, 40, direction="max")
    assert {record.outcome for record in lower.records()} == {Outcome.STOPPED}
    assert sum(ends(lower)) < 40 * 50
    assert ends(lower) == ends(higher)
    assert min(ends(search(200, 40, min_cap=70))) >= 70


def test_a_plan_goes_by_fitness_and_not_by_the_runs_that_were_spared():
    assert "success" not in str(advice := stopgen.plan(search(200, 12, observe=True)))
    assert (type(advice), advice.runs_used) == (stopgen.BestPlan, 12)
    campaign = Campaign(horizon=60, goal="restart", direction="min")
    for seed in range(100):
        play(campaign, lambda g, seed=seed: 9 if seed % 4 else 5 - seed / 10 - g / 60, seed)
    assert campaign.summary().outcomes[Outcome.HORIZON] >= 8
    for options in {}, {"goal": "best"}:
        with pytest.raises(stopgen.NotEnoughDataError, match="has 0: make more with observe=True"):
            stopgen.plan(campaign, **options)


def test_a_horizon_ten_times_too_long_costs_little():
    assert search(2000, 60).summary().generations < 1.5 * search(200, 60).summary().generations


@pytest.mark.parametrize("earlier_runs", [0, 1, 40])
def test_a_run_that_improves_on_the_best_goes_on_however_slowly(earlier_runs):
    record = play(search(1000, earlier_runs), lambda g: 0.9 - 1e-12 * (g // 40))
    assert record.outcome is Outcome.HORIZON


def test_a_problem_that_needs_long_runs_gets_some_and_then_more():
    campaign = Campaign(horizon=300, goal="restart", direction="min")
    records = []
    while sum(record.generation + 1 for record in records) < 30 * 300:
        records.append(play(campaign, settling(len(records), jump_at=150)))
    first, *later = (record for record in records if record.best == 0.5)
    assert "a long run" in first.reason
    assert any("a long run" not in record.reason for record in later)


def test_successes_take_over():
    campaign = search(200, 5)
    for seed in range(5, 12):
        record = play(campaign, settling(seed, jump_at=3), solved_at=3)
    assert "recovered from worse" in record.reason


@pytest.mark.parametrize("direction", [None, "min"])
def test_runs_without_a_fitness_get_caps(direction):
    def caps(**options):
        campaign = Campaign(horizon=200, goal="restart", direction=direction, **options)
        for _ in range(30):
            run = campaign.start_run()
            run.report(run.cap, False)
        return [record.cap for record in campaign.records()]

    assert np.median(caps()) == np.median(caps(method="guarded")) < 100
    assert direction or caps() == caps(method="guarded")


@pytest.mark.parametrize(("sign", "direction"), [(1, "min"), (-1, "max")])
def test_a_best_so_far_shows_its_direction(tmp_path, sign, direction):
    campaign = Campaign(tmp_path / "runs.db", horizon=200, goal="restart")
    records = [play(campaign, settling(seed), seed, sign) for seed in (1, 0, 2, 3, 4)]
    assert [str(record.outcome) for record in records] == ["capped"] + ["stopped"] * 4
    assert (campaign.direction, campaign.best().id) == (direction, "1")
    stopgen.export(campaign, tmp_path / "runs.csv")
    assert stopgen.report(tmp_path / "runs.csv").search.best == records[0].best


def test_a_best_that_goes_both_ways_or_seldom_moves_shows_no_direction():
    campaign = Campaign(horizon=200, goal="restart")
    play(campaign, lambda g: min(g, 3))
    assert campaign.direction is None
    with pytest.warns(StopgenWarning, match="direction="):
        assert play(campaign, settling(0)).outcome is Outcome.CAPPED
    assert campaign.direction is None


def test_an_inferred_direction_is_set_aside_with_its_runs():
    campaign = Campaign(horizon=200, goal="restart", on_change="redo")
    stopgen.run_campaign(campaign, lambda c, seed: play(c, settling(seed)), 2)
    stopgen.run_campaign(campaign, lambda c, seed: play(c, settling(seed), sign=-1), 2)
    assert campaign.direction == "max"


def test_a_store_of_capped_restarts_goes_on_by_curves(tmp_path):
    search(200, 10, tmp_path / "runs.db", method="guarded").close()
    campaign = Campaign(tmp_path / "runs.db", horizon=200, goal="restart")
    assert play(campaign, settling(10)).outcome is Outcome.STOPPED
    assert campaign.summary().runs == 11


def test_a_resumed_run_keeps_its_rule(tmp_path):
    whole = play(search(200, 10), settling(10))
    play(search(200, 10, tmp_path / "runs.db"), settling(10), "last", last=1)
    campaign = Campaign(tmp_path / "runs.db", horizon=200, goal="restart")
    assert play(campaign, settling(10), "last", first=2).note == whole.note != ""


@pytest.mark.parametrize("values", [[np.nan], [np.inf], [-np.inf], [1e300, -1e300, np.nan], [0.0]])
def test_wild_fitness_troubles_no_rule(values):
    campaign, rng = Campaign(horizon=60, goal="restart", direction="min"), random.Random(0)
    records = [play(campaign, lambda g: rng.choice(values)) for _ in range(20)]
    assert any(record.generation < 60 for record in records)
    assert "Runs" in str(campaign.summary())


def test_the_summary_and_the_report_open_with_the_best_result_and_quote_no_rate(tmp_path):
    campaign = search(200, 6, tmp_path / "runs.db")
    for name, level in ("first", 0.25), ("second", 0.25 + 1e-9), ("near", 0.2501):
        play(campaign, lambda g, level=level: level + max(2 - g, 0) * random.random(), name)
    stopgen.export(campaign, tmp_path / "runs.csv")
    for result in campaign.summary(), *map(stopgen.report, [campaign, tmp_path / "runs.csv"]):
        found, text = result.search, " ".join(str(result).split())
        assert (found.best, found.best_run, found.found_at) == (0.25, "first", 2)
        assert (found.runs_before, found.matched) == (6, 1)
        assert "0.25 in run first" in text[:200]
        assert "success" not in text.lower()
        assert (result.success_rate, result.mu, result.warnings) == (None, None, ())
        assert json.loads(json.dumps(result.to_dict()))["search"]["best"] == 0.25
    assert campaign_status(campaign).startswith("best 0.25 (run first at 2, 1 matched)")


def test_runs_that_a_deadline_ends_count_as_earlier_and_as_matches(monkeypatch):
    campaign = search(200, 0)
    for start, level in (1000.0, 3), (1100.0, 2), (1200.0, 2):
        monkeypatch.setattr("time.time", lambda start=start: start)
        play(campaign, lambda g, level=level: level, last=1)
    for found in campaign.summary().search, stopgen.report(campaign).search:
        assert (found.best, found.runs_before, found.matched) == (2, 1, 1)
    assert campaign.summary().search.found_after == pytest.approx(100, abs=5)


def test_the_best_outlasts_a_worse_attempt_in_reports_and_exports(tmp_path):
    campaign = search(200, 0, tmp_path / "runs.db")
    for best in 1.0, 5.0:
        with campaign.start_run("again") as run:
            run.report(0, best=best, solution=[best])
            run.finish("interrupted")
    stopgen.export(campaign, tmp_path / "runs.csv")
    for result in campaign.summary(), *map(stopgen.report, [campaign, tmp_path / "runs.csv"]):
        assert (result.search.best, result.best_solution.solution) == (1, [1])


def test_a_few_successes_give_their_cost_and_no_rate():
    campaign = search(200, 30)
    play(campaign, settling(30, jump_at=1), solved_at=1)
    summary = campaign.summary()
    assert (summary.success_rate, summary.success_rate_at_reach) == (None, None)
    assert "Per success" in str(summary)
    assert "Success rate" not in str(summary)


def test_a_run_in_flight_can_hold_the_best_result_in_seconds():
    campaign = Campaign(horizon=60, unit="seconds", goal="restart", direction="max")
    run = campaign.start_run("only")
    for generation, best in enumerate([1, 7, 7]):
        run.report(generation, False, best=best, seconds=1.25 * (generation + 1))
    found = campaign.summary().search
    assert (found.best, found.found_at, found.found_after) == (7, 2.5, 2.5)


@pytest.mark.slow
@pytest.mark.parametrize("stretch", [1, 10])
def test_the_simulation_that_fits_the_weights_stops_runs_alike(stretch, monkeypatch):
    pytest.importorskip("cma")
    monkeypatch.setattr(sys, "path", [str(ROOT / "benchmarks"), *sys.path])
    import restart_weights

    for _, pool in restart_weights.read_pools(ROOT / "examples/data/curves"):
        states, last = restart_weights.at_marks(pool, stretch), pool.errors.shape[1] - 1
        simulated = restart_weights.Searches(states, states["position"][:1], WEIGHTS)
        campaign = Campaign(horizon=last * stretch, goal="restart", direction="min")
        # The campaign learns after every run for as long as this.
        for number, row in enumerate(np.flatnonzero(pool.found_at > last)[:24], start=1):
            mark = simulated.last_marks(np.array([[row]]), np.array([number]))
            simulated.learn(np.array([[row]]), mark)
            run = campaign.start_run()
            for g in range(campaign.horizon + 1):
                best, median = pool.errors[row, min(g, last)], pool.medians[row, min(g, last)]
                if run.report(g, False, best=best, median=median):
                    break
        assert [end + 1 for end in ends(campaign)] == simulated.lengths[0].tolist()
