"""Sources counted in evaluations or seconds."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stopgen import Campaign, InputError, export, read_groups, read_runs
from stopgen._readers.read import read_run_set

COCO = Path(__file__).parent / "awkward" / "coco.dat"
GOAL = {"target": 8, "direction": "max"}
# Each generation's score and cost.
RUNS = st.lists(
    st.lists(st.tuples(st.integers(0, 9), st.integers(1, 40)), min_size=1, max_size=6),
    min_size=1,
    max_size=4,
)


def positions(source, **options):
    runs = read_run_set(source, **options)
    return [(record.solved, record.position) for record in runs.columns.records()]


def log_of(runs, cumulative=False):
    text = "run,gen,best,evaluations,seconds,size\n"
    for name, run in enumerate(runs):
        for generation, (score, cost) in enumerate(run):
            spent = sum(each for _, each in run[: generation + 1]) if cumulative else cost
            text += f"{name},{generation},{score},{spent},{spent / 4},{generation + 10}\n"
    return text


@pytest.mark.slow
@given(runs=RUNS, horizon=st.integers(1, 150), cumulative=st.booleans(), in_seconds=st.booleans())
def test_a_log_keeps_its_curves(write, runs, horizon, cumulative, in_seconds):
    unit, scale = ("seconds", 0.25) if in_seconds else ("evaluations", 1)
    options = {"rows": "generations", "cumulative": cumulative, "horizon": horizon * scale}
    read = read_runs(write(log_of(runs, cumulative)), unit=unit, **options, **GOAL)
    assert (read.unit, read.horizon) == (unit, horizon * scale)
    for record, run in zip(read, runs, strict=True):
        seen, spent = [], 0
        for score, cost in run:
            if max(seen, default=0) >= 8 or (spent := spent + cost) > horizon:
                break
            seen.append(score)
            assert record.curve.best_at(spent * scale) == max(seen)
        assert (record.solved, record.best) == (max(seen, default=0) >= 8, max(seen, default=None))
        assert getattr(record, unit) == min(spent, horizon) * scale
        assert record.metrics.get("size") == (len(seen) + 9 if seen else None)
        assert record.generation == (len(seen) - 1 if seen else None)


def test_the_default_horizon_is_what_every_full_length_run_reached(write):
    path = write(log_of([[(1, 10)] * 3, [(1, 20)] * 3, [(1, 20), (9, 5)], [(1, 30), (9, 5)]]))
    options = {"unit": "evaluations", "cumulative": False, **GOAL}
    assert positions(path, **options) == [(False, 30), (False, 30), (True, 25), (False, 30)]
    (warning,) = read_runs(path, **options).warnings
    assert "leaves out 1 later success" in warning
    assert [runs.horizon for runs in read_groups(path, "run", **options)][:2] == [30, 60]


def test_a_population_stands_in_for_evaluations(write):
    path = write("gen,best\n0,1\n1,5\n2,8\n")
    with pytest.raises(InputError, match=r"cannot be counted in evaluations.*--population"):
        read_runs(path, unit="evaluations", **GOAL)
    (run,) = read_runs(path, unit="evaluations", population=50, **GOAL)
    assert (run.generation, list(run.curve.generations)) == (2, [50, 100, 150])


def test_times_that_stand_still(write):
    path = write("gen,best,total seconds\n0,1,0.0\n1,5,0.0\n2,6,0.1\n3,8,0.1\n")
    (run,) = read_runs(path, unit="seconds", **GOAL)
    assert (run.solved, run.generation, run.seconds) == (True, 3, 0.1)
    assert (run.curve.best_at(0), run.curve.best_at(0.1)) == (5, 8)


@pytest.mark.parametrize(
    "text",
    [
        "solved,gen,evals\n1,3,410\n0,9,1000\n",
        "solved,gen,evals\n1,3,410\n0,,1000\n",
        "solved_at,evals\n3,410\nNA,-1\n",
        "solved,evals\n1,410\n0,1000\n",
    ],
)
def test_one_row_a_run(write, text):
    assert positions(write(text), unit="evaluations", horizon=1000) == [(True, 410), (False, 1000)]
    assert positions(write(text), unit="evaluations", horizon=400) == [(False, 400), (False, 400)]


def test_a_platforms_log_needs_no_population():
    runs = read_runs(COCO, target=1e-8)
    assert (runs.unit, runs.horizon) == ("evaluations", 50)
    assert positions(COCO, target=1e-8, horizon=30) == [(True, 25), (False, 30)]
    assert positions(COCO, target=1e-8, population=10) == [(True, 2), (False, 4)]
    assert [list(run.curve.generations[[0, -1]]) for run in runs] == [[1, 25], [1, 50]]
    with pytest.raises(InputError, match="cannot be counted in seconds"):
        read_runs(COCO, target=1e-8, unit="seconds")


@pytest.mark.parametrize("unit", ["evaluations", "seconds"])
def test_an_export_keeps_its_unit(write, tmp_path, unit):
    path = write(log_of([[(1, 10), (2, 10), (3, 10)], [(1, 20), (9, 5)]]))
    runs = read_runs(path, unit=unit, cumulative=False, **GOAL)
    export(runs, tmp_path / "runs.csv")
    again = read_runs(tmp_path / "runs.csv")
    assert (again.unit, again.horizon, list(again)) == (unit, runs.horizon, list(runs))
    assert read_runs(tmp_path / "runs.csv", horizon=runs.horizon / 2).horizon == runs.horizon / 2


def test_sources_of_two_units_are_pooled_only_in_one(write):
    campaign = Campaign(horizon=2.5, unit="seconds")
    campaign.start_run().report(4, solved=True, seconds=1.25, evaluations=70)
    table = write("solved,gen,evals\n1,3,40\n")
    assert positions(campaign, horizon=1.2) == [(False, 1200)]
    with pytest.raises(InputError, match=r"counts seconds and .* counts generations.*--unit"):
        read_runs([campaign, table])
    assert positions([campaign, table], unit="evaluations") == [(True, 70), (True, 40)]
    with pytest.raises(ValueError, match="horizon must be a whole number"):
        read_runs(table, horizon=2.5)


def test_zero_evaluations_are_none_recorded(write):
    text, options = "run,solved,evaluations\n1,1,500\n", {"unit": "evaluations", "horizon": 900}
    runs = read_run_set(write(text + "2,0,0\n"), **options)
    assert runs.columns.position.tolist() == [500, 900]
    with pytest.raises(InputError, match="line 3: 'evaluations' is '0', but the run is solved"):
        read_runs(write(text + "2,1,0\n"), **options)


@pytest.mark.parametrize(("gave_up", "end"), [(None, 500), (False, 100)])
def test_a_log_of_improvements_goes_on_to_a_horizon_in_any_unit(write, gave_up, end):
    rows = [(1, 0, 1), (1, 3, 2), (1, 4, 3), (1, 9, 4), (2, 0, 1), (2, 1, 2), (2, 7, 8)]
    text = "".join(f"{run},{g},{best},{10 * g + 10}\n" for run, g, best in rows)
    log = write("run,gen,best,total_evaluations\n" + text)
    runs = read_run_set(log, unit="evaluations", horizon=500, gave_up=gave_up, **GOAL)
    assert runs.columns.position.tolist() == [end, 80]
    assert runs.columns.numbers("evaluations").tolist() == [end, 80]
    assert runs.columns.curves()[0].best_at(end) == 4
    assert "give the --horizon" not in "".join(runs.warnings)
