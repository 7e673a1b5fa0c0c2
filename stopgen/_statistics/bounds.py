"""Bounds that hold for any distribution: of a share of runs, and from the largest of a sample.

A new value exceeds the k-th largest of m with a chance that is at most Beta(k, m + 1 − k), whose
mean is k / (m + 1). See Wilks, Annals of Mathematical Statistics 12 (1941).
"""

import math
from bisect import bisect_left

import numpy as np

from stopgen._statistics import special
from stopgen._statistics.types import Interval, Ints


def clopper_pearson(solved: float, failed: float, confidence: float) -> Interval:
    tail = (1 - confidence) / 2
    return Interval(
        float(special.betaincinv(solved, failed + 1, tail)) if solved else 0.0,
        float(special.betaincinv(solved + 1, failed, 1 - tail)) if failed else 1.0,
    )


def runs_for_proportion(rate: float, half_width: float, confidence: float) -> int:
    """The fewest runs whose interval is that narrow, if this share is solved.

    The usual q² p (1 − p) / e² asks for almost no runs where p is near 0 or 1.
    """

    def is_enough(runs: int) -> bool:
        low, high = clopper_pearson(rate * runs, (1 - rate) * runs, confidence)
        return high - low <= 2 * half_width

    hoeffding = min(math.ceil(math.log(2 / (1 - confidence)) / 2 / half_width**2), 2**62)
    return 1 + bisect_left(range(1, hoeffding + 1), True, key=is_enough)


def tolerance_limit(values: Ints, share: float, confidence: float | None) -> int | None:
    """The lowest of the values that at most `share` of new ones exceed; None if there are too few.

    That holds with this confidence, or for None on average over samples.
    """
    ranks = np.arange(1, len(values) + 1)
    if confidence is None:
        passing = ranks <= share * (len(values) + 1) + 1e-9
    else:
        passing = special.betainc(ranks, len(values) + 1 - ranks, share) >= confidence
    return int(np.sort(values)[-passing.sum()]) if passing.any() else None


def values_needed(share: float, confidence: float | None) -> int:
    """The fewest values that have a `tolerance_limit`."""
    if confidence is None:
        return max(math.ceil((1 - 1e-9) / share) - 1, 1)
    return math.ceil(math.log1p(-confidence) / math.log1p(-share))
