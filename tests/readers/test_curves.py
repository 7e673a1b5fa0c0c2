"""A log gives each run the curve that a campaign would have kept."""

import pickle

import numpy as np
import pandas as pd
import pytest

from curve_campaigns import HORIZON, errors, fed
from stopgen import Campaign, export, read_groups, read_runs


def log(runs=12, sign=1):
    """Every run to the horizon, whether or not it was solved on the way."""
    columns = (dict(zip(("best", "median"), errors(seed), strict=True)) for seed in range(runs))
    parts = [sign * pd.DataFrame(run).rename_axis("generation") for run in columns]
    return pd.concat(parts, keys=range(runs), names=["run"]).reset_index()


def curves(runs):
    return [run.curve for run in runs]


@pytest.mark.parametrize(("sign", "direction"), [(1, "min"), (-1, "max")])
@pytest.mark.parametrize("horizon", [None, 70])
def test_a_table_has_the_curves_of_live_runs(write, sign, direction, horizon):
    path = write(log(sign=sign).sample(frac=1, random_state=0).to_csv(index=False))
    runs = read_runs(path, target=0, direction=direction, horizon=horizon)
    live = read_runs(fed(runs=12, sign=sign, horizon=horizon or HORIZON))
    assert {run.solved for run in live} == {True, False}
    assert curves(sorted(runs, key=lambda run: int(run.id))) == curves(live)


def test_a_long_run_is_thinned_as_a_live_one_is():
    best = 5000 - np.cumsum(np.random.default_rng(0).random(3001))
    run = Campaign(horizon=3000, direction="min").start_run()
    for generation, value in enumerate(best):
        run.report(generation, False, best=value, median=value + 1)
    frame = pd.DataFrame({"gen": range(3001), "best": best, "median": best + 1})
    (curve,) = curves(read_runs(frame, target=0, direction="min"))
    assert curve.resolution == run.record.curve.resolution > 1
    assert curve == run.record.curve == pickle.loads(pickle.dumps(curve))


def test_each_group_is_thinned_for_its_own_horizon():
    frame = log(runs=4).assign(method=lambda rows: np.where(rows.run % 2, "long", "short"))
    frame = frame[(frame.method == "long") | (frame.generation <= 70)]
    short, long = read_groups(frame, "method", target=-1, direction="min")
    assert curves(short) == curves(read_runs(fed(-1, runs=4, horizon=70)))[::2]
    assert curves(long) == curves(read_runs(fed(-1, runs=4)))[1::2]


@pytest.mark.parametrize(
    ("header", "options", "direction", "median"),
    [
        ("best,median,x", {}, None, 8),
        ("best,x,Median Fitness", {"direction": "min"}, "min", 9),
        ("best_error,median_size,median_error", {}, "min", 9),
        ("error,median,x", {}, "min", 8),
        ("min,med,max", {"direction": "min"}, "min", 8),
        ("fitness.min,size.median,fitness.median", {}, "min", 9),
        ("size.min,fitness.median,size.median", {"fitness_column": "size.min"}, "min", 9),
        ("depth,median,x", {"fitness_column": "depth"}, None, None),
        ("best,median_size,x", {}, None, None),
    ],
)
def test_the_columns_of_a_curve(write, header, options, direction, median):
    path = write(f"gen,solved,{header}\n0,0,5,18,19\n1,0,6,18,19\n2,1,1,8,9\n")
    (curve,) = curves(read_runs(path, **options))
    assert curve.direction == direction
    assert curve.best.tolist() == [5, 5 if direction else 6, 1]
    assert np.array_equal(curve.median[-1], median or np.nan, equal_nan=True)


def test_no_curve_is_made_up(write):
    either_way = write("gen,solved,min,max\n0,0,5,9\n1,1,4,9\n")
    assert curves(read_runs(either_way)) == [None]
    blank = write("run,gen,solved,best\n1,0,0,\n1,1,0,\n2,0,0,\n2,1,1,3\n")
    nothing, late = curves(read_runs(blank))
    assert (nothing, late.best_at(1)) == (None, 3)


def test_a_horizon_between_two_rows_ends_the_curve(write):
    path = write("gen,error\n0,9\n10,7\n20,0\n")
    (curve,) = curves(read_runs(path, target=0, horizon=15))
    assert (curve.generations.tolist(), curve.best.tolist()) == ([0, 10, 15], [9, 7, 7])


@pytest.mark.parametrize(
    ("folder", "options", "direction"),
    [
        ("deap-text", {"target": 30, "direction": "max"}, "max"),
        ("deap-multistats", {"target": 30, "direction": "max"}, "max"),
        ("ecj-koza", {}, "min"),
        ("ecj-short", {}, "max"),
    ],
)
def test_every_log_format_keeps_curves(samples, folder, options, direction):
    runs = list(read_runs(samples / folder, **options))
    ends = [(run.curve.generations[-1], run.curve.best[-1], run.curve.direction) for run in runs]
    assert ends == [(run.generation, run.best, direction) for run in runs]
    assert any(run.curve.best[0] != run.best for run in runs)


@pytest.mark.parametrize(("target", "best"), [(0, [6, 6, 2, 2, 2]), (3, [6, 6, 3])])
def test_a_log_of_evaluations_has_the_best_of_each_generation(write, target, best):
    path = write("evaluations raw_y\n1 9\n10 6\n21 3\n22 2\n50 7\n", "f.dat")
    (curve,) = curves(read_runs(path, target=target, direction="min", population=10))
    assert [curve.best_at(g) for g in range(curve.generations[-1] + 1)] == best


def test_curves_survive_pooling_and_an_export(write, tmp_path):
    sources = [write("solved,gen\n1,7\n"), write(log(runs=3).to_csv(index=False), "log.csv")]
    sources[0] = read_runs(sources[0])
    runs = read_runs(sources, target=0, direction="min")
    assert curves(runs) == [None, *curves(read_runs(fed(runs=3)))]
    export(read_runs(sources[1], target=0, direction="min"), tmp_path / "out.csv")
    assert curves(read_runs(tmp_path / "out.csv")) == curves(runs)[1:]
