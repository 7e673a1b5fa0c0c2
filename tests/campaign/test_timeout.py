"""`timeout=` ends a call by the clock, wherever its runs are made."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from types import SimpleNamespace

import pytest

from stopgen import Campaign, Study, run_campaign
from stopgen._running import task

HORIZON = 1_000_000


def endless(campaign, seed, solved_at=None, pause=0.005, **_):
    with campaign.start_run() as run:
        for generation in range(HORIZON):
            if run.report(generation, generation == solved_at, best=seed - generation):
                return generation
            time.sleep(pause)


def outcomes(campaign):
    return {int(record.id): record.outcome for record in campaign.records()}


@pytest.mark.parametrize(
    "where", ["this thread", "processes", "threads", pytest.param("dask", marks=pytest.mark.slow)]
)
def test_runs_in_flight_end_and_return_and_no_other_starts(where, tmp_path):
    campaign = Campaign(tmp_path / "runs.db", horizon=HORIZON, direction="min")
    options, function = {"timeout": 0.3}, endless
    with ExitStack() as stack:
        if where == "processes":
            options = {"workers": 2, "timeout": 1.5}
        elif where == "threads":  # the second seed waits in a queue
            options |= {"workers": 2, "executor": stack.enter_context(ThreadPoolExecutor(1))}
        elif where == "dask":  # and here the first is still at work when that one is withdrawn
            from distributed import Client

            cluster = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
            cluster |= {"host": "127.0.0.1", "protocol": "tcp", "local_directory": tmp_path}
            client = stack.enter_context(Client(processes=False, **cluster))
            options = {"workers": 2, "executor": client.get_executor(), "timeout": 2}
            function = partial(endless, pause=4)
        results = run_campaign(campaign, function, **options)
    records = campaign.records()
    assert 0 < len(records) <= 1 + (where == "processes")
    assert results == {int(record.id): record.generation for record in records}
    assert all(r.outcome == "interrupted" and r.best == int(r.id) - r.generation for r in records)


def test_a_deadline_between_runs_cuts_none_short(capsys):
    run_campaign(Campaign(horizon=HORIZON), endless, timeout=1e-9)
    assert "The time was up." in capsys.readouterr().err


def test_a_run_that_was_cut_short_is_made_again_and_counts_once(capsys):
    campaign = Campaign(horizon=HORIZON, direction="min", on_change="keep")
    run_campaign(campaign, endless, 3, timeout=0.1)
    assert "The time was up, which cut 1 run short." in capsys.readouterr().err
    assert campaign.summary().successes == 0 and campaign.summary().success_rate is None
    assert run_campaign(campaign, partial(endless, solved_at=0), 3) == {0: 0, 1: 0, 2: 0}
    assert outcomes(campaign) == dict.fromkeys(range(3), "solved")


def test_a_search_keeps_its_best_in_a_later_call(tmp_path):
    search = partial(Campaign, tmp_path / "s.db", horizon=HORIZON, goal="restart", direction="min")
    first = run_campaign(search(), endless, timeout=0.2)
    assert min(run_campaign(search(), endless, timeout=0.1)) == 1
    assert search().record(0).best == -first[0]


def test_a_study_makes_the_run_again_even_of_restarts():
    study = Study(None, {"size": [1]}, horizon=HORIZON, goal="restart", direction="min")
    assert [list(study.run(endless, 2, timeout=0.1)[1,]) for _ in "ab"] == [[0], [0]]


def test_a_function_cannot_start_its_run_anew_after_the_deadline():
    def stubborn(campaign, seed):
        while True:
            endless(campaign, seed)

    campaign = Campaign(horizon=HORIZON, direction="min")
    assert run_campaign(campaign, stubborn, timeout=0.1) == {0: None}
    assert campaign.record(0).generation > 0


def test_seeds_are_withdrawn_from_a_queue_that_never_moves():
    campaign, gate = Campaign(horizon=HORIZON), threading.Event()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(gate.wait, 60)
        assert run_campaign(campaign, endless, executor=pool, workers=2, timeout=0.01) == {}
        gate.set()
    assert not campaign.records()


@pytest.mark.parametrize("ahead", [-3600, 3600])
def test_a_worker_whose_clock_is_wrong_gets_the_time_all_the_same(ahead, monkeypatch):
    clock = SimpleNamespace(time=lambda: time.time() + ahead, monotonic=time.monotonic)
    monkeypatch.setattr(task, "time", clock)
    campaign, began = Campaign(horizon=HORIZON, direction="min"), time.monotonic()
    run_campaign(campaign, endless, timeout=0.2)
    assert outcomes(campaign) == {0: "interrupted"} and time.monotonic() >= began + 0.2
