"""A run's solution: which one is kept, what it costs a store, and who shows it."""

import math
import sys
import warnings

import numpy as np
import pytest

import stopgen
from stopgen import Campaign, Program, StopgenWarning, Tracker, run_campaign
from stopgen._campaign import run_state
from stopgen._campaign.campaign import coordinator_of
from stopgen._persistence import run_table
from stopgen._persistence.entries import decode
from stopgen._persistence.ledger import Ledger
from stopgen._stores import open_store


def search(store=None, **options):
    return Campaign(store, **{"horizon": 9, "goal": "best", "direction": "min"} | options)


def play(campaign, values, run_id=None, first=0, end="gave_up"):
    """A loop that changes its one solution in place."""
    run, point = campaign.start_run(run_id), np.zeros(2)
    for generation, value in enumerate(values, first):
        point[:] = value, generation
        if run.report(generation, best=value, solution=point):
            break
    if end:
        run.finish(end)
    return run


def log_of(store):
    reader = open_store(str(store), "default", read_only=True)
    texts = [text for stream in reader.read_new().streams for text in stream]
    reader.close()
    return texts


@pytest.fixture
def every_report_is_saved(monkeypatch):
    monkeypatch.setattr(run_state, "_SHORTEST_PAUSE", 0.0)
    monkeypatch.setattr(run_state, "_LONGEST_PAUSE", 0.0)


def test_it_is_the_first_to_have_the_best_and_is_made_only_then():
    assert play(search(), [5, 2, 7, 2, math.nan]).record.solution == [2, 1]
    assert play(search(goal="keep"), [5, 2, 7]).record.solution == [2, 1]
    run, made = search().start_run(), []
    for generation, value in enumerate([5, 5, 6, 4]):
        run.report(generation, best=value, solution=lambda: made.append(0) or "tree")
    assert len(made) == 2
    run.report(4, best=3)
    assert run.record.solution is None


@pytest.mark.parametrize("solution", ["x + 1", "101", "", "null", [1, math.inf], {"a": [0.1]}, 0])
def test_plain_data_comes_back_as_it_was(solution, tmp_path):
    search(tmp_path / "a.db").start_run().report(9, best=1, solution=solution)
    found = search(tmp_path / "a.db").best().solution
    assert (found, type(found)) == (solution, type(solution))


@pytest.mark.parametrize("bad", [object(), "x" * 1_000_001, lambda: 1 / 0], ids=range(3))
def test_one_that_cannot_be_stored_ends_no_run(bad):
    run = search().start_run()
    run.report(0, best=3, solution="good")
    with pytest.warns(StopgenWarning, match="is not stored") as caught:
        run.report(1, best=2, solution=bad)
        run.report(2, best=1, solution=bad)
    assert (len(caught), run.record.best, run.record.solution) == (1, 1, None)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert search().start_run().report(9, best=1, solution=bad)


def test_a_resumed_run_keeps_it_and_a_new_start_does_not_erase_the_best(tmp_path):
    campaign = search(tmp_path / "a.db")
    play(campaign, [5, 2], "a", end="interrupted")
    assert play(campaign, [4, 3], "a", 2, "interrupted").record.solution == [2, 1]
    assert play(campaign, [8, 6], "a").record.solution == [6, 1]
    for each in campaign, search(tmp_path / "a.db"):
        assert (each.best().best, each.best().solution) == (2, [2, 1])


@pytest.mark.usefixtures("every_report_is_saved")
def test_it_is_saved_along_the_way_but_only_when_it_changes(tmp_path):
    play(search(tmp_path / "a.db"), [5, 2, 3, 3, 3, 3], "a", end=None)
    texts = log_of(tmp_path / "a.db")
    assert (sum('"best"' in t for t in texts[-6:]), sum("[2.0,1.0]" in t for t in texts)) == (6, 1)
    other = search(tmp_path / "a.db")
    assert other.record("a").solution == other.best().solution == [2, 1]
    backwards = Ledger(packs=True)
    backwards.apply(map(decode, reversed(texts)))
    assert backwards.best("min").solution == "[2.0,1.0]"
    play(other, [7], "a")  # as after a kill
    best = search(tmp_path / "a.db").best()
    assert (best.outcome, best.solution) == ("lost", [2, 1])


def test_old_solutions_are_left_to_the_store(tmp_path, monkeypatch):
    monkeypatch.setattr(run_table, "_LATEST", 2)
    campaign, values = search(tmp_path / "a.db"), [3, 1, 1, *range(10, 30)]
    for number, value in enumerate(values):
        play(campaign, [value], number)
    campaign = search(tmp_path / "a.db")
    assert (campaign.best().id, campaign.best().solution) == ("1", [1, 0])
    assert coordinator_of(campaign)._journal.ledger.runs["0"].record.solution is None
    assert [record.solution for record in campaign.records()] == [[each, 0] for each in values]


def test_bytes_are_kept_as_their_numbers():
    run = search().start_run()
    run.report(0, best=1, solution=bytearray([1, 0]))
    assert run.record.solution == [1, 0]


def test_a_test_that_gives_no_dict_is_named():
    tracker = Tracker(Campaign(horizon=9), target=0, test=lambda individual: 0.5)
    run = tracker.start("min")
    with pytest.raises(TypeError, match="test= must return a dict"):
        tracker.report(0, [0], ["x"])
    assert run.record.solved


def test_the_best_is_a_success_or_needs_a_direction():
    campaign = Campaign(horizon=9)
    assert campaign.best() is None
    play(campaign, [1], "low"), play(campaign, [8], "high")
    with pytest.raises(ValueError, match="direction="):
        campaign.best()
    campaign.declare_direction("max")
    assert campaign.best().id == "high"
    campaign.start_run("won").report(3, solved=True, solution="answer")
    assert campaign.best().solution == "answer"


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_the_summary_the_report_and_an_export_show_it(tmp_path, suffix):
    campaign = search()
    play(campaign, range(20, 10, -1), "a"), play(campaign, range(15, 5, -1), "b")
    stopgen.export(campaign, path := tmp_path / f"runs.{suffix}")
    assert [record.solution for record in stopgen.read_runs(path)] == [[11, 9], [6, 9]]
    for result in campaign.summary(), stopgen.report(campaign), stopgen.report(path):
        assert "[6.0, 9.0]" in str(result)
        assert result.to_dict()["best_solution"] == {"run": "b", "fitness": 6, "solution": [6, 9]}
    assert [record.solution for record in stopgen.read_runs(path, horizon=5)] == [None, None]


def test_a_workbook_leaves_out_what_no_cell_can_hold(tmp_path):
    campaign = search()
    campaign.start_run().report(9, best=1, solution="x" * 40_000)
    with pytest.warns(StopgenWarning, match="left out"):
        stopgen.export(campaign, tmp_path / "runs.xlsx")
    assert [(r.best, r.solution) for r in stopgen.read_runs(tmp_path / "runs.xlsx")] == [(1, None)]


def test_a_metric_of_the_same_name_stays_a_metric(tmp_path):
    path = tmp_path / "runs.csv"
    path.write_text(
        "run,solved,generation,outcome,cap,horizon,audit,solution\na,1,3,solved,9,9,0,x\n"
    )
    assert [(r.solution, r.metrics) for r in stopgen.read_runs(path)] == [(None, {"solution": "x"})]


def test_a_pattern_captures_that_of_the_best_island():
    lines = ["0 5 0101", "1 4 0111", "1 2 1101", "1 3 1111", "2 6 0000"]
    program = Program(
        [sys.executable, "-c", f"print(*{lines}, sep='\\n') # {{seed}}"],
        pattern=r"(?P<generation>\d+) (?P<best>\d+) (?P<solution>.+)",
    )
    run_campaign(campaign := search(horizon=2), program, [1], progress=False)
    assert (campaign.best().solution, campaign.best().metrics) == ("1101", {})


def evolve(campaign, test, values=(3, 1, 2), **naming):
    tracker = Tracker(campaign, test=test, **naming)
    with tracker.start("min"):
        for generation, value in enumerate(values):
            if tracker.report(generation, [value], [[value, generation]]):
                break
    return tracker


def measure(individual):
    return {"error": individual[0]}


def test_bad_options_are_refused():
    with pytest.raises(TypeError, match="adapter got an unexpected keyword argument 'tets'"):
        Tracker(search(), tets=measure)
    with pytest.raises(TypeError, match="keep must be a function"):
        Tracker(search(), keep=True)


def test_hooks_hear_the_metrics_of_a_test():
    campaign, heard = search(), []
    campaign.on_run_end(heard.append)
    evolve(campaign, measure)
    assert [record.metrics for record in heard] == [{"error": 1}]


def test_a_seed_whose_test_raised_is_not_done(tmp_path):
    def one(campaign, seed):
        evolve(campaign, lambda best: {"error": float((tmp_path / "data").read_text())})

    campaign = search(horizon=2)
    with pytest.raises(FileNotFoundError):
        run_campaign(campaign, one, [1], progress=False)
    assert (campaign.record(1).outcome, campaign.summary().unfinished_seeds) == ("horizon", 1)
    (tmp_path / "data").write_text("0.5")
    run_campaign(campaign, one, [1], progress=False)
    assert [record.metrics for record in campaign.records()] == [{"error": 0.5}]


def test_a_failing_test_does_not_hide_ctrl_c():
    def values():
        yield 1
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), pytest.warns(StopgenWarning, match="failed too"):
        evolve(search(), lambda best: 1 / 0, values())


def test_a_resumed_run_tests_only_the_solution_that_it_stores():
    campaign = search()
    play(campaign, [5, 2], "a", end="interrupted"), play(campaign, [6, 2], "b", end="interrupted")
    with pytest.warns(StopgenWarning, match="test= is not called"):
        worse = evolve(campaign, measure, [4, 3], run_id="a", offset=2).run.record
    assert (worse.solution, worse.metrics) == ([2, 1], {})
    equal = evolve(campaign, measure, [2, 2], run_id="b", offset=2).run.record
    assert (equal.solution, equal.metrics) == ([2, 0], {"error": 2})


def test_another_test_is_another_set_up(tmp_path):
    evolve(search(tmp_path / "a.db"), measure)
    with pytest.raises(stopgen.SetupMismatchError, match="test has changed"):
        evolve(search(tmp_path / "a.db"), lambda best: {"error": best[0] ** 2})
