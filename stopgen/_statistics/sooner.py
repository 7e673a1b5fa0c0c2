"""Which of two sets of runs succeeds sooner: a test that is safe for few runs, and its effect."""

import math

import numpy as np
from scipy import special

from stopgen._statistics.life_table import LifeTable
from stopgen._statistics.log_rank import LogRank, events_at, excess_successes, log_rank
from stopgen._statistics.types import Floats, Interval


def cautious_log_rank(first: LifeTable, second: LifeTable) -> LogRank:
    """The log-rank test, which as usually done rejects up to 8% of equal pairs at the 5% level.

    The variance is raised to that over all relabellings of the runs, n₁ n₂ Σ d (1 − d / r) /
    (n (n − 1)), where that is greater. Unequal numbers of runs skew the statistic, so it is also
    moved |n₁ − n₂| / 2n towards 0.
    """
    excess, variance = excess_successes(first, second)
    if (usual := log_rank(first, second)) is None or excess == 0:
        return LogRank(0.0, 1.0)
    generations = np.union1d(first.event_generations, second.event_generations)
    events = events_at(first, generations) + events_at(second, generations)
    at_risk, runs = (
        first.reached(generations) + second.reached(generations),
        first.runs + second.runs,
    )
    relabelled = first.runs * second.runs * (events @ (1 - events / at_risk)) / (runs * (runs - 1))
    kept = max(1 - abs(first.runs - second.runs) / (2 * runs) / abs(excess), 0)
    z = usual.z * kept * math.sqrt(variance / max(variance, float(relabelled)))
    return LogRank(z, float(2 * special.ndtr(-abs(z))))


def chance_of_sooner(first: LifeTable, second: LifeTable) -> float:
    """Vargha and Delaney's A: that a run of the first succeeds before one of the second.

    Ties count as halves, and two failures are a tie.
    """
    generations = np.union1d(first.event_generations, second.event_generations)
    own, other = (
        np.concatenate(([0], table.probability(generations), [1])) for table in (first, second)
    )
    return float(np.diff(own) @ (1 - (other[:-1] + other[1:]) / 2))


def difference_interval(a: Floats, b: Floats) -> Interval:
    """The interval of a − b, from each one's estimate and limits (Newcombe's square-and-add)."""
    centre = float(a[0] - b[0])
    below, above = math.hypot(a[0] - a[1], b[2] - b[0]), math.hypot(a[2] - a[0], b[0] - b[1])
    return Interval(centre - below, centre + above)
