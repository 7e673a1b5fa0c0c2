"""The few numbers that describe how a run stands at a mark.

Each is written twice, side by side: for all past runs at once, and for one live run as it goes.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stopgen._curves.past_run import History
from stopgen._curves.stakes import Stakes
from stopgen._statistics.types import Floats, Ints

# Closing less than this share of the gap to the target is no progress.
PROGRESS = 0.03

_TINY = 1e-150
_LEAST_SPREAD, _MOST_SPREAD = 1e-3, 10.0
_SMOOTHING = 0.3  # the weight of the latest mark in the running mean of the spread


class Features(NamedTuple):
    """A run's state, or a weight for each part of it.

    Attributes:
        stall: ln(1 + 4 s / t), after s generations without progress. A success typically takes t.
        age: ln((g + 1) / t) at generation g.
        overdue: The age, where it is above 0.
        gap: The logarithm of the distance to the target, in deviations from what is usual.
        spread: A running mean of log10((median − best) / gap), or of 0 without a median.
    """

    stall: float
    age: float
    overdue: float
    gap: float
    spread: float


@dataclass(frozen=True)
class Scale:
    """What makes one problem's features like another's.

    Attributes:
        target: The error to reach.
        least_gap: A smaller distance to it counts as this.
        usual, deviation: The mean and the standard deviation of the gap's logarithm.
        typical: The generations that a success typically takes.
    """

    target: float
    least_gap: float
    usual: float
    deviation: float
    typical: float

    @classmethod
    def of(cls, history: History, stakes: Stakes) -> "Scale":
        target, typical = stakes.target, stakes.typical
        gaps = history.errors[history.going] - target
        gaps = np.sort(gaps[(gaps > _TINY) & (gaps < 1 / _TINY / 2)])
        if not len(gaps):
            return cls(target, max(stakes.least_gap, _TINY), 0.0, 1.0, typical)
        least_gap = max(stakes.least_gap, float(gaps[len(gaps) // 100]))
        logs = np.log(np.maximum(gaps, least_gap))
        return cls(target, least_gap, float(logs.mean()), max(float(logs.std()), 1e-3), typical)


def features_of(history: History, scale: Scale) -> Floats:
    """For each run and mark, the `Features`."""
    errors, generations = history.errors, history.marks
    gaps = np.maximum(errors - scale.target, scale.least_gap)
    progress_at = (errors[:, None, :] > (errors + PROGRESS * gaps)[:, :, None]).sum(axis=2)
    spreads = np.log10(((history.medians - errors) / gaps).clip(_LEAST_SPREAD, _MOST_SPREAD))
    spreads[np.isnan(spreads)] = 0

    result = np.empty((*errors.shape, len(Features._fields)))
    result[..., 0] = np.log1p(4 * (generations - generations[progress_at]) / scale.typical)
    result[..., 1] = age = np.log((generations + 1) / scale.typical)
    result[..., 2] = np.maximum(age, 0)
    result[..., 3] = ((np.log(gaps) - scale.usual) / scale.deviation).clip(-3, 3)
    result[..., 4] = spreads @ _running_mean(np.arange(len(generations)))
    return result


def _running_mean(places: Ints) -> Floats:
    """The weight of each mark, by row, in the mean at each mark, by column. It starts from 0."""
    return np.triu(_SMOOTHING * (1 - _SMOOTHING) ** (places - places[:, None]))


class LiveFeatures:
    """Gives one run's features, mark by mark.

    Attributes:
        stall: The generations without progress, at the latest mark.
    """

    def __init__(self, scale: Scale) -> None:
        self.stall = 0
        self._scale, self._spread = scale, 0.0
        self._generations: list[int] = []
        self._rising: list[float] = []  # the errors, negated for `bisect`

    def at(self, generation: int, error: float, median: float) -> tuple[float, ...]:
        scale = self._scale
        self._generations.append(generation)
        self._rising.append(-error)
        gap = max(error - scale.target, scale.least_gap)
        progress_at = bisect_left(self._rising, -(error + PROGRESS * gap))
        self.stall = generation - self._generations[progress_at]
        self._spread *= 1 - _SMOOTHING
        if not math.isnan(median):
            spread = min(max((median - error) / gap, _LEAST_SPREAD), _MOST_SPREAD)
            self._spread += _SMOOTHING * math.log10(spread)
        age = math.log((generation + 1) / scale.typical)
        return (
            math.log1p(4 * self.stall / scale.typical),
            age,
            max(age, 0),
            min(max((math.log(gap) - scale.usual) / scale.deviation, -3), 3),
            self._spread,
        )
