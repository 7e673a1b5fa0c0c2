"""What `replay` and `plan` make of full-length fitness curves."""

import json
import random

import numpy as np
import pytest

import stopgen
from simulation import DATA, NEVER
from stalling import HORIZON, play_stalling, stagnating, stalling_runs
from stopgen._analysis import playback
from stopgen._analysis.choices import longest_stall
from stopgen._analysis.playback import Recording, play, with_curve
from stopgen._campaign.campaign import coordinator_of
from stopgen._cli.main import main
from stopgen._curves.recorder import thinned
from stopgen._statistics.bounds import tolerance_limit, values_needed


def observed(runs, store=None, **options):
    options = {"horizon": HORIZON, "direction": "min", "observe": True, **options}
    return play_stalling(stopgen.Campaign(store, **options), runs)


@pytest.fixture(scope="module")
def multiplexer():
    """Each run's best and median fitness, by generation."""
    rows = np.loadtxt(DATA / "curves" / "deap-gp-mux6.csv.gz", delimiter=",", skiprows=1)
    return np.split(rows[:, 2:], np.flatnonzero(np.diff(rows[:, 0])) + 1)[:80]


def live(curves, **options):
    campaign = stopgen.Campaign(horizon=100, direction="max", planned_runs=len(curves), **options)
    for curve in curves:
        run = campaign.start_run()
        for generation, (best, median) in enumerate(curve.tolist()):
            if run.report(generation, best == 64, best=best, median=median):
                break
    return campaign


@pytest.mark.parametrize("options", [{"rule": stopgen.Stagnation(23)}, {"method": "curves"}])
def test_a_replay_stops_the_runs_that_a_live_campaign_stops(multiplexer, options):
    campaign = live(multiplexer, seed=4, **options)
    runs = [
        with_curve(Recording(r.generation, r.solved), r.curve, 100, 23)
        for r in live(multiplexer, frozen_cap=100).records()
    ]
    played = play(coordinator_of(campaign).settings.goal, runs, random.Random(4).random())
    ends = [(r.outcome, r.generation, r.proposed_stop) for r in campaign.records()]
    assert [(r.outcome, r.position, r.proposed_stop) for r in played] == ends
    assert campaign.summary().outcomes["stopped"] > 5


def test_a_patience_is_scored_exactly():
    result = stopgen.replay(observed([(5, 4), (40, 6), (16, 6), (NEVER, 4)]), patience=10)
    score = result.side_by_side.stagnation.in_order
    assert (score.generations, score.successes) == (6 + 17 + 17 + 15, 2)
    assert score.share_lost == pytest.approx(1 / 3)
    assert result.side_by_side.audited_stagnation.shuffled_mean.share_lost < 1 / 3


def test_the_command_scores_all_side_by_side(tmp_path, capsys):
    store = tmp_path / "runs.db"
    observed(stalling_runs(np.random.default_rng(0), 25, late=0.02), store).close()
    main(["replay", str(store), "--patience", "10"])
    table = capsys.readouterr().out.partition("Side by side, on 25 runs")[2]
    assert all(f"\n  {label} " in table for label in ("Cap", "Curves", "Patience 10, audited"))
    main(["replay", str(store), "--method", "curves", "--json"])
    result = json.loads(capsys.readouterr().out)
    assert result["shuffled_mean"] == result["side_by_side"]["curves"]["shuffled_mean"]
    assert result["shuffled_mean"] != result["side_by_side"]["cap"]["shuffled_mean"]
    main(["plan", str(store), "--method", "curves"])
    assert "Standalone cap" in capsys.readouterr().out


def test_a_log_with_a_row_for_each_generation_is_enough(multiplexer, tmp_path):
    rows = [(n, g, *row) for n, curve in enumerate(multiplexer[:60]) for g, row in enumerate(curve)]
    header = {"header": "run,generation,best,median", "comments": ""}
    np.savetxt(tmp_path / "log.csv", rows, "%g", ",", **header)
    logged = stopgen.read_runs(tmp_path / "log.csv", target=64, direction="max")
    stored = live(multiplexer[:60], frozen_cap=100)
    assert stopgen.plan(logged).patience_on_average == stopgen.plan(stored).patience_on_average > 0
    from_log, from_store = (stopgen.replay(runs, patience=20) for runs in (logged, stored))
    assert from_log.side_by_side == from_store.side_by_side


def test_only_so_many_curves_are_played(monkeypatch):
    monkeypatch.setattr(playback, "_MOST_CURVES", 20)
    campaign = observed(stalling_runs(np.random.default_rng(0), 30))
    by_cap, by_curves = (stopgen.replay(campaign, method=m) for m in ("guarded", "curves"))
    assert (by_cap.runs, by_cap.side_by_side.runs, by_cap.side_by_side.curves.shuffles) == (
        30,
        20,
        0,
    )
    assert (by_curves.runs, by_curves.warnings) == (20, ("Only the first 20 runs were played.",))


@pytest.mark.parametrize("options", [{"patience": 10}, {"method": "curves"}])
def test_runs_without_curves_are_refused_with_advice(options):
    with pytest.raises(ValueError, match="a row for each generation"):
        stopgen.replay(DATA / "ecj-ant.csv", **options)


def test_curves_without_a_direction_are_not_guessed_at():
    campaign = observed([(5, 4), (NEVER, 4)], direction=None)
    assert "--direction" in str(stopgen.replay(campaign))
    assert "--direction" in stopgen.plan(campaign).patience_reason


def survives(best, patience):
    rule, generations = stopgen.Stagnation(patience), np.arange(len(best))
    curves = (stopgen.Curve(generations[:g], best[:g], None, "max") for g in range(1, len(best)))
    return not any(map(rule.should_stop, curves))


def test_the_longest_stall_is_the_least_patience_that_lets_a_run_succeed(multiplexer):
    for best in [curve[:, 0] for curve in multiplexer if curve[-1, 0] == 64]:
        curve = thinned(stopgen.Curve(range(len(best)), best, None, "max"), 100)
        stall = longest_stall(curve, len(best) - 1)
        assert survives(best, stall)
        assert stall == 1 or not survives(best, stall - 1)


def test_thinning_never_shortens_a_stall():
    rng = np.random.default_rng(0)
    for chance in np.linspace(0.2, 0.95, 20):
        whole = stopgen.Curve(range(2000), np.cumsum(rng.random(2000) < chance), None, "max")
        assert longest_stall(thinned(whole, 2000), 1999) >= longest_stall(whole, 1999)


@pytest.mark.parametrize(("confidence", "needed"), [(0.9, 45), (None, 19)])
def test_a_limit_needs_so_many_values(confidence, needed):
    assert values_needed(0.05, confidence) == needed
    assert tolerance_limit(np.arange(needed), 0.05, confidence) == needed - 1
    assert tolerance_limit(np.arange(needed - 1), 0.05, confidence) is None


def test_the_limits_keep_their_promises():
    pilots = np.random.default_rng(0).integers(10_000, size=(2000, 120))
    sure, average = (np.array([tolerance_limit(p, 0.05, c) for p in pilots]) for c in (0.9, None))
    assert 0.9 <= np.mean(sure >= 9500) <= 0.96
    assert 1 - average.mean() / 10_000 == pytest.approx(6 / 121, abs=0.001)


def test_a_plan_gives_the_patience_or_the_successes_that_it_needs(tmp_path, capsys):
    runs = [(10 + n % 20, 4) for n in range(44)] + [(NEVER, 4)]
    campaign = observed(runs, tmp_path / "runs.db")
    plan = stopgen.plan(campaign)
    assert (plan.patience, plan.patience_on_average) == (None, 25)
    assert main(["plan", str(tmp_path / "runs.db"), "--only", "patience"]) == 1
    assert "44 successes, of 45 needed" in capsys.readouterr().err
    plan = stopgen.plan(play_stalling(campaign, [(40, 4)]))
    assert plan.patience == 36
    assert stopgen.plan(DATA / "ecj-ant.csv").patience_reason is None


def test_stops_and_caps_do_not_shorten_the_patience():
    """One success in twelve ends a long stall, and those are what stops and caps hide."""
    runs = stalling_runs(np.random.default_rng(0), 1000, early=0.8, late=0.08)
    capped = observed(runs[:100], observe=False, frozen_cap=HORIZON)
    capped.freeze(20)
    for campaign in stagnating(runs), play_stalling(capped, runs[100:]):
        plan = stopgen.plan(campaign)
        assert plan.patience > 17
        assert "no cap or stop could end" in plan.patience_reason
