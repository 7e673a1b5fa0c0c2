"""Each run counts against the terms that it had, in every unit. The truths are worked by hand."""

import numpy as np
import pytest

import stopgen
from simulation import NEVER
from stopgen import Campaign, Stagnation

UNITS = [("generations", 1), ("evaluations", 100), ("seconds", 0.25)]


def flat_run(campaign, solved_at=NEVER):
    """Each generation takes 100 evaluations and 0.25 s."""
    run = campaign.start_run()
    for g in range(1000):
        if run.report(g, g == solved_at, best=1, evaluations=100 * (g + 1), seconds=(g + 1) / 4):
            return


@pytest.mark.parametrize(("unit", "size"), UNITS)
def test_a_report_without_a_target_remembers_an_earlier_horizon(tmp_path, unit, size):
    for horizon, runs in (20, 3), (100, 1):
        terms = {"horizon": horizon * size, "frozen_cap": 10 * size, "unit": unit}
        campaign = Campaign(tmp_path / "runs.db", goal="best", direction="min", **terms)
        for _ in range(runs):
            flat_run(campaign)
    stopgen.export(campaign, tmp_path / "runs.csv")
    saved = (3 * 10 + 90) * size
    assert campaign.summary().generations_saved == saved
    for source in campaign, tmp_path / "runs.db", tmp_path / "runs.csv":
        assert stopgen.report(source).results.generations_saved == saved
    assert stopgen.report(campaign, unit="evaluations").results.generations_saved == 12_000


@pytest.mark.parametrize("at_first", [True, False])
def test_runs_keep_the_baseline_of_their_own_stop_at_success(tmp_path, at_first):
    def opened(stop_at_success):
        return Campaign(tmp_path / "runs.db", horizon=50, stop_at_success=stop_at_success)

    campaign = opened(at_first)
    campaign.freeze(50)
    for solved_at in 20, NEVER:
        flat_run(campaign, solved_at)
    campaign.freeze(10)
    flat_run(campaign)
    # Half of the runs would have ended at 20, unless a success does not end them.
    saved = {True: (10 + 40) / 2, False: 40}
    assert campaign.summary().generations_saved == saved[at_first]
    campaign = opened(not at_first)
    assert campaign.summary().generations_saved == saved[at_first]
    flat_run(campaign)
    assert campaign.summary().generations_saved == 25 + 40


def test_stopped_runs_that_would_have_run_on_keep_their_exact_saving(tmp_path):
    terms = {"horizon": 30, "direction": "min", "rule": Stagnation(4), "seed": 1}
    campaign = Campaign(tmp_path / "runs.db", stop_at_success=False, **terms)
    for solved_at in [9, NEVER] * 10:
        flat_run(campaign, solved_at)
    saved = sum(30 - r.generation for r in campaign.records() if r.outcome == "stopped")
    assert Campaign(tmp_path / "runs.db", **terms).summary().generations_saved == saved > 0


@pytest.mark.parametrize(("unit", "size"), UNITS[1:])
def test_a_cap_does_not_become_the_horizon_in_another_unit(unit, size):
    campaign = Campaign(horizon=39, frozen_cap=9)
    for solved_at in [4, NEVER] * 10:
        flat_run(campaign, solved_at)
    result = stopgen.report(campaign, unit=unit)
    assert (result.horizon, result.reach) == (40 * size, 10 * size)
    assert (result.success_rate, result.success_rate_at_reach) == (None, 0.5)


@pytest.mark.parametrize("goal", ["keep", "best"])
@pytest.mark.parametrize("unit", ["generations", "evaluations"])
def test_a_fitness_found_past_the_horizon_does_not_count(goal, unit):
    campaign = Campaign(horizon=15, goal=goal, unit=unit, direction="min")
    run = campaign.start_run()
    for position, best in (1, 9), (10, 5), (20, 1):
        run.report(position, best=best, evaluations=position)
    assert run.record.best == run.record.curve.best[-1] == 5


def test_the_lognormal_is_not_rejected_for_totals_that_are_multiples_of_the_population(tmp_path):
    generations = np.ceil(np.random.default_rng(0).lognormal(2, 0.5, 2000)).astype(int)
    rows = (f"{g - 1},{100 * g},1" for g in generations)
    (tmp_path / "runs.csv").write_text("\n".join(["generation,evaluations,solved", *rows]))
    for unit in "generations", "evaluations":
        result = stopgen.report(tmp_path / "runs.csv", unit=unit)
        assert result.goodness_of_fit.chi_square.p_value > 0.05


def test_an_earlier_horizon_is_not_taken_for_a_later_cap(tmp_path):
    terms = {"direction": "min", "rule": Stagnation(4), "seed": 1}
    campaign = Campaign(tmp_path / "runs.db", horizon=16, **terms)
    for _ in range(20):
        flat_run(campaign)
    by_stops = campaign.summary().generations_saved
    assert by_stops == 12 * campaign.summary().outcomes["stopped"] > 0
    campaign = Campaign(tmp_path / "runs.db", horizon=36)
    for cap in *[36] * 20, 16:
        campaign.freeze(cap)
        flat_run(campaign)
    assert campaign.summary().generations_saved == pytest.approx(by_stops + 20)
