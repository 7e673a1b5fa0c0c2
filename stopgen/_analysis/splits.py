"""Splits a budget between the number of runs and their length, for the best final fitness."""

import math
from dataclasses import dataclass

import numpy as np

from stopgen._analysis.best_of import median_best, safest_choice
from stopgen._analysis.fair_sample import FairSample
from stopgen._statistics.cost import Cost
from stopgen._statistics.types import Floats, Ints
from stopgen._units import Position

_MOST_SPLITS = 24

# A new run gains later than all of so many did at most one time in twenty.
_RUNS_TO_SEE_THE_END = 19


@dataclass(frozen=True)
class BestOf:
    """The fitness that the best of `runs` runs, each to generation `cap`, reaches half the time.

    `low` and `high` bound that `median`. Each is None if the recorded runs are too few to tell it.
    """

    runs: int
    cap: Position
    median: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Split:
    """The `advised` way to spend `budget`, beside the `longest` runs that it pays for.

    It is `limited` if splits into more runs than were recorded, which cannot be judged, might do
    better, and `extrapolated` if even the advised one has more.
    """

    budget: float
    advised: BestOf
    longest: BestOf
    limited: bool
    extrapolated: bool


@dataclass(frozen=True, eq=False)
class Splitter:
    """Judges splits by a sample of runs. Results within `tolerance` of each other tie."""

    sample: FairSample
    horizon: int
    cost: Cost
    tolerance: float
    confidence: float

    def best_of(self, runs: int, cap: int, errors: Floats) -> BestOf:
        """From the sample's errors at that cap."""
        sign = self.sample.sign
        found = median_best(errors, runs, self.confidence)
        median, *bounds = (None if error is None else sign * error for error in found)
        return BestOf(runs, cap, median, *(bounds if sign > 0 else bounds[::-1]))

    def split(self, budget: float) -> Split:
        size, fewest = len(self.sample), max(self._runs_within(budget, self.horizon), 1)
        shortest = self.horizon if self.sample.curves is None else self._first_report()
        if (most := self._runs_within(budget, shortest)) < 1:
            cheapest = float(self.cost.through(shortest))
            raise ValueError(f"a budget of {budget:g} pays for no run: one costs {cheapest:g}")
        first = max(fewest, self._runs_within(budget, max(self._last_gain(), shortest)))
        spread = np.geomspace(first, max(first, min(most, size)), _MOST_SPLITS)
        counts = np.append(fewest, np.unique(spread.round())).astype(np.int64)
        caps = self._caps(budget, counts)
        errors = self.sample.errors_at(caps)
        choice = 1 + safest_choice(errors[:, 1:], counts[1:], self.tolerance)
        advised, longest = (
            self.best_of(int(counts[at]), int(caps[at]), errors[:, at]) for at in (choice, 0)
        )
        is_limited = most > size and 2 * advised.runs > size
        return Split(budget, advised, longest, is_limited, advised.runs > size)

    def _first_report(self) -> int:
        """No run can be shorter than this, where its first generation is all that it costs."""
        firsts = (int(curve.generations[0]) for curve in self.sample.curves or () if curve)
        return 0 if self.cost.first else max(min(firsts, default=self.horizon), 1)

    def _last_gain(self) -> int:
        """The generation after which no run gained, so that no split need go further."""
        gains = self.sample.last_gains(self.tolerance)
        return int(gains.max()) if len(gains) >= _RUNS_TO_SEE_THE_END else self.horizon

    def _runs_within(self, budget: float, cap: int) -> int:
        return math.floor(min(budget / float(self.cost.through(cap)), 1e15) + 1e-9)

    def _caps(self, budget: float, counts: Ints) -> Ints:
        """The longest that so many runs can be."""
        first = float(self.cost.through(0))
        step = float(self.cost.through(1)) - first
        caps = np.floor((budget / counts - first) / step + 1e-6)
        return np.asarray(caps.clip(0, self.horizon), dtype=np.int64)
