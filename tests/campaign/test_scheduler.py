"""The scheduler, under schedules that are written out step by step."""

import time
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial

import pytest

from shell_programs import wait_until
from stopgen import Campaign
from stopgen._running.scheduler import Cancel, Done, Scheduler, Start, Wait
from stopgen._running.task import LiveSetUp

LONG = 120


class Script:
    """Gives a generator's answers in turn, and notes what it is told."""

    def __init__(self, answers):
        self._answers, self.can_start, self.heard = answers(self), None, {}

    def next(self, can_start):
        self.can_start = can_start
        return next(self._answers)

    def hear(self, start, error):
        self.heard[start.seed] = error and type(error)


def gated(folder, campaign, seed):
    """Seed 0 ends at once and seed 1 fails. The others go on until a file has their name."""
    with campaign.start_run() as run:
        (folder / f"began {seed}").touch()
        wait_until(lambda: seed < 2 or (folder / str(seed)).exists())
        if seed == 1:
            raise OSError("boom")
        run.report(1, solved=True)
    return seed


@pytest.fixture
def set_up(tmp_path):
    return LiveSetUp(Campaign(tmp_path / "runs.db", horizon=9), partial(gated, tmp_path))


def follow(answers, set_up, where):
    """Returns what the schedule heard. Two seeds may be in flight, but there is one thread."""
    script, workers = Script(answers), 1 if where == "this thread" else 2
    with ThreadPoolExecutor(1) if where == "threads" else nullcontext() as executor:
        Scheduler(set_up.campaign, workers, executor, "raise").run(script, progress=False)
    return script.heard


def outcomes(set_up):
    return {int(record.id): record.outcome for record in set_up.campaign.records()}


everywhere = pytest.mark.parametrize("where", ["this thread", "threads", "processes"])


@everywhere
def test_a_result_or_a_deadline_ends_a_wait(set_up, where):
    def answers(script):
        yield Start(set_up, 0)
        yield Wait(deadline := time.monotonic() + LONG)
        assert script.heard == {0: None} and time.monotonic() < deadline
        spent = time.thread_time()
        yield Wait(deadline := time.monotonic() + 0.05)
        assert time.monotonic() >= deadline and time.thread_time() - spent < 0.01
        yield Done()

    follow(answers, set_up, where)
    assert set_up.results == {0: 0}


@pytest.mark.parametrize("where", ["threads", "processes"])
def test_a_deadline_is_kept_while_all_workers_are_busy(set_up, where, tmp_path):
    def answers(script):
        yield from (Start(set_up, 2), Start(set_up, 3), Wait(time.monotonic() + 0.02))
        assert not script.can_start and not script.heard
        for seed in "23":
            (tmp_path / seed).touch()
        yield Done()

    assert follow(answers, set_up, where) == {2: None, 3: None}


@everywhere
def test_a_failure_is_heard_and_then_raised(set_up, where):
    heard = {}

    def answers(script):
        script.heard = heard
        yield from (Start(set_up, 1), Wait())

    with pytest.raises(OSError, match="boom"):
        follow(answers, set_up, where)
    assert heard == {1: OSError}


@everywhere
def test_a_seed_that_has_finished_is_kept_though_cancelled(set_up, where):
    def answers(_):
        yield (start := Start(set_up, 0))
        wait_until(lambda: outcomes(set_up) == {0: "solved"})
        yield from (Cancel([start]), Done())

    follow(answers, set_up, where)
    assert outcomes(set_up) == {0: "solved"}
    assert set_up.results == {0: 0} or where == "processes"  # it may not have returned yet


def test_threads_withdraw_a_seed_that_waits_and_finish_one_that_has_begun(set_up, tmp_path):
    def answers(script):
        yield from (starts := [Start(set_up, 2), Start(set_up, 3)])
        wait_until((tmp_path / "began 2").exists)
        yield from (Cancel(starts), Wait())
        assert script.heard == {3: CancelledError} and script.can_start
        (tmp_path / "2").touch()
        yield Done()

    assert follow(answers, set_up, "threads") == {2: None, 3: CancelledError}
    assert outcomes(set_up) == {2: "solved"}


def test_processes_interrupt_only_the_run_that_is_cancelled_and_go_on(set_up, tmp_path):
    def answers(script):
        yield from (Start(set_up, 2), Start(set_up, 3))
        wait_until(lambda: len(list(tmp_path.glob("began *"))) == 2)
        yield from (Cancel([Start(set_up, 3)]), Wait())
        assert outcomes(set_up) == {2: "running", 3: "interrupted"}
        yield from (Start(set_up, 0), Wait())
        (tmp_path / "2").touch()
        yield Done()

    assert follow(answers, set_up, "processes") == {0: None, 2: None, 3: CancelledError}
    assert outcomes(set_up) == {0: "solved", 2: "solved", 3: "interrupted"}


def test_an_error_in_the_schedule_cancels_the_runs_in_flight(set_up, tmp_path):
    def answers(_):
        yield Start(set_up, 2)
        wait_until((tmp_path / "began 2").exists)
        raise ValueError("no way on")

    with pytest.raises(ValueError, match="no way on"):
        follow(answers, set_up, "processes")
    assert outcomes(set_up) == {2: "interrupted"}


@everywhere
def test_a_wait_that_nothing_could_end_is_an_error(set_up, where):
    with pytest.raises(RuntimeError, match=r"Wait.* 0 runs in flight"):
        follow(lambda _: iter([Wait()]), set_up, where)


def test_no_more_start_than_there_are_workers(set_up):
    with pytest.raises(RuntimeError, match=r"Start.* 1 run in flight"):
        follow(lambda _: iter([Start(set_up, 0), Start(set_up, 1)]), set_up, "this thread")
