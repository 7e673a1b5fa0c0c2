"""Restarts: the stops that give the most successes per generation spent."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from stopgen._criteria.curve_rule import CurveModel
from stopgen._criteria.policy import Account, Decision, Orders, Policy, no_cap
from stopgen._curves.wanted import Examples
from stopgen._errors import NotEnoughDataError
from stopgen._statistics.estimates import Estimates
from stopgen._units import Unit

# A cap that is too low costs far more than one that is too high. So after m successes, the best
# cap is raised by this share over √m.
_CAP_MARGIN = 0.8
_RUNG_RATIO = 1.5

# Until this many successes, they teach less than the earlier runs' fitness does.
_FEWEST_FOR_CURVES = 5

# The best threshold is lowered by this over √m, so that runs can show if it was too bold.
_THRESHOLD_MARGIN = 2.0

# Audit runs add at most this share over √m to the compute.
_AUDIT_COST, _MOST_AUDIT_RATE = 0.5, 0.2


@dataclass(frozen=True)
class Restarts:
    """A stop may cost any success, as long as new runs find successes more cheaply."""

    horizon: int
    min_cap: int
    unit: Unit
    keeps_epsilon: ClassVar[bool] = False

    def aim(self, by_curves: bool) -> str:
        return "restarts"

    def standalone_cap(self, estimates: Estimates) -> Decision:
        """Maximise P(G) over the mean length of a run under G."""
        table, horizon, unit = estimates.table, self.horizon, self.unit
        if not table.successes:
            return no_cap(horizon, None, "no cap yet", "0 successes seen, 1 needed", needed=1)
        # One more run at risk, so that a lone run's late success cannot claim all that is left.
        solved = 1 - np.cumprod(1 - table.events / (table.at_risk + 1))
        endings = estimates.counts.endings(horizon)
        lengths = endings.mean_length(table.positions)
        best = int(table.positions[np.argmax(solved / lengths)])
        cap = round((best + 1) * (1 + _CAP_MARGIN / math.sqrt(table.successes))) - 1
        cap = min(max(cap, self.min_cap), horizon)
        cost = float(endings.mean_length(cap) / table.probability(cap))
        reason = f"restart after {unit.at(cap)}: about {unit.span(cost)} a success"
        return Decision(cap, estimates.epsilon(cap), reason)

    def cap_to_freeze(self, estimates: Estimates) -> int:
        decision = self.standalone_cap(estimates)
        if decision.successes_needed:
            raise NotEnoughDataError(f"there is nothing to freeze ({decision.reason})")
        return decision.cap

    def cap_policy(self, estimates: Estimates, account: Account, planned: int | None) -> Policy:
        if estimates.successes:
            decision = self.standalone_cap(estimates)
        else:  # short failures are cheap, and the explorer soon lengthens the runs
            cap = max(int((self.horizon + 1) ** (2 / 3)) - 1, self.min_cap)
            reason = f"no success yet: trying short runs, to {self.unit.at(cap)}"
            decision = Decision(cap, None, reason)
        explorer = _Explorer(estimates, self.horizon, decision.cap)

        def orders(account: Account, phase: float) -> Orders:
            if (cap := explorer.next_cap(account.caps)) is not None:
                return Orders(cap, f"audit run, to {self.unit.at(cap)}", audit=True)
            return Orders(decision.cap, decision.reason)

        return Policy(decision, orders)

    def curve_policy(self, past: Examples, account: Account, planned: int | None) -> Policy | None:
        seen, horizon = past.wanted.count, self.horizon
        if seen < _FEWEST_FOR_CURVES or not (model := CurveModel.fit(past, self.min_cap)):
            return None
        thresholds, doubt = model.thresholds, 1 / math.sqrt(seen)
        choice = int(((1 - thresholds.prices) / (1 - thresholds.savings)).argmax())
        rule = model.rule(choice, margin=_THRESHOLD_MARGIN * doubt)
        usual_share_of_horizon = float(past.history.ends.mean() + 1) / (horizon + 1)
        rate = min(_AUDIT_COST * doubt * usual_share_of_horizon, _MOST_AUDIT_RATE)
        decision = Decision(horizon, None, f"restart once a run lags; {rule.precedent}")

        def orders(account: Account, phase: float) -> Orders:
            return Orders(horizon, decision.reason, rule, account.draws_audit(phase, rate), rate)

        return Policy(decision, orders)


class _Explorer:
    """Sends some runs past the cap, so that a cap that is too low gets corrected.

    Such a run gets a longer cap, or rung: H, H / 1.5, H / 1.5², and so on. After m successes, the
    runs that reach a rung may together cost (0.5 + 0.1 √m) times the mean cost of a success. So
    runs grow geometrically until the first success, and later exploring takes a shrinking share.
    """

    def __init__(self, estimates: Estimates, horizon: int, cap: int) -> None:
        endings, m = estimates.counts.endings(horizon), estimates.successes
        spent = (endings.positions + 1) @ (endings.events + endings.censored)
        steps = np.arange(math.ceil(math.log((horizon + 1) / (cap + 1), _RUNG_RATIO)))
        rungs = ((horizon + 1) / _RUNG_RATIO**steps).astype(np.int64) - 1
        self._rungs = rungs[rungs > cap]
        self._allowed = spent / (m + 1) * (0.5 + 0.1 * math.sqrt(m)) / (self._rungs + 1)
        self._reached = endings.reached(self._rungs)
        self._reach_rate = 1 - endings.probability(self._rungs - 1)

    def next_cap(self, caps_given: Mapping[int, int]) -> int | None:
        """The highest rung that is due a run. Runs in flight count, through their caps."""
        sent = (np.array([*caps_given]) >= self._rungs[:, None]) @ np.array([*caps_given.values()])
        due = np.maximum(self._reached, sent * self._reach_rate) + 1 <= self._allowed
        return int(self._rungs[due][0]) if due.any() else None
