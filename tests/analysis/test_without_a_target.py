"""What `plan` and `replay` make of runs that have only a final fitness to go by."""

import json
import random
from contextlib import suppress
from itertools import product

import numpy as np
import pandas as pd
import pytest

import stopgen
from simulation import DATA
from stopgen._analysis.playback import play
from stopgen._analysis.splits import FairSample, Splitter, chance_to_beat, median_best
from stopgen._cli.main import main
from stopgen._statistics.effort import Cost

DIABETES = DATA / "curves" / "deap-gp-diabetes.csv.gz"
GENERATIONS = np.arange(41)


@pytest.fixture(scope="module")
def diabetes():
    """By run and generation, the best and the median."""
    return np.loadtxt(DIABETES, delimiter=",", skiprows=1)[:, 2:].reshape(100, 101, 2)


def log(errors):
    index = pd.MultiIndex.from_product(map(range, errors.shape), names=["run", "generation"])
    return pd.DataFrame({"best": errors.ravel()}, index).reset_index()


def levelling(runs, pace, seed=0):
    """Each run nears a level of its own, at the same pace."""
    return np.random.default_rng(seed).normal(size=(runs, 1)) + 8 * np.exp(-GENERATIONS / pace)


def live(curves, **options):
    options = {"goal": "best", "direction": "min", "planned_runs": len(curves), **options}
    campaign = stopgen.Campaign(horizon=100, **options)
    for curve in curves:
        run = campaign.start_run()
        for generation, (best, median) in enumerate(curve.tolist()):
            if run.report(generation, False, best=best, median=median):
                break
    return campaign


@pytest.mark.parametrize("tolerance", [0, 1])
def test_the_chance_of_a_win_is_that_of_counting_every_draw(tolerance):
    own, rival = np.array([3, 1, np.inf, 3, 5]), np.array([2, 1, np.inf, 3, 0])
    weights, expected = np.array([0.1, 0.2, 0.3, 0.15, 0.25]), 0
    for rows in map(list, product(range(5), repeat=5)):
        a, b = own[rows[:3]].min(), rival[rows[3:]].min()
        score = 1 if a + tolerance < b else 0 if b + tolerance < a else 0.5
        expected += weights[rows].prod() * score
    assert chance_to_beat(own, 3, rival, 2, weights[None], tolerance) == pytest.approx([expected])


@pytest.mark.parametrize("n", [1, 10, 60])
def test_the_median_of_the_best_is_fair_and_its_bounds_cover(n):
    rng = np.random.default_rng(0)
    true = np.median(rng.exponential(size=(100_000, n)).min(axis=1))
    found = np.array([median_best(s, n, 0.9) for s in rng.exponential(size=(2000, 60))], float)
    assert np.mean(found[:, 0] < true) == pytest.approx(0.5, abs=0.11)
    assert np.mean(found[:, 1] > true) <= 0.06
    assert 0.005 < np.mean(found[:, 2] < true) <= 0.06
    assert np.isnan(found[:, 1]).all() == (n == 60)


@pytest.mark.slow
@pytest.mark.parametrize(("pace", "least"), [(3, 0.62), (12, 0.49)])
def test_the_advice_does_well_on_runs_that_it_has_not_seen(pace, least):
    """Short runs win at the quick pace. At the slow one they may look as if they did."""
    pool, rng, scores, covered = levelling(5000, pace), np.random.default_rng(1), [], []
    for _ in range(60):
        pilot = pool[rng.integers(5000, size=30)]
        curves = [stopgen.Curve(GENERATIONS, errors, None, "min") for errors in pilot]
        sample = FairSample(1.0, pilot[:, -1], curves, ())
        advised = Splitter(sample, 40, Cost(1, 1), 0.0, 0.9).split(3 * 41).advised
        assert advised.runs * (advised.cap + 1) <= 3 * 41
        own = rng.choice(pool[:, advised.cap], (4000, advised.runs)).min(axis=1)
        scores.append(np.mean(own < rng.choice(pool[:, -1], (4000, 3)).min(axis=1)))
        covered.append(np.median(own) <= advised.high)
    assert np.mean(scores) > least
    assert min(scores) > 0.4
    assert np.mean(covered) >= 0.9


def test_maximising_is_the_mirror_of_minimising():
    errors = levelling(60, 3)
    low, high = (stopgen.plan(log(s * errors), direction=d) for s, d in [(1, "min"), (-1, "max")])
    assert low.splits[1].advised.cap == high.splits[1].advised.cap < 30
    for a, b in zip(low.growth[:8], high.growth[:8], strict=True):
        assert a.low < a.median < a.high
        assert (a.median, a.low, a.high) == (-b.median, -b.high, -b.low)


def test_a_budget_in_any_unit_and_what_the_runs_cannot_tell():
    runs = stopgen.read_runs(log(levelling(20, 12)), direction="min")
    by_generations = stopgen.plan(runs, budget_generations=30).split
    by_evaluations = stopgen.plan(runs, budget_evaluations=1500, population=50).split
    assert by_generations.advised == by_evaluations.advised
    assert (by_generations.longest.runs, by_generations.longest.cap) == (1, 29)
    vast = stopgen.plan(runs, budget_generations=4100)
    assert (vast.split.advised.runs, vast.split.advised.median) == (100, None)
    assert "make 100 runs to generation 40 (extrapolated)" in str(vast)
    assert "more runs than the 20 recorded" in vast.warnings[0]
    assert "Longer runs may be better" in vast.warnings[1]
    with pytest.raises(ValueError, match="pays for no run"):
        stopgen.plan(runs, budget_evaluations=10, population=50)
    with pytest.raises(ValueError, match="only one"):
        stopgen.plan(runs, budget_generations=10, budget_seconds=10)


def test_generations_in_which_no_run_gained_are_dropped():
    errors = levelling(20, 3)[:, np.minimum(GENERATIONS, 9)]
    advised = stopgen.plan(log(errors), direction="min", budget_generations=4100).split.advised
    assert (advised.runs, advised.cap) == (410, 9)


def test_final_results_alone_judge_only_full_length_runs():
    table = log(levelling(30, 3)).query("generation == 40")
    plan = stopgen.plan(table, direction="min")
    assert {way.cap for way in (plan.split.advised, *plan.growth)} == {40}
    assert "only full-length runs" in plan.warnings[0]
    with pytest.raises(ValueError, match="needs fitness curves"):
        stopgen.replay(table, direction="min")


def test_logs_that_end_early_are_not_passed_over_in_silence():
    frame = log(levelling(30, 3))
    few, many = (frame.query(f"run >= {runs} or generation <= 20") for runs in (2, 10))
    assert "Left out as unfinished: 2 runs" in " ".join(
        stopgen.plan(few, goal="best", direction="min", gave_up=False).warnings
    )
    with pytest.raises(ValueError, match=r"10 of 30 runs ended before.*--horizon 20"):
        stopgen.plan(many, direction="min", gave_up=False)
    assert stopgen.plan(many, direction="min").runs_used == 30
    with pytest.raises(stopgen.NotEnoughDataError, match="needs the fitness of 5 runs"):
        stopgen.plan(frame.query("run < 4"), direction="min")


def test_a_plan_rests_only_on_runs_that_no_rule_could_stop(diabetes):
    campaign = live(diabetes, seed=4, tolerance=0.005)
    free = [record.audit or record.audit_rate is None for record in campaign.records()]
    plan = stopgen.plan(campaign)
    assert plan.runs_used == sum(free) < 100 - campaign.summary().outcomes["stopped"]
    assert plan.growth == stopgen.plan(log(diabetes[free, :, 0]), direction="min").growth
    with pytest.raises(ValueError, match="a rule stopped"):
        stopgen.replay(campaign)


@pytest.mark.parametrize("terms", [{"tolerance": 0.005}, {"top": 1, "tolerance": 0.02}, {}])
def test_a_replay_gives_the_figures_of_a_live_campaign(diabetes, monkeypatch, terms):
    def with_the_live_phase(goal, runs, seed):
        return [play(goal, runs, random.Random(seed).random())]

    monkeypatch.setattr("stopgen._analysis.replay.campaigns_of", with_the_live_phase)
    result = stopgen.replay(DIABETES, direction="min", seed=4, **terms)
    records = live(diabetes, seed=4, **terms).records()
    reached, finals = np.array([record.best for record in records]), diabetes[:, -1, 0]
    matters = finals <= np.sort(finals)[int(100 * terms.get("top", 0.25)) - 1]
    is_short = reached > finals + result.tolerance
    beyond = finals < np.median(finals) - result.tolerance
    assert result.tolerance == terms.get("tolerance", result.tolerance) > 0
    assert result.in_order.generations == sum(record.generation + 1 for record in records) < 10_000
    assert result.in_order.share_lost == max(is_short[matters].mean(), is_short[beyond].mean())
    assert result.in_order.best == reached.min()


@pytest.mark.parametrize(("sign", "direction"), [(1, "min"), (-1, "max")])
def test_a_patience_is_scored_exactly(sign, direction):
    errors = np.array([[9, 9, 9, 9, 1], [8, 3, 3, 3, 2.9], [7, 7, 7, 7, 5], [8, 7, 6, 5, 4]])
    result = stopgen.replay(
        log(sign * errors), direction=direction, patience=2, top=0.5, tolerance=0.2
    )
    assert vars(result.stagnation) == {
        "generations": 3 + 4 + 3 + 5,
        "share_saved": 0.25,
        "share_lost": 0.5,
        "best": sign * 3,
    }
    assert (result.runs_that_matter, result.full.best) == (2, sign)


def test_a_plateau_does_not_dilute_the_loss():
    plateau = log(np.array([[9, 5, 5, 5, 1], [9, 2, 2, 2, 2], *[[9, 5, 5, 5, 5]] * 10]))
    result = stopgen.replay(plateau, direction="min", patience=2)
    assert (result.runs_that_matter, result.runs_beyond_plateau, result.warnings) == (12, 2, ())
    assert result.stagnation.share_lost == 0.5
    assert "that of the 2 runs beyond it" in " ".join(str(result).split())
    assert stopgen.replay(plateau, direction="min", top=1e-12).runs_that_matter == 1


def test_runs_that_went_on_after_a_success_count_in_full():
    errors = levelling(20, 3)
    campaign = stopgen.Campaign(horizon=40, direction="min", observe=True, stop_at_success=False)
    for curve in errors:
        run = campaign.start_run()
        for generation, best in enumerate(curve):
            run.report(generation, best < 0, best=best)
    plan = stopgen.plan(campaign, goal="best")
    assert (plan.growth, plan.warnings[:1]) == (
        (logged := stopgen.plan(log(errors), direction="min")).growth,
        logged.warnings[:1],
    )
    assert stopgen.replay(campaign, goal="best").full.generations == 20 * 41


def test_the_commands(tmp_path, capsys):
    log(levelling(30, 3)).to_csv(path := tmp_path / "log.csv", index=False)
    source = [str(path), "--direction", "min"]
    assert main(["replay", *source, "--top", "0.5", "--tolerance", "0", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["runs_that_matter"], result["tolerance"], result["shuffles"]) == (15, 0, 20)
    assert result["shuffled_worst"]["share_saved"] < result["shuffled_mean"]["share_saved"]
    assert main(["plan", *source, "--goal", "best", "--budget-generations", "300"]) == 0
    assert capsys.readouterr().out.splitlines()[2].startswith("With 300 generations, make ")
    for flags, advice in [
        (["--goal", "keep"], "give these runs a --target"),
        (["--target", "0.5", "--top", "0.5"], "--goal best"),
        (["--method", "paper"], "leave out method"),
    ]:
        assert main(["replay", *source, *flags]) == 1
        assert advice in capsys.readouterr().err


def test_runs_that_drift_or_differ_by_source_give_no_plan():
    errors = levelling(120, 3) - 3 * (np.arange(120) >= 90)[:, None]
    for source in log(errors), [log(errors[:10]), log(errors[-10:])]:
        with pytest.raises(stopgen.NotEnoughDataError, match="no fair sample to plan by"):
            stopgen.plan(source, direction="min")
    assert stopgen.plan([log(errors[:10]), log(errors[10:20])], direction="min").runs_used == 20
    assert stopgen.replay(log(errors), direction="min").shuffled_mean is None


def test_the_bounds_of_a_plan_hold_even_if_the_best_runs_crashed():
    def plan(crashes):
        campaign = stopgen.Campaign(horizon=1, goal="best", direction="min", observe=True)
        for result in np.random.default_rng(0).permutation(100).tolist():
            with suppress(ZeroDivisionError), campaign.start_run() as run:
                run.report(0, best=200)
                run.report(1, best=result + 0 / (result >= crashes))
        return stopgen.plan(campaign, budget_generations=6).split.longest

    whole, some = plan(0), plan(8)
    assert some.low <= whole.low and whole.high <= some.high
    with pytest.raises(stopgen.NotEnoughDataError, match="20 of 100 runs crashed"):
        plan(20)


def test_thinned_curves_give_exact_results_or_none():
    levels = np.random.default_rng(0).normal(size=(31, 1))
    errors = levels + 8 * np.exp(-np.arange(1001) / 300)
    runs = stopgen.read_runs(log(errors), direction="min")
    plan = stopgen.plan(runs, budget_generations=777)
    assert 750 < plan.split.longest.cap <= 776
    for way in plan.split.longest, *plan.growth:
        assert way.median in errors[:, way.cap]
    with pytest.raises(stopgen.NotEnoughDataError, match="give a longer one"):
        stopgen.replay(runs, patience=5)


def test_a_budget_in_seconds_allows_for_generations_that_slow_down():
    frame = log(levelling(30, 3))
    frame["seconds"] = (frame.generation + 1) ** 2
    way = stopgen.plan(frame, direction="min", budget_seconds=450).split.longest
    assert (way.runs, way.cap) == (1, 20)  # 21² is 441. At an even pace, it would be 9.
