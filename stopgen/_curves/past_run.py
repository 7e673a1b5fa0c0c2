"""Ended runs, as a rule that reads curves learns from them."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from stopgen._curves.curve import SIGN, Curve, Direction
from stopgen._curves.marks import marks
from stopgen._statistics.types import Bools, Floats, Ints

# Errors are held within this, and "no fitness yet" is this, so that no sum of them overflows.
WORST = 1e150


@dataclass(frozen=True, eq=False, slots=True)
class PastRun:
    """One ended run. Its `curve` may go on after `end`, if the run was only observed."""

    curve: Curve
    end: int
    solved: bool
    gave_up: bool
    _views: dict[tuple[int, Direction], Floats] = field(default_factory=dict)

    def at_marks(self, horizon: int, direction: Direction) -> Floats:
        """Two rows, the errors of the best and of the median, and a column for each mark."""
        if (horizon, direction) not in self._views:
            curve, sign = self.curve, SIGN[direction]
            points = curve.generations.searchsorted(np.minimum(marks(horizon), self.end), "right")
            errors = np.full((2, len(curve.generations) + 1), np.nan)
            errors[:, 1:] = sign * curve.best, sign * curve.median
            errors[0, 0] = WORST
            np.fmin.accumulate(errors[0], out=errors[0])
            self._views[horizon, direction] = errors[:, points].clip(-WORST, WORST)
        return self._views[horizon, direction]


@dataclass(frozen=True, eq=False)
class History:
    """Many ended runs, with a row for each run and a column for each mark.

    Attributes:
        errors, medians: Fitness with the sign that makes lower better. A run's last value repeats.
        going: Whether the run went on after that mark, so that a stop there would have been felt.
        whole: Whether the run reached its natural end. If not, what it would have found is unknown.
    """

    direction: Direction
    marks: Ints
    errors: Floats
    medians: Floats
    going: Bools
    ends: Ints
    solved: Bools
    whole: Bools

    @classmethod
    def of(cls, runs: Collection[PastRun], horizon: int) -> "History | None":
        """None unless some run knew which fitness is better."""
        direction = next((run.curve.direction for run in runs if run.curve.direction), None)
        if direction is None:
            return None
        views = np.array([run.at_marks(horizon, direction) for run in runs])
        ends, solved, gave_up = np.array([(r.end, r.solved, r.gave_up) for r in runs]).T
        solved, ends = (solved > 0) & (ends <= horizon), np.minimum(ends, horizon)
        generations = np.array(marks(horizon))
        going, whole = generations < ends[:, None], solved | (gave_up > 0) | (ends == horizon)
        return cls(direction, generations, views[:, 0], views[:, 1], going, ends, solved, whole)

    @property
    def horizon(self) -> int:
        return int(self.marks[-1])
