"""goal="best": its promise on seeded campaigns, and its terms."""

from dataclasses import replace

import numpy as np
import pytest

from curve_pools import Pool, ends_of, quartic
from simulation import NEVER
from stopgen import (
    Campaign,
    Curve,
    NotEnoughDataError,
    SetupMismatchError,
    Stagnation,
    read_runs,
    report,
)
from stopgen._curves.past_run import History, PastRun
from stopgen._curves.wanted import BestResults, TopRuns
from stopgen._runs.run_set import run_set_of


def without_target(best, median):
    return Pool(best, median, np.full(len(best), NEVER))


def real():
    """A run that found the quartic stays there."""
    best = np.fmin.accumulate(quartic().best[:, :61], axis=1)
    return without_target(best, quartic().median[:, :61])


def converging(late=0.0, size=1000):
    """Errors that creep down, each to its own level. The share `late` later jumps to the top."""
    rng, generations = np.random.default_rng(2), np.arange(51)
    best = 1 + rng.random((size, 1)) + 20 * rng.uniform(0.5, 0.75, (size, 1)) ** generations
    jumps = np.where(np.arange(size) < late * size, rng.integers(20, 51, size), NEVER)
    best = np.where(generations >= jumps[:, None], rng.random((size, 1)), best)
    return without_target(best, best + 0.8**generations)


def in_step():
    """Every run makes its last gain in the same generation."""
    best = np.random.default_rng(3).random((1000, 1)) + np.maximum(10 - np.arange(51), 0)
    return without_target(best, best + 1)


@pytest.mark.parametrize(
    ("make_pool", "top", "runs", "least_saving"),
    [
        pytest.param(real, 1, 30, 0.03, marks=pytest.mark.slow),
        (converging, 0.25, 100, 0.3),
        pytest.param(lambda: converging(late=0.03), 0.25, 30, 0.1, marks=pytest.mark.slow),
        pytest.param(in_step, 1, 30, 0.3, marks=pytest.mark.slow),
    ],
    ids=["real", "converging", "late winners", "in step"],
)
def test_at_most_epsilon_of_the_runs_that_matter_are_lost(make_pool, top, runs, least_saving):
    pool, rows = make_pool(), []
    finals = pool.best[:, -1]
    for seed in range(1500 // runs):
        drawn = pool.draw(runs, seed)
        campaign = pool.campaign(goal="best", top=top, tolerance=0.01, planned_runs=runs, seed=seed)
        ends = ends_of(pool.play(campaign, drawn))
        matters = finals[drawn] <= np.quantile(finals, top)
        lost = matters & (pool.best[drawn, ends] > finals[drawn] + 0.01)
        rows.append([lost.sum(), matters.sum(), (ends + 1).mean() / (pool.horizon + 1)])
    lost, mattered, spent = np.array(rows).T
    loss = lost.sum() / mattered.sum()
    error = np.linalg.norm(lost - loss * mattered) / mattered.sum()
    assert error < 0.02
    assert loss - 2 * error <= 0.05
    assert 1 - spent.mean() >= least_saving


def escaping(share, size=1000):
    """Every run soon reaches one level, give or take a little. This share later escapes from it."""
    rng, generations = np.random.default_rng(5), np.arange(51)
    best = (
        2
        + 0.001 * rng.random((size, 1))
        + np.maximum(rng.integers(2, 6, (size, 1)) - generations, 0)
    )
    jumps = np.where(np.arange(size) < share * size, rng.integers(6, 30, size), NEVER)
    best = np.where(generations >= jumps[:, None], rng.random((size, 1)), best)
    return without_target(best, best + 0.8**generations)


@pytest.mark.slow
@pytest.mark.parametrize(("share", "top"), [(0.15, 0.25), (0.08, 0.25), (0.15, 1)])
def test_the_runs_that_beat_a_plateau_are_protected_by_themselves(share, top):
    pool, lost, beat, stopped = escaping(share), 0, 0, 0
    for seed in range(60):
        drawn = pool.draw(40, seed)
        campaign = pool.campaign(goal="best", top=top, tolerance=0.01, planned_runs=40, seed=seed)
        ends = ends_of(pool.play(campaign, drawn))
        beats = pool.best[drawn, -1] < 1
        lost += (beats & (pool.best[drawn, ends] > 1)).sum()
        beat, stopped = beat + beats.sum(), stopped + (ends < pool.horizon).sum()
    assert lost <= 0.05 * beat + 2 * np.sqrt(0.05 * beat)
    assert stopped > 60


def test_a_plateau_that_none_beats_is_trusted_in_the_end():
    pool = escaping(0)
    campaign = pool.campaign(goal="best", tolerance=0.01, planned_runs=100, seed=0)
    records = pool.play(campaign, pool.draw(100))
    assert "the best runs tie" in records[42].reason
    assert ends_of(records[:40]).min() == pool.horizon
    assert np.median(ends_of(records[50:])) < 10


def test_a_run_stops_as_it_reaches_a_plateau_that_none_beats():
    """Runs get there at any time and without warning, so no stall or age could stop one."""
    arrivals = np.random.default_rng(0).integers(1, 51, 1000)
    best = np.where(np.arange(51) >= arrivals[:, None], 2.0, 3 + 0.001 * arrivals[:, None])
    pool = without_target(best, best + 1)
    drawn = pool.draw(100)
    campaign = pool.campaign(goal="best", tolerance=0.1, planned_runs=100, seed=0)
    records = pool.play(campaign, drawn)[50:]
    assert 0 <= np.median(ends_of(records) - arrivals[drawn[50:]]) <= 1
    assert sum("none has beaten" in (each.note or "") for each in records) > 35


@pytest.mark.parametrize(
    ("finals", "top", "plateau", "beyond"),
    [
        ([1, 2, 3, 4, 5, 6, 7, 8], 0.5, None, 0),
        ([1, 2, 3, 4, 4, 6, 7, 8], 0.5, None, 0),
        ([1, 2, 5, 5, 5, 5, 5, 8], 0.5, 5, 2),
        ([1, 2, 5, 5.01, 5.02, 5.03, 5.04, 8], 0.3, 5.01, 2),
        ([1, 2, 5, 5, 5, 5, 5, 8], 1, 5, 2),
        ([1, 2, 5, 5, 5, 5, 5, 8], 0.25, None, 0),
        ([5, 5, 5, 8], 0.25, 5, 0),
        ([1, np.inf, np.inf], 1, np.inf, 1),
        ([], 0.25, None, 0),
    ],
)
def test_a_plateau_is_a_result_that_most_of_the_top_runs_share(finals, top, plateau, beyond):
    best = TopRuns.of(np.array(finals, float), top, 0.1)
    assert (best.plateau, best.beyond.sum()) == (plateau, beyond)


def test_the_loss_that_is_shown_is_not_diluted():
    pool = escaping(0.15)
    drawn = pool.draw(150)
    options = {"tolerance": 0.01, "epsilon": 0.2, "planned_runs": 150, "seed": 0}
    campaign = pool.campaign(goal="best", observe=True, **options)
    records = pool.play(campaign, drawn)
    due = [pool.horizon if each.audit else each.proposed_stop or pool.horizon for each in records]
    beats = pool.best[drawn, -1] < 1
    truth = (pool.best[drawn, due] > 1)[beats].mean()
    for results in campaign.summary().results, report(campaign).results:
        assert results.share_lost == truth > 0
        assert results.plateau == pytest.approx(2, abs=0.01)
    assert "of the runs that beat 2.0" in str(campaign.summary())


def test_it_stops_laggards_early_and_good_runs_once_they_are_done():
    pool = converging()
    drawn = pool.draw(200)
    records = pool.play(pool.campaign(goal="best", tolerance=0.01, planned_runs=200), drawn)[100:]
    ends, finals = ends_of(records), pool.best[drawn[100:], -1]
    assert np.median(ends[finals > 1.6]) + 3 < np.median(ends[finals < 1.2]) < 40
    assert "top runs recovered from worse" in next(each.note for each in records if each.note)


def test_maximising_mirrors_minimising():
    pool = converging()
    mirror = replace(pool, best=-pool.best, median=-pool.median)
    ends, mirrored = (
        ends_of(each.play(each.campaign(goal="best", direction=way), pool.draw(80)))
        for each, way in ((pool, "min"), (mirror, "max"))
    )
    assert ends.min() < pool.horizon
    assert (ends == mirrored).all()


def test_the_default_tolerance_comes_from_the_better_half_of_whole_runs():
    finals = {10: [1.0, 3.0, 16.0, 1e40, 1e50, np.nan], 4: [500.0, 500.0]}
    runs = [
        PastRun(Curve([end], [final], direction="min"), end, False, False)
        for end, values in finals.items()
        for final in values
    ]
    assert BestResults(0.25, None).tolerance(History.of(runs, 10)) == 0.3


@pytest.mark.parametrize(
    ("top", "wanted"), [(0.07, 7), (0.25, 25), (0.251, 26), (1e-15, 1), (1, 100)]
)
def test_the_top_share_is_rounded_up_to_whole_runs(top, wanted):
    runs = [
        PastRun(Curve([10], [final], direction="min"), 10, False, False) for final in range(100)
    ]
    assert BestResults(top, 0).wanted(History.of(runs, 10)).count == wanted


def test_curves_are_implied():
    assert Campaign(horizon=9, goal="best").criterion.method == "curves"


def test_a_store_keeps_the_terms(tmp_path):
    pool = converging()
    campaign = pool.campaign(tmp_path / "runs.db", goal="best", top=0.5, tolerance=0.2)
    pool.play(campaign, range(3))
    campaign.close()
    assert run_set_of(read_runs(tmp_path / "runs.db")).criterion == campaign.criterion


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"goal": "best", "top": 0}, "top must be a share"),
        ({"goal": "best", "top": 25}, "top must be a share"),
        ({"goal": "best", "tolerance": -1}, "tolerance must be finite and 0 or more"),
        ({"goal": "best", "method": "paper"}, "leave out method='paper'"),
        ({"goal": "best", "error": "absolute"}, "leave out error"),
        ({"goal": "best", "rule": Stagnation(5)}, "needs a target.*replay --patience"),
        ({"tolerance": 0.1}, 'are for goal="best"'),
        ({"top": 1, "method": "curves"}, 'are for goal="best"'),
    ],
)
def test_bad_terms_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        Campaign(horizon=50, **options)


def test_freezing_needs_a_cap():
    campaign = Campaign(horizon=50, goal="best")
    with pytest.raises(NotEnoughDataError, match="give one"):
        campaign.freeze()
    campaign.freeze(20)
    assert campaign.start_run().cap == 20


def reaching_zero(campaign):
    with campaign.start_run() as run:
        for generation in range(10):
            run.report(generation, best=9 - generation)


def test_runs_without_a_target_never_count_as_failures(tmp_path):
    store = tmp_path / "runs.db"
    reaching_zero(campaign := Campaign(store, horizon=9, goal="best", direction="min"))
    with pytest.raises(SetupMismatchError, match="1 run made without a target"):
        Campaign(store, horizon=9)
    assert Campaign(store, horizon=20, goal="best").summary().runs == 1

    sequel = Campaign(horizon=9)
    reworded = [replace(record, reason="other words") for record in campaign.records()]
    of_release_2 = [replace(record, no_target=None) for record in campaign.records()]
    for pilot in reworded, of_release_2, read_runs(store), list(read_runs(store)):
        with pytest.raises(SetupMismatchError, match="had no target"):
            sequel.add_pilot(pilot)
    sequel.add_pilot(list(read_runs(store, target=-1)))
    sequel = Campaign(horizon=9)
    sequel.add_pilot(read_runs(store, target=-1))
    assert (sequel.summary().pilot_runs, sequel.summary().success_rate) == (1, 0)


def test_a_store_goes_back_to_its_target_if_no_run_lacked_it(tmp_path):
    store = tmp_path / "runs.db"
    Campaign(store, horizon=9, goal="best", direction="min").start_run().report(3, True, best=0)
    assert Campaign(store, horizon=9).summary().success_rate == 1


def test_no_success_rate_is_ever_precise_enough():
    with pytest.raises(ValueError, match="has no target"):
        Campaign(horizon=9, goal="best").has_enough(success_rate=0.2)
