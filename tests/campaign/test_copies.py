"""Copies of a run count once, and runs that are merely alike all count."""

import random
import shutil

import numpy as np
import pytest

import stopgen
from curve_pools import quartic
from stopgen import Campaign
from stopgen._curves.path import Path

HORIZON = 40


def real(seed):
    rng = np.random.default_rng(seed)
    best = 100 * np.cumprod(rng.uniform(0.7, 1, HORIZON + 1))
    return best, best + rng.random(HORIZON + 1)


def whole(seed):
    rng = np.random.default_rng(seed)
    best = 30 - np.cumsum(rng.random(HORIZON + 1) < 0.3)
    return best, best + 2


def play(campaign, curves, target=0.15):
    for best, median in curves:
        with campaign.start_run() as run:
            for g in range(HORIZON + 1):
                if run.report(
                    g,
                    bool(best[g] <= target),
                    best=best[g],
                    median=median[g],
                    evaluations=g + 1,
                    seconds=g / 2 + random.random() / 2,
                ):
                    break
        run.log(size=1)
    return campaign


def new(store=None, **options):
    return Campaign(store and str(store), horizon=HORIZON, direction="min", seed=1, **options)


def figures(campaign):
    s = campaign.summary()
    return s.runs, s.successes, s.success_rate_interval, s.generations


def names_copies(result):
    return any("Identical runs" in text for text in result.warnings)


@pytest.mark.parametrize("cap", [2, 15, HORIZON])
def test_a_loop_that_is_run_again_adds_nothing_wherever_it_is_cut(tmp_path, cap):
    curves = [real(seed) for seed in range(30)]
    before = figures(play(new(tmp_path / "a.db", frozen_cap=HORIZON), curves))
    again = play(new(tmp_path / "a.db", frozen_cap=cap), curves)
    assert figures(again) == figures(new(tmp_path / "a.db")) == before
    assert len(again.records()) == len(stopgen.read_runs(tmp_path / "a.db")) == 30
    assert names_copies(again.summary())
    assert names_copies(stopgen.report(tmp_path / "a.db"))


def test_a_loop_without_curves_is_known_by_its_outcomes(tmp_path):
    def loop(seeds):
        campaign = new(tmp_path / "a.db", observe=True)
        for seed in seeds:
            end = int(np.random.default_rng(seed).integers(3, 70))
            campaign.start_run().report(min(end, HORIZON), end <= HORIZON)
        return campaign.summary().runs

    loops = range(30), range(30), range(40), range(40, 70), range(40, 70)
    assert [loop(seeds) for seeds in loops] == [30, 30, 40, 70, 70]


@pytest.mark.parametrize("curve", [real, whole])
@pytest.mark.parametrize("unit", ["generations", "seconds"])
def test_one_seed_in_every_run_gives_no_verdict(curve, unit):
    both = [
        play(new(goal="best", observe=True, unit=unit), [curve(seed)] * 20, target=-np.inf)
        for seed in (3, 4)
    ]
    if (curve, unit) != (whole, "seconds"):  # by the clock, a count shows too little
        assert [campaign.summary().runs for campaign in both] == [1, 1]
        assert names_copies(stopgen.compare(*both))


def test_runs_that_are_merely_alike_all_count():
    flat, steady = np.full(HORIZON + 1, np.pi), 50 - np.arange(HORIZON + 1) / 7
    for curves in [(flat, flat)] * 30, [(steady, steady + 1)] * 30, [*map(whole, range(300))]:
        campaign = play(new(observe=True), curves)
        assert campaign.summary().runs == len(stopgen.read_runs(campaign)) == len(curves)


def test_a_shared_beginning_proves_nothing_once_runs_have_parted_after_it():
    curves = [np.where(np.arange(HORIZON + 1) < 25, real(0), real(seed)) for seed in (1, 1, 2, 3)]
    assert play(new(observe=True), curves, target=0).summary().runs == 4


def test_no_two_real_runs_are_taken_for_copies():
    pool = quartic()
    curves = [
        stopgen.Curve(range(101), *pair, "min") for pair in zip(pool.best, pool.median, strict=True)
    ]
    keys = [key for curve in curves if (key := Path.of(curve, 100, is_timed=False).key)]
    assert len(set(keys)) == len(keys) > 50


def test_a_run_that_broke_off_gives_way_to_its_whole_copy():
    campaign, (best, median) = new(), real(0)
    run = campaign.start_run()
    for g in range(20):
        run.report(g, best=best[g], median=median[g])
    run.finish("interrupted")
    assert [r.outcome for r in play(campaign, [real(0)], target=0).records()] == ["horizon"]


def test_the_same_runs_count_once_from_two_files_or_two_pilots(tmp_path):
    stopgen.export(play(new(observe=True), map(real, range(20))), tmp_path / "a.csv")
    ends = np.random.default_rng(0).integers(1, 40, 30)
    (tmp_path / "b.csv").write_text("solved,generation\n" + "".join(f"1,{end}\n" for end in ends))
    for name, runs in ("a", 20), ("b", 30):
        files = [tmp_path / f"{name}.csv", tmp_path / f"{name}2.csv"]
        shutil.copy(*files)
        read, campaign = stopgen.read_runs(files), new()
        assert (len(read), names_copies(read)) == (runs, True)
        for file in files:
            campaign.add_pilot(stopgen.read_runs(file))
        assert campaign.summary().pilot_runs == runs


def test_a_log_of_one_seed_is_one_run(tmp_path):
    rows = (f"{run},{g},{best}\n" for run in range(5) for g, best in enumerate(real(0)[0]))
    (tmp_path / "log.csv").write_text("run,generation,best\n" + "".join(rows))
    assert len(stopgen.read_runs(tmp_path / "log.csv", direction="min")) == 1


def test_a_limit_that_copies_can_never_reach_is_refused():
    def one_seed(campaign, seed):
        play(campaign, [real(0)], target=5)

    with pytest.raises(stopgen.StopgenError, match="identical"):
        stopgen.run_campaign(new(), one_seed, until_successes=5, progress=False)
