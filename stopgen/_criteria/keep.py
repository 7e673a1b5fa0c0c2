"""The goal "keep": the lowest cap that loses no more than ε."""

import math
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from stopgen._criteria.decision import Decision, plural
from stopgen._statistics.estimator import Estimator, fit_or_none
from stopgen._statistics.fit import Fit
from stopgen._statistics.loss import LossBound, observed_loss
from stopgen._statistics.types import Error

Method = Literal["guarded", "lognormal", "paper"]
METHODS: tuple[Method, ...] = ("guarded", "lognormal", "paper")

FEWEST_SUCCESSES = 5


@dataclass(frozen=True)
class Rule:
    horizon: int
    epsilon: float
    confidence: float
    method: Method
    error: Error
    min_cap: int


@dataclass(frozen=True)
class Spending:
    """The runs that ε must cover, as shares of them all: caps already given, and the new cap."""

    past: Mapping[int, float]
    new: float


STANDALONE = Spending(past={}, new=1.0)


def keep_cap(rule: Rule, estimator: Estimator, spending: Spending) -> Decision:
    """The model's cap, raised for the guarded method to wherever the bound asks."""
    guarded, seen = rule.method == "guarded", estimator.successes
    if rule.error == "absolute" and estimator.success_rate_interval(rule.confidence).high < (
        1 - rule.epsilon
    ):
        return _out_of_reach(rule, estimator)

    guard = _guard(rule, estimator, spending) if guarded and seen >= FEWEST_SUCCESSES else 0
    needed = _successes_needed(rule, spending)
    if seen < FEWEST_SUCCESSES or (guard == rule.horizon and seen < needed):
        reason = f"no cap yet: {plural(seen, 'success')} seen, about {needed} needed"
        return _no_cap(rule, estimator, reason, needed)
    if guard == rule.horizon:
        return _held_back(rule, estimator, spending)

    fit = fit_or_none(estimator, "moments" if rule.method == "paper" else "censored")
    if fit is None and not guarded:
        return _no_cap(rule, estimator, "no cap yet: the successes are too alike to fit the model")
    model = fit.cap(rule.epsilon, error=rule.error, horizon=rule.horizon) if fit else 0
    if model is None:
        return _out_of_reach(rule, estimator, fit)

    cap = max(model, guard, rule.min_cap)
    if cap >= rule.horizon:
        cause = "the minimum cap" if cap == rule.min_cap else "the model's cap"
        return _no_cap(rule, estimator, f"no cap: {cause} is not below the horizon")
    epsilon = fit.epsilon(cap, error=rule.error, horizon=rule.horizon) if fit else 0.0
    if guarded:
        epsilon = max(epsilon, _distribution_free_epsilon(rule, estimator, cap))
    note = ", the minimum cap" if cap > max(model, guard) else ""
    if guarded and epsilon > rule.epsilon:
        note += f"; uncapped runs keep the campaign within {rule.epsilon:g}"
    return Decision(cap, epsilon, f"ε = {_rounded(epsilon)} at generation {cap}{note}")


def _guard(rule: Rule, estimator: Estimator, spending: Spending) -> int:
    """The first success generation where the observed ε and its upper bound both pass."""
    table, horizon = estimator._table, rule.horizon
    candidates = table.event_generations
    if rule.error == "absolute":
        low, _ = table.band(candidates, 2 * rule.confidence - 1)
        passing = candidates[1 - low <= rule.epsilon]
        return int(passing[0]) if len(passing) else horizon

    bound = LossBound(table, horizon, rule.confidence)
    past = bound.cut_off(spending.past)

    def passes(cap: int) -> bool:
        return (
            observed_loss(table, cap, horizon) <= rule.epsilon
            and bound.upper(past + bound.cut_off({cap: spending.new})) <= rule.epsilon
        )

    first = bisect_left(candidates, True, key=passes)
    return int(candidates[first]) if first < len(candidates) else horizon


def _distribution_free_epsilon(rule: Rule, estimator: Estimator, cap: int) -> float:
    if rule.error == "absolute":
        return float(1 - estimator._table.probability(cap))
    bound = LossBound(estimator._table, rule.horizon, rule.confidence)
    return bound.expected(bound.cut_off({cap: 1}))


def _successes_needed(rule: Rule, spending: Spending) -> int:
    """The m at which a cap at the latest success passes: new · (1 − (1 − c)^(1/m)) ≤ ε."""
    allowed = rule.epsilon / (spending.new if rule.error == "relative" else 1)
    if rule.method != "guarded" or allowed >= 1:
        return FEWEST_SUCCESSES
    return max(FEWEST_SUCCESSES, math.ceil(math.log1p(-rule.confidence) / math.log1p(-allowed)))


def _held_back(rule: Rule, estimator: Estimator, spending: Spending) -> Decision:
    if rule.error == "absolute":
        cause = f"the runs do not yet show that {1 - rule.epsilon:.3g} of them succeed"
    elif estimator._table.event_generations[-1] == rule.horizon:
        cause = "successes still arrive at the horizon"
    elif any(cap < rule.horizon for cap in spending.past):
        cause = "more uncapped runs must show that the caps given so far were within ε"
    else:
        cause = "too few runs have gone on to the horizon to rule out late successes"
    return _no_cap(rule, estimator, f"no cap for now: {cause}")


def _out_of_reach(rule: Rule, estimator: Estimator, fit: Fit | None = None) -> Decision:
    rate = fit.asymptotic_success_rate if fit else estimator.success_rate or 0.0
    reason = (
        f"no cap: an absolute ε of {rule.epsilon:g} is out of reach, as its floor is 1 − SR = "
        f"{1 - rate:.3g}; raise epsilon, or use the relative error"
    )
    return _no_cap(rule, estimator, reason)


def _no_cap(rule: Rule, estimator: Estimator, reason: str, needed: int | None = None) -> Decision:
    epsilon = 0.0 if rule.error == "relative" else estimator.epsilon(rule.horizon, error="absolute")
    return Decision(rule.horizon, epsilon, reason, needed)


def _rounded(epsilon: float) -> str:
    return f"{epsilon:.3f}" if epsilon >= 0.001 or epsilon == 0 else f"{epsilon:.1g}"
