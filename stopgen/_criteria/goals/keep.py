"""The goal "keep": the lowest cap that loses no more than ε."""

import math
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

from stopgen._criteria.decision import Decision, no_cap
from stopgen._criteria.evidence import Account, Evidence
from stopgen._criteria.goals.base import Goal, Policy
from stopgen._criteria.orders import Orders
from stopgen._criteria.terms import Terms, unit_of
from stopgen._errors import NotEnoughDataError
from stopgen._statistics.estimates import Estimates
from stopgen._statistics.fit import Fit
from stopgen._statistics.loss import LossBound, observed_loss
from stopgen._text import plural

_FEWEST_SUCCESSES = 5
_AUDIT_RATE = 0.1

# The bound must also hold if the new cap stays for this many more runs, as a share of those so
# far. That spreads the credit evenly, and leaves room for workers that decide on stale news.
_LOOK_AHEAD = 0.15


class Keep(Goal):
    """Saves what a cap can, while losing no more than ε of the successes."""

    keeps_epsilon = True

    def aim(self) -> str:
        terms = self.terms
        aim = f"{'absolute ' * (terms.error == 'absolute')}ε = {terms.epsilon:g}"
        if terms.method == "guarded":
            return f"{aim} at {100 * terms.confidence:g}% confidence"
        return f"{aim}, {terms.method} method"

    def policy(self, evidence: Evidence, account: Account, planned_runs: int | None) -> Policy:
        estimates = Estimates(evidence.counts, self.terms.horizon)
        decision = _lowest_cap(self.terms, estimates, _live_spending(estimates, account))
        decision = _with_outlook(decision, estimates, planned_runs)
        return Policy(decision, partial(self._orders, decision))

    def standalone_cap(self, estimates: Estimates) -> Decision:
        return _lowest_cap(self.terms, estimates, _STANDALONE)

    def cap_to_freeze(self, estimates: Estimates) -> int:
        decision = _lowest_cap(replace(self.terms, method="guarded"), estimates, _STANDALONE)
        if decision.cap == self.terms.horizon:
            raise NotEnoughDataError(
                f"there is nothing to freeze ({decision.reason}): wait, or give freeze() a cap"
            )
        return decision.cap

    def _orders(self, decision: Decision, account: Account, phase: float) -> Orders:
        """Audits go by the shared account, so that workers with one seed still get their share."""
        horizon = self.terms.horizon
        capped = account.runs - account.caps[horizon]
        is_due = account.audits + 1 <= _AUDIT_RATE * (capped + account.audits + 1) + phase
        if decision.cap < horizon and is_due:
            return Orders(horizon, "audit run", audit=True)
        return Orders(decision.cap, decision.reason)


@dataclass(frozen=True)
class _Spending:
    """The runs that ε must cover, as shares of them all: caps already given, and the new cap."""

    past: Mapping[int, float]
    new: float


_STANDALONE = _Spending(past={}, new=1.0)


def _live_spending(estimates: Estimates, account: Account) -> _Spending:
    # Before the first few successes, count the uncapped runs that it will take to find them.
    runs_by_then = account.runs + max(_FEWEST_SUCCESSES - estimates.successes, 0) * 2
    ahead = max(_LOOK_AHEAD * runs_by_then, 1)
    total = runs_by_then + ahead
    past = {cap: runs / total for cap, runs in account.caps.items()}
    return _Spending(past, ahead * (1 - _AUDIT_RATE) / total)


def _with_outlook(decision: Decision, estimates: Estimates, planned_runs: int | None) -> Decision:
    """Say so if even a hopeful success rate brings the needed successes too late."""
    if decision.successes_needed is None or planned_runs is None:
        return decision
    seen, runs = estimates.successes, estimates.runs
    hopeful_rate = min((seen + 1 + 2 * math.sqrt(seen + 1)) / (runs + 1), 1)
    if runs + (decision.successes_needed - seen) / hopeful_rate < planned_runs:
        return decision
    outlook = f"; at this rate a campaign of {planned_runs:,} runs will never be capped"
    return replace(decision, reason=decision.reason + outlook, cause=decision.cause + outlook)


def _lowest_cap(terms: Terms, estimates: Estimates, spending: _Spending) -> Decision:
    """The model's cap, raised for the guarded method to wherever the bound asks."""
    guarded, seen = terms.method == "guarded", estimates.successes
    if terms.error == "absolute" and estimates.success_rate_interval(terms.confidence).high < (
        1 - terms.epsilon
    ):
        return _out_of_reach(terms, estimates)

    guard = _guard(terms, estimates, spending) if guarded and seen >= _FEWEST_SUCCESSES else 0
    needed, no_stops = _successes_needed(terms, spending), estimates.table.at_level is None
    if seen < _FEWEST_SUCCESSES or (guard == terms.horizon and seen < needed and no_stops):
        cause = f"{plural(seen, 'success')} seen, about {needed} needed"
        return _no_cap(terms, estimates, "no cap yet", cause, needed)
    if guard == terms.horizon:
        return _held_back(terms, estimates, spending)

    fit = _model(terms, estimates)
    if fit is None and not guarded:
        return _no_cap(
            terms, estimates, "no cap yet", "the successes are too alike to fit the model"
        )
    model = fit.cap(terms.epsilon, error=terms.error, horizon=terms.horizon) if fit else 0
    if model is None:
        return _out_of_reach(terms, estimates, fit)

    cap = max(model, guard, terms.min_cap)
    if cap >= terms.horizon:
        cause = "the minimum cap" if cap == terms.min_cap else "the model's cap"
        return _no_cap(terms, estimates, "no cap", f"{cause} is not below the horizon")
    epsilon = stated_epsilon(terms, estimates, cap)
    note = ", the minimum cap" if cap > max(model, guard) else ""
    if guarded and epsilon > terms.epsilon:
        note += f"; uncapped runs keep the campaign within {terms.epsilon:g}"
    reason = f"ε = {_rounded(epsilon)} at {unit_of(terms).at(cap)}{note}"
    return Decision(cap, epsilon, reason, states_epsilon=True)


def stated_epsilon(terms: Terms, estimates: Estimates, cap: int) -> float:
    """The ε that a decision gives for this cap: the model's, raised by the guarded method."""
    fit = _model(terms, estimates)
    epsilon = fit.epsilon(cap, error=terms.error, horizon=terms.horizon) if fit else 0.0
    if terms.method == "guarded":
        epsilon = max(epsilon, _distribution_free_epsilon(terms, estimates, cap))
    return epsilon


def _model(terms: Terms, estimates: Estimates) -> Fit | None:
    return estimates.fit_or_none("moments" if terms.method == "paper" else "censored")


def _guard(terms: Terms, estimates: Estimates, spending: _Spending) -> int:
    """The first success generation where the observed ε and its upper bound both pass."""
    table, horizon = estimates.table, terms.horizon
    if table.at_level is not None and terms.error == "relative":
        table = table.at_level(terms.confidence, "latest")  # stops may hide late successes
    candidates = table.event_generations
    if terms.error == "absolute":
        low, _ = table.band(candidates, 2 * terms.confidence - 1)
        passing = candidates[1 - low <= terms.epsilon]
        return int(passing[0]) if len(passing) else horizon

    bound = LossBound(table, horizon, terms.confidence)
    past = bound.cut_off(spending.past)

    def passes(cap: int) -> bool:
        return (
            observed_loss(table, cap, horizon) <= terms.epsilon
            and bound.upper(past + bound.cut_off({cap: spending.new})) <= terms.epsilon
        )

    first = bisect_left(candidates, True, key=passes)
    return int(candidates[first]) if first < len(candidates) else horizon


def _distribution_free_epsilon(terms: Terms, estimates: Estimates, cap: int) -> float:
    if terms.error == "absolute":
        return float(1 - estimates.table.probability(cap))
    bound = LossBound(estimates.table, terms.horizon, terms.confidence)
    return bound.expected(bound.cut_off({cap: 1}))


def _successes_needed(terms: Terms, spending: _Spending) -> int:
    """The m at which a cap at the latest success passes: new · (1 − (1 − c)^(1/m)) ≤ ε."""
    allowed = terms.epsilon / (spending.new if terms.error == "relative" else 1)
    if terms.method != "guarded" or allowed >= 1:
        return _FEWEST_SUCCESSES
    return max(_FEWEST_SUCCESSES, math.ceil(math.log1p(-terms.confidence) / math.log1p(-allowed)))


def _held_back(terms: Terms, estimates: Estimates, spending: _Spending) -> Decision:
    if terms.error == "absolute":
        cause = f"the runs do not yet show that {1 - terms.epsilon:.3g} of them succeed"
    elif estimates.table.at_level is not None:
        cause = "runs that were stopped by their fitness may hide late successes"
    elif estimates.table.event_generations[-1] == terms.horizon:
        cause = "successes still arrive at the horizon"
    elif any(cap < terms.horizon for cap in spending.past):
        cause = "more uncapped runs must show that the caps given so far were within ε"
    else:
        cause = "too few runs have gone on to the horizon to rule out late successes"
    return _no_cap(terms, estimates, "no cap for now", cause)


def _out_of_reach(terms: Terms, estimates: Estimates, fit: Fit | None = None) -> Decision:
    rate = fit.asymptotic_success_rate if fit else estimates.success_rate or 0.0
    cause = (
        f"an absolute ε of {terms.epsilon:g} is out of reach, as its floor is 1 − SR = "
        f"{1 - rate:.3g}; raise epsilon, or use the relative error"
    )
    return _no_cap(terms, estimates, "no cap", cause)


def _no_cap(
    terms: Terms, estimates: Estimates, verdict: str, cause: str, needed: int | None = None
) -> Decision:
    epsilon = (
        0.0 if terms.error == "relative" else estimates.epsilon(terms.horizon, error="absolute")
    )
    return no_cap(terms.horizon, epsilon, verdict, cause, needed)


def _rounded(epsilon: float) -> str:
    return f"{epsilon:.3f}" if epsilon >= 0.001 or epsilon == 0 else f"{epsilon:.1g}"
