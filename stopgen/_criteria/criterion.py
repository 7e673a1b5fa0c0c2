"""The stopping criterion: what the user asks of the stops, with or without a campaign."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, get_args

from stopgen import _checks
from stopgen._criteria.policy import Decision, StopCost, no_cap
from stopgen._criteria.restarts import Restarts
from stopgen._criteria.within_epsilon import WithinEpsilon
from stopgen._statistics.estimates import DRIFTED, Estimates
from stopgen._statistics.estimator import Estimator, estimates_of
from stopgen._statistics.types import ERRORS, Error
from stopgen._units import Position, Unit, in_public_unit

GoalName = Literal["keep", "restart", "best"]
Method = Literal["guarded", "lognormal", "paper", "curves"]
GOAL_NAMES: tuple[GoalName, ...] = get_args(GoalName)
METHODS: tuple[Method, ...] = get_args(Method)


@dataclass(frozen=True, kw_only=True)
class StoppingCriterion:
    """Chooses the standalone cap: the one that meets `epsilon` by itself, and is safe to reuse.

    Args:
        horizon: The last generation that a run would reach without stopgen.
        epsilon: The error to stay under.
        confidence: The share of campaigns in which the guarded method must stay under it.
        goal: "keep" saves what it can within `epsilon`. "restart" ignores `epsilon` and seeks the
            best result or the most successes for the compute. "best" has no target: it lets the
            best runs reach their results. The method is "guarded" for the first, and else "curves".
        method: "guarded" holds for any shape of distribution. "lognormal" trusts the censored
            fit and "paper" the moments fit; both cap sooner and promise nothing. "curves" lets a
            `Campaign` stop each run by its fitness, within `epsilon` on average over campaigns.
            Its standalone cap is the guarded one.
        error: "relative" is the share of successes forgone, 1 − P(G) / P(H). "absolute" is the
            chance of no success by the cap, 1 − P(G).
        min_cap: No cap is lower than this, and no run is stopped sooner.
        top: For "best", the share of runs that matter. 1 protects every run's result.
        tolerance: For "best", how far short of its final fitness a run may be stopped at no loss.
            By default it is chosen from the spread of the results.
        unit: "generations", "evaluations" or "seconds": what `horizon`, `min_cap` and the caps
            count. Seconds are kept to the millisecond.

    >>> estimator = Estimator()
    >>> estimator.update_many([10, 12, 15, 19, 24] * 20 + [200] * 50, [True] * 100 + [False] * 50)
    >>> criterion = StoppingCriterion(horizon=200)
    >>> criterion.decide(estimator).cap
    25
    >>> criterion.should_stop(estimator, generation=20)
    False
    """

    horizon: Position
    epsilon: float = 0.05
    confidence: float = 0.9
    goal: GoalName = "keep"
    method: Method | None = None
    error: Error = "relative"
    min_cap: Position = 0
    top: float = 0.25
    tolerance: float | None = None
    unit: str = "generations"

    def __post_init__(self) -> None:
        goal = _checks.choice("goal", self.goal, GOAL_NAMES)
        unit = self.unit if isinstance(self.unit, Unit) else Unit.named(self.unit).public
        # Seconds are rounded to the millisecond. Every other unit has whole numbers.
        step = Unit.MILLISECONDS if unit is Unit.SECONDS else Unit.GENERATIONS
        vars(self).update(
            unit=unit,
            horizon=step.shown(step.checked("horizon", self.horizon, minimum=1)),
            epsilon=_checks.probability("epsilon", self.epsilon),
            confidence=_checks.probability("confidence", self.confidence),
            goal=goal,
            method=_method_for(goal, self.method),
            error=_checks.choice("error", self.error, ERRORS),
            min_cap=step.shown(step.checked("min_cap", self.min_cap)),
            top=_checks.number("top", self.top),
            tolerance=None if self.tolerance is None else _checks.tolerance(self.tolerance),
        )
        if not 0 < self.top <= 1:
            raise ValueError(f"top must be a share above 0 and at most 1, got {self.top!r}")
        if self.min_cap > self.horizon:
            raise ValueError(f"min_cap ({self.min_cap}) must not exceed horizon ({self.horizon})")
        if self.method == "curves" and goal != "restart" and self.error != "relative":
            raise ValueError("stops by curve limit the relative error alone: leave out error")

    def decide(self, estimator: Estimator) -> Decision:
        """Return the cap that these runs support, the ε there, and why."""
        if not isinstance(estimator, Estimator):
            raise TypeError(f"expected an Estimator, got {estimator!r}")
        inside = in_whole_numbers(self)
        if estimator.unit != unit_of(self).public:
            raise ValueError(f"the estimator counts {estimator.unit}, and this rule {self.unit}")
        return in_public_unit(standalone_cap(inside, estimates_of(estimator)), unit_of(inside))

    def should_stop(self, estimator: Estimator, generation: int) -> bool:
        """Return whether a run that is unsolved after this generation should stop."""
        unit, cap = unit_of(self), self.decide(estimator).cap
        return unit.checked("generation", generation) >= unit.checked("cap", cap)


def has_target(goal: GoalName) -> bool:
    """Whether the goal is about successes. If not, it is about the runs' final fitness."""
    return goal != "best"


def goal_with(target: bool) -> GoalName:
    """The default goal for runs with a target, or for those without one."""
    return "keep" if target else "best"


def _method_for(goal: GoalName, method: Method | None) -> Method:
    """The method given, or the goal's own. Without a target no cap can be chosen."""
    if method is None:
        return "guarded" if goal == "keep" else "curves"
    method = _checks.choice("method", method, METHODS)
    if has_target(goal):
        return method
    if method not in ("guarded", "curves"):
        raise ValueError(f"goal={goal!r} stops runs by their curves: leave out method={method!r}")
    return "curves"


def unit_of(criterion: StoppingCriterion) -> Unit:
    """What the horizon and the minimum cap are counted in."""
    return Unit(criterion.unit)


def in_whole_numbers(criterion: StoppingCriterion) -> StoppingCriterion:
    """The criterion that is used inside: the same, but with milliseconds for seconds."""
    if (unit := unit_of(criterion)) is not Unit.SECONDS:
        return criterion
    limits = {name: unit.checked(name, getattr(criterion, name)) for name in ("horizon", "min_cap")}
    return replace(criterion, **limits, unit=Unit.MILLISECONDS)  # type: ignore[arg-type]


def stop_cost(criterion: StoppingCriterion) -> StopCost:
    """What this criterion lets a stop cost."""
    if criterion.goal == "restart":
        return Restarts(criterion.horizon, criterion.min_cap, unit_of(criterion))
    return _within_epsilon(criterion)


def _within_epsilon(c: StoppingCriterion) -> WithinEpsilon:
    method = "guarded" if c.method in (None, "curves") else c.method
    return WithinEpsilon(c.horizon, c.min_cap, unit_of(c), c.epsilon, c.confidence, c.error, method)


@lru_cache(maxsize=16)  # a run asks each generation, and the estimates stay the same meanwhile
def standalone_cap(criterion: StoppingCriterion, estimates: Estimates) -> Decision:
    """The cap that serves this criterion by itself."""
    if not has_target(criterion.goal):
        return no_cap(criterion.horizon, None, "no cap", "there is no target to choose one by")
    if estimates.parts:
        return no_cap(criterion.horizon, None, "no cap", DRIFTED)
    return stop_cost(criterion).standalone_cap(Estimates(estimates.counts, criterion.horizon))


def safe_cap(criterion: StoppingCriterion, estimates: Estimates) -> Decision:
    """The cap that is safe to reuse elsewhere, whatever the criterion's goal and method."""
    if has_target(criterion.goal):
        criterion = replace(criterion, goal="keep", method="guarded")
    return standalone_cap(criterion, estimates)


def stated_epsilon(criterion: StoppingCriterion, estimates: Estimates, cap: int) -> float:
    """The ε that a decision of the goal "keep" would state for this cap."""
    return _within_epsilon(criterion).epsilon_at(estimates, cap)
