"""The goal "restart": the cap that gives the most successes per generation spent."""

import math
from collections.abc import Mapping

import numpy as np

from stopgen._criteria.decision import Decision
from stopgen._statistics.estimator import Estimator

# A cap that is too low costs far more than one as much too high, so the estimate gets a margin of
# this share, over the root of the number of successes.
_MARGIN = 0.8
_RUNG_RATIO = 1.5


def restart_cap(estimator: Estimator, horizon: int, min_cap: int) -> Decision:
    """Maximise P(G) over the mean length of a run under G."""
    table = estimator._table
    if not table.successes:
        return Decision(horizon, None, "no cap yet: 0 successes seen, 1 needed", successes_needed=1)
    # One more run at risk, so that a lone run's late success cannot claim all that is left.
    solved = 1 - np.cumprod(1 - table.events / (table.at_risk + 1))
    endings = estimator._counts.endings(horizon)
    lengths = endings.mean_length(table.generations)
    best = int(table.generations[np.argmax(solved / lengths)])
    cap = round((best + 1) * (1 + _MARGIN / math.sqrt(table.successes))) - 1
    cap = min(max(cap, min_cap), horizon)
    cost = endings.mean_length(cap) / table.probability(cap)
    reason = f"restart after generation {cap}: about {cost:,.0f} generations a success"
    return Decision(cap, estimator.epsilon(cap), reason)


def opening_cap(horizon: int, min_cap: int) -> Decision:
    """Where a campaign starts. Short failures are cheap, and exploring soon lengthens them."""
    cap = max(int((horizon + 1) ** (2 / 3)) - 1, min_cap)
    return Decision(cap, None, f"no success yet: trying short runs, to generation {cap}")


class Explorer:
    """Sends some runs past the cap, so that a cap that is too low gets corrected.

    The rungs are H, H / 1.5, H / 1.5², and so on. Each may cost, in runs that reach it times its
    length, (0.5 + 0.1 √m) times what a success has cost so far, after m successes. Before the first
    success that lengthens runs geometrically. Later it still grows, but as a shrinking share.
    """

    def __init__(self, estimator: Estimator, horizon: int, cap: int) -> None:
        endings, m = estimator._counts.endings(horizon), estimator.successes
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
