"""Objects that version 0.1.0 pickled, and tables that it exported, are still fit for use."""

import copy
import pickle
from dataclasses import replace

import pytest

import stopgen
from released.pins import FIXTURES, changes, pinned, unpickled
from released.readings import figures, reading
from stopgen import Campaign, Estimator, Outcome, SetupMismatchError, StoppingCriterion

READINGS = {name: each.get("fields") for name, each in pinned("0.1.0/readings").items()}


@pytest.mark.parametrize("name", ["records", "estimator", "criterion"])
def test_an_object_reads_as_it_did_and_can_be_saved_again(name):
    thing = unpickled(f"0.1.0/{name}")
    for one in (pickle.loads(pickle.dumps(thing)), copy.deepcopy(thing), thing):
        assert changes(READINGS[name], reading(one)) == []
        assert " object at 0x" not in repr(one)


def test_records(stores):
    records = unpickled("0.1.0/records")
    assert records == Campaign(stores / "campaign.db", horizon=100, name="ant").records()[:-1]
    assert records[-1].outcome is Outcome.CRASHED
    assert replace(records[-1], outcome=Outcome.SOLVED).solved
    campaign = Campaign(horizon=100)
    campaign.add_pilot(records)
    assert campaign.estimator == unpickled("0.1.0/estimator")


def test_the_estimator_goes_on_learning():
    estimator, more = unpickled("0.1.0/estimator"), Estimator(100)
    more.update(12, True)
    merged = estimator + more
    estimator.update(12, True)
    assert estimator == merged != unpickled("0.1.0/estimator")
    assert estimator.successes == unpickled("0.1.0/estimator").successes + 1


def test_the_criterion_decides_as_it_did():
    criterion, estimator = unpickled("0.1.0/criterion"), unpickled("0.1.0/estimator")
    assert {criterion} == {StoppingCriterion(horizon=100, epsilon=0.3)}
    assert changes(figures(READINGS["decision"]), reading(criterion.decide(estimator))) == []


def test_the_campaign_carries_on(stores):
    campaign, before = unpickled("0.1.0/campaign", stores), READINGS["summary"]
    assert (campaign.name, campaign.horizon) == ("ant", 100)
    assert campaign.criterion == unpickled("0.1.0/criterion")
    assert campaign.records()[:-1] == unpickled("0.1.0/records")
    assert campaign.summary().planned_runs == 80
    with pytest.raises(SetupMismatchError, match="at most 0"):
        campaign.declare_target("at most 1")

    with campaign.start_run("in flight") as run:
        assert run.cap == before["in_flight"][0]["cap"]
        assert run.report(7, solved=True)
    caps = []
    for _ in range(12):
        with pickle.loads(pickle.dumps(campaign)).start_run() as run:
            caps.append(run.cap)
            run.report(run.cap)
    assert min(caps) < campaign.horizon
    campaign.close()
    stored = stopgen.read_runs(stores / "campaign.db", name="ant").estimator
    assert (stored.runs, stored.successes) == (before["runs"] + 12, before["successes"] + 1)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "xlsx"])
def test_an_exported_table_reads_back_whole(suffix):
    runs = stopgen.read_runs(FIXTURES / f"0.1.0/exported.{suffix}")
    records = unpickled("0.1.0/records")
    assert list(runs) == [replace(r, started=0.0, updated=0.0) for r in records]
    assert (runs.horizon, runs.warnings) == (100, ())
    old, new = dict(READINGS["report"]["effort"]), stopgen.report(runs).to_dict()["effort"]
    (low, high), (new_low, new_high) = old.pop("interval"), new["interval"]
    assert changes(old, new) == []
    assert 0.9 * low < new_low <= low and high <= new_high < 1.1 * high  # for three broken runs
