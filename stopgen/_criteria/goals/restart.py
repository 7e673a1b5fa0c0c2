"""The goal "restart": the cap that gives the most successes per generation spent."""

import math
from collections.abc import Mapping

import numpy as np

from stopgen._criteria.decision import Decision, no_cap
from stopgen._criteria.evidence import Account, Evidence
from stopgen._criteria.goals.base import Goal, Policy
from stopgen._criteria.orders import Orders
from stopgen._errors import NotEnoughDataError
from stopgen._statistics.estimates import Estimates
from stopgen._units import Unit

# A cap that is too low costs far more than one as much too high, so the estimate gets a margin of
# this share, over the root of the number of successes.
_MARGIN = 0.8
_RUNG_RATIO = 1.5


class Restart(Goal):
    """Seeks the most successes for the generations spent, however many runs that takes."""

    keeps_epsilon = False

    def aim(self) -> str:
        return "restarts"

    def policy(self, evidence: Evidence, account: Account, planned_runs: int | None) -> Policy:
        horizon = self.terms.horizon
        estimates = Estimates(evidence.counts, horizon)
        if estimates.successes:
            decision = self.standalone_cap(estimates)
        else:
            decision = _opening_cap(horizon, self.terms.min_cap, self.unit)
        explorer = _Explorer(estimates, horizon, decision.cap)

        def orders(account: Account, phase: float) -> Orders:
            if (cap := explorer.next_cap(account.caps)) is not None:
                return Orders(cap, f"audit run, to {self.unit.at(cap)}", audit=True)
            return Orders(decision.cap, decision.reason)

        return Policy(decision, orders)

    def standalone_cap(self, estimates: Estimates) -> Decision:
        return _cheapest_cap(estimates, self.terms.horizon, self.terms.min_cap, self.unit)

    def cap_to_freeze(self, estimates: Estimates) -> int:
        decision = self.standalone_cap(estimates)
        if decision.successes_needed:
            raise NotEnoughDataError(f"there is nothing to freeze ({decision.reason})")
        return decision.cap


def _cheapest_cap(estimates: Estimates, horizon: int, min_cap: int, unit: Unit) -> Decision:
    """Maximise P(G) over the mean length of a run under G."""
    table = estimates.table
    if not table.successes:
        return no_cap(horizon, None, "no cap yet", "0 successes seen, 1 needed", needed=1)
    # One more run at risk, so that a lone run's late success cannot claim all that is left.
    solved = 1 - np.cumprod(1 - table.events / (table.at_risk + 1))
    endings = estimates.counts.endings(horizon)
    lengths = endings.mean_length(table.generations)
    best = int(table.generations[np.argmax(solved / lengths)])
    cap = round((best + 1) * (1 + _MARGIN / math.sqrt(table.successes))) - 1
    cap = min(max(cap, min_cap), horizon)
    cost = float(endings.mean_length(cap) / table.probability(cap))
    reason = f"restart after {unit.at(cap)}: about {unit.span(cost)} a success"
    return Decision(cap, estimates.epsilon(cap), reason)


def _opening_cap(horizon: int, min_cap: int, unit: Unit) -> Decision:
    """Where a campaign starts. Short failures are cheap, and exploring soon lengthens them."""
    cap = max(int((horizon + 1) ** (2 / 3)) - 1, min_cap)
    return Decision(cap, None, f"no success yet: trying short runs, to {unit.at(cap)}")


class _Explorer:
    """Sends some runs past the cap, so that a cap that is too low gets corrected.

    The rungs are H, H / 1.5, H / 1.5², and so on. Each may cost, in runs that reach it times its
    length, (0.5 + 0.1 √m) times what a success has cost so far, after m successes. Before the first
    success that lengthens runs geometrically. Later it still grows, but as a shrinking share.
    """

    def __init__(self, estimates: Estimates, horizon: int, cap: int) -> None:
        endings, m = estimates.counts.endings(horizon), estimates.successes
        spent = (endings.generations + 1) @ (endings.events + endings.censored)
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
