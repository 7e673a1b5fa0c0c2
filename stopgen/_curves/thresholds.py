"""What each threshold on the score would save, and what it would lose."""

from dataclasses import dataclass

import numpy as np

from stopgen._curves.past_run import History
from stopgen._statistics.types import Bools, Floats, Ints

_ROUNDING = 1e-9  # so that a run in the very state that a success recovered from goes on


@dataclass(frozen=True, eq=False)
class Thresholds:
    """One candidate just below each past success's worst score, from the mildest to the boldest.

    Attributes:
        levels: A run stops when its score falls below its level.
        recovered: How many past successes fell below it.
        prices: The share of successes that it is expected to cut off.
        savings: The share of the generations that it would have saved.
        success_rate: The share of runs that would succeed without stops.
    """

    levels: Floats
    recovered: Ints
    prices: Floats
    savings: Floats
    success_rate: float


def thresholds_of(history: History, scores: Floats, pending: Bools, wanted: Bools) -> Thresholds:
    """Price each threshold by the successes below it and one more: conformal risk control.

    `wanted` marks the successes, and `pending` the states at which a stop would have cut one off.
    The imagined success, lower than all, stands for the one that the next run may be.
    """
    lowest = np.minimum.accumulate(np.where(history.going, scores, np.inf), axis=1)
    worst = np.sort(np.where(pending, scores, np.inf).min(axis=1)[wanted])
    weight_at = _Weights(lowest[:, -1], history.whole)
    weights = weight_at(worst)
    imagined = weight_at(np.array([-np.inf]))[0]
    successes = weights.sum() + imagined

    levels = np.unique(worst[worst < np.inf]) - _ROUNDING
    recovered = worst.searchsorted(levels)
    prices = (imagined + np.append(0, weights.cumsum())[recovered]) / successes

    until_next = np.minimum(np.append(history.marks[1:], history.horizon), history.ends[:, None])
    states, spans = lowest[history.going], (until_next - history.marks)[history.going]
    costs = spans * weight_at(states)
    below = np.bincount(levels.searchsorted(states, "right"), costs, len(levels) + 1).cumsum()
    runs = len(wanted)
    return Thresholds(
        levels, recovered, prices, below[:-1] / (below[-1] + runs), successes / (runs + 1)
    )


class _Weights:
    """How many runs a run stands for, once its score has fallen to a level.

    A run that was cut short hands its weight on, in equal parts, to those that sank at least as
    low and to the imagined one. This is Kaplan-Meier with the falling score in place of time. It
    holds here, though not for time, as that score is what runs are stopped by.
    """

    def __init__(self, lowest: Floats, whole: Bools) -> None:
        order = np.lexsort((~whole, lowest))
        lower = np.arange(1, len(order) + 1)  # the runs that sank lower, with the imagined one
        shares = np.where(whole[order], 1, 1 + 1 / lower)
        self._levels = lowest[order]
        self._weights = np.append(shares[::-1].cumprod()[::-1], 1)

    def __call__(self, levels: Floats) -> Floats:
        return self._weights[self._levels.searchsorted(levels)]
