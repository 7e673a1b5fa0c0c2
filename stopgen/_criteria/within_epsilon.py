"""Stops that lose no more than ε, and the lowest cap that does so."""

import math
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

from stopgen._criteria.credit import AffordableRules, Credit
from stopgen._criteria.policy import Account, Decision, Orders, Policy, no_cap
from stopgen._curves.wanted import Examples
from stopgen._errors import NotEnoughDataError
from stopgen._statistics.bounds import values_needed
from stopgen._statistics.estimates import Estimates
from stopgen._statistics.fit import Fit
from stopgen._statistics.loss import LossBound, observed_loss
from stopgen._statistics.types import Error
from stopgen._text import plural
from stopgen._units import Unit

_FEWEST_SUCCESSES = 5
_AUDIT_RATE = 0.1

# The bound must also hold if the new cap stays for this many more runs, as a share of those so
# far. That spreads ε evenly over the campaign, and allows for workers that decide on old news.
_LOOK_AHEAD = 0.15


class _Caps(NamedTuple):
    """The shares of runs that have each cap already `given`, and that will get the `new` one."""

    given: Mapping[int, float]
    new: float

    @classmethod
    def live(cls, estimates: Estimates, account: Account) -> "_Caps":
        # Before the first few successes, count the uncapped runs that it will take to find them.
        runs_by_then = account.runs + max(_FEWEST_SUCCESSES - estimates.successes, 0) * 2
        ahead = max(_LOOK_AHEAD * runs_by_then, 1)
        total = runs_by_then + ahead
        given = {cap: runs / total for cap, runs in account.caps.items()}
        return cls(given, ahead * (1 - _AUDIT_RATE) / total)


@dataclass(frozen=True)
class WithinEpsilon:
    """Stops may cost no more than ε. The fields are those of `StoppingCriterion`.

    `method` is how a cap is chosen, and so never "curves".
    """

    horizon: int
    min_cap: int
    unit: Unit
    epsilon: float
    confidence: float
    error: Error
    method: str
    keeps_epsilon: ClassVar[bool] = True

    def aim(self, by_curves: bool) -> str:
        aim = f"{'absolute ' * (self.error == 'absolute')}ε = {self.epsilon:g}"
        if by_curves:
            return f"{aim} on average"
        if self.method == "guarded":
            return f"{aim} at {100 * self.confidence:g}% confidence"
        return f"{aim}, {self.method} method"

    def standalone_cap(self, estimates: Estimates) -> Decision:
        return self._lowest_cap(estimates, _Caps(given={}, new=1.0))

    def cap_to_freeze(self, estimates: Estimates) -> int:
        decision = replace(self, method="guarded").standalone_cap(estimates)
        if decision.cap == self.horizon:
            raise NotEnoughDataError(
                f"there is nothing to freeze ({decision.reason}): wait, or give freeze() a cap"
            )
        return decision.cap

    def cap_policy(self, estimates: Estimates, account: Account, planned: int | None) -> Policy:
        decision = self._lowest_cap(estimates, _Caps.live(estimates, account))
        decision = _with_outlook(decision, estimates, planned)

        def orders(account: Account, phase: float) -> Orders:
            # Audits go by the shared account, so that workers with one seed still get their share.
            capped = account.runs - account.caps[self.horizon]
            is_due = account.audits + 1 <= _AUDIT_RATE * (capped + account.audits + 1) + phase
            if decision.cap < self.horizon and is_due:
                return Orders(self.horizon, "audit run", audit=True)
            return Orders(decision.cap, decision.reason)

        return Policy(decision, orders)

    def curve_policy(self, past: Examples, account: Account, planned: int | None) -> Policy:
        credit = Credit(self.epsilon, planned, carries_over=not past.has_changed)
        return AffordableRules(past, credit, self.min_cap).policy(account)

    def _lowest_cap(self, estimates: Estimates, caps: _Caps) -> Decision:
        """The model's cap. The guarded method raises it until a model-free bound holds."""
        guarded, seen = self.method == "guarded", estimates.successes
        if self.error == "absolute":
            highest_rate = estimates.success_rate_interval(self.confidence).high
            if highest_rate < 1 - self.epsilon:
                return self._out_of_reach(estimates)

        guard = self._guard(estimates, caps) if guarded and seen >= _FEWEST_SUCCESSES else 0
        needed, no_stops = self._successes_needed(caps), not estimates.counts.stops.stopped
        if seen < _FEWEST_SUCCESSES or (guard == self.horizon and seen < needed and no_stops):
            cause = f"{plural(seen, 'success')} seen, about {needed} needed"
            return self._no_cap(estimates, "no cap yet", cause, needed)
        if guard == self.horizon:
            return self._held_back(estimates, caps)

        fit = self._model(estimates)
        if fit is None and not guarded:
            cause = "the successes are too alike to fit the model"
            return self._no_cap(estimates, "no cap yet", cause)
        model = fit.cap(self.epsilon, error=self.error, horizon=self.horizon) if fit else 0
        if model is None:
            return self._out_of_reach(estimates, fit)

        cap = max(model, guard, self.min_cap)
        if cap >= self.horizon:
            cause = "the minimum cap" if cap == self.min_cap else "the model's cap"
            return self._no_cap(estimates, "no cap", f"{cause} is not below the horizon")
        epsilon = self.epsilon_at(estimates, cap)
        note = ", the minimum cap" if cap > max(model, guard) else ""
        if guarded and epsilon > self.epsilon:
            note += f"; uncapped runs keep the campaign within {self.epsilon:g}"
        reason = f"ε = {_rounded(epsilon)} at {self.unit.at(cap)}{note}"
        return Decision(cap, epsilon, reason, states_epsilon=True)

    def epsilon_at(self, estimates: Estimates, cap: int) -> float:
        """The ε that a decision gives for this cap: the model's, which "guarded" may raise."""
        fit = self._model(estimates)
        epsilon = fit.epsilon(cap, error=self.error, horizon=self.horizon) if fit else 0.0
        if self.method != "guarded":
            return epsilon
        if self.error == "absolute":
            return max(epsilon, float(1 - estimates.table.probability(cap)))
        bound = LossBound(estimates.table, self.horizon, self.confidence)
        return max(epsilon, bound.expected(bound.cut_off({cap: 1})))

    def _model(self, estimates: Estimates) -> Fit | None:
        return estimates.fit_or_none("moments" if self.method == "paper" else "censored")

    def _guard(self, estimates: Estimates, caps: _Caps) -> int:
        """The first success position where the observed ε and its upper bound both pass."""
        table, horizon = estimates.table, self.horizon
        if table.at_level is not None and self.error == "relative":
            table = table.at_level(self.confidence, "latest")  # stops may hide late successes
        candidates = table.event_positions
        if self.error == "absolute":
            low, _ = table.band(candidates, 2 * self.confidence - 1)
            passing = candidates[1 - low <= self.epsilon]
            return int(passing[0]) if len(passing) else horizon

        bound = LossBound(table, horizon, self.confidence)
        past = bound.cut_off(caps.given)

        def passes(cap: int) -> bool:
            return (
                observed_loss(table, cap, horizon) <= self.epsilon
                and bound.upper(past + bound.cut_off({cap: caps.new})) <= self.epsilon
            )

        first = bisect_left(candidates, True, key=passes)
        return int(candidates[first]) if first < len(candidates) else horizon

    def _successes_needed(self, caps: _Caps) -> int:
        """The m at which a cap at the latest success passes: new · (1 − (1 − c)^(1/m)) ≤ ε."""
        allowed = self.epsilon / (caps.new if self.error == "relative" else 1)
        if self.method != "guarded" or allowed >= 1:
            return _FEWEST_SUCCESSES
        return max(_FEWEST_SUCCESSES, values_needed(allowed, self.confidence))

    def _held_back(self, estimates: Estimates, caps: _Caps) -> Decision:
        if self.error == "absolute":
            cause = f"the runs do not yet show that {1 - self.epsilon:.3g} of them succeed"
        elif estimates.table.at_level is not None:
            cause = "runs that were stopped by their fitness may hide late successes"
        elif estimates.table.event_positions[-1] == self.horizon:
            cause = "successes still arrive at the horizon"
        elif any(cap < self.horizon for cap in caps.given):
            cause = "more uncapped runs must show that the caps given so far were within ε"
        else:
            cause = "too few runs have gone on to the horizon to rule out late successes"
        return self._no_cap(estimates, "no cap for now", cause)

    def _out_of_reach(self, estimates: Estimates, fit: Fit | None = None) -> Decision:
        rate = fit.asymptotic_success_rate if fit else estimates.success_rate or 0.0
        cause = (
            f"an absolute ε of {self.epsilon:g} is out of reach, as its floor is 1 − SR = "
            f"{1 - rate:.3g}; raise epsilon, or use the relative error"
        )
        return self._no_cap(estimates, "no cap", cause)

    def _no_cap(
        self, estimates: Estimates, verdict: str, cause: str, needed: int | None = None
    ) -> Decision:
        epsilon = 0.0 if self.error == "relative" else estimates.epsilon(self.horizon, "absolute")
        return no_cap(self.horizon, epsilon, verdict, cause, needed)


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


def _rounded(epsilon: float) -> str:
    return f"{epsilon:.3f}" if epsilon >= 0.001 or epsilon == 0 else f"{epsilon:.1g}"
