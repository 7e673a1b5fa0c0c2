"""An ended run, as a rule that reads curves learns from it."""

from dataclasses import dataclass, field

import numpy as np

from stopgen._curves.curve import SIGN, Curve, Direction
from stopgen._curves.marks import marks
from stopgen._statistics.types import Floats


@dataclass(frozen=True, eq=False, slots=True)
class PastRun:
    """Nothing in `curve` after generation `end` may be used: a replayed run was stopped there.

    Attributes:
        proposed_stop: Where its own rule said stop, whether it did or went on as an audit run.
        audit_rate: The chance that it had of going on.
    """

    curve: Curve
    end: int
    solved: bool
    proposed_stop: int | None
    audit_rate: float | None
    _views: dict[tuple[int, Direction], Floats] = field(default_factory=dict)

    def at_marks(self, horizon: int, direction: Direction) -> Floats:
        """Two rows, the errors of the best and of the median, and a column for each mark."""
        if (horizon, direction) not in self._views:
            curve, sign = self.curve, SIGN[direction]
            points = curve.generations.searchsorted(np.minimum(marks(horizon), self.end), "right")
            errors = np.full((2, len(curve.generations) + 1), np.nan)
            errors[:, 1:] = np.fmin.accumulate(sign * curve.best), sign * curve.median
            self._views[horizon, direction] = errors[:, points]
        return self._views[horizon, direction]
