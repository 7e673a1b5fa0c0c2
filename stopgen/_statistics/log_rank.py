"""The log-rank test of whether two sets of runs succeed at the same pace."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from stopgen._statistics.life_table import LifeTable
from stopgen._statistics.types import Floats, Ints

_DOUBT_LEVEL = 0.95


class LogRank(NamedTuple):
    """`z` is above 0 if the first set succeeds sooner, and `p_value` is two-sided."""

    z: float
    p_value: float


def log_rank(first: LifeTable, second: LifeTable) -> LogRank | None:
    """Test two sets of runs against each other; None if the statistic has no variance.

    The variance also holds how far the unknown fate of stopped runs could shrink the difference.
    """
    excess, variance = excess_successes(first, second)
    if variance <= 0:
        return None
    for pairs in (
        [(table, second) for table in first.extremes(_DOUBT_LEVEL)],
        [(first, table) for table in second.extremes(_DOUBT_LEVEL)],
    ):
        shifts = [
            (excess_successes(*pair)[0] - excess) * math.copysign(1, excess) for pair in pairs
        ]
        variance += (min([0.0, *shifts]) / special.ndtri((1 + _DOUBT_LEVEL) / 2)) ** 2
    z = excess / math.sqrt(variance)
    return LogRank(z, float(2 * special.ndtr(-abs(z))))


def excess_successes(first: LifeTable, second: LifeTable) -> tuple[float, float]:
    """The first set's successes beyond those expected of it, and their variance."""
    generations = np.union1d(first.event_generations, second.event_generations)
    own, events = events_at(first, generations), events_at(second, generations)
    events = events + own
    at_risk = first.reached(generations) + second.reached(generations)
    share = first.reached(generations) / at_risk
    variance = (events * share * (1 - share)) @ ((at_risk - events) / np.maximum(at_risk - 1, 1))
    return float(own.sum() - events @ share), float(variance)


def events_at(table: LifeTable, generations: Ints) -> Floats:
    result = np.zeros(len(generations))
    result[generations.searchsorted(table.event_generations)] = table.events[table.events > 0]
    return result
