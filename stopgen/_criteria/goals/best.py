"""The goal "best": with no target, let the best runs reach their results, and stop the rest."""

import numpy as np

from stopgen._criteria.decision import Decision, no_cap
from stopgen._criteria.evidence import Evidence
from stopgen._criteria.goals.base import Standing
from stopgen._criteria.goals.keep_by_curves import KeepByCurves
from stopgen._curves.past_run import WORST, History
from stopgen._curves.stakes import Stakes, best_results
from stopgen._errors import NotEnoughDataError
from stopgen._statistics.estimates import Estimates

# The default tolerance, as a share of the distance from the median result to the best.
_TOLERANCE_SHARE = 0.02


class Best(KeepByCurves):
    """Stops runs that are unlikely to end among the best, or have finished improving."""

    has_target = False

    def aim(self) -> str:
        terms = self.terms
        which = "every result" if terms.top == 1 else f"the best {100 * terms.top:g}% of results"
        return f"{which}, ε = {terms.epsilon:g} on average"

    def stakes(self, history: History) -> Stakes:
        return best_results(history, self.terms.top, self.tolerance(history))

    def tolerance(self, history: History) -> float:
        """The user's, or one from the better half of the results, where no wild failure is."""
        if self.terms.tolerance is not None:
            return self.terms.tolerance
        finals = history.errors[history.whole, -1]
        finals = finals[np.abs(finals) < WORST]
        spread = np.median(finals) - finals.min() if len(finals) else 0.0
        return float(f"{_TOLERANCE_SHARE * spread:.1g}")

    def standing(self, evidence: Evidence) -> Standing:
        history, stakes, has_changed = self._since_latest_change(evidence)
        is_known = self.terms.tolerance is not None or history.whole.any()
        return Standing(stakes.least_gap if is_known else None, has_changed)

    def standalone_cap(self, estimates: Estimates) -> Decision:
        return no_cap(self.terms.horizon, None, "no cap", "there is no target to choose one by")

    def cap_to_freeze(self, estimates: Estimates) -> int:
        raise NotEnoughDataError(
            "there is no target to choose a cap by: give one, as in freeze(80)"
        )
