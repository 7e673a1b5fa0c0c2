"""A seed is done when its function has returned, and counts once however often it is run."""

import logging
import multiprocessing
import os
import random
import signal
import threading
import time
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import permutations

import pytest

from shell_programs import wait_until
from stopgen import (
    Campaign,
    Program,
    Stagnation,
    StopgenWarning,
    StoreError,
    Study,
    Tracker,
    run_campaign,
)
from stopgen._campaign.campaign import coordinator_of
from stopgen._persistence import calls
from stopgen._persistence.entries import CallEntry, RunEntry, decode, encode, format_of
from stopgen._persistence.ledger import Ledger
from stopgen._stores.sqlite import SQLiteStore

run_quietly = partial(run_campaign, progress=False)


def evolve(campaign, seed, then=None, prefix=None, budget=None, tick=0.125):
    rng, error, has_target = random.Random(seed), 1.0, campaign.criterion.goal != "best"
    run_id = prefix and f"{prefix}{seed}"
    tracker = Tracker(campaign, target=0.1 if has_target else None, run_id=run_id)
    with tracker.start("min", budget=budget) as run:
        for generation in range(1000):
            error *= 0.5 if rng.random() < 0.25 else 1
            if tracker.report(generation, [error] * 3, seconds=tick * (generation + 1)):
                break
    if then is not None:
        then(seed)
    run.log(test_error=error + generation)
    return generation


def fail(seed):
    raise OSError("cannot save the model")


def die_at_1(seed):
    if seed == 1:
        os.kill(os.getpid(), signal.SIGKILL)


def fail_after_each_run(campaign, seeds, **options):
    with pytest.warns(StopgenWarning, match="cannot save"):
        run_quietly(campaign, partial(evolve, then=fail, **options), seeds, on_error="continue")


def without_metrics(campaign):
    return [replace(record, metrics={}) for record in campaign.records()]


@pytest.mark.parametrize(
    ("settings", "options"),
    [
        ({}, {}),
        ({}, {"prefix": "own-"}),
        ({}, {"budget": 12}),
        ({}, {"budget": 12, "prefix": "own-"}),
        ({"frozen_cap": 12}, {}),
        ({"rule": Stagnation(3)}, {}),
        ({"rule": Stagnation(3), "observe": True}, {}),
        ({"rule": Stagnation(3), "stop_at_success": False}, {}),
        ({"goal": "best"}, {}),
        ({"unit": "evaluations", "horizon": 50, "frozen_cap": 40}, {}),
        ({"unit": "seconds", "horizon": 2, "frozen_cap": 1.6}, {}),
        ({"unit": "seconds", "horizon": 1.8, "stop_at_success": False}, {}),
    ],
)
@pytest.mark.parametrize("is_stored", [False, True])
def test_a_seed_that_raised_is_run_again_and_counts_once(settings, options, is_stored, tmp_path):
    settings = {"horizon": 20, "seed": 0, "direction": "min", **settings}
    whole = Campaign(**settings)
    expected = run_quietly(whole, partial(evolve, **options), 8)
    campaign = Campaign(tmp_path / "runs.db" if is_stored else None, **settings, on_change="keep")
    fail_after_each_run(campaign, 8, **options)
    first, before, ended = without_metrics(campaign), campaign.summary(), []
    assert "8 seeds not done" in " ".join(str(before).split())

    campaign = (
        Campaign(tmp_path / "runs.db", **settings, on_change="keep") if is_stored else campaign
    )
    campaign.on_run_end(ended.append)
    assert run_quietly(campaign, partial(evolve, tick=0.3, **options), 8) == expected
    assert [r.metrics for r in campaign.records()] == [r.metrics for r in whole.records()]
    assert without_metrics(campaign) == first and not ended
    after = campaign.summary()
    assert (after.unfinished_seeds, after.generations) == (0, before.generations)
    assert (after.success_rate, after.live_cap) == (before.success_rate, before.live_cap)
    if len(options) < 2:  # a run of its own name and budget may have a further stage
        assert run_quietly(campaign, partial(evolve, **options), 8) == {}


def test_a_seed_that_was_killed_is_run_again_in_other_processes(tmp_path):
    campaign = Campaign(tmp_path / "runs", horizon=20, on_change="keep")
    with pytest.raises(BrokenExecutor):
        run_quietly(campaign, partial(evolve, then=die_at_1), 2, workers=2)
    first = campaign.record(1)
    assert 1 in run_quietly(campaign, evolve, 2, workers=2)
    assert all("test_error" in record.metrics for record in campaign.records())
    assert replace(campaign.record(1), metrics={}) == first


def test_a_program_is_run_again_and_stopped_where_it_was():
    def then_fail(campaign, seed):
        program(campaign, seed)
        fail(seed)

    command = ["sh", "-c", "for g in 0 1 2 3 4 5 6 7 8 9; do echo $g 5; done # {seed}"]
    program = Program(command, pattern=r"(?P<generation>\d) (?P<best>\d)", target=0)
    campaign = Campaign(horizon=9, direction="min", rule=Stagnation(3), seed=0)
    with pytest.warns(StopgenWarning, match="cannot save"):
        run_quietly(campaign, then_fail, 4, on_error="continue")
    first, again = campaign.records(), run_quietly(campaign, program, 4).values()
    assert campaign.records() == first and "stopped" in [record.outcome for record in first]
    assert [record.generation for record in again] == [record.generation for record in first]


def test_stages_are_gone_through_again_and_only_a_new_one_counts():
    def in_stages(campaign, seed, stages, then=None):
        for first, last in stages:
            run = campaign.start_run(budget=last)
            assert any(run.report(generation) for generation in range(first, last + 1))
        run.log(stages=len(stages)) if then is None else then(seed)

    campaign, stages = Campaign(horizon=9), [(0, 3), (4, 6), (7, 9)]
    with pytest.raises(OSError, match="cannot save"):
        run_quietly(campaign, partial(in_stages, stages=stages[:2], then=fail), 1)
    with pytest.raises(OSError, match="cannot save"):
        run_quietly(campaign, partial(in_stages, stages=stages, then=fail), 1)
    run_quietly(campaign, partial(in_stages, stages=stages), 1)
    record = campaign.record(0)
    assert (record.outcome, record.abandoned, record.metrics) == ("horizon", None, {"stages": 3})


def test_the_metrics_of_another_path_do_not_stand_beside_the_first_outcome():
    campaign = Campaign(horizon=20, on_change="keep")
    fail_after_each_run(campaign, 1)
    first = campaign.records()
    with pytest.warns(StopgenWarning, match="seed 0 was run again.* another path"):
        run_quietly(campaign, lambda campaign, _: evolve(campaign, 1), 1)
    assert campaign.records() == first and run_quietly(campaign, evolve, 1) == {}


@pytest.mark.parametrize("prefix", [None, "own-"])
def test_a_limit_that_is_reached_leaves_no_counted_seed_undone(prefix):
    campaign = Campaign(horizon=20)
    fail_after_each_run(campaign, 3, prefix=prefix)
    function = partial(evolve, prefix=prefix)
    assert list(run_quietly(campaign, function, [1, 7], max_evaluations=1)) == [1]
    assert list(run_quietly(campaign, function, max_evaluations=1)) == [0, 2]


def test_an_old_run_keeps_its_curve(tmp_path, monkeypatch):
    monkeypatch.setattr("stopgen._persistence.run_table._LATEST", 2)
    campaign = Campaign(tmp_path / "runs.db", horizon=20)
    fail_after_each_run(campaign, 5)
    run_quietly(campaign, evolve, 5)
    assert all(r.curve and r.metrics for r in Campaign(tmp_path / "runs.db", horizon=20).records())


@pytest.mark.filterwarnings("ignore::stopgen.StopgenWarning")
def test_rescue_files_tell_which_functions_returned(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise StoreError("the disk is full")

    campaign = Campaign(tmp_path / "runs.db", horizon=20)
    monkeypatch.setattr(SQLiteStore, "append", refuse)
    fail_after_each_run(campaign, [0])
    run_quietly(campaign, evolve, [1])
    assert list(run_quietly(Campaign(tmp_path / "runs.db", horizon=20), evolve, [0, 1])) == [0]
    monkeypatch.undo()
    campaign.close()


def test_every_call_says_what_it_ran_and_skipped(capsys, caplog):
    campaign = Campaign(horizon=20, on_change="keep")
    run_campaign(campaign, evolve, 2)
    assert capsys.readouterr().err.endswith("Ran 2 seeds and skipped 0 already done.\n")
    with pytest.raises(OSError, match="cannot save"):
        run_campaign(campaign, partial(evolve, then=fail), 3)
    shown = capsys.readouterr().err
    assert "2/3" in shown and "Ran 1 seed, of which 1 failed, and skipped 2" in shown

    study = Study(None, {"prefix": ["a", "b"]}, horizon=20)
    study.run(evolve, 1, progress=False)
    with caplog.at_level(logging.INFO, "stopgen"):
        study.run(evolve, 3, progress=False)
        assert caplog.messages[-1] == "Ran 4 seeds and skipped 2 already done."
        run_quietly(campaign, evolve, max_evaluations=1)
        assert caplog.messages[-1] == "Ran 1 seed and skipped 2 already done."
    assert not capsys.readouterr().err


@pytest.mark.parametrize("prefix", [None, "own-"])
@pytest.mark.parametrize("other_fails", [False, True])
def test_a_copy_waits_for_a_seed_in_other_hands(prefix, other_fails, tmp_path):
    one, other = (Campaign(tmp_path / "runs.db", horizon=20) for _ in range(2))
    has_run, may_return = threading.Event(), threading.Event()

    def linger(seed):
        has_run.set()
        assert may_return.wait(60)
        if other_fails:
            fail(seed)

    with ThreadPoolExecutor(1) as thread:
        thread.submit(run_quietly, other, partial(evolve, then=linger, prefix=prefix), [0])
        assert has_run.wait(60)
        ran = run_quietly(one, partial(evolve, then=lambda _: may_return.set(), prefix=prefix), 2)
    assert list(ran) == [0, 1][not other_fails :]
    assert [len(record.metrics) for record in one.records()] == [1, 1]


def hang(campaign, seed):
    campaign.start_run()
    time.sleep(60)


def test_a_copy_comes_back_to_a_seed_whose_worker_dies(tmp_path):
    campaign, order = Campaign(tmp_path / "runs.db", horizon=20), []
    other = multiprocessing.Process(target=run_quietly, args=(campaign, hang, [0]))
    other.start()
    wait_until(lambda: campaign.record(0))
    run_quietly(campaign, partial(evolve, then=lambda seed: (order.append(seed), other.kill())), 2)
    other.join()
    assert order == [1, 0]


def test_a_worker_elsewhere_has_its_seed_until_it_is_lost(monkeypatch):
    campaign = Campaign(horizon=20, lost_after=0.3)
    with monkeypatch.context() as patch:
        patch.setattr("stopgen._campaign.starter.this_worker", lambda: "elsewhere/0/1")
        coordinator_of(campaign)._begin("0", None, calls.new_call(0))
    began = campaign.record(0).started
    assert list(run_quietly(campaign, evolve, 1)) == [0]
    assert campaign.record(0).updated >= began + 0.3


@pytest.mark.parametrize("budget", [None, 10])
@pytest.mark.parametrize("is_one_object", [False, True])
def test_the_attempt_that_started_first_counts(budget, is_one_object, tmp_path):
    one, other = (Campaign(tmp_path / "runs.db", horizon=20) for _ in range(2))
    first = one.start_run("a", budget=budget)
    (one if is_one_object else other).start_run("a", budget=budget).report(3, solved=True)
    assert one.record("a").solved  # in case the first never ends
    first.report(budget or 20)
    for campaign in one, other, Campaign(tmp_path / "runs.db", horizon=20):
        assert campaign.record("a") == first.record and campaign.summary().successes == 0
    if budget:
        other.start_run("a").report(15, solved=True)
        assert one.record("a").generation == 15


def test_an_attempt_that_its_own_caller_dropped_does_not_count():
    campaign = Campaign(horizon=20)
    with campaign.start_run("a") as dropped:
        dropped.report(1)
        campaign.start_run("a").report(3, solved=True)
    assert campaign.record("a").solved


@pytest.mark.parametrize("returned", ["0:a", "0:b"])
def test_only_the_return_of_the_attempt_that_counts_clears_it_in_any_order(returned):
    run = Campaign(horizon=20).start_run("0")
    started = run.record
    run.report(20)
    solved = replace(run.record, outcome="solved", updated=started.updated)
    entries = [
        RunEntry(started, 0, "x", attempt=1.0, call="0:a"),
        RunEntry(run.record, 1, "x", attempt=1.0, call="0:a"),
        RunEntry(solved, 2, "x", attempt=2.0, call="0:b"),
        CallEntry(returned, "0", "returned", 3.0),
        CallEntry(returned, "0", "again", 4.0, "elsewhere/0/1"),
    ]
    assert set(map(format_of, entries)) == {3}
    for log in permutations(map(encode, entries)):
        ledger = Ledger(packs=True)
        ledger.apply(map(decode, log + log[:2]))
        assert ledger.runs["0"].record.outcome == "horizon"
        assert ledger.is_done("0") == ledger.rebuilt().is_done("0") == (returned == "0:a")
