"""How large a z must be to count, in a race that looks at its results again and again.

Each boundary holds at all looks together, so it holds wherever the seeds go and whenever the race
ends. It is found by simulating the least favourable case, with normal results.
"""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from stopgen._statistics import special
from stopgen._statistics.types import Floats, Ints

_GROWTH = 1.2
_DRAWS, _LEAST_DRAWS, _MOST_PATHS, _PATHS_AT_ONCE = 100_000, 2_000, 400_000, 20_000


@lru_cache
def looks(seeds: int) -> Ints:
    """The numbers of seeds at which a set-up is looked at: 1, 2, 3 and on by a fifth each time."""
    counts = [1]
    while counts[-1] < seeds:
        counts.append(min(max(counts[-1] + 1, round(counts[-1] * _GROWTH)), seeds))
    return np.array(counts)


def least_seeds(alpha: float) -> int:
    """The fewest seeds that bear a claim: six, for an alpha of 0.05.

    The runs of a good set-up may be either very good or very bad. With fewer, all are too often
    bad, and no variance shows it.
    """
    return max(math.ceil(math.log(alpha / 6) / math.log(0.44)), 4)


class Boundary:
    """The chance that the largest of many z's, each divided by its `shape`, exceeds a height.

    Args:
        maxima: That largest one, in each simulated race.
        shapes: One for each z.
        copies: How many set-ups, or sides of a test, have such z's.
    """

    def __init__(self, maxima: Floats, shapes: Floats, copies: int) -> None:
        self._maxima, self._shapes, self._copies = np.sort(maxima), shapes, copies

    def chance(self, height: float) -> float:
        """An upper bound: the simulation's, or past its reach Bonferroni's."""
        above = len(self._maxima) - int(np.searchsorted(self._maxima, height))
        simulated = (above + 2 * math.sqrt(above) + 3) / len(self._maxima)
        return min(simulated, self._copies * float(special.ndtr(-height * self._shapes).sum()), 1.0)

    def height(self, alpha: float) -> float:
        """The least with no more than this chance."""
        bonferronis = -special.ndtri(alpha / self._copies / len(self._shapes))
        low, high = 0.0, bonferronis / self._shapes.min()
        while high - low > 1e-3:
            middle = (low + high) / 2
            low, high = (low, middle) if self.chance(middle) <= alpha else (middle, high)
        return float(high)


def behind_shape(own: ArrayLike, leaders: ArrayLike, seeds: int) -> Floats:
    """Lowest where most claims are made: with few seeds, against a leader that has many."""
    return np.asarray((np.maximum(np.divide(own, leaders), 0.1) * seeds / leaders) ** 0.15)


def control_shape(own: ArrayLike, seeds: int) -> Floats:
    """Lowest at the end, so that a race finds nearly all that the full study would."""
    return np.asarray(np.divide(own, seeds) ** -0.25)


@lru_cache
def behind_boundary(set_ups: int, seeds: int, least: int) -> Boundary:
    """For the best set-up against whichever other leads, when all are just the margin behind it."""
    set_ups = max(set_ups, 3)  # with two, one that is very good or very bad would break it
    counts = _from(least, seeds)
    leaders, own = np.tril_indices(len(counts))
    shapes = behind_shape(counts[own], counts[leaders], seeds)
    scales = np.sqrt(1 / counts[own] + 1 / counts[leaders]) * shapes

    def largest(means: Floats) -> Floats:
        best, luckiest = means[:, 0], means[:, 1:].max(axis=1)
        return np.asarray(((luckiest[:, leaders] - best[:, own]) / scales).max(axis=1))

    return Boundary(_simulated(largest, set_ups, counts), shapes, copies=set_ups - 1)


@lru_cache
def control_boundary(seeds: int, least: int) -> Boundary:
    """For a two-sided test of equal set-ups that get the same number of seeds."""
    counts = _from(least, seeds)
    shapes = control_shape(counts, seeds)

    def largest(means: Floats) -> Floats:
        return np.asarray((np.abs(means[:, 0]) * np.sqrt(counts) / shapes).max(axis=1))

    return Boundary(_simulated(largest, 1, counts), shapes, copies=2)


def _from(least: int, seeds: int) -> Ints:
    counts = looks(seeds)
    return counts[counts >= min(least, seeds)]


def _simulated(statistic: Callable[[Floats], Floats], set_ups: int, counts: Ints) -> Floats:
    """The statistic of each race, given its running means by race, set-up and look."""
    rng, steps = np.random.default_rng(0), np.sqrt(np.diff(counts, prepend=0))
    races = int(np.clip(_MOST_PATHS // set_ups, _LEAST_DRAWS, _DRAWS))
    shape = math.ceil(_PATHS_AT_ONCE / set_ups), set_ups, len(counts)
    parts = (rng.standard_normal(shape) * steps for _ in range(0, races, shape[0]))
    return np.concatenate([statistic(part.cumsum(axis=2) / counts) for part in parts])
