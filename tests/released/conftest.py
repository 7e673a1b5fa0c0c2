import json
import shutil
import tarfile

import pytest

from released.pins import FIXTURES


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """A folder with all that release 0.2.0 saved. Tests only read it."""
    folder = tmp_path_factory.mktemp("saved")
    with tarfile.open(FIXTURES / "0.2.0/saved.tar.xz") as archive:
        for entry in archive:
            (folder / entry.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / entry.name).write_bytes(archive.extractfile(entry).read())
    return folder


@pytest.fixture(scope="session")
def expected(saved):
    """What release 0.2.0 itself read from those files."""
    read = json.loads((saved / "expected.json").read_text())
    for summary in (facts["summary"] for facts in read["campaigns"].values()):
        if gain := summary["restart_gain"]:  # it judged restarts by too few runs, with no limits
            for key in "gain", "gain_at_horizon", "cost_of_longest":
                del gain[key]
            for key in [key for key in summary if "saved" in key or "forgone" in key]:
                del summary[key]
    return read


@pytest.fixture
def stores(saved, tmp_path):
    """A folder with copies of the stores that the pickles belong to."""
    for store in [*FIXTURES.glob("*/*.db"), *saved.glob("*.db")]:
        shutil.copy(store, tmp_path)
    return tmp_path
