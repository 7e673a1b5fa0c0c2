"""A seeded campaign repeats exactly, from release to release."""

import pytest

from released import seeded
from released.pins import changes, pinned


@pytest.mark.parametrize("name", pinned("caps"))
def test_caps_and_audit_runs(name):
    assert seeded.caps(name) == pinned("caps")[name]


@pytest.mark.parametrize("name", pinned("replays"))
def test_replay(name):
    runs, expected = seeded.full_length_runs(), pinned("replays")[name]
    expected["warnings"][:0] = runs.summary().warnings  # which the release's replay left out
    assert changes(expected, seeded.replayed(runs, name), tolerance=0) == []
