"""Scores a run's state, and prices each threshold on that score by what it would save and lose.

The features are written twice, side by side: for all past runs at once, and for one live run.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stopgen._curves.past_run import History
from stopgen._curves.wanted import WantedRuns
from stopgen._statistics import special
from stopgen._statistics.types import Bools, Floats, Ints

# Closing less than this share of the gap to the target is no progress.
PROGRESS = 0.03

_TINY = 1e-150
_LEAST_SPREAD, _MOST_SPREAD = 1e-3, 10.0
_SMOOTHING = 0.3  # the weight of the latest mark in the running mean of the spread

# Every other mark is fitted. A run's states are much alike, so each has only this weight.
_EVERY, _STATE_WEIGHT = 2, 1 / 12
_MOST_STEPS, _SETTLED = 12, 0.02

_ROUNDING = 1e-9  # keeps a threshold just below the score that a wanted run recovered from
_ABOVE_ALL = 1e6  # the score of a wanted run that no stop could have lost


class Features(NamedTuple):
    """A run's state, or a weight for each part of it.

    Attributes:
        stall: ln(1 + 4 s / t), after s generations without progress. A success typically takes t.
        age: ln((g + 1) / t) at generation g.
        overdue: The age, where it is above 0.
        gap: The logarithm of the distance to the target, in deviations from what is usual.
        spread: A running mean of log10((median − best) / gap), or of 0 without a median.
        ahead, arrived: Whether it has beaten the plateau, or is on one that no run has beaten.
    """

    stall: float
    age: float
    overdue: float
    gap: float
    spread: float
    ahead: float = 0.0
    arrived: float = 0.0


# Weights that serve many problems, and how far those of one problem stray. See docs/method.md.
# A run's rank and its recent rate of progress are left out: they added at most 0.01 to the saving.
PRIOR = Features(stall=-0.25, age=-0.6, overdue=-0.4, gap=-0.35, spread=0.45, ahead=1, arrived=-5)
PRIOR_DEVIATION = Features(0.42, 0.3, 0.4, 0.44, 0.48, 1, 1.5)


@dataclass(frozen=True)
class Scale:
    """What makes one problem's features like another's.

    Attributes:
        target: The error to reach.
        least_gap: A smaller distance to it counts as this.
        usual, deviation: The mean and the standard deviation of the gap's logarithm.
        typical: The generations that a success typically takes.
        tolerance, plateau, is_unbeaten: Those of the wanted runs.
    """

    target: float
    least_gap: float
    usual: float
    deviation: float
    typical: float
    tolerance: float = 0.0
    plateau: float | None = None
    is_unbeaten: bool = False

    @classmethod
    def of(cls, history: History, wanted: WantedRuns) -> "Scale":
        target, tolerance = wanted.target, wanted.tolerance
        typical = float(np.median(wanted.needs)) + 1 if wanted.count else 1.0
        gaps = history.errors[history.going] - target
        gaps = np.sort(gaps[(gaps > _TINY) & (gaps < 1 / _TINY / 2)])
        least_gap = max(tolerance, float(gaps[len(gaps) // 100]) if len(gaps) else _TINY)
        logs = np.log(np.maximum(gaps, least_gap))
        moments = (float(logs.mean()), max(float(logs.std()), 1e-3)) if len(gaps) else (0.0, 1.0)
        is_unbeaten = wanted.plateau is not None and not wanted.beyond
        return cls(target, least_gap, *moments, typical, tolerance, wanted.plateau, is_unbeaten)

    def gap(self, error: float) -> float:
        return max(error - self.target, self.least_gap)

    def progress_from(self, error: float) -> float:
        """A run at `error` has made progress since it was last above this."""
        return error + PROGRESS * self.gap(error)


def features_of(history: History, scale: Scale) -> Floats:
    """For each run and mark, the `Features`."""
    errors, positions = history.errors, history.marks
    gaps = np.maximum(errors - scale.target, scale.least_gap)
    progress_at = (errors[:, None, :] > (errors + PROGRESS * gaps)[:, :, None]).sum(axis=2)
    spreads = np.log10(((history.medians - errors) / gaps).clip(_LEAST_SPREAD, _MOST_SPREAD))
    spreads[np.isnan(spreads)] = 0

    result = np.empty((*errors.shape, len(Features._fields)))
    result[..., 0] = np.log1p(4 * (positions - positions[progress_at]) / scale.typical)
    result[..., 1] = age = np.log((positions + 1) / scale.typical)
    result[..., 2] = np.maximum(age, 0)
    result[..., 3] = ((np.log(gaps) - scale.usual) / scale.deviation).clip(-3, 3)
    # The weight of each mark, by row, in the running mean at each mark, by column.
    places = np.arange(len(positions))
    result[..., 4] = spreads @ np.triu(_SMOOTHING * (1 - _SMOOTHING) ** (places - places[:, None]))
    lead = (-np.inf if scale.plateau is None else scale.plateau) - errors
    result[..., 5] = lead > scale.tolerance
    result[..., 6] = scale.is_unbeaten and abs(lead) <= scale.tolerance
    return result


class LiveFeatures:
    """Gives one run's features, mark by mark. Its `stall` is in generations, at the latest mark."""

    def __init__(self, scale: Scale) -> None:
        self.stall, self.arrived = 0, False
        self._scale, self._spread = scale, 0.0
        self._positions: list[int] = []
        self._rising: list[float] = []  # the errors, negated for `bisect`

    def at(self, position: int, error: float, median: float) -> tuple[float, ...]:
        scale = self._scale
        self._positions.append(position)
        self._rising.append(-error)
        progress_at = bisect_left(self._rising, -scale.progress_from(error))
        self.stall = position - self._positions[progress_at]
        self._spread *= 1 - _SMOOTHING
        gap = scale.gap(error)
        if not math.isnan(median):
            spread = min(max((median - error) / gap, _LEAST_SPREAD), _MOST_SPREAD)
            self._spread += _SMOOTHING * math.log10(spread)
        age = math.log((position + 1) / scale.typical)
        lead = -math.inf if scale.plateau is None else scale.plateau - error
        self.arrived = scale.is_unbeaten and abs(lead) <= scale.tolerance
        return (
            math.log1p(4 * self.stall / scale.typical),
            age,
            max(age, 0),
            min(max((math.log(gap) - scale.usual) / scale.deviation, -3), 3),
            self._spread,
            lead > scale.tolerance,
            self.arrived,
        )


def regress(history: History, features: Floats, pending: Bools) -> tuple[Features, Floats]:
    """Learn the score's weights, and score each past run as if it had been left out.

    This is a logistic regression of "a stop now would be a loss", which `pending` marks, for each
    generation left. A fitted run would score too well, so one more Newton step takes it out again.
    """
    states = features[:, :-1:_EVERY]
    design = np.concatenate([states, np.ones((*states.shape[:2], 1))], axis=2)
    offset = np.log(history.horizon - history.marks[:-1:_EVERY])
    labels, counts = pending[:, :-1:_EVERY], _STATE_WEIGHT * history.going[:, :-1:_EVERY]

    mean_score = ((states @ PRIOR + offset) * counts).sum() / counts.sum()
    odds = ((labels * counts).sum() + 0.5) / ((~labels * counts).sum() + 0.5)
    weights = prior = np.array([*PRIOR, np.log(odds) - mean_score])
    precision = np.array([*PRIOR_DEVIATION, 10.0]) ** -2

    for _ in range(_MOST_STEPS):
        chance = special.expit(design @ weights + offset)
        slopes = ((counts * (labels - chance))[:, None] @ design)[:, 0]
        curvatures = (design * (counts * chance * (1 - chance))[..., None]).swapaxes(1, 2) @ design
        slope = slopes.sum(axis=0) - precision * (weights - prior)
        curvature = curvatures.sum(axis=0) + np.diag(precision)
        step = np.linalg.solve(curvature, slope)
        held_from, weights = weights, weights + step / max(np.abs(step).max(), 1)
        if np.abs(step).max() < _SETTLED:
            break
    del design  # to make room: a worker's memory peaks here
    without = np.linalg.solve(curvature - curvatures, (slope - slopes)[..., None])[..., 0]
    changes = (held_from + without - weights)[:, :-1, None]
    scores = features @ weights[:-1]
    held_out = (features @ changes)[..., 0] - features[pending].mean(axis=0) @ changes
    # Only lower a score, or runs that are all alike could fall below their own threshold.
    return Features(*weights[:-1].tolist()), scores + np.minimum(held_out, 0)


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


def thresholds_of(history: History, scores: Floats, wanted: WantedRuns) -> Thresholds:
    """Price each threshold by the wanted runs below it and one more: conformal risk control.

    The extra, imagined run scores lower than all, as the next wanted run might. Where runs have
    beaten a plateau, a threshold costs at least what it would if only they were wanted.
    """
    # The last state of a run that was cut short counts too, as it may be what stopped the run.
    was_seen = history.going | (~history.whole[:, None] & (history.marks <= history.ends[:, None]))
    lowest = np.minimum.accumulate(np.where(was_seen, scores, np.inf), axis=1)
    weight_at = _Weights(lowest[:, -1], history.whole)
    worst = np.sort(np.where(wanted.pending, lowest, np.inf).min(axis=1)[wanted.is_wanted])
    levels = np.unique(np.minimum(worst, _ABOVE_ALL)) - _ROUNDING
    prices, total = _prices(levels, lowest, weight_at, wanted)
    if wanted.beyond:
        prices = np.maximum(prices, _prices(levels, lowest, weight_at, wanted.beyond)[0])

    until_next = np.minimum(np.append(history.marks[1:], history.horizon), history.ends[:, None])
    states, spans = lowest[history.going], (until_next - history.marks)[history.going]
    costs, runs = _sum_below(levels, states, spans * weight_at(states)), len(history.ends)
    savings, wanted_rate = costs[:-1] / (costs[-1] + runs), float(total / (runs + 1))
    return Thresholds(levels, worst.searchsorted(levels), prices, savings, wanted_rate)


def _prices(
    levels: Floats, lowest: Floats, weight_at: "_Weights", wanted: WantedRuns
) -> tuple[Floats, float]:
    """The share of these wanted runs that each level cuts off, and how many they stand for."""
    imagined = weight_at(np.array([-np.inf]))[0]
    rows = np.flatnonzero(wanted.is_wanted)
    pending, own_lowest = wanted.pending[rows], lowest[rows]
    # By column k, the weight of a run that was seen to get to mark k.
    weights = weight_at(np.insert(own_lowest[:, :-1], 0, np.inf, axis=1))
    total = np.take_along_axis(weights, wanted.known_from[rows, None], axis=1).sum() + imagined
    losses = pending * np.take_along_axis(weights, wanted.shown_at[rows], axis=1)
    lost = _sum_below(levels, own_lowest, -np.diff(losses, axis=1, append=0))[:-1]
    return np.minimum(np.maximum.accumulate(lost + imagined) / total, 1), float(total)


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
