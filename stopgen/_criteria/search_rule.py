"""Restarts from a cold start: a run is held against the earlier ones, with no need of a success.

docs/method.md explains the score, and benchmarks/restart_weights.py fits its weights.
"""

import math
from bisect import bisect_right
from dataclasses import dataclass
from operator import mul
from typing import Any, NamedTuple

import numpy as np

from stopgen._criteria.policy import StopCheck
from stopgen._curves.curve import SIGN, Direction
from stopgen._curves.past_run import WORST, History
from stopgen._curves.recorder import marks
from stopgen._units import Unit

BEST_RUNS, LATEST_RUNS = 3, 32

# Fitness is measured by how far the run of this rank is behind the best. A run has its result once
# it is within a share of that, and has to beat the best by a smaller share.
YARDSTICK_RANK, NEAR, MARGIN = 9, 0.5, 0.03

RECENT = 0.6  # a run's gain is counted from this share of its age
GAINS, SPREADS = (0.2, 2.0), (0.002, 2.0)  # the limits of each, as shares of the gap

# The least patience with a run that leads: as a share of the horizon, and in reports.
LEAST_PATIENCE, FEWEST_REPORTS = 1 / 20, 10

# Every 16th run may last twice the usual length or ripe age, every 32nd four times, and so on.
LONG_RUN_PERIOD = 8

_TINY = 1e-150


class Prospects(NamedTuple):
    """What speaks for or against going on with a run, or a weight for each. None has a unit.

    Attributes:
        stall: ln of the wait for an improvement, over the longest that a run has recovered from.
        age: ln of its age, over the age at which the best runs had their results.
        gain, spread: ln of what it gained of late, and of the distance from its best to its
            median, over its gap to the best result.
        lag, lag_to_best: From −1 to 1, that gap against those of the latest runs, and of the best
            runs, at the same age.
        runs: ln of the number of earlier runs, as a share of `LATEST_RUNS` and at most 1.
    """

    stall: float
    age: float
    gain: float
    spread: float
    lag: float
    lag_to_best: float
    runs: float
    constant: float


WEIGHTS = Prospects(
    stall=-1,
    age=-1.23,
    gain=0.27,
    spread=0.36,
    lag=-2.81,
    lag_to_best=-1.57,
    runs=1.38,
    constant=1.3,
)


class EarlierRuns(NamedTuple):
    """What a run is held against. Fitness is an error here, for which lower is better.

    Attributes:
        best, is_common: The best result, and whether most runs ended on it.
        margin: What is added to each gap to it, as a run has to do better.
        ripe_age: The mean age at which the best runs had their results.
        longest_stall: The longest that a run has recovered from.
        usual_length: The median.
        usual_gaps, best_gaps: At each mark, the median gap of the latest runs and of the best.
    """

    runs: int = 0
    best: float = WORST
    is_common: bool = True
    margin: float = 0.0
    ripe_age: float = 1.0
    longest_stall: int = 1
    usual_length: float = 0.0
    usual_gaps: tuple[float, ...] = ()
    best_gaps: tuple[float, ...] = ()

    @classmethod
    def of(cls, history: History) -> "EarlierRuns":
        errors, positions = history.errors, history.marks
        if not (runs := len(errors)):
            return cls()
        ranked = errors[errors[:, -1].argsort(kind="stable")]
        best, leaders = float(ranked[0, -1]), ranked[:BEST_RUNS]
        yardstick = float(ranked[min(runs // 2, YARDSTICK_RANK - 1), -1]) - best
        margin = MARGIN * yardstick + _TINY
        ripe_at = positions[(leaders <= leaders[:, -1:] + NEAR * yardstick).argmax(axis=1)]
        improves = np.diff(errors) < 0
        improved_at = np.maximum.accumulate(improves * positions[1:], axis=1)
        # A stored rule holds these gaps, so they are kept short.
        usual_gaps, best_gaps = (
            tuple(float(f"{gap:.4g}") for gap in np.sort(rows, axis=0)[len(rows) // 2].tolist())
            for rows in (errors[-LATEST_RUNS:] - best + margin, leaders - best + margin)
        )
        return cls(
            runs=runs,
            best=best,
            is_common=bool(ranked[runs // 2, -1] == best),
            margin=margin,
            ripe_age=float(ripe_at.mean()) + 1,
            longest_stall=int(np.diff(improved_at, prepend=0).max()) + 1,
            usual_length=float(np.median(history.ends)) + 1,
            usual_gaps=usual_gaps,
            best_gaps=best_gaps,
        )

    def least_length(self, number: int) -> int:
        """How far the run of this number goes in any case. The lengths are Luby's sequence."""
        times = (number & -number) // LONG_RUN_PERIOD  # by the highest power of 2 that divides it
        return math.ceil(times * max(self.usual_length, self.ripe_age)) if times > 1 else 0


@dataclass(frozen=True)
class SearchRule:
    """Restarts a run, from `earliest` on, at the first mark where its score is below 0.

    A run that leads has no score. It goes on until it has stalled for half its life, and for longer
    than any run has recovered from.
    """

    horizon: int
    earliest: int
    earlier: EarlierRuns

    def new_check(self, direction: Direction, unit: Unit) -> StopCheck:
        return _Judge(self, direction, unit).reason_to_stop

    def to_json(self) -> Any:
        return {"horizon": self.horizon, "earliest": self.earliest, "earlier": [*self.earlier]}

    @classmethod
    def from_json(cls, stored: Any) -> "SearchRule":
        return cls(stored["horizon"], stored["earliest"], EarlierRuns(*stored["earlier"]))


class _Judge:
    """Follows one run, and judges its first report at or after each mark."""

    def __init__(self, rule: SearchRule, direction: Direction, unit: Unit) -> None:
        self._rule, self._sign, self._unit = rule, SIGN[direction], unit
        self._marks, self._next_mark = marks(rule.horizon), 0
        self._error, self._improved_at, self._reports_since = math.inf, 0, 0
        self._errors: list[float] = []  # at each mark so far

    def reason_to_stop(self, position: int, best: float, median: float) -> str | None:
        self._reports_since += 1
        if (error := self._sign * best) < self._error:  # which NaN never is
            self._error, self._improved_at, self._reports_since = error, position, 0
        if position < self._next_mark:
            return None
        errors, earlier = self._errors, self._rule.earlier
        error = min(max(self._error, -WORST), WORST)
        is_first, passed = not errors, bisect_right(self._marks, position)
        errors += (errors[-1:] or [error]) * (passed - len(errors) - 1) + [error]
        self._next_mark = self._marks[min(passed, len(self._marks) - 1)]
        if is_first or position < self._rule.earliest:
            return None
        stall = position - self._improved_at
        if error < earlier.best or (error == earlier.best and earlier.is_common):
            least = max(earlier.longest_stall, LEAST_PATIENCE * self._rule.horizon)
            if stall < max(self._improved_at, least) or self._reports_since < FEWEST_REPORTS:
                return None
            return f"no improvement for {self._unit.span(stall)}, at {best:.6g}"
        if sum(map(mul, self._prospects(position, self._sign * median), WEIGHTS)) >= 0:
            return None
        return f"at {best:.6g}, a new run is likelier to beat {self._sign * earlier.best:.6g}"

    def _prospects(self, position: int, median: float) -> Prospects:
        earlier, errors, age = self._rule.earlier, self._errors, position + 1
        error, mark = errors[-1], len(errors) - 1
        gap = error - earlier.best + earlier.margin
        gain = errors[bisect_right(self._marks, RECENT * position) - 1] - error
        usual, of_best = earlier.usual_gaps[mark], earlier.best_gaps[mark]
        return Prospects(
            stall=math.log((position - self._improved_at + age / 10) / earlier.longest_stall),
            age=math.log(age / earlier.ripe_age),
            gain=_log_within(gain / gap, *GAINS),
            spread=_log_within((median - error) / gap, *SPREADS),
            lag=(gap - usual) / (gap + usual),
            lag_to_best=(gap - of_best) / (gap + of_best),
            runs=math.log(min(earlier.runs / LATEST_RUNS, 1)),
            constant=1.0,
        )


def _log_within(share: float, least: float, most: float) -> float:
    """The logarithm, within limits. For NaN, as where no median is reported, it is their middle."""
    return math.log(min(max(share, least), most) if share == share else math.sqrt(least * most))
