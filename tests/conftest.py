import signal
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from programs import Postgres

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")
# A background job ignores Ctrl-C, and so would every script that a test starts and interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def state_folders(tmp_path_factory):
    """Holds them apart, as pytest lists all its folders each time that it numbers a new one."""
    folders = tmp_path_factory.mktemp("state")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(folders))  # for fixtures that outlast a test
        yield folders


@pytest.fixture(autouse=True)
def private_state_folder(state_folders, monkeypatch):
    """Rescue files and saved folds must not reach the real home folder."""
    folder = Path(tempfile.mkdtemp(dir=state_folders))
    monkeypatch.setenv("XDG_STATE_HOME", str(folder))
    return folder


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "folder", "postgres"])
def store(request, tmp_path):
    """The location of a new store of each kind."""
    if request.param == "postgres":
        return request.getfixturevalue("postgres").new_database()
    return str(tmp_path / ("runs.db" if request.param == "sqlite" else "runs"))
