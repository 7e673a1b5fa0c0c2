"""Objects that the release pickled, and tables that it exported, are still fit for use."""

import copy
import pickle
from dataclasses import replace

import pytest

import stopgen
from released.pins import FIXTURES, changes, pinned, unpickled
from released.readings import full_reading, reading
from stopgen import Campaign, Decision, Estimator, Outcome, SetupMismatchError, StoppingCriterion

READINGS = pinned("readings")
RESULTS = ["report", "report_with_chi_square", "plan", "comparison", "replay"]


@pytest.mark.parametrize("name", READINGS)
def test_an_object_reads_as_it_did_and_can_be_saved_again(name):
    thing = unpickled(name)
    for one in (pickle.loads(pickle.dumps(thing)), copy.deepcopy(thing), thing):
        assert changes(READINGS[name], full_reading(one)) == []
        assert " object at 0x" not in repr(one)


@pytest.mark.parametrize("name", [*RESULTS, "summary", "criterion", "decision", "fit"])
def test_equality_and_replace(name):
    thing = unpickled(name)
    assert thing == unpickled(name) == replace(thing)
    assert changes(READINGS[name], full_reading(replace(thing))) == []


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_gives_its_tables(name):
    result = unpickled(name)
    assert "| --- |" in result.to_markdown()
    assert r"\begin{tabular}" in result.to_latex()
    assert result.to_csv().startswith("source,table,row,column,value\n")
    assert "<table" in result._repr_html_()


def test_records(stores):
    records = unpickled("records")
    assert records == Campaign(stores / "campaign.db", horizon=100, name="ant").records()[:-1]
    assert records[-1].outcome is Outcome.CRASHED
    assert replace(records[-1], outcome=Outcome.SOLVED).solved
    campaign = Campaign(horizon=100)
    campaign.add_pilot(records)
    assert campaign.estimator == unpickled("estimator")


def test_the_estimator_goes_on_learning():
    estimator, more = unpickled("estimator"), Estimator(100)
    more.update(12, True)
    merged = estimator + more
    estimator.update(12, True)
    assert estimator == merged != unpickled("estimator")
    assert estimator.successes == unpickled("estimator").successes + 1


def test_the_criterion_decides_as_it_did():
    criterion, decision, estimator = map(unpickled, ["criterion", "decision", "estimator"])
    assert {criterion} == {StoppingCriterion(horizon=100, epsilon=0.3)}
    assert {decision} == {Decision(decision.cap, decision.epsilon, decision.reason)}
    assert changes(reading(decision), reading(criterion.decide(estimator))) == []
    assert criterion.should_stop(estimator, decision.cap)
    assert replace(criterion, epsilon=0.01).decide(estimator).cap > decision.cap


def test_the_fit_is_a_value():
    fit = unpickled("fit")
    assert len({fit, unpickled("fit"), replace(fit, mu=1.0)}) == 2
    assert replace(fit, mu=1.0).probability(5) > fit.probability(5)


def test_runs_are_still_a_source(tmp_path):
    runs = unpickled("runs")
    assert changes(READINGS["report"], full_reading(stopgen.report(runs))) == []
    assert stopgen.read_runs(replace(runs, name="renamed"), horizon=30).name == "renamed"
    stopgen.export(runs, tmp_path / "again.csv")
    assert list(stopgen.read_runs(tmp_path / "again.csv")) == list(runs)
    with pytest.raises(SetupMismatchError, match="population"):
        Campaign(horizon=100, config={"population": 9}).add_pilot(runs)


def test_the_campaign_carries_on(stores):
    campaign, summary = unpickled("campaign", stores), unpickled("summary")
    assert (campaign.name, campaign.horizon) == ("ant", 100)
    assert campaign.criterion == unpickled("criterion")
    assert campaign.records()[:-1] == unpickled("records")
    assert campaign.summary().planned_runs == 80
    with pytest.raises(SetupMismatchError, match="at most 0"):
        campaign.declare_target("at most 1")

    with campaign.start_run("in flight") as run:
        assert run.cap == summary.in_flight[0].cap
        assert run.report(7, solved=True)
    caps = []
    for _ in range(12):
        with pickle.loads(pickle.dumps(campaign)).start_run() as run:
            caps.append(run.cap)
            run.report(run.cap)
    assert caps == [21, 21, 21, 23, 23, 23, 32, 100, 32, 23, 23, 23]
    campaign.close()
    stored = stopgen.read_runs(stores / "campaign.db", name="ant").estimator
    assert (stored.runs, stored.successes) == (summary.runs + 12, summary.successes + 1)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "xlsx"])
def test_an_exported_table_reads_back_whole(suffix):
    runs = stopgen.read_runs(FIXTURES / f"exported.{suffix}")
    assert list(runs) == [replace(r, started=0.0, updated=0.0) for r in unpickled("records")]
    assert (runs.horizon, runs.warnings) == (100, ())
    assert (
        changes(READINGS["report"]["fields"]["effort"], reading(stopgen.report(runs).effort)) == []
    )
