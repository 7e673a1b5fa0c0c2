"""Ended runs, as a rule that reads curves learns from them."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from stopgen._curves.curve import SIGN, Curve, Direction
from stopgen._curves.recorder import marks
from stopgen._statistics.types import Bools, Floats, Ints

# Errors are held within this, and "no fitness yet" is this, so that no sum of them overflows.
WORST = 1e150

# A run whose own budget ended it this near to the horizon had all that such runs get.
_NEARLY_WHOLE = 0.9


@dataclass(frozen=True, eq=False, slots=True)
class PastRun:
    """One ended run. Its `curve` may go on after `end`, if the run was only observed.

    An audit run has the `audit_risk` that its rule stated, and any `proposed_stop`.
    """

    curve: Curve
    end: int
    solved: bool
    gave_up: bool
    audit_risk: float | None = None
    proposed_stop: int | None = None
    is_at_its_budget: bool = False
    _views: dict[tuple[int, Direction], Floats] = field(default_factory=dict)

    def at_marks(self, horizon: int, direction: Direction) -> Floats:
        """Two rows, the errors of the best and of the median, and a column for each mark.

        The first report stands for any marks before it.
        """
        if (horizon, direction) not in self._views:
            curve, sign = self.curve, SIGN[direction]
            points = curve.generations.searchsorted(np.minimum(marks(horizon), self.end), "right")
            errors = np.full((2, len(curve.generations) + 1), np.nan)
            errors[:, 1:] = sign * curve.best, sign * curve.median
            errors[0, 0] = WORST
            np.fmin.accumulate(errors[0], out=errors[0])
            points = np.maximum(points, curve.generations[0] <= self.end)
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

    marks: Ints
    errors: Floats
    medians: Floats
    going: Bools
    ends: Ints
    solved: Bools
    whole: Bools

    @classmethod
    def of(cls, runs: Collection[PastRun], horizon: int) -> "History":
        """It is empty until some run knew which fitness is better. A pilot run may not."""
        direction = next((run.curve.direction for run in runs if run.curve.direction), None)
        runs, positions = runs if direction else (), np.array(marks(horizon))
        views = np.array([run.at_marks(horizon, direction or "min") for run in runs])
        views = views.reshape(len(runs), 2, len(positions))
        facts = np.array([(run.end, run.solved, run.gave_up) for run in runs], dtype=np.int64)
        ends, succeeded, gave_up = facts.reshape(-1, 3).T
        solved, ends = (succeeded > 0) & (ends <= horizon), np.minimum(ends, horizon)
        going, whole = positions < ends[:, None], solved | (gave_up > 0) | (ends == horizon)
        at_budget = np.array([run.is_at_its_budget for run in runs], dtype=bool)
        whole |= at_budget & (ends >= _NEARLY_WHOLE * horizon)
        return cls(positions, views[:, 0], views[:, 1], going, ends, solved, whole)

    @property
    def horizon(self) -> int:
        return int(self.marks[-1])

    @property
    def lacks_medians(self) -> bool:
        """Whether some run went on from a fitness, and never showed a median."""
        has_fitness = (self.going & (self.errors < WORST)).any(axis=1)
        return bool((has_fitness & np.isnan(self.medians).all(axis=1)).any())
