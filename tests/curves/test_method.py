"""method="curves" as a user meets it."""

import pickle
import random
import re
from dataclasses import replace

import numpy as np
import pytest

from curve_pools import ends_of, plateau, quartic
from simulation import estimator_for, recorded_times
from stopgen import Campaign, StoppingCriterion

POOL = quartic()
DRAWN = POOL.draw(60)


def played(pool=POOL, **options):
    return pool.play(pool.campaign(planned_runs=60, **options), DRAWN)


def stopped(records):
    return [record for record in records if record.outcome == "stopped"]


def test_each_stop_has_a_reason_that_the_curve_bears_out():
    notes = 0
    for record in stopped(played()):
        assert record.note.startswith(f"stopped at {record.generation}: ")
        assert re.search(
            r"; (none|at most \d+) of \d+ successes recovered from worse$", record.note
        )
        assert f"at {record.best:.6g}, short of " in record.note
        if stall := re.search(r"no improvement for (\d+)", record.note):
            notes, since = notes + 1, record.generation - int(stall[1])
            assert record.curve.best_at(since) == record.best != record.curve.best_at(since - 1)
    assert notes >= 5


def test_the_first_runs_say_what_they_wait_for():
    records = played()
    assert re.fullmatch(r"no stops yet: 0 successes seen, about \d+ needed", records[0].reason)
    assert {record.cap for record in records} == {POOL.horizon}


def test_a_campaign_that_is_too_small_says_so():
    pool = replace(POOL, solved_at=np.full(1000, 10**9), best=np.nan_to_num(POOL.best) + 1)
    assert "none will come in 60 runs" in played(pool)[30].reason


@pytest.mark.parametrize(
    ("factor", "direction"), [(-1, "max"), (2.0**200, "min"), (2.0**-200, "min")]
)
def test_the_sign_and_the_unit_of_fitness_change_nothing(factor, direction):
    pool = replace(POOL, best=POOL.best * factor, median=POOL.median * factor)
    assert (ends_of(played(pool, direction=direction)) == ends_of(played())).all()


@pytest.mark.parametrize("odd", [np.nan, np.inf])
def test_runs_may_begin_without_a_fitness_and_have_no_median(odd):
    best = np.where(np.arange(101) < 2, odd, POOL.best)
    assert len(stopped(played(replace(POOL, best=best, median=POOL.median * np.nan)))) >= 5


def test_a_success_need_not_have_the_best_fitness():
    pool = plateau(size=1000)
    assert len(stopped(played(replace(pool, best=np.where(pool.best == 0, 99, pool.best))))) >= 5


def test_generations_may_be_skipped():
    pool = plateau()
    campaign = pool.campaign(planned_runs=60)
    for row in pool.draw(60):
        run = campaign.start_run()
        reports = (
            each for each in pool.reports(row) if each["generation"] % 5 == 0 or each["solved"]
        )
        assert any(run.report(**report) for report in reports)
    assert len(stopped(campaign.records())) >= 5


def test_runs_that_are_all_alike_are_not_cut_off():
    pool = plateau()
    same = replace(pool, best=pool.best.round(), solved_at=np.where(pool.solved_at < 50, 9, 10**9))
    same = replace(same, best=np.where(np.arange(51) >= same.solved_at[:, None], 0, 1.0))
    drawn = same.draw(200)
    records = same.play(same.campaign(), drawn)
    assert stopped(records)
    assert [record.solved for record in records] == (same.solved_at[drawn] == 9).tolist()


def test_no_run_stops_before_the_minimum_cap():
    pool = plateau(size=1000)
    assert ends_of(stopped(played(pool))).max() < 20
    assert ends_of(stopped(played(pool, min_cap=20))).min() >= 20


def test_observing_notes_the_stops_that_a_live_campaign_makes():
    live, observed = played(), played(observe=True)
    assert (ends_of(observed) == POOL.ends[DRAWN]).all()
    assert [each.proposed_stop for each in observed] == [each.proposed_stop for each in live]


def test_a_frozen_campaign_stops_runs_at_its_cap_alone():
    campaign = POOL.campaign(planned_runs=400)
    POOL.play(campaign, POOL.draw(100))
    campaign.freeze(80)
    assert {str(each.outcome) for each in POOL.play(campaign, DRAWN)} == {"solved", "capped"}
    campaign.unfreeze()
    assert stopped(POOL.play(campaign, DRAWN))


def test_a_pilot_lets_stops_begin_with_the_first_runs():
    campaign = POOL.campaign(planned_runs=15)
    campaign.add_pilot(POOL.play(POOL.campaign(observe=True), POOL.draw(100, seed=1)))
    assert stopped(POOL.play(campaign, DRAWN[:15]))
    assert not stopped(played()[:15])


def test_workers_that_open_the_store_afresh_stop_runs_as_one_does(store):
    records = []
    for row in DRAWN[:24]:
        campaign = POOL.campaign(store, planned_runs=24)
        records += POOL.play(campaign, [row])
        campaign.close()
    assert stopped(records)
    assert (
        ends_of(records) == ends_of(POOL.play(POOL.campaign(planned_runs=24), DRAWN[:24]))
    ).all()


def test_a_resumed_run_keeps_the_rule_that_it_started_with(tmp_path):
    expected = played()
    place = max(
        range(60), key=lambda i: expected[i].generation * (expected[i].outcome == "stopped")
    )
    campaign = POOL.campaign(tmp_path / "runs.db", planned_runs=60)
    POOL.play(campaign, DRAWN[:place])
    reports = POOL.reports(DRAWN[place])
    with pytest.raises(KeyboardInterrupt), campaign.start_run("paused") as run:
        for _ in range(10):
            run.report(**next(reports))
        raise KeyboardInterrupt
    POOL.play(campaign, POOL.draw(100, seed=5))
    campaign.close()

    run = POOL.campaign(tmp_path / "runs.db").start_run("paused")
    assert any(run.report(**report) for report in reports)
    assert run.record.note == expected[place].note


def test_records_with_stops_can_be_pickled():
    records = played()
    assert pickle.loads(pickle.dumps(records)) == records


def test_its_standalone_cap_is_the_guarded_one():
    estimator = estimator_for(recorded_times("deap-gp-quartic"), 150)
    by_curves, guarded = (
        StoppingCriterion(horizon=150, method=method).decide(estimator)
        for method in ("curves", "guarded")
    )
    assert by_curves == guarded
    assert guarded.cap < 150


def test_the_absolute_error_is_refused():
    with pytest.raises(ValueError, match="leave out error"):
        Campaign(horizon=50, method="curves", error="absolute")


@pytest.mark.parametrize("goal", ["keep", "best"])
def test_the_error_says_what_to_add(goal):
    run = Campaign(horizon=50, method="curves", goal=goal).start_run()
    with pytest.raises(ValueError, match=r'best=\.\.\..*direction="min"'):
        run.report(0)


@pytest.mark.parametrize("method", ["guarded", "curves"])
def test_the_saving_counts_what_runs_would_have_run_on(method):
    pool = plateau(late=0.1)
    campaign = pool.campaign(method=method, stop_at_success=False, epsilon=0.2)
    pool.play(campaign, pool.draw(80))
    summary = campaign.summary()
    assert summary.successes_forgone > 0
    assert summary.generations_saved == 80 * (pool.horizon + 1) - summary.generations


def test_a_median_that_the_pilot_lacks_stops_no_run():
    close = replace(POOL, median=1.01 * POOL.best)
    without = replace(POOL, median=np.full_like(POOL.median, np.nan))
    pilot = without.play(POOL.campaign(observe=True), POOL.draw(60, seed=1))
    ends = []
    for pool in close, without:
        campaign = POOL.campaign(planned_runs=30)
        campaign.add_pilot(pilot)
        ends.append(ends_of(pool.play(campaign, DRAWN[:30])).tolist())
    assert ends[0] == ends[1] != POOL.ends[DRAWN[:30]].tolist()


@pytest.mark.filterwarnings("ignore::stopgen.StopgenWarning")
def test_budgets_just_short_of_the_horizon_leave_as_many_stops():
    def stops(shortest):
        campaign = Campaign(horizon=50, method="curves", direction="min", planned_runs=80, seed=1)
        for seed in range(80):
            rng = random.Random(seed)
            floor, rate = 2 * (seed % 3 == 0), rng.uniform(0.7, 0.9)
            run = campaign.start_run(budget=rng.randint(shortest, 50))
            for generation in range(51):
                error = floor + 10 * rate**generation
                if run.report(generation, solved=error < 0.1, best=error):
                    break
        return sum(record.outcome == "stopped" for record in campaign.records())

    assert stops(46) >= 0.8 * stops(50) > 5
