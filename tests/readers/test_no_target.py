"""Sources without a target are read for their curves and final fitness."""

import pytest

from curve_campaigns import fed
from stopgen import Campaign, InputError, export, read_groups, read_runs
from stopgen._cli.main import main
from stopgen._readers.read import read_run_set

LOG = "run,gen,best\n1,0,9\n1,1,4\n1,2,5\n2,0,8\n2,1,7\n2,2,6\n"


def results(runs):
    return [(run.outcome, run.generation, run.best) for run in runs]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (LOG, {"direction": "min"}),
        (LOG.replace("best", "error"), {"goal": "best"}),
        (LOG.replace("best", "min"), {"direction": "min"}),
        ("gen,best\n0,9\n1,4\n2,5\n0,8\n1,7\n2,6\n", {"direction": "min"}),
        ("run,gen,best\n1,2,4\n2,2,6\n", {"direction": "min"}),
        ("gen,loss\n2,4\n2,6\n", {"direction": "min"}),
        ("seed,best\n1,4\n2,6\n", {"direction": "min", "rows": "runs", "horizon": 2}),
    ],
)
def test_a_direction_is_enough_and_an_export_keeps_it(write, tmp_path, text, options):
    runs = read_runs(write(text), **options)
    export(runs, tmp_path / "out.csv")
    for each in runs, read_runs(tmp_path / "out.csv"):
        assert results(each) == [("horizon", 2, 4), ("horizon", 2, 6)]
        assert (read_run_set(each).direction, each.warnings) == ("min", ())
        assert "2 runs, no target" in repr(each)
        assert [run.metrics for run in each] == [{}, {}]


def test_the_curves_are_those_of_live_runs_and_may_be_cut(write):
    runs = read_runs(write(LOG), direction="max", horizon=1)
    assert [run.curve.best.tolist() for run in runs] == [[9, 9], [8, 8]]
    groups = read_groups(write(LOG), "run", direction="min", tolerance=0.5)
    assert [read_run_set(runs, horizon=1).tolerance for runs in groups] == [0.5, 0.5]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (LOG, {}, "--target.*without a target.*--direction min"),
        ("run,gen,best\n1,2,4\n2,2,6\n", {}, "--target.*without a target.*--direction"),
        (LOG, {"goal": "best"}, "lower or a higher 'best'"),
        (LOG.replace("best", "size"), {"direction": "min"}, "--fitness-column"),
        ("seed,best\n1,4\n2,6\n", {"direction": "min"}, "--rows runs.*--horizon"),
        (LOG, {"goal": "best", "target": 3}, "has no target"),
    ],
)
def test_what_is_missing_is_named(write, text, options, message):
    with pytest.raises(ValueError, match=message):
        read_runs(write(text), **options)


@pytest.mark.parametrize(
    "text",
    ["gen,solved,best\n0,0,5\n1,1,3\n", "gen,best\n1,3\nNA,5\n", "solved_at,best\n1,3\n"],
)
def test_a_direction_does_not_hide_successes(write, text):
    runs = read_run_set(write(text), direction="min", horizon=9)
    assert (runs.has_target, runs.counts.solved.total()) == (True, 1)


def test_the_goal_reads_past_a_success(write, samples):
    path = write("run,gen,solved,error\n1,0,0,5\n1,1,1,3\n1,2,1,2\n2,0,0,5\n2,1,1,1\n")
    assert [(run.generation, run.best) for run in read_runs(path, goal="best")] == [(2, 2), (1, 1)]
    assert read_run_set(samples / "ecj-koza", direction="min").has_target
    loose = read_runs(samples / "ecj-koza", goal="best", tolerance=1e9)
    assert results(loose) == results(read_runs(samples / "ecj-koza"))
    assert "no target" in repr(loose)


def test_a_log_of_evaluations(write):
    path = write("evaluations raw_y\n1 9\n10 6\n21 3\n50 7\n", "f.dat")
    assert results(read_runs(path, direction="min", population=10)) == [("horizon", 4, 3)]


def test_a_short_run_is_final_unless_it_was_cut_short(write):
    path = write(LOG.removesuffix("2,2,6\n"))
    assert results(read_runs(path, direction="min", gave_up=False))[1] == ("capped", 1, 7)
    assert results(read_runs(path, direction="min"))[1] == ("gave_up", 1, 7)


def test_a_campaign_and_its_export_know_their_goal(tmp_path):
    store, table = tmp_path / "runs.db", tmp_path / "out.csv"
    fed(-1, runs=8, store=store, goal="best").close()
    assert main(["export", str(store), "-o", str(table)]) == 0
    for source in store, table:
        assert not read_run_set(source).has_target
        judged = read_run_set(source, target=0)
        assert judged.has_target
        own = read_runs(fed(runs=8))
        assert [run[:2] for run in results(judged.for_users())] == [run[:2] for run in results(own)]
        with pytest.raises(InputError, match="its direction is min"):
            read_runs(source, direction="max")
    assert read_run_set(store, target=0).criterion.goal == "keep"


def test_runs_with_and_without_a_target_are_pooled_only_by_one_goal(write):
    sources = [fed(runs=2), write(LOG)]
    with pytest.raises(InputError, match="has no target: give them all"):
        read_runs(sources, direction="min")
    assert not read_run_set(sources, direction="min", goal="best").has_target


@pytest.mark.parametrize("stored", [None, "min"])
def test_stored_curves_get_a_direction_and_give_the_final_fitness(stored):
    campaign = Campaign(horizon=2, direction=stored)
    run = campaign.start_run()
    for generation, best in enumerate([9, 4, 5]):
        run.report(generation, False, best=best)
    (record,) = read_runs(campaign, direction="min")
    assert (record.curve.direction, record.curve.best.tolist()) == ("min", [9, 4, 4])
    assert results(read_runs(campaign, direction="min", goal="best")) == [("horizon", 2, 4)]
    if stored is None:
        with pytest.raises(InputError, match="lower or a higher"):
            read_runs(campaign, goal="best")
    else:
        assert results(read_runs(campaign, goal="best")) == [("horizon", 2, 4)]
