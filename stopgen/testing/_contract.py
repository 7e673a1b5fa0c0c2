"""What every adapter promises."""

import math
import warnings
from contextlib import nullcontext
from functools import cache
from typing import Any

import numpy as np
import pytest

from stopgen._campaign.campaign import Campaign
from stopgen._errors import RunFinishedError, SetupMismatchError, StopgenWarning
from stopgen.testing._driver import Driver
from stopgen.testing._objective import Objective

HORIZON, NEVER = 6, -1.0


@cache
def stock(driver: Driver, last: int) -> tuple[object, list[float]]:
    """The state that a stock run leaves at this generation, and all the values that it saw."""
    objective = Objective()
    return driver.stock(objective, driver.seed, last), objective.values


def as_fitness(driver: Driver, value: float) -> float:
    """The fitness that the framework sees for this objective value."""
    return value if driver.can_minimise else -value


def first_evaluation_of(driver: Driver, generation: int) -> int:
    return len(stock(driver, generation - 1)[1]) if generation else 0


def late_improvement(driver: Driver) -> tuple[int, float]:
    """The last generation before the horizon that set a new best, and that value."""
    best = [min(stock(driver, last)[1]) for last in range(HORIZON)]
    generation = best.index(best[-1])
    assert generation > 0, "this seed never improves: give the driver another `seed`"
    return generation, best[-1]


def assert_ended(
    driver: Driver, campaign: Campaign, state: object, outcome: str, generation: int
) -> None:
    """Recorded once, as this, after exactly the stock run's first generations."""
    (record,) = campaign.records()
    stock_state, values = stock(driver, generation)
    assert (record.outcome, record.generation) == (outcome, generation)
    assert (record.evaluations, record.best) == (len(values), as_fitness(driver, min(values)))
    assert state == stock_state


@pytest.mark.parametrize("kind", ["value", "tolerance", "predicate", "predicate as target"])
def test_stops_at_the_first_success(driver: Driver, kind: str) -> None:
    generation, value = late_improvement(driver)
    targets: dict[str, dict[str, Any]] = {
        "value": {"target": np.float64(value)},
        "tolerance": {"target": 0, "tolerance": value},
        "predicate": {"solved": driver.reaches(value)},
        "predicate as target": {"target": driver.reaches(value)},
    }
    target = targets[kind]
    campaign = Campaign(horizon=HORIZON)
    state, adapter = driver.adapted(campaign, Objective(), driver.seed, HORIZON, **target)
    assert_ended(driver, campaign, state, "solved", generation)
    assert driver.value_of(adapter.winner) == value


@pytest.mark.parametrize("generation", [0, 2, HORIZON])
def test_one_lucky_evaluation_meets_a_negative_target(driver: Driver, generation: int) -> None:
    lucky = first_evaluation_of(driver, generation)
    objective = Objective(lambda number, value: -7.0 if number == lucky else value)
    campaign = Campaign(horizon=HORIZON)
    _, adapter = driver.adapted(campaign, objective, driver.seed, HORIZON, target=-7)
    record = adapter.run.record
    assert (record.outcome, record.generation) == ("solved", generation)
    assert record.best == as_fitness(driver, -7)


@pytest.mark.parametrize("cap", [0, 3])
def test_stops_at_the_cap(driver: Driver, cap: int) -> None:
    campaign = Campaign(horizon=HORIZON, frozen_cap=cap)
    ended: list[object] = []
    campaign.on_run_end(ended.append)
    state, adapter = driver.adapted(campaign, Objective(), driver.seed, HORIZON, target=NEVER)
    assert_ended(driver, campaign, state, "capped", cap)
    assert adapter.winner is None
    assert ended == [adapter.run.record]
    assert adapter.run.record.seconds > 0


@pytest.mark.parametrize("last", [HORIZON, HORIZON + 5])
def test_stops_at_the_horizon(driver: Driver, last: int) -> None:
    campaign = Campaign(horizon=HORIZON)
    state, _ = driver.adapted(campaign, Objective(), driver.seed, last, target=NEVER)
    assert_ended(driver, campaign, state, "horizon", HORIZON)


def test_a_short_budget_censors_and_warns_once(driver: Driver) -> None:
    campaign = Campaign(horizon=HORIZON)
    expected = pytest.warns(StopgenWarning, match="short of the horizon")
    with expected if driver.warns_of_short_budget else nullcontext():
        state, _ = driver.adapted(campaign, Objective(), driver.seed, 2, target=NEVER)
    assert_ended(driver, campaign, state, "budget", 2)
    with warnings.catch_warnings():
        warnings.simplefilter("error", StopgenWarning)
        _, adapter = driver.adapted(campaign, Objective(), driver.seed, 2, target=NEVER)
    assert adapter.run.record.budget == 2


def test_the_users_own_rule_is_giving_up(driver: Driver) -> None:
    campaign = Campaign(horizon=HORIZON)
    state, _ = driver.adapted(
        campaign, Objective(), driver.seed, HORIZON, target=NEVER, give_up_at=2
    )
    assert_ended(driver, campaign, state, "gave_up", 2)


@pytest.mark.parametrize(
    ("error", "outcome"), [(ZeroDivisionError, "crashed"), (KeyboardInterrupt, "interrupted")]
)
def test_an_exception_is_recorded_and_reaches_the_user(
    driver: Driver, error: type[BaseException], outcome: str
) -> None:
    fatal = first_evaluation_of(driver, 3)

    def fail(number: int, value: float) -> float:
        if number == fatal:
            raise error("from the objective")
        return value

    campaign = Campaign(horizon=HORIZON)
    with pytest.raises(error, match="from the objective"):
        driver.adapted(campaign, Objective(fail), driver.seed, HORIZON, target=NEVER)
    assert [(one.outcome, one.generation) for one in campaign.records()] == [(outcome, 2)]


@pytest.mark.parametrize("kind", ["value", "predicate"])
def test_nan_never_succeeds(driver: Driver, kind: str) -> None:
    campaign = Campaign(horizon=HORIZON, frozen_cap=0)
    target: dict[str, Any] = (
        {"target": 1e300} if kind == "value" else {"solved": driver.reaches(1e300)}
    )
    with nullcontext() if driver.accepts_nan else pytest.raises(ValueError, match="NaN"):
        driver.adapted(campaign, Objective(lambda *_: math.nan), driver.seed, HORIZON, **target)
    outcome = "capped" if driver.accepts_nan else "crashed"
    assert [(one.outcome, one.best) for one in campaign.records()] == [(outcome, None)]


def test_nan_hides_no_success(driver: Driver) -> None:
    objective = Objective(lambda number, value: -7.0 if number == 4 else math.nan)
    if not driver.accepts_nan:
        with pytest.raises(ValueError, match="NaN"):  # without stopgen too, so nothing is hidden
            driver.stock(objective, driver.seed, HORIZON)
        return
    _, adapter = driver.adapted(
        Campaign(horizon=HORIZON), objective, driver.seed, HORIZON, target=-7
    )
    assert (adapter.run.record.outcome, adapter.run.record.generation) == ("solved", 0)
    assert driver.value_of(adapter.winner) == -7


def test_a_named_run_counts_once_and_takes_metrics(driver: Driver) -> None:
    campaign = Campaign(horizon=HORIZON, frozen_cap=1)
    _, adapter = driver.adapted(
        campaign, Objective(), driver.seed, HORIZON, target=NEVER, run_id=17
    )
    adapter.run.log(test_error=0.5)
    with pytest.raises(RunFinishedError):
        driver.adapted(campaign, Objective(), driver.seed, HORIZON, target=NEVER, run_id=17)
    assert [(one.id, one.metrics["test_error"]) for one in campaign.records()] == [("17", 0.5)]


def test_another_target_is_refused(driver: Driver) -> None:
    campaign = Campaign(horizon=HORIZON, frozen_cap=0)
    for same in (-1, -1.0, np.int64(-1)):
        driver.adapted(campaign, Objective(), driver.seed, HORIZON, target=same)
    both = r"at most -1.*at most -2" if driver.can_minimise else r"at least 1.*at least 2"
    with pytest.raises(SetupMismatchError, match=both):
        driver.adapted(campaign, Objective(), driver.seed, HORIZON, target=-2)
    assert len(campaign.records()) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either target"),
        ({"target": 0, "solved": bool}, "either target"),
        ({"target": (0, 0)}, "one for each objective"),
        ({"target": 0, "run_id": 1.5}, "run_id must"),
    ],
)
def test_bad_input_leaves_the_campaign_as_it_was(
    driver: Driver, arguments: dict[str, Any], message: str
) -> None:
    campaign = Campaign(horizon=HORIZON)
    with pytest.raises((TypeError, ValueError), match=message):
        driver.adapted(campaign, Objective(), driver.seed, HORIZON, **arguments)
    assert campaign.records() == []
    campaign.declare_target("none has been stored")
