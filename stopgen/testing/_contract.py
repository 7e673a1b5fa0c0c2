"""What every adapter promises."""

import math
import random
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

import numpy as np
import pytest

from stopgen._campaign.campaign import Campaign
from stopgen._criteria.own_rule import Stagnation
from stopgen._curves.curve import Curve, Direction
from stopgen._errors import RunFinishedError, SetupMismatchError, StopgenWarning
from stopgen.testing._driver import Driver

HORIZON, STAGE, NEVER, UNLIMITED = 6, 8, -1.0, 10**6


class Objective:
    """A sphere to minimise. It keeps every value, as a witness that is independent of stopgen.

    `tamper(number, value)` may replace the value of the evaluation with that number, or raise.
    """

    def __init__(self, tamper: Callable[[int, float], float] | None = None) -> None:
        self.values: list[float] = []
        self._tamper = tamper

    def __call__(self, point: Iterable[float]) -> float:
        value = float(sum((x - 0.123) ** 2 for x in point))
        if self._tamper is not None:
            value = self._tamper(len(self.values), value)
        self.values.append(value)
        return value


@dataclass
class StopAt:
    """A rule that says stop at one generation, and keeps each median that it is shown."""

    generation: int
    medians: list[float] = field(default_factory=list, repr=False)

    def should_stop(self, curve: Curve) -> bool:
        self.medians.append(curve.median[-1])
        return bool(curve.generations[-1] == self.generation)


@cache
def stock(driver: Driver, last: int) -> tuple[object, list[float]]:
    """The state that a stock run leaves at this generation, and all the values that it saw."""
    objective = Objective()
    return driver.stock(objective, driver.seed, last), objective.values


def adapted(
    driver: Driver,
    campaign: Campaign,
    objective: Objective | None = None,
    last: int = HORIZON,
    **options: Any,
) -> tuple[object, Any]:
    """The state that a run under stopgen leaves, and its adapter."""
    return driver.adapted(campaign, objective or Objective(), driver.seed, last, **options)


def as_fitness(driver: Driver, value: float) -> float:
    """The fitness that the framework sees for this objective value."""
    return value if driver.can_minimise else -value


def direction_of(driver: Driver) -> Direction:
    return "min" if driver.can_minimise else "max"


def waiting_run(campaign: Campaign, audit: bool) -> str:
    """The id of a run that has its orders, as an audit run or not, but has reported nothing."""
    while True:
        run = campaign.start_run()
        run.finish("interrupted")
        if run.audit == audit:
            return run.id


def first_evaluation_of(driver: Driver, generation: int) -> int:
    return len(stock(driver, generation - 1)[1]) if generation else 0


def lucky_at(lucky: int) -> Objective:
    """The evaluation with this number gives -7."""
    return Objective(lambda number, value: -7.0 if number == lucky else value)


def lucky_and_then_interrupted(driver: Driver, luck: float, generation: int) -> Objective:
    """Its first value is `luck`, and Ctrl-C comes as this generation begins."""
    fatal = first_evaluation_of(driver, generation)

    def tamper(number: int, value: float) -> float:
        if number == fatal:
            raise KeyboardInterrupt
        return value if number else luck

    return Objective(tamper)


def late_improvement(driver: Driver) -> tuple[int, float]:
    """The last generation before the horizon that set a new best, and that value."""
    best = [min(stock(driver, last)[1]) for last in range(HORIZON)]
    generation = best.index(best[-1])
    assert generation > 0, "this seed never improves: give the driver another `seed`"
    return generation, best[-1]


@contextmanager
def stopgens_warnings(action: Literal["error", "ignore"], message: str = "") -> Iterator[None]:
    """Treat them so, whatever filters the adapter's project has set."""
    with warnings.catch_warnings():
        warnings.filterwarnings(action, f".*{message}", StopgenWarning)
        yield


def skip_without(driver: Driver, method: str) -> None:
    if getattr(type(driver), method) is getattr(Driver, method):
        pytest.skip(f"this driver has no {method}()")


def after_a_stage(driver: Driver) -> Campaign:
    """A campaign whose run "a" is halfway."""
    campaign = Campaign(horizon=2 * STAGE)
    with stopgens_warnings("ignore", "short of the horizon"):
        adapted(driver, campaign, last=STAGE, target=NEVER, run_id="a")
    return campaign


def saved_after_a_stage(driver: Driver) -> tuple[Any, int | None]:
    """What the user kept of that run, and its offset."""
    skip_without(driver, "save")
    return driver.save(Objective(), driver.seed, STAGE)


def assert_ended(
    driver: Driver,
    campaign: Campaign,
    state: object,
    outcome: str,
    generation: int,
    run_id: str | None = None,
) -> None:
    """Recorded once, as this, after exactly the stock run's first generations."""
    (record,) = (one for one in campaign.records() if run_id in (None, one.id))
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
    campaign = Campaign(horizon=HORIZON)
    state, adapter = adapted(driver, campaign, **targets[kind])
    assert_ended(driver, campaign, state, "solved", generation)
    assert driver.value_of(adapter.winner) == value


@pytest.mark.parametrize("generation", [0, 2, HORIZON])
def test_one_lucky_evaluation_meets_a_negative_target(driver: Driver, generation: int) -> None:
    objective = lucky_at(first_evaluation_of(driver, generation))
    campaign = Campaign(horizon=HORIZON)
    _, adapter = adapted(driver, campaign, objective, target=-7)
    record = adapter.run.record
    assert (record.outcome, record.generation) == ("solved", generation)
    assert record.best == as_fitness(driver, -7)


def test_every_evaluation_of_a_generation_is_seen(driver: Driver) -> None:
    for lucky in range(first_evaluation_of(driver, 2), first_evaluation_of(driver, 3)):
        objective = lucky_at(lucky)
        campaign = Campaign(horizon=HORIZON)
        _, adapter = adapted(driver, campaign, objective, target=-7)
        record = adapter.run.record
        assert (record.outcome, record.generation) == ("solved", 2), f"missed evaluation {lucky}"
        assert (record.evaluations, driver.value_of(adapter.winner)) == (len(objective.values), -7)


def test_the_adapter_can_take_the_place_of_what_it_adapts(driver: Driver) -> None:
    skip_without(driver, "in_place")
    campaign = Campaign(horizon=HORIZON, frozen_cap=3)
    state, adapter = driver.in_place(campaign, Objective(), driver.seed, HORIZON, target=NEVER)
    assert_ended(driver, campaign, state, "capped", 3)
    assert campaign.records() == [adapter.run.record]


def test_a_run_in_stages_counts_whole_or_is_asked_for_its_offset(driver: Driver) -> None:
    (saved, offset), campaign = saved_after_a_stage(driver), after_a_stage(driver)
    same: dict[str, Any] = {"target": NEVER, "run_id": "a"}
    so_far = len(stock(driver, STAGE)[1])
    if offset is not None:
        asked = f"got to generation {STAGE}.*offset="
        with stopgens_warnings("error"), pytest.raises((ValueError, StopgenWarning), match=asked):
            adapted(driver, campaign, last=2 * STAGE, saved=saved, **same)
        (record,) = campaign.records()
        assert (record.generation, record.evaluations) == (STAGE, so_far)
        saved, _ = saved_after_a_stage(driver)
    rest = Objective()
    adapted(driver, campaign, rest, last=2 * STAGE, saved=saved, offset=offset, **same)
    (record,) = campaign.records()
    assert (record.outcome, record.generation) == ("horizon", 2 * STAGE)
    assert record.evaluations == so_far + len(rest.values)


def test_an_evolved_population_does_not_pass_for_a_new_run(driver: Driver) -> None:
    (saved, _), campaign = saved_after_a_stage(driver), after_a_stage(driver)
    told = "evolved|evaluated"
    with stopgens_warnings("error"), pytest.raises((ValueError, StopgenWarning), match=told):
        adapted(driver, campaign, last=2 * STAGE, target=NEVER, saved=saved)


def test_an_offset_of_0_says_that_an_evolved_population_starts_a_run(driver: Driver) -> None:
    saved, offset = saved_after_a_stage(driver)
    if offset is None:
        pytest.skip("the optimiser knows its generation")
    campaign = after_a_stage(driver)
    with stopgens_warnings("error"):
        adapted(driver, campaign, last=2, target=NEVER, saved=saved, offset=0)
    assert [one.generation for one in campaign.records()] == [STAGE, 2]


def test_a_run_that_starts_again_counts_from_nothing(driver: Driver) -> None:
    campaign, last = after_a_stage(driver), STAGE + 1
    state, _ = adapted(driver, campaign, last=last, target=NEVER, run_id="a")
    assert_ended(driver, campaign, state, "budget", last)


def test_a_run_that_starts_again_with_luck_is_not_refused(driver: Driver) -> None:
    campaign = after_a_stage(driver)
    lucky = Objective(lambda _, value: value / 1e6)
    with stopgens_warnings("ignore"):
        adapted(driver, campaign, lucky, last=2, target=NEVER, run_id="a")
    (record,) = campaign.records()
    assert (record.generation, record.evaluations) == (2, len(lucky.values))


@pytest.mark.parametrize("cap", [0, 3])
def test_stops_at_the_cap(driver: Driver, cap: int) -> None:
    campaign = Campaign(horizon=HORIZON, frozen_cap=cap)
    ended: list[object] = []
    campaign.on_run_end(ended.append)
    state, adapter = adapted(driver, campaign, target=NEVER)
    assert_ended(driver, campaign, state, "capped", cap)
    assert adapter.winner is None
    assert ended == [adapter.run.record]
    assert adapter.run.record.seconds > 0


@pytest.mark.parametrize("last", [HORIZON, HORIZON + 5])
def test_stops_at_the_horizon(driver: Driver, last: int) -> None:
    campaign = Campaign(horizon=HORIZON)
    state, _ = adapted(driver, campaign, last=last, target=NEVER)
    assert_ended(driver, campaign, state, "horizon", HORIZON)


def test_a_short_budget_censors_and_warns_once(driver: Driver) -> None:
    campaign = Campaign(horizon=HORIZON)
    expected = pytest.warns(StopgenWarning, match="short of the horizon")
    with expected if driver.warns_of_short_budget else nullcontext():
        state, _ = adapted(driver, campaign, last=2, target=NEVER)
    assert_ended(driver, campaign, state, "budget", 2)
    with stopgens_warnings("error"):
        _, adapter = adapted(driver, campaign, last=2, target=NEVER)
    assert adapter.run.record.budget == 2


def test_the_users_own_rule_is_giving_up(driver: Driver) -> None:
    campaign = Campaign(horizon=HORIZON)
    state, _ = adapted(driver, campaign, target=NEVER, give_up_at=2)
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
        adapted(driver, campaign, Objective(fail), target=NEVER)
    assert [(one.outcome, one.generation) for one in campaign.records()] == [(outcome, 2)]


@pytest.mark.parametrize("kind", ["value", "predicate"])
def test_nan_never_succeeds(driver: Driver, kind: str) -> None:
    campaign = Campaign(horizon=HORIZON, frozen_cap=0)
    target = {"target": 1e300} if kind == "value" else {"solved": driver.reaches(1e300)}
    with nullcontext() if driver.accepts_nan else pytest.raises(ValueError, match="NaN"):
        adapted(driver, campaign, Objective(lambda *_: math.nan), **target)
    outcome = "capped" if driver.accepts_nan else "crashed"
    assert [(one.outcome, one.best) for one in campaign.records()] == [(outcome, None)]


def test_nan_hides_no_success(driver: Driver) -> None:
    objective = Objective(lambda number, value: -7.0 if number == 4 else math.nan)
    if not driver.accepts_nan:
        with pytest.raises(ValueError, match="NaN"):  # without stopgen too, so nothing is hidden
            driver.stock(objective, driver.seed, HORIZON)
        return
    _, adapter = adapted(driver, Campaign(horizon=HORIZON), objective, target=-7)
    assert (adapter.run.record.outcome, adapter.run.record.generation) == ("solved", 0)
    assert driver.value_of(adapter.winner) == -7


def test_a_named_run_counts_once_and_takes_metrics(driver: Driver) -> None:
    campaign = Campaign(horizon=HORIZON, frozen_cap=1)
    _, adapter = adapted(driver, campaign, target=NEVER, run_id=17)
    adapter.run.log(test_error=0.5)
    with pytest.raises(RunFinishedError):
        adapted(driver, campaign, target=NEVER, run_id=17)
    assert [(one.id, one.metrics["test_error"]) for one in campaign.records()] == [("17", 0.5)]


def test_another_target_is_refused(driver: Driver) -> None:
    campaign = Campaign(horizon=HORIZON, frozen_cap=0)
    for same in (-1, -1.0, np.int64(-1)):
        adapted(driver, campaign, target=same)
    both = r"at most -1.*at most -2" if driver.can_minimise else r"at least 1.*at least 2"
    with pytest.raises(SetupMismatchError, match=both):
        adapted(driver, campaign, target=-2)
    assert len(campaign.records()) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, 'either target.*goal="best"'),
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
        adapted(driver, campaign, **arguments)
    assert campaign.records() == []
    assert campaign.direction is None
    campaign.declare_target("none has been stored")


@pytest.mark.parametrize("kind", ["value", "predicate"])
def test_tells_the_direction_and_keeps_the_curve(driver: Driver, kind: str) -> None:
    campaign = Campaign(horizon=HORIZON)
    target: dict[str, Any] = {"target": NEVER if kind == "value" else driver.reaches(NEVER)}
    _, adapter = adapted(driver, campaign, **target)
    curve, every = adapter.run.record.curve, range(HORIZON + 1)
    assert campaign.direction == curve.direction == direction_of(driver)
    assert curve.generations.tolist() == list(every)
    assert curve.best.tolist() == [as_fitness(driver, min(stock(driver, g)[1])) for g in every]


def test_the_opposite_direction_is_refused(driver: Driver) -> None:
    campaign = Campaign(horizon=HORIZON, direction="max" if driver.can_minimise else "min")
    with pytest.raises(SetupMismatchError, match=f"direction={direction_of(driver)!r}"):
        adapted(driver, campaign, target=NEVER)
    assert campaign.records() == []
    campaign.declare_target("none has been stored")


def test_the_median_is_on_the_scale_of_the_best(driver: Driver) -> None:
    rule = StopAt(generation=-1)
    campaign = Campaign(horizon=HORIZON, rule=rule)
    _, adapter = adapted(driver, campaign, target=NEVER)
    np.testing.assert_array_equal(rule.medians, adapter.run.record.curve.median[:HORIZON])
    medians = [as_fitness(driver, median) for median in adapter.run.record.curve.median]
    if not driver.shows_population:
        assert np.isnan(medians).all()
        return
    assert medians[0] == pytest.approx(np.median(stock(driver, 0)[1]))
    for generation, median in enumerate(medians):
        assert min(stock(driver, generation)[1]) <= median <= max(stock(driver, generation)[1])
    assert len(set(medians)) > 1


@pytest.mark.parametrize("generation", [0, 3])
def test_stops_where_a_rule_on_the_curve_says(driver: Driver, generation: int) -> None:
    campaign = Campaign(horizon=HORIZON, rule=StopAt(generation))
    run_id = waiting_run(campaign, audit=False)
    state, adapter = adapted(driver, campaign, target=NEVER, run_id=run_id)
    assert_ended(driver, campaign, state, "stopped", generation, run_id)
    assert adapter.winner is None


def test_an_audit_run_goes_past_its_stop(driver: Driver) -> None:
    campaign = Campaign(horizon=HORIZON, rule=StopAt(3))
    run_id = waiting_run(campaign, audit=True)
    state, adapter = adapted(driver, campaign, target=NEVER, run_id=run_id)
    assert_ended(driver, campaign, state, "horizon", HORIZON, run_id)
    assert adapter.run.record.proposed_stop == 3


def test_a_rule_is_asked_before_there_is_any_fitness(driver: Driver) -> None:
    campaign, objective = Campaign(horizon=HORIZON, rule=StopAt(0)), Objective(lambda *_: math.nan)
    run_id = waiting_run(campaign, audit=False)
    with nullcontext() if driver.accepts_nan else pytest.raises(ValueError, match="NaN"):
        adapted(driver, campaign, objective, target=NEVER, run_id=run_id)
    outcome = "stopped" if driver.accepts_nan else "crashed"
    assert (campaign.records()[-1].outcome, campaign.records()[-1].curve) == (outcome, None)


def test_a_resumed_run_carries_its_curve_on(driver: Driver) -> None:
    """Only the first attempt finds the best value, so the rule must remember it."""
    first = lucky_and_then_interrupted(driver, -0.5, 2)
    campaign = Campaign(horizon=HORIZON, rule=Stagnation(4))
    same: dict[str, Any] = {"target": NEVER, "run_id": waiting_run(campaign, audit=False)}
    with pytest.raises(KeyboardInterrupt):
        adapted(driver, campaign, first, **same)
    state, adapter = adapted(driver, campaign, offset=2, **same)
    record = adapter.run.record
    assert (record.outcome, record.curve.generations.tolist()) == ("stopped", [0, 1, 2, 3, 4])
    assert set(record.curve.best) == {as_fitness(driver, -0.5)}
    assert state == stock(driver, 2)[0]


@pytest.mark.parametrize(("cap", "outcome"), [(2, "capped"), (HORIZON, "horizon")])
def test_without_a_target_the_winner_is_the_best(driver: Driver, cap: int, outcome: str) -> None:
    campaign = Campaign(horizon=HORIZON, goal="best", frozen_cap=cap)
    state, adapter = adapted(driver, campaign)
    assert_ended(driver, campaign, state, outcome, cap)
    assert campaign.direction == direction_of(driver)
    assert driver.value_of(adapter.winner) == min(stock(driver, cap)[1])


def test_without_a_target_an_early_best_stays_the_winner(driver: Driver) -> None:
    objective = lucky_at(first_evaluation_of(driver, 1))
    campaign = Campaign(horizon=HORIZON, goal="best")
    _, adapter = adapted(driver, campaign, objective)
    assert adapter.run.record.best == as_fitness(driver, -7)
    assert driver.value_of(adapter.winner) == -7


@pytest.mark.parametrize("is_seen_again", [True, False])
def test_without_a_target_a_resumed_run_has_a_winner(driver: Driver, is_seen_again: bool) -> None:
    first = lucky_and_then_interrupted(driver, -0.5, 2)
    campaign = Campaign(horizon=HORIZON, goal="best")
    with pytest.raises(KeyboardInterrupt):
        adapted(driver, campaign, first, run_id="a")
    again = Objective(lambda number, value: -0.5 if is_seen_again and not number else value)
    _, adapter = adapted(driver, campaign, again, run_id="a", offset=2)
    assert adapter.run.record.best == as_fitness(driver, -0.5)
    with nullcontext() if is_seen_again else pytest.warns(StopgenWarning, match="was resumed"):
        assert driver.value_of(adapter.winner) == min(again.values)


def test_runs_with_and_without_a_target_do_not_mix(driver: Driver) -> None:
    campaign = Campaign(horizon=HORIZON, goal="best", frozen_cap=0)
    adapted(driver, campaign)
    with pytest.raises(SetupMismatchError, match="without a target"):
        adapted(driver, campaign, target=NEVER)


@pytest.mark.parametrize("kind", ["value", "predicate"])
def test_can_run_on_after_a_success(driver: Driver, kind: str) -> None:
    first = min(stock(driver, 0)[1])
    target: dict[str, Any] = {"target": first if kind == "value" else driver.reaches(first)}
    campaign = Campaign(horizon=HORIZON, frozen_cap=2, stop_at_success=False)
    ended: list[object] = []
    campaign.on_run_end(ended.append)
    state, adapter = adapted(driver, campaign, **target)
    record, (stock_state, values) = adapter.run.record, stock(driver, HORIZON)
    assert (record.outcome, record.generation) == ("solved", 0)
    assert record.evaluations == len(stock(driver, 0)[1])
    assert (record.last_outcome, record.last_generation) == ("horizon", HORIZON)
    assert (record.last_evaluations, record.best) == (len(values), as_fitness(driver, min(values)))
    assert (state, ended) == (stock_state, [record])
    assert driver.value_of(adapter.winner) == first


def test_a_run_that_runs_on_keeps_its_success_through_a_resume(driver: Driver) -> None:
    first = lucky_and_then_interrupted(driver, -7.0, 3)
    campaign = Campaign(horizon=HORIZON, frozen_cap=1, stop_at_success=False)
    same: dict[str, Any] = {"target": -7, "run_id": "a"}
    with pytest.raises(KeyboardInterrupt):
        adapted(driver, campaign, first, **same)
    (record,) = campaign.records()
    assert (record.solved, record.last_outcome, record.last_generation) == (True, "interrupted", 2)
    adapted(driver, campaign, again := Objective(), offset=3, **same)
    (record,) = campaign.records()
    assert (record.generation, record.last_generation) == (0, HORIZON)
    assert record.last_evaluations == len(first.values) + len(again.values)


@pytest.mark.parametrize("has_target", [True, False])
def test_stores_the_solution_that_has_the_best(driver: Driver, has_target: bool) -> None:
    skip_without(driver, "point_of")
    campaign = Campaign(horizon=HORIZON, goal="keep" if has_target else "best")
    target: dict[str, Any] = {"target": NEVER} if has_target else {}
    state, adapter = adapted(driver, campaign, **target)
    assert_ended(driver, campaign, state, "horizon", HORIZON)
    assert campaign.best() == adapter.run.record
    point = driver.point_of(adapter.run.record.solution)
    assert Objective()(point) == min(stock(driver, HORIZON)[1])


@pytest.mark.parametrize("end", ["solved", "capped", "gave_up", "interrupted", "horizon"])
def test_keep_and_test_get_the_best_however_the_run_ends(driver: Driver, end: str) -> None:
    """The first evaluation is the best. Past the horizon comes a better one, which is too late."""
    skip_without(driver, "point_of")
    late, tested = first_evaluation_of(driver, 3), []
    objective = Objective(lambda number, value: {0: -0.5, late: -7.0}.get(number, value))
    if end == "interrupted":
        objective = lucky_and_then_interrupted(driver, -0.5, 2)
    elif end == "gave_up":
        objective = Objective()

    def keep(individual: Any) -> float:
        return driver.value_of(individual) + 0 * random.random() * np.random.random()

    def test(individual: Any) -> dict[str, float]:
        tested.append(keep(individual))
        return {"error": tested[-1]}

    cap = late if end == "capped" else None
    campaign = Campaign(horizon=late + 1, unit="evaluations", frozen_cap=cap)
    options: dict[str, Any] = {
        "keep": keep,
        "test": test,
        "give_up_at": 2 if end == "gave_up" else None,
    }
    with pytest.raises(KeyboardInterrupt) if end == "interrupted" else nullcontext():
        state, _ = adapted(
            driver, campaign, objective, target=-0.5 if end == "solved" else -9, **options
        )
    (record,), best = campaign.records(), min(objective.values[:late])
    assert (record.outcome, record.best) == (end, as_fitness(driver, best))
    assert (record.solution, record.metrics["error"], tested) == (best, best, [best])
    assert end != "gave_up" or state == stock(driver, 2)[0]


def test_a_test_that_raises_reaches_the_user_and_keeps_the_run(driver: Driver) -> None:
    skip_without(driver, "point_of")
    campaign = Campaign(horizon=HORIZON, frozen_cap=1)
    with pytest.raises(ValueError, match="no number"):
        adapted(driver, campaign, target=NEVER, test=lambda _: {"error": float("no number")})
    assert [(one.outcome, one.generation) for one in campaign.records()] == [("capped", 1)]


# In a campaign that counts evaluations or seconds.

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
    state, adapter = adapted(driver, campaign, objective, last=UNLIMITED, target=NEVER)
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
    target = {} if options.get("goal") == "best" else {"target": NEVER}
    objective = timed(monkeypatch, Objective())
    with stopgens_warnings("error"):
        state, adapter = adapted(driver, campaign, objective, last=2, **target)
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
        state, _ = adapted(driver, campaign, objective, last=2, target=NEVER)
    assert_ended(driver, campaign, state, "budget", 2)


@pytest.mark.parametrize(("more", "outcome"), [(0, "solved"), (-1, "horizon")])
def test_a_success_counts_if_its_generation_ends_within_the_horizon(
    driver: Driver, more: int, outcome: str
) -> None:
    campaign = Campaign(horizon=spent_by(driver, 2, "evaluations", more), unit="evaluations")
    objective = lucky_at(len(stock(driver, 2)[1]) - 1)
    _, adapter = adapted(driver, campaign, objective, last=UNLIMITED, target=-7)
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
        adapted(driver, campaign, objective, last=STAGE, **same)
    adapted(driver, campaign, objective, last=UNLIMITED, saved=saved, offset=offset, **same)
    (record,) = campaign.records()
    assert (record.outcome, record.evaluations) == ("capped", len(objective.values))
    assert record.curve is not None
    assert record.curve.generations[-2] < cap <= record.curve.generations[-1]
    assert record.curve.generations[-1] == pytest.approx(len(objective.values) * COST[unit])
