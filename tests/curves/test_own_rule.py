"""A campaign whose runs are stopped by the user's own rule."""

import math

import pytest

import stopgen
from stopgen import Campaign, RunFinishedError, SetupMismatchError, Stagnation, StopgenWarning
from stopgen._campaign.campaign import coordinator_of
from stopgen.testing._contract import waiting_run
from workloads import curved_run


def with_rule(rule=None, **options):
    return Campaign(horizon=100, rule=rule or Stagnation(10), direction="min", seed=1, **options)


def stagnate(run, generations=range(101), since=5):
    """Improve up to a generation, and never again."""
    for generation in generations:
        if run.report(generation, best=-min(generation, since), median=9):
            break
    return run.record


def test_a_stop_is_final_and_says_why():
    campaign = with_rule()
    record = stagnate(campaign.start_run(waiting_run(campaign, audit=False)))
    assert (record.outcome, record.generation, record.cap) == ("stopped", 15, 100)
    assert record.note == "stopped at 15: no improvement for 10 generations at -5"
    with pytest.raises(RunFinishedError, match="stopped at generation 15"):
        campaign.start_run(record.id)


def test_a_success_beats_a_stop_in_the_same_generation():
    campaign = with_rule()
    run = campaign.start_run(waiting_run(campaign, audit=False))
    stagnate(run, range(15))
    assert run.report(15, solved=True, best=-5)
    assert (run.record.outcome, run.record.proposed_stop) == ("solved", None)


def test_audit_runs_go_on_as_often_as_their_records_say():
    campaign = with_rule()
    records = [stagnate(campaign.start_run()) for _ in range(400)]
    assert {(r.audit, r.outcome, r.generation, r.proposed_stop) for r in records} == {
        (True, "horizon", 100, 15),
        (False, "stopped", 15, 15),
    }
    expected = sum(record.audit_rate for record in records)
    assert abs(sum(record.audit for record in records) - expected) < 3 * math.sqrt(expected)


def test_observing_stops_nothing_and_notes_the_same_stops():
    live, observing = with_rule(), with_rule(observe=True)
    stopped, observed = ([curved_run(one, seed) for seed in range(60)] for one in (live, observing))
    assert {record.outcome for record in observed} == {"solved", "horizon"}
    assert "stopped" in {record.outcome for record in stopped}
    assert [(r.proposed_stop, r.audit) for r in observed] == [
        (r.proposed_stop, r.audit) for r in stopped
    ]
    first, second = (coordinator_of(one).snapshot().evidence for one in (live, observing))
    assert first.counts == second.counts
    assert [run.end for run in first.recent.values()] == [run.end for run in second.recent.values()]


def test_freezing_sets_the_rule_aside_until_it_is_undone():
    campaign = with_rule()
    started_before = waiting_run(campaign, audit=False)
    campaign.freeze(40)
    records = [stagnate(campaign.start_run()) for _ in range(20)]
    assert {(r.outcome, r.generation, r.proposed_stop) for r in records} == {("capped", 40, None)}
    assert stagnate(campaign.start_run(started_before)).outcome == "stopped"
    campaign.unfreeze()
    assert stagnate(campaign.start_run()).proposed_stop == 15


class Faulty:
    def __init__(self, fault):
        self.fault = fault

    def should_stop(self, curve):
        return self.fault(curve) if curve.generations[-1] >= 3 else None


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda curve: 1 / 0, "ZeroDivisionError"),
        (lambda curve: 0.3, "must be True or False"),
        (lambda curve: curve.best.fill(0), "read-only"),
    ],
    ids=["raises", "gives a number", "writes to the curve"],
)
def test_a_faulty_rule_warns_once_and_the_run_goes_on(fault, message):
    campaign = with_rule(Faulty(fault))
    with pytest.warns(StopgenWarning, match=f"goes on without it.*{message}") as warnings:
        record = stagnate(campaign.start_run(waiting_run(campaign, audit=False)))
    assert (record.outcome, record.curve.best_at(2), len(warnings)) == ("horizon", -2, 1)


@pytest.mark.parametrize(
    ("direction", "best", "message"),
    [
        ("min", None, r"fitness: pass the best fitness so far, as in .*best=\.\.\.\)$"),
        (None, 3.0, r'fitness: say which fitness is better, with Campaign\(direction="min"\)'),
        (None, None, r"best=.*, and .*direction="),
    ],
)
def test_the_error_says_what_is_missing(direction, best, message):
    campaign = Campaign(horizon=100, rule=Stagnation(10), direction=direction)
    run = campaign.start_run()
    with pytest.raises(ValueError, match=message):
        run.report(0, best=best)
    assert run.record.generation is None
    campaign.declare_direction("min")
    assert stagnate(run).proposed_stop == 15


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rule": Stagnation}, "should_stop"),
        ({"rule": lambda curve: True}, "should_stop"),
        ({"rule": Stagnation(3), "goal": "restart"}, "leave out goal"),
        ({"direction": "up"}, "direction must be one of"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Campaign(horizon=9, **options)


@pytest.mark.parametrize("audit", [False, True])
@pytest.mark.parametrize("resumed_at", [0, 4, 12, 13])
def test_a_resumed_run_ends_as_if_it_had_never_paused(resumed_at, audit):
    campaign = with_rule()
    unbroken = stagnate(campaign.start_run(waiting_run(campaign, audit)))
    run = campaign.start_run(waiting_run(campaign, audit))
    stagnate(run, range(13))
    run.finish("interrupted")
    record = stagnate(campaign.start_run(run.id), range(resumed_at, 101))
    assert (record.outcome, record.proposed_stop) == (unbroken.outcome, 15)
    assert record.curve == unbroken.curve


@pytest.mark.parametrize(("resumed_at", "stop"), [(0, 40), (10, 40), (15, 40), (16, 15)])
def test_an_audit_run_that_goes_back_before_its_stop_is_judged_again(resumed_at, stop):
    campaign = with_rule()
    run = campaign.start_run(waiting_run(campaign, audit=True))
    assert stagnate(run, range(20)).proposed_stop == 15
    run.finish("interrupted")
    record = stagnate(campaign.start_run(run.id), range(resumed_at, 101), since=30)
    assert record.proposed_stop == stop


def test_a_pilot_brings_its_curves():
    pilot, campaign = Campaign(horizon=100, direction="min"), with_rule()
    records = [curved_run(pilot, seed) for seed in range(10)]
    campaign.add_pilot(records)
    assert [r.curve for r in campaign.records()] == [r.curve for r in records]
    assert len(coordinator_of(campaign).snapshot().evidence.recent) == 10


def test_a_pilot_of_the_opposite_direction_is_refused():
    pilot, campaign = Campaign(horizon=100, direction="max"), with_rule()
    with pytest.raises(SetupMismatchError, match="direction"):
        campaign.add_pilot([stagnate(pilot.start_run())])
    assert campaign.records() == []


def test_a_pilots_long_curve_is_thinned():
    curve = stopgen.Curve(range(1001), range(1001, 0, -1), direction="min")
    campaign = Campaign(horizon=1000)
    campaign.add_pilot(
        [
            stopgen.RunRecord(
                id="a", outcome=stopgen.Outcome.HORIZON, generation=1000, cap=1000, curve=curve
            )
        ]
    )
    (record,) = campaign.records()
    assert len(record.curve.best) <= 128
    assert (record.curve.best[-1], campaign.direction) == (1, "min")


def test_what_a_pilots_rule_lost_is_not_laid_to_this_one():
    hasty, summaries = with_rule(Stagnation(2)), []
    for _ in range(20):
        run = hasty.start_run()
        any(run.report(g, solved=g == 8, best=1) for g in range(9))
    assert hasty.summary().successes_forgone > 5
    for pilot in [], hasty.records():
        campaign = with_rule()
        campaign.add_pilot(pilot)
        for _ in range(20):
            stagnate(campaign.start_run())
        summaries.append(campaign.summary())
    alone, after = summaries
    assert after.successes_forgone == 0
    assert after.generations_saved == alone.generations_saved == 85 * alone.outcomes["stopped"] > 0
