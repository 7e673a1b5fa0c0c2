"""Stores written by each released format. Never change or rewrite these files."""

import shutil
from pathlib import Path

import pytest

from stopgen import Campaign, SetupMismatchError

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture(params=["runs.db", "runs"])
def version_1(request, tmp_path):
    return shutil.copytree(FIXTURES / "v1", tmp_path / "v1") / request.param


def test_version_1_opens_whole(version_1):
    campaign = Campaign(version_1, horizon=200, config={"population": 100}, lost_after=1e-3)
    summary, full = campaign.summary(), campaign.record("full")
    assert {str(outcome): runs for outcome, runs in summary.outcomes.items() if runs} == {
        "solved": 15,
        "capped": 3,
        "horizon": 13,
        **dict.fromkeys(["gave_up", "budget", "interrupted", "crashed", "lost"], 1),
    }
    assert (summary.pilot_runs, summary.generations, summary.evaluations) == (1, 3079, 31_800)
    assert summary.success_rate == pytest.approx(0.495, abs=5e-4)
    assert (full.generation, full.evaluations, full.best) == (12, 1300, 89)
    assert full.metrics == {"size": 17, "error": float("inf"), "tree": "add(x, ü)"}
    assert (campaign.record("crashed").note, campaign.record("crashed").budget) == ("a note", 150)
    assert campaign.start_run().cap == 60
    with pytest.raises(SetupMismatchError, match="at least 89"):
        campaign.declare_target("at least 1")
    second = Campaign(version_1, horizon=50, name="Second one").records()
    assert [(record.id, record.proposed_cap) for record in second] == [("0", 50), ("1", 50)]
