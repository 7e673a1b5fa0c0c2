"""Runs that a store could not take count everywhere, and are never repeated."""

import shutil
import subprocess
import sys

import pytest

import workloads
from stopgen import Campaign, StopgenWarning, StoreError, read_runs, report, run_campaign
from stopgen._campaign.campaign import coordinator_of
from stopgen._persistence.journal import Follower
from stopgen._stores import open_store
from stopgen._summary.summarise import summarise
from store_marks import quick_in_one_store

pytestmark = pytest.mark.filterwarnings("ignore::stopgen.StopgenWarning")


@pytest.fixture
def full(store, monkeypatch):
    """Call it to make the store refuse writes, and with False to mend it."""
    kind = type(open_store(store, ""))
    append = kind.append

    def refuse(*_, **__):
        raise StoreError("the disk is full")

    return lambda is_full=True: monkeypatch.setattr(kind, "append", refuse if is_full else append)


def job(store, seeds, horizon=200, **settings):
    """The seeds that a job ran."""
    campaign = Campaign(store, horizon=horizon, seed=1, **settings)
    ran = list(run_campaign(campaign, workloads.one_run, range(seeds), progress=False))
    campaign.close()
    coordinator_of(campaign)._journal.connection.store.read_only = True  # as if its process ended
    return ran


def waiting(folder):
    return list(folder.rglob("*.jsonl"))


def test_readers_count_rescued_runs_and_say_so(store, full, private_state_folder):
    job(store, 5)
    full()
    job(store, 25)
    full(False)
    result, follower = report(store), Follower(store, "default")
    summary = summarise(follower.snapshot())
    assert result.runs == summary.runs == 25
    for warnings in result.warnings, summary.warnings, read_runs(store).warnings:
        assert sum("include 20 runs that the store could not take" in w for w in warnings) == 1
    assert [run.id for run in read_runs(store)] == [*map(str, range(25))]

    assert job(store, 25) == []
    assert waiting(private_state_folder) == []
    assert follower.snapshot().rescued is None
    assert [run.id for run in read_runs(store)] == [*map(str, range(25))]


@quick_in_one_store
def test_a_command_leaves_the_rescue_files_alone(store, full, private_state_folder):
    job(store, 2)
    full()
    job(store, 4)
    files = waiting(private_state_folder)
    script = "import sys; from stopgen._persistence.journal import Follower as F; "
    script += "kept = F(sys.argv[1], 'default'); print(kept.snapshot().rescued)"
    shown = subprocess.run([sys.executable, "-c", script, store], capture_output=True, text=True)
    assert "include 2 runs" in shown.stdout
    assert waiting(private_state_folder) == files


@quick_in_one_store
def test_no_seed_is_repeated_while_the_store_stays_full(store, full):
    job(store, 3)
    full()
    assert job(store, 6) == [3, 4, 5]
    assert job(store, 8) == [6, 7]
    assert any("include 5 runs" in w for w in Campaign(store, horizon=200).summary().warnings)


def under_another_name(store, folder):
    if store.startswith("postgresql"):
        return store.replace("postgresql", "postgres")
    if store.endswith(".db"):
        return shutil.copy(store, f"{folder}/moved.db")
    return shutil.copytree(store, f"{folder}/moved")


def test_the_founders_rescued_runs_follow_the_store_too(store, full, tmp_path):
    founder = Campaign(store, horizon=200, config={"size": 7})
    run = founder.start_run()
    full()
    run.report(7, solved=True)
    founder.close()
    coordinator_of(founder)._journal.connection.store.read_only = True
    full(False)
    assert [run.outcome for run in read_runs(under_another_name(store, tmp_path))] == ["solved"]


def test_rescued_runs_are_found_under_another_name_for_the_store(store, full, tmp_path):
    job(store, 2)
    full()
    job(store, 5)
    full(False)
    other = under_another_name(store, tmp_path)
    assert "include 3 runs" in read_runs(other).warnings[0]
    assert job(other, 6) == [5]
    assert (len(read_runs(other)), read_runs(other).warnings) == (6, ())
    assert len(read_runs(store)) >= 5  # the copy took nothing away
    assert job(store, 2, name="another campaign") == [0, 1]


@quick_in_one_store
def test_rescued_runs_come_with_the_settings_that_they_had(store, full):
    job(store, 2, horizon=50)
    full()
    job(store, 6, horizon=200)
    assert read_runs(store).horizon == 200


def test_a_campaign_that_never_reached_its_store_loses_nothing(store, full, private_state_folder):
    full()
    assert job(store, 3, config={"population": 50}) == [0, 1, 2]
    full(False)
    with pytest.warns(StopgenWarning, match="never reached"):
        assert job(store, 4) == [3]
    assert waiting(private_state_folder) == []
    assert len(read_runs(store)) == 4
    assert Follower(store, "default").snapshot().set_up == {"config": {"population": 50}}


@quick_in_one_store
def test_closing_clears_away_the_files_of_runs_that_got_through(store, full, private_state_folder):
    campaign = Campaign(store, horizon=200)
    full()
    workloads.many_runs(campaign, range(2))
    full(False)
    campaign.close()
    assert waiting(private_state_folder) == []
    assert (len(read_runs(store)), read_runs(store).warnings) == (2, ())


@quick_in_one_store
def test_ctrl_c_while_rescue_files_are_read_deletes_none(store, full, monkeypatch):
    campaign = Campaign(store, horizon=200)
    full()
    job(store, 3)
    full(False)

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("stopgen._persistence.connection.Connection.send", interrupt)
        with pytest.raises(KeyboardInterrupt):
            campaign.summary()
    campaign.close()
    assert len(read_runs(store)) == 3
