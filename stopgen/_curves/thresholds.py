"""What each threshold on the score would save, and what it would lose."""

from dataclasses import dataclass

import numpy as np

from stopgen._curves.past_run import History
from stopgen._curves.stakes import Stakes
from stopgen._statistics.types import Bools, Floats, Ints

_ROUNDING = 1e-9  # so that a run in the very state that a wanted run recovered from goes on
_ABOVE_ALL = 1e6  # for a wanted run that no stop could have touched


@dataclass(frozen=True, eq=False)
class Thresholds:
    """One candidate just below each wanted run's worst score, from the mildest to the boldest.

    Attributes:
        levels: A run stops when its score falls below its level.
        recovered: How many wanted runs fell below it.
        prices: The share of the wanted runs that it is expected to cut off.
        savings: The share of the generations that it would have saved.
        wanted_rate: The share of runs that would be wanted ones without stops.
    """

    levels: Floats
    recovered: Ints
    prices: Floats
    savings: Floats
    wanted_rate: float


def thresholds_of(history: History, scores: Floats, stakes: Stakes) -> Thresholds:
    """Price each threshold by the wanted runs below it and one more: conformal risk control.

    That imagined run, lower than all, stands for the one that the next run may be.
    """
    # A run that was cut short had sunk as low as its last state, which may be what stopped it.
    was_seen = history.going | (~history.whole[:, None] & (history.marks <= history.ends[:, None]))
    lowest = np.minimum.accumulate(np.where(was_seen, scores, np.inf), axis=1)
    weight_at = _Weights(lowest[:, -1], history.whole)
    imagined = weight_at(np.array([-np.inf]))[0]
    rows = np.flatnonzero(stakes.wanted)
    pending, own_lowest = stakes.pending[rows], lowest[rows]
    # By column k, the weight of a run that was seen to get to mark k.
    weights = weight_at(np.insert(own_lowest[:, :-1], 0, np.inf, axis=1))
    wanted = np.take_along_axis(weights, stakes.wanted_from[rows, None], axis=1).sum() + imagined

    worst = np.sort(np.where(pending, own_lowest, np.inf).min(axis=1))
    levels = np.unique(np.minimum(worst, _ABOVE_ALL)) - _ROUNDING
    losses = pending * np.take_along_axis(weights, stakes.shown_at[rows], axis=1)
    lost = _sum_below(levels, own_lowest, -np.diff(losses, axis=1, append=0))[:-1]
    prices = np.minimum(np.maximum.accumulate(lost + imagined) / wanted, 1)

    until_next = np.minimum(np.append(history.marks[1:], history.horizon), history.ends[:, None])
    states, spans = lowest[history.going], (until_next - history.marks)[history.going]
    costs, runs = _sum_below(levels, states, spans * weight_at(states)), len(history.ends)
    savings = costs[:-1] / (costs[-1] + runs)
    return Thresholds(
        levels, worst.searchsorted(levels), prices, savings, float(wanted / (runs + 1))
    )


def _sum_below(levels: Floats, scores: Floats, amounts: Floats) -> Floats:
    """For each level the sum of the amounts whose score is below it, and then the sum of all."""
    first_above = levels.searchsorted(scores.ravel(), "right")
    return np.bincount(first_above, amounts.ravel(), len(levels) + 1).cumsum(dtype=np.float64)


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
