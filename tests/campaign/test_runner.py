import io
import os
import subprocess
import sys
import threading
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from functools import partial

import pytest

import workloads
from stopgen import Campaign, RunFinishedError, StopgenError, StopgenWarning, run_campaign
from workloads import one_run


@pytest.fixture
def campaign(tmp_path):
    return Campaign(tmp_path / "runs.db", horizon=200, seed=0)


def outcomes(campaign):
    return {int(record.id): record.outcome for record in campaign.records()}


@pytest.mark.parametrize("workers", [1, 3])
def test_runs_each_seed_once_and_skips_finished_ones(campaign, workers, capsys):
    first = run_campaign(campaign, one_run, 60, workers=workers)
    assert first == {int(record.id): record.cap for record in campaign.records()}
    assert list(run_campaign(campaign, one_run, 80, workers=workers)) == list(range(60, 80))
    assert "80/80" in capsys.readouterr().err
    assert (campaign.summary().runs, campaign.summary().planned_runs) == (80, 80)


def test_no_more_than_the_given_workers_are_in_flight():
    campaign, gate, seen = Campaign(horizon=200), threading.Barrier(3), []

    def run(campaign, seed):
        with campaign.start_run() as run:
            gate.wait(10)
            seen.append(len(campaign.summary().in_flight))
            run.report(200)

    with ThreadPoolExecutor(10) as threads:
        run_campaign(campaign, run, 12, executor=threads, workers=3, progress=False)
    assert (len(seen), max(seen)) == (12, 3)


def test_each_limit_stops_the_campaign_when_it_is_reached():
    def run_until(**limit):
        campaign = Campaign(horizon=200, seed=0)
        run_campaign(campaign, one_run, progress=False, **limit)
        assert run_campaign(campaign, one_run, progress=False, **limit) == {}
        return campaign.summary()

    assert run_until(until_successes=25).successes == 25
    assert 50_000 <= run_until(max_evaluations=50_000).evaluations < 52_010
    assert run_until(max_seconds=0.001).seconds >= 0.001
    low, high = run_until(until_mu_within=0.15).mu_interval
    assert 0.25 < high - low <= 0.3
    low, high = run_until(until_success_rate_within=0.1).success_rate_interval
    assert 0.18 < high - low <= 0.2


def crash_at_seed_2(campaign, seed):
    run = campaign.start_run()
    run.report(1)
    if seed == 2:
        raise OSError("boom")
    run.report(3, solved=True)


def test_a_crash_is_recorded_raised_and_tried_again_later(tmp_path):
    campaign = Campaign(tmp_path / "runs.db", horizon=200, on_change="keep")
    with pytest.raises(OSError, match="boom"):
        run_campaign(campaign, crash_at_seed_2, 5)
    assert outcomes(campaign) == {0: "solved", 1: "solved", 2: "crashed"}
    with pytest.warns(StopgenWarning, match="seed 2 failed"):
        assert list(run_campaign(campaign, crash_at_seed_2, 5, on_error="continue")) == [3, 4]
    assert list(run_campaign(campaign, one_run, 5)) == [2]


def test_endless_failure_ends_even_when_told_to_continue(campaign):
    with pytest.warns(StopgenWarning), pytest.raises(StopgenError, match="started no run"):
        run_campaign(campaign, lambda *_: None, until_successes=1, on_error="continue")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "say when to stop"),
        ({"seeds": [1, 2.5]}, "whole number"),
        ({"seeds": 4, "workers": 2}, "need a store"),
        ({"seeds": 4, "executor": ThreadPoolExecutor(1)}, "give workers="),
        ({"until_successes": 0}, "above 0"),
    ],
)
def test_bad_arguments_start_nothing(options, message):
    campaign = Campaign(horizon=200)
    with pytest.raises(ValueError, match=message):
        run_campaign(campaign, one_run, **options)
    assert campaign.records() == []


def test_a_killed_local_worker_is_reported_and_its_seed_resumes(campaign, tmp_path):
    function = partial(workloads.die_once_at_seed_5, tmp_path / "died")
    with pytest.raises(BrokenExecutor):
        run_campaign(campaign, function, 30, workers=2)
    assert outcomes(campaign)[5] == "lost"
    run_campaign(campaign, function, 30, workers=2)
    assert set(outcomes(campaign).values()) <= {"solved", "capped", "horizon"}
    assert len(outcomes(campaign)) == 30


def test_told_to_continue_it_replaces_killed_processes(campaign, tmp_path):
    function = partial(workloads.die_once_at_seed_5, tmp_path / "died")
    with pytest.warns(StopgenWarning, match="terminated abruptly"):
        results = run_campaign(campaign, function, 30, workers=2, on_error="continue")
    assert outcomes(campaign)[5] == "lost"
    assert len(results) >= 28


def test_on_the_threads_of_dask(campaign, tmp_path):
    from distributed import Client

    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with Client(n_workers=1, processes=False, protocol="tcp", **options) as client:
        results = run_campaign(campaign, one_run, 4, executor=client.get_executor(), workers=2)
    assert list(results) == sorted(outcomes(campaign)) == [0, 1, 2, 3]


@pytest.mark.slow
def test_dask_survives_a_worker_killed_mid_run(tmp_path):
    from distributed import Client, LocalCluster

    campaign = Campaign(tmp_path / "runs.db", horizon=200, seed=0, on_change="keep")
    function = partial(workloads.die_once_at_seed_5, tmp_path / "died")
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with LocalCluster(2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        results = run_campaign(campaign, function, 80, executor=client.get_executor(), workers=2)
        flaky = partial(
            run_campaign, campaign, partial(workloads.fail_once, tmp_path / "failed"), [80]
        )
        with pytest.raises(OSError, match="once") as _held:  # a traceback keeps the task alive
            flaky(executor=client.get_executor(), workers=1)
        assert list(flaky(executor=client.get_executor(), workers=1)) == [80]
    assert (tmp_path / "died").exists()
    assert 5 in results and min(results.values()) < 200
    assert sorted(outcomes(campaign)) == list(range(81))
    assert set(outcomes(campaign).values()) <= {"solved", "capped", "horizon"}


def test_a_function_may_name_its_own_runs(campaign):
    for seeds, new in (3, [0, 1, 2]), (5, [3, 4]):
        assert list(run_campaign(campaign, lambda c, s: one_run(c, s, f"s{s}"), seeds)) == new


@pytest.mark.slow
def test_a_precision_that_cannot_come_is_an_error():
    with pytest.raises(StopgenError, match="stop short of the horizon"):
        run_campaign(Campaign(horizon=200, frozen_cap=30), one_run, until_success_rate_within=0.1)
    with pytest.raises(StopgenError, match="no spread"):
        run_campaign(
            Campaign(horizon=9), lambda c, _: c.start_run().report(3, True), until_mu_within=0.1
        )


def returning_a_lambda(campaign, seed):
    one_run(campaign, seed)
    return lambda: seed


def test_a_result_that_cannot_leave_its_worker_is_explained(campaign):
    with pytest.raises(StopgenError, match="run is recorded, but what its function returned"):
        run_campaign(campaign, returning_a_lambda, 2, workers=2)


def test_two_seeds_cannot_be_one_run(campaign):
    with pytest.raises(StopgenError, match="seeds 0 and 1 both came to run 'same'"):
        run_campaign(campaign, lambda c, s: one_run(c, s, "same"), until_successes=5)


def test_another_campaigns_finished_run_is_no_reason_to_skip_a_seed(campaign):
    baseline = Campaign(horizon=200)
    one_run(baseline, 0, run_id=0)
    with pytest.raises(RunFinishedError):
        run_campaign(campaign, lambda c, s: (one_run(baseline, s, s), one_run(c, s)), 1)


def test_ctrl_c_between_two_parts_of_a_run_leaves_it_unfinished(campaign):
    def first_part(campaign, seed):
        campaign.start_run(budget=10).report(10)
        raise KeyboardInterrupt  # while saving the checkpoint

    with pytest.raises(KeyboardInterrupt):
        run_campaign(campaign, first_part, 1)
    assert (outcomes(campaign), campaign.summary().unfinished_seeds) == ({0: "budget"}, 1)
    assert list(run_campaign(campaign, one_run, 1)) == [0]
    assert outcomes(campaign) != {0: "budget"}


def test_the_first_call_leaves_the_random_state_and_printed_text_alone():
    code = """
import random, numpy, stopgen
def run(campaign, seed):
    print("saving to [/ckpt] :smile:", end="", flush=True)
    campaign.start_run().report(5)
states = lambda: (random.getstate(), numpy.random.get_state()[1].tolist())
before, campaign = states(), stopgen.Campaign(horizon=5)
stopgen.run_campaign(campaign, run, 1)
campaign.summary()
assert states() == before
"""
    screen, terminal = os.openpty()
    with os.fdopen(screen, "rb", buffering=0) as shown, os.fdopen(terminal, "wb") as output:
        environment = os.environ | {"TERM": "xterm"}
        subprocess.run(
            [sys.executable, "-c", code], stdout=output, stderr=output, env=environment, check=True
        )
        assert b"saving to [/ckpt] :smile:" in shown.read(4096)


def ending_at_its_budget(campaign, seed):
    campaign.start_run(budget=50).report(50)


def breaking_off(campaign, seed):
    campaign.start_run().finish("crashed")


@pytest.mark.parametrize(
    ("earlier_runs", "function", "limit", "message"),
    [
        (0, ending_at_its_budget, {"max_evaluations": 10**6}, "needs runs that pass evaluations="),
        (0, ending_at_its_budget, {"until_success_rate_within": 0.05}, "short of the horizon"),
        pytest.param(
            5,
            ending_at_its_budget,
            {"until_success_rate_within": 0.05},
            "short of the horizon",
            marks=pytest.mark.slow,
        ),
        (5, ending_at_its_budget, {"max_evaluations": 10**6}, "added nothing"),
        pytest.param(
            0,
            breaking_off,
            {"until_success_rate_within": 0.05},
            "short of the horizon",
            marks=pytest.mark.slow,
        ),
        (0, breaking_off, {"max_seconds": 10**6}, "added nothing"),
    ],
)
def test_a_limit_that_runs_never_move_towards_is_refused(earlier_runs, function, limit, message):
    campaign = Campaign(horizon=200, seed=0, on_change="keep")
    run_campaign(campaign, one_run, earlier_runs, progress=False)
    with pytest.raises(StopgenError, match=message):
        run_campaign(campaign, function, 600, progress=False, **limit)


def test_skipping_finished_seeds_does_not_read_the_store_for_each(campaign, monkeypatch):
    run_campaign(campaign, one_run, 200, progress=False)
    store, reads = type(campaign._coordinator._journal.connection.store), []
    read_new = store.read_new
    monkeypatch.setattr(store, "read_new", lambda self: reads.append(1) or read_new(self))
    for limit in None, 10**6:
        reads.clear()
        assert run_campaign(campaign, one_run, 200, until_successes=limit, progress=False) == {}
        assert 0 < len(reads) < 10


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_the_bar_shows_on_a_console_without_unicode(monkeypatch, encoding):
    console = io.TextIOWrapper(io.BytesIO(), encoding, errors="strict")
    monkeypatch.setattr(sys, "stderr", console)
    run_campaign(Campaign(horizon=200), one_run, 5)
    console.seek(0)
    assert "5/5" in console.read()


def test_the_bar_and_the_limits_follow_the_unit(capsys):
    def timed(campaign, seed):
        campaign.start_run().report(7, solved=True, seconds=0.25, evaluations=80)

    campaign = Campaign(horizon=2.5, unit="seconds", frozen_cap=1.5)
    assert len(run_campaign(campaign, timed, max_seconds=1)) == 4
    assert "cap 1.5 s" in capsys.readouterr().err
    assert len(run_campaign(campaign, timed, max_evaluations=800)) == 6
    # A cap frozen at the horizon cuts no run short, in any unit.
    whole = Campaign(horizon=2.5, unit="seconds", frozen_cap=2.5)
    assert len(run_campaign(whole, timed, 510, until_success_rate_within=1e-4)) == 510
    assert "no cap" in capsys.readouterr().err
