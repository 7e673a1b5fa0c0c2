"""Stores that are replaced, moved or deleted in use, and files that must stay whole."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest

import stopgen
from stopgen import Campaign, StopgenWarning, Study, read_runs
from stopgen._drafts import draft_of


def solve(campaign, seeds):
    for seed in seeds:
        campaign.start_run(seed).report(seed, solved=True)


def ids(store):
    with closing(sqlite3.connect(store)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    return [int(run.id) for run in read_runs(store)]


def keeps_marks(path):
    try:
        os.setxattr(path, "user.test", b"")
    except (OSError, AttributeError):
        return False
    return True


@pytest.mark.filterwarnings("ignore::stopgen.StopgenWarning")
@pytest.mark.parametrize("first", ["the writer", "its close", "a newcomer"])
def test_a_backup_that_is_moved_over_a_live_store_stays_sound(tmp_path, first):
    store, backup = tmp_path / "runs.db", tmp_path / "backup.db"
    if first == "a newcomer" and not keeps_marks(tmp_path):
        pytest.skip("this file system has no extended attributes")
    with closing(Campaign(backup, horizon=50)) as earlier:
        solve(earlier, [0, 1])
    campaign = Campaign(store, horizon=50)
    solve(campaign, range(10, 20))
    backup.replace(store)
    if first == "its close":
        campaign.close()
    with closing(Campaign(store, horizon=50) if first == "a newcomer" else campaign) as next_one:
        solve(next_one, [2])
    campaign.close()
    assert ids(store) == [0, 1, 2]


def test_a_store_that_is_moved_away_in_use_has_all_its_runs(tmp_path):
    campaign = Campaign(tmp_path / "runs.db", horizon=50)
    solve(campaign, range(3))
    (tmp_path / "runs.db").rename(tmp_path / "moved.db")
    campaign.close()
    assert ids(tmp_path / "moved.db") == [0, 1, 2]


@pytest.mark.parametrize("name", ["study.db", "study"])
def test_a_studys_store_that_is_deleted_comes_back_with_every_set_up(tmp_path, name):
    def evolve(campaign, seed, size):
        with campaign.start_run() as run:
            if (seed, size) == (1, 1):
                shutil.rmtree(tmp_path / "out")
            run.report(3 + seed, solved=True)

    study = Study(store := tmp_path / "out" / name, {"size": [1, 2, 3]}, horizon=20)
    with pytest.warns(StopgenWarning), closing(study):
        study.run(evolve, seeds=3, progress=False)
    assert len(stopgen.report(store).set_ups) == 3
    assert [run.id for run in read_runs(store, name="size=3")] == ["1", "2"]


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    (page := tmp_path / "page.html").write_text("earlier")
    page.chmod(0o600)
    with pytest.raises(OSError, match=r"cannot write .*page.html: full"), draft_of(page) as draft:
        draft.write_text("torn")
        raise OSError(28, "full")
    assert (page.read_text(), list(tmp_path.iterdir())) == ("earlier", [page])
    with draft_of(page) as draft:
        draft.write_text("later")
    assert (page.read_text(), page.stat().st_mode & 0o777) == ("later", 0o600)
