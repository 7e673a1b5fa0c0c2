"""The stopping criterion, usable with or without a campaign."""

from dataclasses import dataclass, replace
from functools import lru_cache

from stopgen import _checks
from stopgen._criteria.decision import Decision
from stopgen._criteria.goals import goal_for, method_for
from stopgen._criteria.terms import GOAL_NAMES, METHODS, Terms, unit_of
from stopgen._statistics.estimates import Estimates
from stopgen._statistics.estimator import Estimator, estimates_of
from stopgen._statistics.types import ERRORS
from stopgen._units import Unit, in_public_unit


@dataclass(frozen=True, kw_only=True)
class StoppingCriterion(Terms):
    """Chooses the standalone cap: the one that meets `epsilon` by itself, and is safe to reuse.

    Args:
        horizon: The last generation that a run would reach without stopgen.
        epsilon: The error to stay under.
        confidence: The share of campaigns in which the guarded method must stay under it.
        goal: "keep" saves what it can within `epsilon`. "restart" ignores `epsilon` and seeks the
            most successes per generation spent. "best" has no target: it lets the best runs reach
            their results, and implies the method "curves".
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

    def __post_init__(self) -> None:
        goal = _checks.choice("goal", self.goal, GOAL_NAMES)
        inside = Unit.named(self.unit)
        unit = inside.public if self.unit == "seconds" else inside

        def position(name: str, value: object, minimum: int = 0) -> float:
            if unit is inside:
                return _checks.generation(name, value, minimum)
            return float(inside.shown(unit.checked(name, value, minimum)))

        vars(self).update(
            unit=str(unit) if unit is Unit.GENERATIONS else unit,
            horizon=position("horizon", self.horizon, minimum=1),
            epsilon=_checks.probability("epsilon", self.epsilon),
            confidence=_checks.probability("confidence", self.confidence),
            goal=goal,
            method=method_for(goal, _checks.choice("method", self.method, METHODS)),
            error=_checks.choice("error", self.error, ERRORS),
            min_cap=position("min_cap", self.min_cap),
            top=_checks.number("top", self.top),
            tolerance=None if self.tolerance is None else _checks.tolerance(self.tolerance),
        )
        if not 0 < self.top <= 1:
            raise ValueError(f"top must be a share above 0 and at most 1, got {self.top!r}")
        if self.min_cap > self.horizon:
            raise ValueError(f"min_cap ({self.min_cap}) must not exceed horizon ({self.horizon})")
        goal_for(self)  # which refuses terms that it cannot serve

    def decide(self, estimator: Estimator) -> Decision:
        """Return the cap that these runs support, the ε there, and why."""
        if not isinstance(estimator, Estimator):
            raise TypeError(f"expected an Estimator, got {estimator!r}")
        terms = in_whole_numbers(self)
        if estimator.unit != unit_of(self).public:
            raise ValueError(f"the estimator counts {estimator.unit}, and this rule {self.unit}")
        return in_public_unit(standalone_cap(terms, estimates_of(estimator)), unit_of(terms))

    def should_stop(self, estimator: Estimator, generation: int) -> bool:
        """Return whether a run that is unsolved after this generation should stop."""
        unit, cap = unit_of(self), self.decide(estimator).cap
        return unit.checked("generation", generation) >= unit.checked("cap", cap)


def in_whole_numbers(criterion: StoppingCriterion) -> StoppingCriterion:
    """The criterion that is used inside: the same, but with milliseconds for seconds."""
    if (unit := unit_of(criterion)) is not Unit.SECONDS:
        return criterion
    limits = {name: unit.checked(name, getattr(criterion, name)) for name in ("horizon", "min_cap")}
    return replace(criterion, **limits, unit=Unit.MILLISECONDS)  # type: ignore[arg-type]


@lru_cache(maxsize=16)  # a run asks each generation, and the estimates stay the same meanwhile
def standalone_cap(terms: Terms, estimates: Estimates) -> Decision:
    """The cap that serves these terms by itself."""
    return goal_for(terms).standalone_cap(Estimates(estimates.counts, terms.horizon))


def safe_cap(terms: Terms, estimates: Estimates) -> Decision:
    """The cap that is safe to reuse elsewhere, whatever the goal and method of these terms."""
    if goal_for(terms).has_target:
        terms = replace(terms, goal="keep", method="guarded")
    return standalone_cap(terms, estimates)
