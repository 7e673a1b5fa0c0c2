"""Shared file systems, poolers, missing rights, archives and parents that reap nothing."""

import multiprocessing
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from types import SimpleNamespace

import psycopg
import pytest

import workloads
from stopgen import Campaign, RunFinishedError, StopgenWarning, StoreError, read_runs, run_campaign
from stopgen._stores import open_store


def test_every_entry_in_a_folder_is_synced(tmp_path, monkeypatch):
    """NFS shows other machines only what was synced or closed."""
    campaign, synced = Campaign(tmp_path, horizon=200, lost_after=1e-9), []
    (log,) = tmp_path.rglob("*.log")
    monkeypatch.setattr(os, "fsync", lambda file: synced.append(os.fstat(file).st_size))
    run = campaign.start_run("a")
    assert synced[-1] == log.stat().st_size
    for step in lambda: run.report(3), lambda: campaign.start_run("a"):  # progress, and a resume
        before = synced[-1]
        step()
        assert before < synced[-1] == log.stat().st_size


def test_a_size_is_not_taken_from_a_listing(tmp_path, monkeypatch):
    """On Windows it would stay as it was when the writer opened the file."""
    writer, reader = Campaign(tmp_path, horizon=200), Campaign(tmp_path, horizon=200)
    (log,) = tmp_path.rglob("*.log")
    listing, scandir = list(os.scandir(log.parent)), os.scandir
    for file in listing:
        file.stat()  # which it then caches
    monkeypatch.setattr(os, "scandir", lambda at: listing if at == log.parent else scandir(at))
    workloads.many_runs(writer, range(3))
    assert len(reader.records()) == 3


def test_a_loop_over_finished_runs_does_not_poll_many_files_for_each(tmp_path, monkeypatch):
    workloads.many_runs(str(tmp_path), range(60))
    (log,) = tmp_path.rglob("*.log")
    for number, line in enumerate(log.read_bytes().splitlines(keepends=True)):
        log.with_name(f"{number}.log").write_bytes(line)
    log.unlink()
    monkeypatch.setattr("stopgen._stores.folder._REST_FOR_EACH_FILE", 100)
    campaign, listed, listdir = Campaign(tmp_path, horizon=200), [], os.listdir
    monkeypatch.setattr(os, "listdir", lambda at: listed.append(at) or listdir(at))
    for seed in range(60):
        assert campaign.record(seed).outcome != "running"
        with pytest.raises(RunFinishedError):
            campaign.start_run(seed)
    assert log.parent not in listed
    workloads.many_runs(str(tmp_path), [60])
    assert campaign.record(60) is not None


def test_a_job_looks_at_many_files_only_where_that_can_tell_it_something(tmp_path, monkeypatch):
    for seed in range(3):
        workloads.many_runs(str(tmp_path), [seed])
    folder, listed, listdir = next(tmp_path.rglob("*.log")).parent, [], os.listdir
    monkeypatch.setattr(os, "listdir", lambda at: listed.append(at) or listdir(at))
    clock = SimpleNamespace(monotonic=lambda: listed.count(folder))  # only reading takes time
    monkeypatch.setattr("stopgen._persistence.connection.time", clock)
    monkeypatch.setattr("stopgen._stores.folder._MANY_FILES", 3)
    monkeypatch.setattr("stopgen._stores.folder._REST_FOR_EACH_FILE", 100)
    campaign = Campaign(tmp_path, horizon=200)
    assert list(run_campaign(campaign, workloads.one_run, [2, 3], progress=False)) == [3]
    assert listed.count(folder) == 2  # to open, and to start the run

    late = Campaign(tmp_path, horizon=200)
    workloads.many_runs(campaign, [4])  # which it has not read, but a start never goes by old news
    assert run_campaign(late, workloads.one_run, [4], progress=False) == {}


def test_lines_of_any_length_come_whole_from_a_folder(tmp_path):
    entries = ["x" * length for length in (1, 4086, 4087, 9, 300_000, 32_758, 5)]
    open_store(str(tmp_path), "default").append(entries, durable=False)
    (stream,) = open_store(str(tmp_path), "default").read_new().streams
    assert list(stream) == entries


def test_pgbouncer_in_transaction_mode_gives_no_warning(postgres):
    with postgres.pooled() as url:
        campaigns = [Campaign(url, horizon=200) for _ in range(3)]
        for seed in range(45):
            workloads.many_runs(campaigns[seed % 3], [seed])
        assert len(read_runs(url)) == campaigns[0].summary().runs == 45
        for campaign in campaigns:
            campaign.close()


@pytest.mark.parametrize(
    "options", ["client_encoding=utf8", "client_encoding=latin1&connect_timeout=9"]
)
def test_a_url_may_set_what_stopgen_sets_too(postgres, options):
    url = f"{postgres.new_database()}?{options}"
    workloads.many_runs(Campaign(url, horizon=200, name="(μ+λ)"), range(2))
    assert (read_runs(url).name, len(read_runs(url))) == ("(μ+λ)", 2)


@pytest.mark.parametrize("lacking", ["create", "usage", "tables"])
def test_the_grant_that_an_error_names_is_enough(postgres, lacking):
    owner, user = postgres.new_database(), f"lacks_{lacking}"
    url = owner.replace("tester", user)
    with psycopg.connect(owner, autocommit=True) as server:
        server.execute(f"CREATE USER {user} PASSWORD '{postgres.PASSWORD}'")
        right = "ALL" if lacking == "usage" else "CREATE"
        server.execute(f"REVOKE {right} ON SCHEMA public FROM PUBLIC")
        if lacking == "tables":
            Campaign(owner, horizon=200).close()
        with pytest.raises(StoreError, match="GRANT") as caught:
            Campaign(url, horizon=200)
        assert "LINE" not in str(caught.value)
        grants = str(caught.value).split("`")[1::2]
        server.execute(grants[lacking == "tables"].replace("<user>", user))
    Campaign(url, horizon=200, name="of a later format", stop_at_success=False).close()
    workloads.many_runs(url, range(2))
    assert len(read_runs(url, name="default")) == 2


def give_up_root():
    with suppress(PermissionError):
        os.setuid(65534)


def count_runs(store):
    return len(read_runs(store))


def one_more_run(store):
    workloads.many_runs(store, [9])


@pytest.fixture
def archive():
    """A folder that any user can reach, and a way to call a function there without root."""
    with tempfile.TemporaryDirectory() as folder:

        def call(function, name):
            for path in Path(folder).rglob("*"):
                path.chmod(0o555 if path.is_dir() else 0o444)
            Path(folder).chmod(0o555)
            fork = multiprocessing.get_context("fork")
            with ProcessPoolExecutor(1, fork, give_up_root) as pool:
                return pool.submit(function, f"{folder}/{name}").result()

        yield Path(folder), call


@pytest.mark.parametrize("side_files", [[], ["-wal"], ["-wal", "-shm"]])
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_database_in_a_read_only_folder_is_read_whole(tmp_path, archive, side_files):
    (folder, call), campaign = archive, Campaign(tmp_path / "a.db", horizon=200)
    workloads.many_runs(campaign, range(4))
    assert count_runs(tmp_path / "a.db") == 4
    if not side_files:
        campaign.close()
    for suffix in "", *side_files:
        shutil.copy(tmp_path / f"a.db{suffix}", folder)
    before = {file: file.read_bytes() for file in folder.iterdir()}
    assert call(count_runs, "a.db") == 4
    with pytest.raises((StoreError, StopgenWarning), match=r"read-only: copy it.*read_runs"):
        call(one_more_run, "a.db")
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


def test_a_database_copied_without_its_log_says_what_is_missing(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as database:
        database.execute("PRAGMA journal_mode = WAL")
    with pytest.raises(StoreError, match="-wal file"):
        read_runs(tmp_path / "a.db")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows a zombie")
def test_a_killed_worker_is_lost_before_its_parent_reaps_it(tmp_path):
    script = "import sys, stopgen; run = stopgen.Campaign(sys.argv[1], horizon=9).start_run('a'); "
    command = [sys.executable, "-c", script + "print(flush=True); input()", tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:
        worker.stdout.readline()
        campaign = Campaign(tmp_path, horizon=9)
        assert campaign.records()[0].outcome == "running"
        worker.kill()
        os.waitid(os.P_PID, worker.pid, os.WEXITED | os.WNOWAIT)
        assert campaign.records()[0].outcome == "lost"
