"""What every store must do."""

import multiprocessing
import pickle
import time

import numpy as np
import pytest

import workloads
from simulation import lognormal_times, play, play_run
from stopgen import (
    Campaign,
    RunFinishedError,
    SetupMismatchError,
    StopgenWarning,
    StoreError,
    read_runs,
)
from stopgen._stores import open_store
from store_marks import quick_in_one_store

TIMES = lognormal_times(np.random.default_rng(0), 120)


def in_processes(method, function, *argument_lists):
    context = multiprocessing.get_context(method)
    processes = [context.Process(target=function, args=arguments) for arguments in argument_lists]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    return [process.exitcode for process in processes]


def news_of(store):
    return sorted(entry for stream in store.read_new().streams for entry in stream)


def test_readers_get_each_writers_entries_once(store):
    first, second, other = (open_store(store, name) for name in ("a", "a", "b"))
    first.append(["1", "2"], durable=True)
    other.append(["x"], durable=False)
    assert news_of(second) == ["1", "2"]
    first.close()
    first.append(["3"], durable=False)
    second.append(["4"], durable=True)
    assert news_of(second) == ["3", "4"]
    assert news_of(second) == []
    second.rewind()
    assert news_of(second) == ["1", "2", "3", "4"]
    assert open_store(store, "a", read_only=True).campaigns() == ["a", "b"]


def test_reading_creates_nothing(store, tmp_path):
    with pytest.raises(StoreError, match=r"no store at|no stopgen campaign"):
        open_store(store, "a", read_only=True).read_new()
    assert list(tmp_path.iterdir()) == []


def test_a_stored_campaign_acts_like_one_in_memory(store):
    stored = Campaign(store, horizon=200, seed=1)
    assert list(play(stored, TIMES)) == list(play(Campaign(horizon=200, seed=1), TIMES))
    reopened = Campaign(store, horizon=200)
    assert reopened.records() == stored.records()
    assert reopened.summary().live_cap == stored.summary().live_cap


def test_every_field_and_any_text_comes_back(store):
    text = "'); DROP TABLE stopgen_entries; -- ü\n\x1b[0m %s ../"
    with Campaign(store, horizon=9, name=text).start_run(text + "\0", budget=8) as run:
        run.report(4, solved=True, evaluations=2**53, best=float("-inf"), metrics={text: text})
    run.log(size=3, error=0.1)
    assert Campaign(store, horizon=9, name=text).records() == [run.record]
    assert Campaign(store, horizon=9, name=text.upper()).records() == []
    assert text in open_store(store, "").campaigns()


@quick_in_one_store
def test_epsilon_may_change_and_the_horizon_may_grow(store):
    play(Campaign(store, horizon=200), TIMES)
    assert Campaign(store, horizon=200, epsilon=0.01).summary().live_cap.cap == 200
    longer = Campaign(store, horizon=400)
    assert (longer.summary().runs, longer.summary().success_rate) == (120, None)
    assert play_run(longer, 1000).cap == 400
    with pytest.raises(SetupMismatchError, match="went to generation 400"):
        Campaign(store, horizon=200)


@quick_in_one_store
def test_another_set_up_is_refused_by_name(store):
    config = {"population": np.int64(500), "rates": {"crossover": 0.9}, "depths": (2, 6)}
    Campaign(store, horizon=9, config=config).declare_target(">= 89")
    Campaign(store, horizon=9, config=config).declare_target(">= 89")
    with pytest.raises(
        SetupMismatchError, match=r"\['rates'\]\['crossover'\] was 0.9 and is now 0.5"
    ):
        Campaign(store, horizon=99, config={**config, "rates": {"crossover": 0.5}})
    with pytest.raises(SetupMismatchError, match="target was '>= 89' and is now '>= 80'"):
        Campaign(store, horizon=9).declare_target(">= 80")


def test_a_frozen_cap_reaches_other_workers_and_later_ones(store):
    first, second = Campaign(store, horizon=200), Campaign(store, horizon=200)
    first.freeze(40)
    assert second.start_run().cap == Campaign(store, horizon=200).start_run().cap == 40


def test_a_run_finished_twice_counts_once(store):
    first, second = Campaign(store, horizon=200), Campaign(store, horizon=200)
    original, duplicate = first.start_run("a"), second.start_run("a")
    original.report(5, solved=True)
    duplicate.report(200)
    assert first.records() == second.records() == [original.record]
    with pytest.raises(RunFinishedError):
        second.start_run("a")


@quick_in_one_store
def test_a_silent_run_is_lost_and_replaced_when_it_comes_back(store):
    worker, watcher = (Campaign(store, horizon=200, lost_after=0.2) for _ in range(2))
    run = worker.start_run("a")
    time.sleep(0.06)
    run.report(12)
    time.sleep(0.25)
    assert [(r.outcome, r.generation) for r in watcher.records()] == [("lost", 12)]
    assert play(watcher, TIMES[:60]).min() < 200
    run.report(20, solved=True)
    assert (watcher.record("a").solved, watcher.summary().runs) == (True, 61)


@quick_in_one_store
def test_a_killed_workers_run_is_lost_and_resumes_with_its_cap(store):
    campaign = Campaign(store, horizon=200, frozen_cap=30)
    assert in_processes("fork", workloads.report_and_die, (campaign, "a")) == [-9]
    assert [(r.outcome, r.generation) for r in campaign.records()] == [("lost", 7)]
    campaign.unfreeze()
    assert play_run(campaign, 100, "a").record.outcome == "capped"
    assert [(r.generation, r.seconds > 0.5) for r in campaign.records()] == [(30, True)]


@pytest.mark.parametrize("method", ["fork", pytest.param("spawn", marks=pytest.mark.slow)])
def test_a_worker_gets_the_same_campaign(store, method):
    campaign, ended = Campaign(store, horizon=200), []
    campaign.on_run_end(ended.append)
    assert pickle.loads(pickle.dumps(campaign)) is campaign
    assert in_processes(method, workloads.many_runs, (campaign, range(20))) == [0]
    assert len(campaign.records()) == len(ended) == 20


@pytest.mark.slow
def test_eight_processes_record_4000_runs_exactly(store):
    shares = [(store, range(worker, 4000, 8)) for worker in range(8)]
    assert in_processes("fork", workloads.many_runs, *shares) == [0] * 8
    campaign = Campaign(store, horizon=200)
    records, summary = campaign.records(), campaign.summary()
    assert sorted(int(record.id) for record in records) == list(range(4000))
    ends = [min(workloads.first_success(int(record.id)), record.cap) for record in records]
    assert [record.generation for record in records] == ends
    assert (summary.generations, summary.evaluations) == (sum(ends) + 4000, 10 * (sum(ends) + 4000))
    assert summary.successes == sum(workloads.first_success(int(r.id)) <= r.cap for r in records)
    audits, capped = sum(r.audit for r in records), sum(r.cap < 200 for r in records)
    assert capped > 3000
    assert audits / (audits + capped) == pytest.approx(0.1, abs=0.005)  # all share one seed


@pytest.mark.filterwarnings("ignore:.*damaged record")
def test_killed_writers_lose_no_recorded_run(store):
    confirmed = workloads.kill_writers(store, kills=12)
    records = Campaign(store, horizon=200).records()
    assert len(confirmed) > 12
    assert confirmed <= {record.id for record in records if record.outcome != "lost"}


@quick_in_one_store
def test_a_mistyped_horizon_without_a_run_leaves_no_mark(store):
    play(Campaign(store, horizon=200), [5])
    Campaign(store, horizon=2000)
    assert read_runs(store).horizon == 200
    assert Campaign(store, horizon=200).summary().runs == 1
    play(Campaign(store, horizon=300), [5])
    assert read_runs(store).horizon == 300


@quick_in_one_store
def test_a_config_given_late_is_pointed_out(store):
    play(Campaign(store, horizon=200), [5, 6])
    with pytest.warns(StopgenWarning, match="2 runs made without one"):
        Campaign(store, horizon=200, config={"population": 500})


@quick_in_one_store
def test_the_bound_on_the_loss_covers_earlier_accounts(store):
    play(Campaign(store, horizon=200, epsilon=0.3, seed=0), TIMES)
    summary = Campaign(store, horizon=200, epsilon=0.01).summary()
    assert 0.1 < summary.share_forgone < summary.share_forgone_bound


@quick_in_one_store
def test_the_horizon_may_come_down_to_the_runs_budget(store):
    campaign = Campaign(store, horizon=40)
    campaign.start_run(budget=19).report(19)
    assert "lower the horizon to 19" in campaign.summary().warnings[0]
    assert Campaign(store, horizon=19).summary().success_rate == 0


@quick_in_one_store
def test_the_stored_horizon_is_never_below_where_runs_went(store):
    short, long = Campaign(store, horizon=20), Campaign(store, horizon=100)
    for campaign, time_, stored in (long, 5, 100), (short, 5, 20), (long, 60, 100), (short, 5, 100):
        play_run(campaign, time_)
        assert read_runs(store).horizon == stored


@quick_in_one_store
def test_resuming_runs_stores_the_new_settings_too(store):
    Campaign(store, horizon=100).start_run("a", budget=10).report(10)
    play_run(Campaign(store, horizon=30), 25, "a")
    assert read_runs(store).horizon == 30
