import numpy as np
import pytest

from stopgen import Campaign, RunFinishedError


@pytest.fixture
def campaign():
    return Campaign(horizon=50)


def ending(campaign):
    (record,) = campaign.records()
    return record.outcome, record.generation


def test_report_records_the_run_without_a_with_block(campaign):
    run = campaign.start_run("a")
    assert not run.report(0, evaluations=10, best=1.5, metrics={"size": 3})
    assert run.report(7, solved=True, evaluations=80)
    run.log(error=0.25, kind="tree", missing=float("nan"))
    record = campaign.record("a")
    assert (record.outcome, record.generation, record.evaluations, record.best) == (
        "solved",
        7,
        80,
        1.5,
    )
    assert record.metrics == {"size": 3, "error": 0.25, "kind": "tree"}
    assert campaign.estimator.runs == 1


@pytest.mark.parametrize(
    ("budget", "generation", "solved", "expected"),
    [
        (None, 50, False, ("horizon", 50)),
        (None, 50, True, ("solved", 50)),
        (None, 56, True, ("horizon", 50)),
        (20, 20, False, ("budget", 20)),
        (80, 50, False, ("horizon", 50)),
    ],
)
def test_how_a_run_ends(campaign, budget, generation, solved, expected):
    assert campaign.start_run(budget=budget).report(generation, solved)
    assert ending(campaign) == expected


def test_leaving_the_block_is_giving_up(campaign):
    with campaign.start_run() as run:
        run.report(9)
    assert ending(campaign) == ("gave_up", 9)
    assert campaign.estimator.success_rate == 0


def test_giving_up_under_a_small_budget_says_nothing_of_the_horizon(campaign):
    with campaign.start_run(budget=20) as run:
        run.report(9)
    assert (campaign.estimator.probability(20), campaign.estimator.success_rate) == (0, None)


@pytest.mark.parametrize(
    ("error", "outcome"), [(OSError, "crashed"), (KeyboardInterrupt, "interrupted")]
)
def test_an_exception_censors_the_run_and_reaches_the_user(campaign, error, outcome):
    with pytest.raises(error, match="boom"), campaign.start_run() as run:
        run.report(9)
        raise error("boom")
    assert ending(campaign) == (outcome, 9)
    assert campaign.estimator.success_rate is None


def test_an_exception_after_the_end_leaves_the_outcome(campaign):
    with pytest.raises(OSError, match="boom"), campaign.start_run() as run:
        run.report(9, solved=True)
        raise OSError("boom")
    assert ending(campaign) == ("solved", 9)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"generation": -1}, "0 or more"),
        ({"generation": 6.5}, "whole number"),
        ({"generation": True}, "must be a number"),
        ({"generation": 4}, "after generation 5"),
        ({"generation": 50, "solved": 89.0}, "True or False"),
        ({"generation": 50, "solved": None}, "True or False"),
        ({"generation": 50, "evaluations": -3}, "0 or more"),
        ({"generation": 50, "best": (1.0,)}, "best must be a number"),
        ({"generation": 50, "metrics": {"a": 1, "tree": [1]}}, "metric 'tree'"),
    ],
)
def test_a_bad_report_changes_nothing(campaign, arguments, message):
    run = campaign.start_run()
    run.report(5)
    before = campaign.records()
    with pytest.raises((TypeError, ValueError), match=message):
        run.report(**arguments)
    assert campaign.records() == before == [run.record]


def test_a_report_after_the_end_is_refused(campaign):
    run = campaign.start_run()
    run.report(3, solved=True)
    with pytest.raises(RunFinishedError, match="start_run"):
        run.report(4)
    assert ending(campaign) == ("solved", 3)


def test_numpy_scalars_work_everywhere():
    campaign = Campaign(horizon=np.int32(50), epsilon=np.float32(0.25), seed=np.uint8(1))
    run = campaign.start_run(np.int64(7))
    stop = run.report(np.float64(3), np.True_, evaluations=np.int16(9), best=np.float32(0.5))
    assert stop is True
    assert [type(x) for x in (run.cap, run.record.generation, run.record.best)] == [int, int, float]
    assert campaign.record(7) == run.record


def test_an_unfinished_id_resumes_and_counts_once(campaign):
    first = campaign.start_run("a")
    first.report(30)
    first.finish("crashed")
    assert campaign.start_run("a").report(25, solved=True)
    assert ending(campaign) == ("solved", 25)
    with pytest.raises(RunFinishedError, match="counts once"):
        campaign.start_run("a")


@pytest.mark.parametrize(("first", "carries_on"), [(0, False), (1, False), (2, True), (9, True)])
def test_a_run_that_starts_again_drops_what_its_first_attempt_measured(
    campaign, monkeypatch, first, carries_on
):
    clock = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: clock[0])
    run = campaign.start_run("a")
    clock[0] += 100
    run.report(8, evaluations=90, best=1.0, metrics={"diverged": 1})
    run.finish("interrupted")
    attempt, run = run.record.seconds, campaign.start_run("a")
    run.log(host="b")
    run.report(first, solved=True)
    record = run.record
    kept = (
        record.evaluations == 90,
        record.best == 1,
        "diverged" in record.metrics,
        record.seconds >= attempt,
    )
    assert (kept, record.metrics["host"]) == ((carries_on,) * 4, "b")
