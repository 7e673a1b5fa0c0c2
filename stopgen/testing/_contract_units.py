"""What every adapter promises in a campaign that counts evaluations or seconds."""

import time
from contextlib import nullcontext
from typing import Any

import pytest

from stopgen._campaign.campaign import Campaign
from stopgen._errors import StopgenWarning
from stopgen.testing._contract import (
    NEVER,
    STAGE,
    assert_ended,
    lucky_at,
    saved_after_a_stage,
    stock,
    stopgens_warnings,
)
from stopgen.testing._driver import Driver
from stopgen.testing._objective import Objective

UNLIMITED = 10**6

# What one evaluation takes. Horizons thus lie far to either side of a limit on generations.
COST = {"evaluations": 1, "seconds": 1 / 500}

each_unit = pytest.mark.parametrize("unit", COST)


def timed(monkeypatch: pytest.MonkeyPatch, objective: Objective) -> Objective:
    """Let the clocks move only when the objective is called."""
    for name in "monotonic", "time":
        monkeypatch.setattr(time, name, lambda: len(objective.values) * COST["seconds"])
    return objective


def spent_by(driver: Driver, generation: int, unit: str, more: int = 0) -> Any:
    return round((len(stock(driver, generation)[1]) + more) * COST[unit], 3)


@each_unit
@pytest.mark.parametrize(("generation", "more"), [(0, -2), (2, 0), (3, -1)])
def test_stops_at_the_first_generation_that_reaches_the_cap(
    driver: Driver, monkeypatch: pytest.MonkeyPatch, unit: Any, generation: int, more: int
) -> None:
    cap = spent_by(driver, generation, unit, more)
    campaign = Campaign(horizon=spent_by(driver, 5, unit), frozen_cap=cap, unit=unit)
    objective = timed(monkeypatch, Objective())
    state, adapter = driver.adapted(campaign, objective, driver.seed, UNLIMITED, target=NEVER)
    assert_ended(driver, campaign, state, "capped", generation)
    assert adapter.run.record.seconds == pytest.approx(spent_by(driver, generation, "seconds"))


@each_unit
@pytest.mark.parametrize(
    "options",
    [
        {"method": "guarded"},
        {"method": "lognormal"},
        {"method": "paper"},
        {"method": "curves"},
        {"goal": "restart"},
        {"goal": "best"},
    ],
    ids=lambda options: next(iter(options.values())),
)
def test_every_goal_and_method_counts_in_the_unit(
    driver: Driver, monkeypatch: pytest.MonkeyPatch, unit: Any, options: dict[str, Any]
) -> None:
    """The loop's own limit is just enough, which no comparison with the horizon would show."""
    campaign = Campaign(horizon=spent_by(driver, 2, unit), unit=unit, **options)
    target: dict[str, Any] = {} if options.get("goal") == "best" else {"target": NEVER}
    objective = timed(monkeypatch, Objective())
    with stopgens_warnings("error"):
        state, adapter = driver.adapted(campaign, objective, driver.seed, 2, **target)
    cap = adapter.run.cap
    generation = next(g for g in range(3) if spent_by(driver, g, unit) >= cap)
    outcome = "horizon" if generation == 2 else "capped"
    assert_ended(driver, campaign, state, outcome, generation)
    assert adapter.run.record.curve.generations[0] == pytest.approx(spent_by(driver, 0, unit))


@each_unit
def test_a_limit_on_generations_censors_and_warns_when_it_is_met(
    driver: Driver, monkeypatch: pytest.MonkeyPatch, unit: Any
) -> None:
    campaign = Campaign(horizon=spent_by(driver, 5, unit), unit=unit)
    objective = timed(monkeypatch, Objective())
    expected = pytest.warns(StopgenWarning, match="generation 2, short of the horizon")
    with expected if driver.warns_of_short_budget else nullcontext():
        state, _ = driver.adapted(campaign, objective, driver.seed, 2, target=NEVER)
    assert_ended(driver, campaign, state, "budget", 2)


@pytest.mark.parametrize(("more", "outcome"), [(0, "solved"), (-1, "horizon")])
def test_a_success_counts_if_its_generation_ends_within_the_horizon(
    driver: Driver, more: int, outcome: str
) -> None:
    campaign = Campaign(horizon=spent_by(driver, 2, "evaluations", more), unit="evaluations")
    objective = Objective(lucky_at(len(stock(driver, 2)[1]) - 1))
    _, adapter = driver.adapted(campaign, objective, driver.seed, UNLIMITED, target=-7)
    assert (adapter.run.record.outcome, adapter.run.record.generation) == (outcome, 2)
    assert (adapter.winner is None) == (outcome != "solved")


@each_unit
def test_a_run_in_stages_is_capped_by_its_total(
    driver: Driver, monkeypatch: pytest.MonkeyPatch, unit: Any
) -> None:
    saved, offset = saved_after_a_stage(driver)
    cap = spent_by(driver, STAGE + 3, unit)
    campaign = Campaign(horizon=3 * cap, frozen_cap=cap, unit=unit)
    objective = timed(monkeypatch, Objective())
    same: dict[str, Any] = {"target": NEVER, "run_id": "a"}
    with stopgens_warnings("ignore", "short of the horizon"):
        driver.adapted(campaign, objective, driver.seed, STAGE, **same)
    driver.adapted(campaign, objective, driver.seed, UNLIMITED, saved=saved, offset=offset, **same)
    (record,) = campaign.records()
    assert (record.outcome, record.evaluations) == ("capped", len(objective.values))
    assert record.curve is not None
    assert record.curve.generations[-2] < cap <= record.curve.generations[-1]
    assert record.curve.generations[-1] == pytest.approx(len(objective.values) * COST[unit])
