import shutil

import pytest

from released.pins import FIXTURES


@pytest.fixture
def stores(tmp_path):
    """A folder with copies of the stores that the pickles belong to."""
    for store in FIXTURES.glob("*/*.db"):
        shutil.copy(store, tmp_path)
    return tmp_path
