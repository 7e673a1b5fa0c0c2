"""Stores that are damaged, busy, full, down or from the future."""

import multiprocessing
import os
import resource
import shutil
import signal
import sqlite3
import threading
import time
import traceback
import warnings
from contextlib import closing, contextmanager

import psycopg
import pytest

import workloads
from programs import Postgres
from simulation import play_run
from stopgen import (
    Campaign,
    SetupMismatchError,
    StopgenError,
    StopgenWarning,
    StoreError,
    read_runs,
)
from stopgen._stores import open_store


def log_of(folder):
    (log,) = folder.rglob("*.log")
    return log


def finished(store):
    return {r.id for r in Campaign(store, horizon=200).records() if r.outcome != "running"}


@contextmanager
def files_cannot_grow_past(size):
    limits, handler = (
        resource.getrlimit(resource.RLIMIT_FSIZE),
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN),
    )
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.slow
def test_a_folder_cut_at_any_byte_still_opens(tmp_path):
    workloads.many_runs(str(tmp_path), range(2))
    log = log_of(tmp_path)
    data = log.read_bytes()
    line_ends = [i for i, byte in enumerate(data) if byte == ord("\n")]
    for size in range(len(data) + 1):
        log.write_bytes(data[:size])
        os.utime(log, (0, 0))
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", StopgenWarning)
            ids = finished(tmp_path)
        assert len(ids) == (size >= line_ends[2]) + (size >= line_ends[4])
        torn = size > 0 and size not in line_ends and size - 1 not in line_ends
        assert any("damaged record" in str(warning.message) for warning in caught) == torn


def test_damage_is_reported_and_blocks_nothing(tmp_path):
    workloads.many_runs(str(tmp_path), range(3))
    log = log_of(tmp_path)
    lines = log.read_bytes().splitlines(keepends=True)
    lines[4] = lines[4].replace(b'"cap":200', b'"cap":100')
    log.write_bytes(b"\0\xff junk\n" + b"".join(lines).replace(b"\n", b"\r\n"))
    with pytest.warns(StopgenWarning, match=r"damaged record at byte 0 \(and 1 more\)"):
        campaign = Campaign(tmp_path, horizon=200)
    play_run(campaign, 5, "new")
    assert {r.id for r in campaign.records() if r.outcome != "running"} == {"0", "2", "new"}
    assert "Damage was skipped in 2 places" in campaign.summary().warnings[0]


def test_a_half_written_line_is_read_once_it_is_whole(tmp_path):
    workloads.many_runs(str(tmp_path), [0])
    log = log_of(tmp_path)
    data = log.read_bytes()
    log.write_bytes(data[:-40])
    campaign = Campaign(tmp_path, horizon=200)
    assert campaign.record(0).outcome == "running"
    log.write_bytes(data)
    assert campaign.record(0).outcome != "running"


def test_a_newer_format_is_refused(store):
    Campaign(store, horizon=9).close()
    if store.startswith("postgresql"):
        with psycopg.connect(store) as database:
            database.execute("UPDATE stopgen_format SET version = 4")
    elif store.endswith(".db"):
        with closing(sqlite3.connect(store)) as database, database:
            database.execute("UPDATE stopgen_format SET version = 4")
    else:
        os.renames(f"{store}/stopgen-v1", f"{store}/stopgen-v4")
    with pytest.raises(StoreError, match=r"format 4.*upgrade stopgen"):
        Campaign(store, horizon=9)


@pytest.mark.parametrize(("name", "message"), [("a.db", "not a database"), ("a.csv", "is a file")])
def test_another_kind_of_file_is_left_alone(tmp_path, name, message):
    (tmp_path / name).write_text("seed,solved\n" * 50)
    with pytest.raises(StoreError, match=message):
        Campaign(tmp_path / name, horizon=9)
    assert (tmp_path / name).read_text() == "seed,solved\n" * 50


def test_an_unknown_url_does_not_become_a_folder():
    with pytest.raises(ValueError, match="unknown kind of store 'mysql'"):
        Campaign("mysql://user:pw@127.0.0.1/runs", horizon=9)


def test_runs_go_on_while_sqlite_is_busy(tmp_path, monkeypatch, private_state_folder):
    monkeypatch.setattr("stopgen._stores.sqlite.BUSY_SECONDS", 0.02)
    campaign = Campaign(tmp_path / "a.db", horizon=200, frozen_cap=30)
    with closing(sqlite3.connect(tmp_path / "a.db")) as blocker:
        blocker.execute("BEGIN EXCLUSIVE")
        with pytest.warns(StopgenWarning) as caught:
            assert play_run(campaign, 99, "a").cap == 30
    assert "locked" in str(caught[0].message)
    assert "run 'a' is not saved yet" in str(caught[1].message)
    # Another opener finds the rescue file, as it would after the first process had died.
    assert finished(tmp_path / "a.db") == {"a"}
    assert list(private_state_folder.rglob("*.jsonl")) == []


@pytest.mark.parametrize("name", ["a.db", "folder"])
@pytest.mark.filterwarnings("ignore:.*damaged record")
def test_a_full_disk_drops_no_outcome(tmp_path, name):
    campaign = Campaign(tmp_path / name, horizon=200)
    with pytest.warns(StopgenWarning) as caught, files_cannot_grow_past(250):
        play_run(campaign, 5, "a")
    assert 'so here it is: {"run":{"id":"a","outcome":"solved"' in str(caught[-1].message)
    campaign.close()
    assert finished(tmp_path / name) == {"a"}


def test_rescued_runs_stay_out_of_a_new_store_at_the_same_place(tmp_path, monkeypatch):
    monkeypatch.setattr("stopgen._stores.sqlite.BUSY_SECONDS", 0.02)
    campaign = Campaign(tmp_path / "a.db", horizon=200)
    with closing(sqlite3.connect(tmp_path / "a.db")) as blocker, pytest.warns(StopgenWarning):
        blocker.execute("BEGIN EXCLUSIVE")
        play_run(campaign, 5)
    for file in tmp_path.iterdir():
        file.unlink()
    assert finished(tmp_path / "a.db") == set()


def test_postgres_restarted_mid_campaign_loses_nothing():
    with Postgres() as server:
        campaign, back = Campaign(server.url(), horizon=200, frozen_cap=40), threading.Event()

        def restart():
            server.stop()
            time.sleep(0.3)
            server.start()
            back.set()

        workloads.many_runs(campaign, range(50))
        threading.Thread(target=restart).start()
        runs = 50
        with pytest.warns(StopgenWarning) as caught:
            while not back.wait(0.005):
                workloads.many_runs(campaign, [runs])
                runs += 1
        assert {record.cap for record in campaign.records()} == {40}
        assert finished(server.url()) == set(map(str, range(runs)))
        assert server.PASSWORD not in " ".join(str(warning.message) for warning in caught)


@pytest.mark.parametrize("password", ["hunter2", "hunter2%zz", "hun%20ter2", "a:hunter2"])
def test_passwords_stay_out_of_errors(postgres, password):
    bare = f"postgresql://tester@127.0.0.1:{postgres.port}/postgres"
    for url in postgres.url(password=password), f"{bare}?password={password}":
        with pytest.raises(StoreError) as caught:
            Campaign(url, horizon=9)
        assert "ter2" not in "".join(traceback.format_exception(caught.value))
    assert postgres.PASSWORD not in repr(Campaign(postgres.new_database(), horizon=9))


@pytest.mark.parametrize("method", ["fork", pytest.param("spawn", marks=pytest.mark.slow)])
def test_an_in_memory_campaign_never_forks_silently(method):
    campaign = Campaign(horizon=200)
    with (
        multiprocessing.get_context(method).Pool(1) as pool,
        pytest.raises(StopgenError, match="give it a store"),
    ):
        pool.apply(workloads.one_run, (campaign, 1))


@pytest.mark.slow
def test_a_stalled_postgres_backend_does_not_hang_a_run(postgres, monkeypatch):
    monkeypatch.setattr("stopgen._stores.postgres.ANSWER_SECONDS", 2)
    monkeypatch.setattr("stopgen._stores.base.PAGE", 2)
    url = postgres.new_database()
    campaign = Campaign(url, horizon=200)
    backend = campaign._coordinator._journal.connection.store._connection.info.backend_pid
    os.kill(backend, signal.SIGSTOP)
    try:
        workloads.many_runs(campaign, range(3))
    finally:
        os.kill(backend, signal.SIGCONT)
    assert finished(url) == {"0", "1", "2"}


def test_an_entry_that_is_not_one_is_reported_and_skipped(store):
    workloads.many_runs(store, range(2))
    open_store(store, "default").append(["[]", '{"run": {"id": 1}}', "{"], durable=False)
    with pytest.warns(StopgenWarning, match="3 unreadable entries"):
        assert finished(store) == {"0", "1"}


@pytest.mark.parametrize("text", [":memory:", "host=127.0.0.1 dbname=runs password=hunter2"])
def test_nor_do_other_tools_ways_to_name_a_database(text):
    with pytest.raises(ValueError, match=r"None to stay in memory|as a URL") as caught:
        Campaign(text, horizon=9)
    assert "hunter2" not in str(caught.value)


@pytest.mark.slow
def test_a_backup_made_by_the_script_itself_loses_no_workers_run(tmp_path):
    store = str(tmp_path / "runs.db")
    campaign = Campaign(store, horizon=200)
    workloads.many_runs(campaign, [0])
    shutil.copy(store, tmp_path / "backup.db")
    for seed in 1, 3:
        worker = multiprocessing.get_context("spawn").Process(
            target=workloads.many_runs, args=(store, [seed])
        )
        worker.start()
        worker.join()
        workloads.many_runs(campaign, [seed + 1])
    campaign.close()
    assert finished(store) == set("01234")


def test_a_writers_file_may_be_swapped_for_a_copy(tmp_path):
    campaign = Campaign(tmp_path, horizon=200)
    workloads.many_runs(campaign, [0])
    os.replace(shutil.copy(log_of(tmp_path), tmp_path / "copy"), log_of(tmp_path))  # noqa: PTH105
    workloads.many_runs(campaign, [1])
    assert finished(tmp_path) == {"0", "1"}


@pytest.mark.parametrize(("name", "delete"), [("a.db", os.remove), ("a", shutil.rmtree)])
def test_a_store_deleted_in_use_is_reported_and_later_runs_are_kept(tmp_path, name, delete):
    campaign = Campaign(tmp_path / name, horizon=200, config={"population": 50})
    workloads.many_runs(campaign, [0])
    delete(tmp_path / name)
    with pytest.warns(StopgenWarning, match="cannot use"):
        workloads.many_runs(campaign, [1])
    campaign.close()
    assert [run.id for run in read_runs(tmp_path / name)] == ["1"]
    with pytest.raises(SetupMismatchError):
        Campaign(tmp_path / name, horizon=200, config={"population": 500})


def test_a_worker_that_starts_while_the_store_is_down_has_the_last_known_cap(tmp_path):
    campaign = Campaign(tmp_path / "runs", horizon=200, frozen_cap=10)
    (tmp_path / "runs").rename(tmp_path / "away")
    (tmp_path / "runs").touch()
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(workloads.one_run, (campaign, 1)) == 10


def test_keys_from_a_later_release_are_passed_over(tmp_path):
    workloads.many_runs(str(tmp_path / "a.db"), range(2))
    with closing(sqlite3.connect(tmp_path / "a.db")) as database, database:
        for key in '"audit"', '"origin"', '"observe"', '"epsilon"':
            database.execute(
                "UPDATE stopgen_entries SET entry = replace(entry, ?, ?)", (key, f'"new":1,{key}')
            )
    assert len(read_runs(tmp_path / "a.db")) == 2


def test_ctrl_c_as_a_query_to_postgres_begins_leaves_no_timer(postgres, monkeypatch):
    store, timers = open_store(postgres.new_database(), "default"), []

    def start(timer):
        timers.append(timer)
        threading.Thread.start(timer)
        raise KeyboardInterrupt

    monkeypatch.setattr(threading.Timer, "start", start)
    with pytest.raises(KeyboardInterrupt):
        store.campaigns()
    assert [timer.is_alive() for timer in timers] == [False]
