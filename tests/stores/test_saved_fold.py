"""A campaign that is opened from a saved fold is the one that the whole log gives."""

import json
import os
import random
import shutil
import sqlite3
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

import race_work
import stopgen
import workloads
from stopgen import Campaign, Stagnation, StoreError, Study
from stopgen._campaign.campaign import coordinator_of
from stopgen._persistence import connection, saved_fold
from stopgen._persistence.entries import encode
from stopgen._stores import open_store

pytestmark = pytest.mark.skipif(os.name != "posix", reason="no fold is saved there")

SETTINGS = {
    "caps": {},
    "curves": {"method": "curves", "planned_runs": 2000},
    "own rule": {"rule": Stagnation(3), "observe": True},
    "best": {"goal": "best"},
    "search": {"goal": "restart"},
}


@pytest.fixture(autouse=True)
def folds(monkeypatch, private_state_folder):
    """Their folder. A few runs are enough to be saved, and to be packed."""
    monkeypatch.setattr(saved_fold, "_LEAST_ENTRIES", 10)
    monkeypatch.setattr(saved_fold, "_IMPORTED_AT", time.time() + 3600)
    monkeypatch.setattr("stopgen._stores.base.PAGE", 7)
    monkeypatch.setattr("stopgen._persistence.run_table._LATEST", 10)
    monkeypatch.setattr("stopgen._persistence.run_table._RUNS_IN_A_BLOCK", 4)
    return private_state_folder / "stopgen" / "folds"


@pytest.fixture(params=["runs.db", "runs"])
def files(request, tmp_path):
    """A store of each kind that is made of files, in a folder of its own."""
    return tmp_path / "store" / request.param


def campaign_in(store, **settings):
    return Campaign(store, **{"horizon": 40, "direction": "min", "seed": 1, **settings})


def job(store, seeds, **settings):
    with closing(campaign_in(store, **settings)) as campaign:
        stopgen.run_campaign(campaign, workloads.curved_run, seeds, progress=False)


def opened(store, **settings):
    """How many entries the opening decoded, and all that it knows."""
    texts, decode = [], connection.decode
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        patch.setattr(connection, "decode", lambda text: texts.append(text) or decode(text))
        campaign = campaign_in(store, **settings)
    with closing(campaign):
        inside = coordinator_of(campaign)
        ledger = inside._journal.ledger
        _, orders = inside._starter.start(ledger, None, None, None)
        return len(texts), {
            "entries": [*map(encode, [*ledger.runs.values(), *ledger.declarations()])],
            "sums": (ledger.totals.copy(), dict(ledger.accounts), ledger.evidence.counts.copy()),
            "milestones": [*map(vars, ledger.milestones)],
            "lists": (ledger.in_flight, ledger.listed, ledger.copies.places, [*ledger.calls.open]),
            "orders": replace(orders, rule=orders.rule and orders.rule.to_json()),
            "summary": campaign.summary().to_dict(),
            "best": campaign.best(),
            "records": campaign.records(),
            "warnings": [str(each.message) for each in said],
        }


def entries_spared(store, **settings):
    """By whatever is saved, which must change nothing."""
    decoded, state = opened(store, **settings)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(saved_fold, "home_of", lambda *_: Path(os.devnull, "none"))
        all_entries, cold = opened(store, **settings)
    assert state == cold
    return all_entries - decoded


def saved(store, seeds=range(8)):
    job(store, seeds)
    campaign_in(store).close()
    assert entries_spared(store) > 3 * len(seeds)


def texts_in(store):
    with closing(open_store(str(store), "default", read_only=True)) as log:
        return [text for stream in log.read_new().streams for text in stream]


def append(store, texts):
    with closing(open_store(str(store), "default")) as log:
        log.append(texts, durable=False)


def restore(backup, store):
    shutil.rmtree(store.parent)
    backup.rename(store.parent)


@pytest.mark.parametrize("name", SETTINGS)
def test_reading_on_gives_what_the_whole_log_does(store, name):
    settings = SETTINGS[name]
    job(store, range(30), **settings)
    with closing(campaign_in(store, **settings)) as slow:
        run = slow.start_run("in flight when the fold is saved")
        job(store, range(30, 35), **settings)
        assert entries_spared(store, **settings) > 90
        run.report(3, solved=True, best=0.001, solution=[1, 2])
    job(store, range(35, 40), **settings)
    assert entries_spared(store, **settings) > 105
    assert opened(store, **settings)[0] == 0


@pytest.mark.slow
def test_a_race_goes_on_as_it_would_have(store, folds):
    def race(location, seeds):
        study = Study(location, {"rate": [2, 3], "kind": ["b"]}, horizon=60)
        result = study.race(race_work.evolve, ["rate", "kind"], seeds, progress=False)
        return result.rows

    assert race(store, 8) == race(None, 8)
    race(store, 14)
    assert len([*folds.iterdir()]) == 2
    warm = race(store, 14), str(stopgen.report(store))
    shutil.rmtree(folds)
    assert warm == (race(store, 14), str(stopgen.report(store)))


def test_copies_are_still_told_after_the_fold(files):
    def rerun(seed):
        rng = random.Random(seed)
        with closing(campaign_in(files)) as campaign, campaign.start_run() as run:
            while not run.report((run.record.generation or 0) + 1, best=0, median=rng.random()):
                pass

    saved(files)
    for seed in 1, 2, 1:
        rerun(seed)
    assert entries_spared(files) > 24
    assert len(opened(files)[1]["lists"][2]) == 1


def test_a_redone_campaign_forgets_its_runs(store):
    job(store, range(8), config={"rate": 1})
    campaign_in(store).close()
    job(store, range(3), config={"rate": 2}, on_change="redo")
    assert entries_spared(store) > 24
    assert len(campaign_in(store).records()) == 3


@pytest.mark.parametrize("runs", [2, 8, 12])
def test_a_store_that_was_made_anew(files, runs):
    saved(files)
    shutil.rmtree(files.parent)
    with pytest.MonkeyPatch.context() as patch:  # as on another machine
        patch.setattr(saved_fold, "home_of", lambda *_: Path(os.devnull, "none"))
        job(files, range(20, 20 + runs))
    assert entries_spared(files) == 0


def test_a_backup_and_a_copy_that_went_another_way(files, tmp_path):
    job(files, range(8))
    backup, other = (shutil.copytree(files.parent, tmp_path / name) for name in "ab")
    job(other / files.name, range(20, 24))
    saved(files, range(8, 12))
    last = json.dumps({"declare": "frozen_cap", "value": 30, "time": time.time()})
    for each in files, other / files.name:  # so that they end alike
        append(each, [last])
    for replacement in other, backup:
        campaign_in(files).close()
        restore(replacement, files)
        assert entries_spared(files) == 0


def test_an_exact_copy_keeps_its_fold(files, tmp_path):
    saved(files)
    restore(shutil.copytree(files.parent, tmp_path / "copy"), files)
    assert entries_spared(files) > 24


@pytest.mark.parametrize(
    "change",
    [
        "DELETE FROM stopgen_entries WHERE position > 20",
        "DELETE FROM stopgen_entries WHERE position = 9",
        """UPDATE stopgen_entries SET entry = replace(entry, '"id":"1"', '"id":"x"')""",
    ],
)
@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_table_that_was_changed_by_hand(request, tmp_path, kind, change):
    if kind == "sqlite":
        store, connect = str(tmp_path / "runs.db"), sqlite3.connect
    else:
        store = request.getfixturevalue("postgres").new_database()
        connect = pytest.importorskip("psycopg").connect
    saved(store)
    with closing(connect(store)) as database:
        database.execute(change)
        database.commit()
    assert entries_spared(store) == 0


@pytest.mark.parametrize(
    "change", [lambda b: b[: b.index(b"\n", len(b) // 2) - 5], lambda b: b.replace(b'"1"', b'"x"')]
)
def test_a_file_that_was_truncated_or_damaged(tmp_path, folds, change):
    saved(tmp_path / "runs")
    (file,) = (tmp_path / "runs").rglob("*.log")
    before = file.stat()
    file.write_bytes(change(file.read_bytes()))
    os.utime(file, (before.st_atime, before.st_mtime - 60))
    assert entries_spared(tmp_path / "runs") == 0
    assert not any(folds.iterdir())  # or the damage would never be told again


@pytest.mark.parametrize("is_late", [False, True])
def test_news_in_a_folder_keeps_its_place_and_its_warnings(tmp_path, is_late):
    store, elsewhere = tmp_path / "runs", tmp_path / "elsewhere"
    job(store, range(4))
    if is_late:  # NFS shows this job's file only after the fold is saved
        job(elsewhere, [99])
    saved(store, range(4, 8))
    job(elsewhere, [99])
    append(store, ["no entry"])
    append(store, [text for text in texts_in(elsewhere) if '"declare"' not in text])
    assert (entries_spared(store) > 24) != is_late
    assert "1 unreadable" in opened(store)[1]["warnings"][0]


@pytest.mark.parametrize("keep", [0, 0.01, 0.5, 0.999])
@pytest.mark.parametrize("filler", [b"", b"\0"])
def test_a_torn_fold(tmp_path, folds, keep, filler):
    saved(store := tmp_path / "runs.db")
    (file,) = folds.iterdir()
    data = file.read_bytes()
    cut = int(keep * len(data))
    file.write_bytes(data[:cut] + (filler * 99 + data[cut + 99 :] if filler else b""))
    assert entries_spared(store) == 0
    assert entries_spared(store) > 24


def test_a_fold_of_other_code(tmp_path, folds, monkeypatch):
    (source := tmp_path / "ledger.py").write_text("a = 1")
    os.utime(source, (1, 1))
    monkeypatch.setattr(saved_fold, "_SOURCES", tmp_path)
    saved(store := tmp_path / "runs.db")
    source.write_text("a = 2")
    assert entries_spared(store) == 0
    assert entries_spared(store) > 24
    monkeypatch.setattr(saved_fold, "_IMPORTED_AT", 2)  # so this process has the old code
    assert entries_spared(store) == 0
    assert not any(folds.iterdir())


@pytest.mark.parametrize("doubt", ["file", "folder", "owner"])
def test_nothing_is_unpickled_that_another_user_could_write(tmp_path, folds, monkeypatch, doubt):
    saved(store := tmp_path / "runs.db")
    if doubt == "owner":
        monkeypatch.setattr(os, "getuid", lambda: folds.stat().st_uid + 1)
    else:
        (folds if doubt == "folder" else next(folds.iterdir())).chmod(0o770)
    assert entries_spared(store) == 0
    assert any(folds.iterdir()) == (doubt == "file")


def test_a_home_that_is_full_or_missing(tmp_path, folds, monkeypatch):
    def full(*_):
        raise OSError("no space left")

    job(store := tmp_path / "runs.db", range(8))
    with monkeypatch.context() as patch:
        patch.setattr("gzip.GzipFile.write", full)
        assert [entries_spared(store), entries_spared(store), *folds.iterdir()] == [0, 0]
    monkeypatch.chdir(tmp_path)
    for home in os.devnull, "relative":
        monkeypatch.setenv("XDG_STATE_HOME", home)
        assert entries_spared(store) == entries_spared(store) == 0


def test_jobs_that_save_at_once(files, folds):
    job(files, range(8))
    with ThreadPoolExecutor(4) as pool:
        summaries = [*pool.map(lambda _: campaign_in(files).summary(), range(8))]
    assert {summary.runs for summary in summaries} == {8}
    campaign_in(files).close()
    assert entries_spared(files) > 24
    assert len([*folds.iterdir()]) == 1


@pytest.mark.filterwarnings("ignore::stopgen.StopgenWarning")
def test_rescued_runs_stay_out_of_it(tmp_path, folds, monkeypatch):
    def refuse(*_, **__):
        raise StoreError("full")

    job(store := tmp_path / "runs.db", range(8))
    monkeypatch.setattr(type(open_store(str(store), "")), "append", refuse)
    job(store, [8])
    shutil.rmtree(folds)
    assert campaign_in(store).summary().runs == 9
    shutil.rmtree(folds.parent / "unsaved")
    assert entries_spared(store) > 24
    assert campaign_in(store).summary().runs == 8


@pytest.mark.parametrize("config", [{"data": "mysql://me:sesame@db/x"}, {"Password": "sesame"}])
def test_a_password_is_never_saved(files, folds, config):
    job(files, range(8), config=config)
    assert entries_spared(files) == 0
    assert not folds.exists()


def test_a_small_store_has_none(files, folds, monkeypatch):
    monkeypatch.setattr(saved_fold, "_LEAST_ENTRIES", 100)
    job(files, range(8))
    assert entries_spared(files) == 0
    assert not folds.parent.exists()


def test_the_oldest_folds_make_room(tmp_path, folds, monkeypatch):
    saved(tmp_path / "a.db")
    (first,) = folds.iterdir()
    os.utime(first, (1, 1))
    monkeypatch.setattr(saved_fold, "_MOST_BYTES", 2.5 * first.stat().st_size)
    for name in "b.db", "c.db":
        saved(tmp_path / name)
    assert not first.exists()
    assert len([*folds.iterdir()]) == 2
