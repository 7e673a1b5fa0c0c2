"""What befalls one worker never holds up the others, and a worker's cost stays flat."""

import multiprocessing
import os
import signal
import threading
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from functools import partial

import pytest

from shell_programs import wait_until
from stopgen import Campaign, StopgenError, StopgenWarning, Study, run_campaign


class DivergedError(Exception):
    def __init__(self, generation, value):
        super().__init__(f"diverged at {generation}: {value}")
        self.generation, self.lock = generation, threading.Lock() if value else None


@pytest.fixture
def campaign(tmp_path):
    return Campaign(tmp_path / "runs.db", horizon=9)


def diverging(value, campaign, seed):
    with campaign.start_run() as run:
        if seed == 0:
            raise DivergedError(2, value)
        run.report(seed, solved=True)


@pytest.mark.parametrize("value", [0, 1])
@pytest.mark.parametrize("pool", [nullcontext, partial(ProcessPoolExecutor, 2)])
def test_an_error_that_pickle_cannot_rebuild_arrives_as_itself(campaign, pool, value):
    with pool() as executor, pytest.raises(DivergedError, match="diverged at 2") as caught:
        run_campaign(campaign, partial(diverging, value), 2, workers=2, executor=executor)
    assert caught.value.generation == 2 and "in diverging" in str(caught.value.__cause__)
    assert campaign.record(1).solved


class Unreadable:  # not an exception, as importing Dask teaches pickle to rebuild those
    def __reduce__(self):
        return int, ("no number",)


def returning_it(campaign, seed):
    campaign.start_run().report(seed, solved=True)
    return Unreadable() if seed == 0 else seed


def test_a_result_that_pickle_cannot_rebuild_fails_only_its_seed(campaign):
    with pytest.raises(StopgenError, match="what its function returned"):
        run_campaign(campaign, returning_it, 2, workers=2)
    assert campaign.record(1).solved


def ill_fated(folder, campaign, seed):
    """Seed 0 is suspended until the last seed wakes it, and seed 1 is killed meanwhile."""
    pid = folder / "pid"
    with campaign.start_run() as run:
        if seed == 0:
            pid.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGSTOP)
            (folder / "awake").touch()
        wait_until(lambda: pid.exists() and pid.read_text())
        if seed == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        if seed == 4:
            wake = partial(os.kill, int(pid.read_text()), signal.SIGCONT)
            wait_until(lambda: (folder / "awake").exists() or wake())
        run.report(seed, solved=True)
        if seed == 0:  # so that it is still there to be woken
            wait_until(lambda: campaign.record(4).solved)


def test_with_one_worker_suspended_and_another_killed_the_campaign_goes_on(campaign, tmp_path):
    function = partial(ill_fated, tmp_path)
    with pytest.warns(StopgenWarning, match="seed 1 failed.*terminated abruptly"):
        results = run_campaign(campaign, function, 5, workers=2, on_error="continue")
    assert list(results) == [0, 2, 3, 4]


def counting_uses(campaign, seed, level):
    campaign.start_run().report(seed, solved=True)
    campaign.uses = getattr(campaign, "uses", 0) + 1
    return campaign.uses


@pytest.mark.slow
def test_a_spawned_worker_keeps_all_the_set_ups_of_a_study(tmp_path):
    study = Study(tmp_path / "study", {"level": range(20)}, horizon=9)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        results = study.run(counting_uses, 2, executor=pool, workers=1, progress=False)
    assert list(results.values()) == [{0: 1, 1: 2}] * 20
