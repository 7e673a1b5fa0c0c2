"""Runs that go on after their first success."""

import subprocess
import sys
from dataclasses import replace

import cloudpickle
import numpy as np
import pytest
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.indicators.hv import HV
from pymoo.optimize import minimize
from pymoo.problems import get_problem

import stopgen
import stopgen_pymoo
from stopgen import Campaign, RunFinishedError, StopgenWarning, compare, read_runs, run_campaign
from stopgen._campaign.campaign import coordinator_of
from stopgen._persistence.entries import Declaration, RunEntry, format_of
from stopgen.testing._contract import StopAt, waiting_run


def running_on(store=None, horizon=20, **options):
    return Campaign(store, horizon=horizon, direction="min", stop_at_success=False, **options)


def descend(campaign, solved_at, run_id=None, first=0, crash_at=None):
    """The error falls by 1 a generation, and the target is 0."""
    with campaign.start_run(run_id) as run:
        for generation in range(first, campaign.horizon + 1):
            if generation == crash_at:
                raise ZeroDivisionError
            error, count = solved_at - generation, 10 * (generation + 1)
            if run.report(
                generation, error <= 0, evaluations=count, best=error, metrics={"size": generation}
            ):
                break
    return run.record


def crash(campaign, solved_at, run_id, **options):
    with pytest.raises(ZeroDivisionError):
        descend(campaign, solved_at, run_id, **options)
    return campaign.record(run_id)


def both_ends(record):
    return record.outcome, record.generation, record.last_outcome, record.last_generation


def test_the_record_has_the_success_and_the_end(store):
    record = descend(running_on(store, frozen_cap=8), 5, "a")
    assert both_ends(record) == ("solved", 5, "horizon", 20)
    assert (record.evaluations, record.last_evaluations) == (60, 210)
    assert 0 < record.seconds < record.last_seconds
    assert (record.best, record.metrics, record.curve.best[-1]) == (-15, {"size": 20}, -15)
    reopened = running_on(store)
    assert reopened.records() == [record]
    assert (reopened.summary().generations, reopened.summary().evaluations) == (21, 210)
    with pytest.raises(RunFinishedError):
        reopened.start_run("a")
    with pytest.raises(stopgen.SetupMismatchError, match="went to generation 20"):
        running_on(store, horizon=10)


@pytest.mark.parametrize(
    ("solved_at", "expected"),
    [(8, ("solved", 8, "horizon", 20)), (9, ("capped", 8, None, None))],
)
def test_the_cap_holds_until_the_success(solved_at, expected):
    assert both_ends(descend(running_on(frozen_cap=8), solved_at)) == expected


def test_no_rule_stops_a_run_after_its_success_nor_after_a_resume():
    campaign = running_on(rule=StopAt(10))
    run_id = waiting_run(campaign, audit=False)
    crash(campaign, 5, run_id, crash_at=7)
    record = descend(campaign, 5, run_id, first=7)
    assert (*both_ends(record), record.proposed_stop) == ("solved", 5, "horizon", 20, None)
    assert descend(campaign, 5, waiting_run(campaign, audit=False)).last_outcome == "horizon"


@pytest.mark.parametrize("method", ["guarded", "curves"])
def test_the_stops_and_the_statistics_are_those_of_runs_that_end_at_success(method):
    def play(stop_at_success):
        campaign = Campaign(
            horizon=60,
            epsilon=0.2,
            method=method,
            direction="min",
            seed=1,
            stop_at_success=stop_at_success,
        )
        times = np.random.default_rng(1).choice([3, 5, 8, 13, 99, 99], 80)
        records = [descend(campaign, int(time)) for time in times]
        return [(r.outcome, r.generation, r.evaluations) for r in records], campaign.summary()

    (plain, short), (ran_on, long) = play(True), play(False)
    assert plain == ran_on
    assert {"capped", "stopped"} & {outcome for outcome, *_ in plain}
    assert (short.success_rate, short.mu) == (long.success_rate, long.mu)
    assert long.generations > short.generations


def test_a_thinned_curve_keeps_the_success():
    campaign = running_on(horizon=5000)
    crash(campaign, 3001, "a", crash_at=4000)
    record = descend(campaign, 3001, "a", first=4000)
    sequel = running_on(horizon=6000)
    sequel.add_pilot([record])
    assert record.curve.resolution > 1
    assert record.curve.best_at(3001) == sequel.records()[0].curve.best_at(3001) == 0
    assert (sequel.summary().generations, sequel.estimator.successes) == (0, 1)


@pytest.mark.slow
def test_a_kill_loses_no_success_and_run_campaign_finishes_the_run(tmp_path):
    script = (
        "import os, sys, stopgen\n"
        "campaign = stopgen.Campaign(sys.argv[1], horizon=20, stop_at_success=False)\n"
        "campaign.start_run(0).report(5, True, best=0, evaluations=60)\n"
        "os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "runs.db"], check=True)
    campaign = running_on(tmp_path / "runs.db")
    assert both_ends(campaign.record(0)) == ("solved", 5, "running", 5)
    run_campaign(campaign, lambda campaign, seed: descend(campaign, 5), 1, progress=False)
    (record,) = read_runs(tmp_path / "runs.db")
    assert both_ends(record) == ("solved", 5, "horizon", 20)


def test_a_second_crash_short_of_the_success_loses_nothing():
    campaign = running_on()
    first = crash(campaign, 5, "a", crash_at=9)
    assert crash(campaign, 5, "a", crash_at=3) == first


def test_a_metric_that_a_crash_cut_off_is_not_final():
    campaign = running_on()
    descend(campaign, 5)
    crash(campaign, 5, "a", crash_at=9)
    comparison = compare(campaign, metric="size", baseline=0)
    assert (comparison.campaigns[0].successes, comparison.campaigns[0].metric.count) == (2, 1)
    assert any("In doubt: 1 run whose size is missing" in text for text in comparison.warnings)
    assert stopgen.report(campaign).metrics["size"].solved_runs.median == 20


def test_a_loop_that_ends_at_the_cap_is_told():
    campaign = running_on(frozen_cap=8)
    with pytest.warns(StopgenWarning, match="campaign.horizon"), campaign.start_run() as run:
        for generation in range(run.cap + 1):
            run.report(generation, generation == 5)
    assert both_ends(run.record) == ("solved", 5, "gave_up", 8)


def test_a_compute_limit_counts_what_was_spent():
    campaign = running_on()
    run_campaign(campaign, lambda c, seed: descend(c, 1), max_evaluations=600, progress=False)
    assert len(campaign.records()) == 3


def test_observing_counts_the_whole_of_a_run_that_a_cap_would_have_ended():
    campaign = running_on(observe=True, frozen_cap=8)
    descend(campaign, 5)
    descend(campaign, 10)
    assert (campaign.summary().generations_saved, campaign.summary().successes_forgone) == (12, 1)


@pytest.fixture
def mixed():
    campaign = running_on()
    for solved_at in 5, 15, 99:
        descend(campaign, solved_at)
    crash(campaign, 2, "a", crash_at=9)
    return campaign


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "xlsx"])
def test_an_export_reads_back(mixed, tmp_path, suffix):
    stopgen.export(mixed, path := tmp_path / f"runs.{suffix}")
    assert [*read_runs(path)] == [replace(r, started=0.0, updated=0.0) for r in mixed.records()]


def test_a_lower_horizon_cuts_what_came_after_it(mixed):
    records = [*read_runs(mixed, horizon=10)]
    assert [*map(both_ends, records)] == [
        ("solved", 5, "horizon", 10),
        ("horizon", 10, None, None),
        ("horizon", 10, None, None),
        ("solved", 2, "crashed", 8),
    ]
    assert [record.best for record in records] == [-5, 5, 89, -6]
    assert (records[0].evaluations, records[0].last_evaluations, records[0].metrics) == (
        60,
        110,
        {},
    )


def test_a_harder_target_can_be_read_from_the_curves(mixed):
    assert [(r.outcome, r.generation) for r in read_runs(mixed, target=-7)] == [
        ("solved", 12),
        ("horizon", 20),
        ("horizon", 20),
        ("crashed", 8),
    ]
    assert [*read_runs(mixed, target=0)] == [*read_runs(mixed)]


def test_only_a_store_that_runs_on_is_closed_to_the_first_release(mixed):
    default, on = (coordinator_of(c).settings.to_dict() for c in (Campaign(horizon=9), mixed))
    assert "stop_at_success" not in default
    assert [format_of(Declaration("settings", value, 0)) for value in (default, on)] == [1, 2]
    assert [format_of(RunEntry(record)) for record in mixed.records()] == [2, 2, 1, 2]


def test_a_goal_without_successes_refuses_the_option():
    with pytest.raises(ValueError, match="leave out stop_at_success"):
        running_on(goal="best")


@pytest.mark.slow
def test_compare_tells_hypervolumes_that_the_target_cut_off():
    def compared(stop_at_success):
        campaigns = [Campaign(horizon=20, stop_at_success=stop_at_success) for _ in range(2)]
        for campaign, size in zip(campaigns, (6, 24), strict=True):
            volume = HV(ref_point=np.array([1.1, 1.1]))
            solve = stopgen_pymoo.attach(minimize, campaign, target=0.15, indicator=volume)
            for seed in range(6):
                solve(get_problem("zdt1", n_var=3), NSGA2(size), ("n_gen", 21), seed=seed)
        return compare(*campaigns, metric="best", unit="generations")

    cut, whole = compared(True), compared(False)
    assert whole.contrasts[0].metric.p_value < 0.01 < 0.05 < cut.contrasts[0].metric.p_value
    assert cut.contrasts[0].log_rank_z == whole.contrasts[0].log_rank_z
    assert [result.pairs[1].verdict for result in (cut, whole)] == [None, "better"]


@pytest.mark.parametrize("saved_after", [2, 7])
def test_a_pymoo_checkpoint_runs_on_with_the_first_success_as_its_winner(saved_after):
    def algorithm():
        campaign = Campaign(horizon=9, stop_at_success=False)
        hook = stopgen_pymoo.StopgenTermination(campaign, target=0.43)
        return hook, GA(pop_size=8).setup(get_problem("sphere"), termination=hook, seed=1)

    (unbroken, first), (broken, second) = algorithm(), algorithm()
    first.run()
    for step in range(1, 8):
        second.next()
        if step == saved_after:
            checkpoint = cloudpickle.dumps(second)
    broken.run.finish("interrupted")
    resumed = stopgen_pymoo.attach(minimize, broken.campaign, target=0.43)
    resumed(second.problem, cloudpickle.loads(checkpoint))
    expected, record = unbroken.run.record, resumed.run.record
    assert 1 < expected.generation < 6
    assert (both_ends(record), record.curve) == (both_ends(expected), expected.curve)
    assert (record.last_evaluations, resumed.winner.F) == (80, unbroken.winner.F)
