"""A stored campaign, as those who watch it see it."""

import time

import workloads
from stopgen import Campaign, Outcome
from stopgen._persistence.journal import Follower


def ids(entries):
    return [entry.record.id for entry in entries]


def test_runs_are_listed_by_their_latest_outcome(tmp_path):
    campaign, follower = Campaign(tmp_path, horizon=200), Follower(str(tmp_path), "default")
    runs = {name: campaign.start_run(name) for name in "abcde"}
    for name in "cab":
        runs[name].finish("crashed")
    campaign.start_run("a")
    runs["d"].report(3, solved=True)
    follower.snapshot()
    assert ids(follower.latest(Outcome.CRASHED, 9)) == ["b", "c"]
    assert ids(follower.latest(Outcome.CRASHED, 9, skip=1)) == ["c"]
    assert ids(follower.latest(Outcome.RUNNING, 1)) == ["a"]
    assert follower.count(Outcome.RUNNING) == 2
    assert ids(entry for _, entry in follower.own_runs())[:3] == ["e", "d", "c"]


def test_a_snapshot_is_made_anew_only_after_a_change(tmp_path, monkeypatch):
    campaign, follower = Campaign(tmp_path, horizon=200), Follower(str(tmp_path), "default")
    empty = follower.snapshot()
    assert follower.snapshot() is empty
    campaign.start_run("a")
    assert len(follower.snapshot().in_flight) == 1
    later = time.time() + 601
    monkeypatch.setattr(time, "time", lambda: later)
    assert follower.snapshot().in_flight == ()
    assert ids(follower.latest(Outcome.LOST, 9)) == ["a"]


def test_milestones_tell_a_pilots_caps_from_the_campaigns_own(tmp_path):
    pilot, campaign = Campaign(horizon=200), Campaign(tmp_path, horizon=200, frozen_cap=30)
    workloads.many_runs(pilot, range(20))
    campaign.add_pilot(pilot.records())
    workloads.many_runs(campaign, range(20, 40))
    milestones = Follower(str(tmp_path), "default").snapshot().milestones
    assert all(each.is_pilot == (each.runs <= 20) for each in milestones)
    assert {each.cap for each in milestones if not each.is_pilot} == {30}
