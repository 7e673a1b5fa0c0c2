import math

import numpy as np
import pytest

import stopgen
from curve_pools import quartic
from stopgen._runs.recasting import recount
from stopgen._runs.run_set import run_set_of
from stopgen._units import Unit

ROWS, HORIZON = range(90), 100


def recorded(unit, goal="keep"):
    """Runs whose generations cost 200 evaluations and 0.2 s each, left to go their full length."""
    horizon = {"generations": HORIZON, "evaluations": 20_200, "seconds": 20.2}[unit]
    campaign = stopgen.Campaign(
        horizon=horizon, unit=unit, goal=goal, direction="min", frozen_cap=horizon
    )
    for row in ROWS:
        run = campaign.start_run()
        for report in quartic().reports(row):
            steps = report["generation"] + 1
            report["solved"] &= goal != "best"
            if np.isnan(report["best"]):
                report["best"] = 0.0
            if run.report(**report, evaluations=200 * steps, seconds=round(0.2 * steps, 3)):
                break
    return campaign


@pytest.fixture(scope="module")
def campaigns():
    return {unit: recorded(unit) for unit in ("generations", "evaluations", "seconds")}


@pytest.mark.parametrize(("unit", "size"), [("evaluations", 200), ("seconds", 0.2)])
def test_a_report_gives_the_same_runs_in_their_unit(campaigns, unit, size):
    usual, result = stopgen.report(campaigns["generations"]), stopgen.report(campaigns[unit])
    solved_at = quartic().solved_at[ROWS]
    costs = size * (np.minimum(solved_at, HORIZON) + 1)
    solved = costs[solved_at <= HORIZON]
    assert (result.unit, result.success_rate) == (unit, pytest.approx(len(solved) / len(ROWS)))
    assert result.horizon == result.reach == pytest.approx(101 * size)
    assert result.cap == pytest.approx(size * (usual.cap + 1), rel=0.05)
    assert result.moments_fit.mu == pytest.approx(np.log(solved).mean(), abs=1e-3)
    assert result.mu == pytest.approx(usual.mu + math.log(size), abs=0.1)
    assert result.censored_fit.mu_interval.low < result.mu < result.censored_fit.mu_interval.high
    assert result.generations_to_success.median == pytest.approx(np.median(solved))
    effort = result.effort
    assert effort.expected_running_time == pytest.approx(costs.sum() / len(solved))
    assert effort.success_effort == pytest.approx(effort.expected_running_time)
    assert effort.observed.effort == pytest.approx(usual.effort.observed.effort * size / 200)
    assert effort.observed.generation == pytest.approx(
        size * (usual.effort.observed.generation + 1)
    )


@pytest.mark.parametrize("analyse", [stopgen.report, stopgen.plan, stopgen.replay])
@pytest.mark.parametrize("goal", ["keep", "best"])
def test_seconds_are_evaluations_on_another_scale(campaigns, analyse, goal):
    """Both count the same whole numbers inside, so each figure is the same or scaled."""
    sources = [
        campaigns[u] if goal == "keep" else without_target(u) for u in ("evaluations", "seconds")
    ]
    counted, timed = map(analyse, sources)
    figures = dict(flattened(timed.to_dict()))
    for path, value in flattened(counted.to_dict()):
        if isinstance(value, int | float) and "evaluations_to_success" not in path:
            ways = value, value / 1e3, value / 1e6, value - math.log(1e3)
            assert any(figures[path] == pytest.approx(way) for way in ways), path
            is_a_length = path.endswith(("cap", "horizon", "generations", "generation", "patience"))
            assert not is_a_length or figures[path] == pytest.approx(value / 1e3), path
    assert "millisecond" not in str(timed) + str(timed.to_dict())
    for result in counted, timed:
        assert "generation" not in " ".join(str(result).lower().split()).replace(
            "their generation", ""
        )


WITHOUT_TARGET = {}


def without_target(unit):
    if unit not in WITHOUT_TARGET:
        WITHOUT_TARGET[unit] = recorded(unit, "best")
    return WITHOUT_TARGET[unit]


def flattened(data, path=""):
    if not isinstance(data, dict | list):
        yield path, data
        return
    for key, value in data.items() if isinstance(data, dict) else enumerate(data):
        yield from flattened(value, f"{path}.{key}")


@pytest.mark.parametrize("old", ["generations", "evaluations", "seconds"])
@pytest.mark.parametrize("new", ["generations", "evaluations", "seconds"])
def test_recounted_runs_are_those_recorded_in_that_unit(campaigns, old, new):
    runs = recount(run_set_of(stopgen.read_runs(campaigns[old])), Unit.named(new))
    assert runs.for_users().estimator == campaigns[new].estimator
    assert [r.generation for r in runs.for_users()] == [
        r.generation for r in campaigns[new].records()
    ]


def test_recounting_goes_by_each_runs_own_total_and_not_by_a_line():
    campaign = stopgen.Campaign(horizon=9)
    for generation, solved, evaluations in (1, True, 900), (8, True, 90), (9, False, 1000):
        campaign.start_run().report(generation, solved, evaluations=evaluations)
    campaign.start_run().report(9, evaluations=500)
    runs = run_set_of(stopgen.read_runs(campaign))
    shared = recount(runs, Unit.EVALUATIONS).for_users()
    assert (shared.horizon, shared.estimator.success_rate) == (500, 0.25)
    assert (shared.estimator.probability(89), shared.estimator.probability(90)) == (0, 0.25)
    assert "leaves out 1 later success" in shared.warnings[-1]
    longer = recount(runs, Unit.EVALUATIONS, 1000).for_users().estimator
    assert longer.probability(900) == pytest.approx(1 - 3 / 4 * 1 / 2)  # by Kaplan-Meier


def test_runs_that_recorded_no_evaluations_cannot_be_recounted():
    campaign = stopgen.Campaign(horizon=9)
    campaign.start_run().report(9)
    with pytest.raises(stopgen.InputError, match="1 of 1 run recorded none: give --population"):
        recount(run_set_of(stopgen.read_runs(campaign)), Unit.EVALUATIONS)


def test_a_budget_must_be_in_the_runs_unit(campaigns):
    split = stopgen.plan(campaigns["seconds"], budget_seconds=60).budget
    assert 60 - split.cap < split.runs * split.cap <= 60
    with pytest.raises(ValueError, match="these runs count seconds"):
        stopgen.plan(campaigns["seconds"], budget_evaluations=60_000)


def test_a_plans_choices_are_what_they_would_have_done(campaigns):
    result, solved_at = stopgen.plan(campaigns["generations"]), quartic().solved_at[ROWS]
    ends, solved = np.minimum(solved_at, HORIZON), solved_at <= HORIZON
    caps = [choice for choice in result.choices if choice.cap is not None]
    assert [choice.cap for choice in caps[:2]] == [HORIZON, result.cap]
    for choice in caps:
        spent = (np.minimum(ends, choice.cap) + 1).sum()
        assert choice.share_saved == pytest.approx(1 - spent / (ends + 1).sum())
        assert choice.share_lost == pytest.approx((solved_at[solved] > choice.cap).mean())
    (patient,) = (choice for choice in result.choices if choice.patience == result.patience)
    played = stopgen.replay(campaigns["generations"], patience=result.patience)
    assert patient.share_saved == pytest.approx(played.side_by_side.stagnation.in_order.share_saved)
    assert patient.share_lost == pytest.approx(played.side_by_side.stagnation.in_order.share_lost)
    opening = str(result).split("\n\n")[1]
    assert opening.startswith(f"Stop each run after generation {result.cap}. That saves about")
