import pickle

import numpy as np
import pytest

import stopgen
from curve_pools import plateau
from stopgen import Campaign, Curve, Estimator, SetupMismatchError, Stagnation, StoppingCriterion

SIZE = {"evaluations": 50, "seconds": 0.05}  # of a generation


def spent(unit, generation):
    return {unit: round(SIZE[unit] * (generation + 1), 3)}


def drive(campaign, solved_at=None, best=lambda generation: 1.0, **start):
    with campaign.start_run(**start) as run:
        for generation in range(10_000):
            amount = spent(campaign.unit, generation)
            if run.report(generation, generation == solved_at, best=best(generation), **amount):
                return run


@pytest.fixture(params=list(SIZE))
def unit(request):
    return request.param


def test_a_run_ends_with_the_first_generation_that_reaches_its_cap(unit):
    size = SIZE[unit]
    campaign = Campaign(horizon=20 * size, unit=unit, frozen_cap=round(7.5 * size, 3))
    run = drive(campaign)
    assert run.cap == pytest.approx(7.5 * size)
    assert (run.record.outcome, run.record.generation) == ("capped", 7)
    assert getattr(run.record, unit) == pytest.approx(8 * size)
    assert run.record.curve.generations[[0, -1]] == pytest.approx([size, 8 * size])
    assert campaign.records() == [run.record] == [campaign.record(run.id)]
    assert run.record.unit == run.record.curve.unit == campaign.unit == unit
    assert Curve.from_text(run.record.curve.to_text()) == run.record.curve


def test_a_success_past_the_horizon_does_not_count(unit):
    campaign = Campaign(horizon=round(9.5 * SIZE[unit], 3), unit=unit)
    assert drive(campaign, solved_at=8).record.outcome == "solved"
    late = drive(campaign, solved_at=9).record
    assert (late.outcome, late.generation) == ("horizon", 9)
    assert late.note.endswith("past the horizon")
    assert campaign.estimator.success_rate == 0.5


def test_the_clock_counts_where_no_time_is_reported(monkeypatch):
    now = [100.0]
    monkeypatch.setattr("stopgen._campaign.run_state.time.monotonic", lambda: now[0])
    run = Campaign(horizon=1, unit="seconds").start_run()
    for generation in range(4):
        now[0] += 0.3
        assert run.report(generation) == (generation == 3)
    assert run.record.seconds == pytest.approx(1.2)


def test_the_budget_stays_a_generation(unit):
    record = drive(Campaign(horizon=20 * SIZE[unit], unit=unit), budget=4).record
    assert (record.outcome, record.generation, record.budget) == ("budget", 4, 4)


def test_a_run_that_runs_on_keeps_both_its_generations(unit):
    campaign = Campaign(horizon=20 * SIZE[unit], unit=unit, stop_at_success=False)
    record = drive(campaign, solved_at=3).record
    assert (record.generation, record.last_generation) == (3, 19)
    assert campaign.estimator.probability(4 * SIZE[unit]) == 1
    assert campaign.estimator.probability(3.9 * SIZE[unit]) == 0


def test_patience_is_in_the_unit(unit):
    campaign = Campaign(
        horizon=90 * SIZE[unit], unit=unit, rule=Stagnation(6 * SIZE[unit]), direction="min", seed=1
    )
    records = [drive(campaign, best=lambda g: -min(g, 4)).record for _ in range(20)]
    stopped = [record for record in records if record.outcome == "stopped"]
    assert {record.generation for record in stopped} == {10}
    assert (
        stopped[0].note
        == {
            "evaluations": "stopped at 550 evaluations: no improvement for 300 evaluations at -4",
            "seconds": "stopped at 0.55 s: no improvement for 0.3 s at -4",
        }[unit]
    )


def test_only_seconds_have_a_fractional_patience():
    with pytest.raises(ValueError, match="patience must be a whole number"):
        Campaign(horizon=50, rule=Stagnation(2.5))


def test_a_store_keeps_its_unit_and_resumes_in_it(store, unit):
    horizon = 20 * SIZE[unit]
    run = Campaign(store, horizon=horizon, unit=unit).start_run("a")
    for generation in range(5):
        run.report(generation, best=-generation, **spent(unit, generation))
    run.finish("interrupted")
    with pytest.raises(SetupMismatchError, match=f"unit was '{unit}' and is now 'generations'"):
        Campaign(store, horizon=10_000)

    campaign = pickle.loads(pickle.dumps(Campaign(store, horizon=horizon, unit=unit)))
    run = campaign.start_run("a")
    assert run.report(5, True, best=-5, **spent(unit, 5))
    assert run.record.curve.generations == pytest.approx(SIZE[unit] * np.arange(1, 7))
    (record,) = runs = stopgen.read_runs(store)
    assert (runs.unit, runs.horizon, record.generation) == (unit, horizon, 5)


def test_evaluations_must_be_given_and_be_a_total():
    run = Campaign(horizon=1000, unit="evaluations").start_run()
    with pytest.raises(ValueError, match="counts evaluations: pass the total"):
        run.report(0)
    run.report(0, evaluations=100)
    with pytest.raises(ValueError, match="60 evaluations came after 100 evaluations"):
        run.report(1, evaluations=60)


@pytest.mark.parametrize("options", [{"unit": "minutes"}, {"unit": "milliseconds"}])
def test_other_units_are_refused(options):
    with pytest.raises(ValueError, match="'generations', 'evaluations', 'seconds'"):
        Campaign(horizon=10, **options)


def test_the_model_in_seconds_is_that_of_the_times():
    times = np.random.default_rng(0).lognormal(1.5, 0.4, 400).round(3)
    estimator = Estimator(60.0, unit="seconds")
    estimator.update_many(times, [True] * 400)
    for fit in estimator.fit(), estimator.fit("moments"):
        assert fit.mu == pytest.approx(np.log(times).mean(), abs=1e-3)
        assert fit.sigma == pytest.approx(np.log(times).std(), abs=1e-3)
        assert fit.mu_interval.low < fit.mu < fit.mu_interval.high
        assert fit.probability(np.exp(fit.mu)) == pytest.approx(0.5, abs=0.01)
        assert fit.cap(0.05) == pytest.approx(np.exp(fit.mu + 1.645 * fit.sigma), rel=0.01)
    criterion = StoppingCriterion(horizon=60, unit="seconds")
    cap = criterion.decide(pickle.loads(pickle.dumps(estimator))).cap
    assert 0.95 <= (times <= cap).mean() <= 0.98
    assert criterion.should_stop(estimator, cap)
    assert not criterion.should_stop(estimator, cap - 0.01)
    with pytest.raises(ValueError, match="counts generations"):
        criterion.decide(Estimator())


@pytest.mark.parametrize(
    "options",
    [
        {"method": "guarded"},
        {"method": "lognormal"},
        {"method": "paper"},
        {"method": "curves"},
        {"goal": "restart"},
        {"goal": "restart", "method": "curves"},
        {"goal": "best"},
    ],
    ids=lambda options: "-".join(options.values()),
)
def test_every_goal_saves_in_another_unit_where_costs_differ_by_run(unit, options):
    pool, size = plateau(), SIZE[unit]
    campaign = Campaign(
        horizon=round(40 * size, 3), unit=unit, direction="min", planned_runs=120, seed=0, **options
    )
    paces = np.random.default_rng(0).uniform(1, 1.5, 120)
    solved = possible = cost = whole = 0
    for row, pace in zip(pool.draw(120), paces, strict=True):
        run = campaign.start_run()
        for report in pool.reports(row):
            amount = spent(unit, round(pace * report["generation"]))
            report["solved"] &= options.get("goal") != "best"
            if run.report(**report, **amount):
                break
        solved, possible = solved + run.record.solved, possible + (pool.solved_at[row] < 20)
        cost += amount[unit]
        whole += size * min(pace * pool.solved_at[row] + 1, 40)
    if options.get("goal") == "best":
        assert cost < 0.7 * 120 * campaign.horizon
    else:
        assert cost < 0.75 * whole
        assert solved >= (0.7 if "goal" in options else 0.92) * possible
    assert "generation" not in " ".join(r.reason + r.note for r in campaign.records())
