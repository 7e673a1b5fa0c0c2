"""The Clopper-Pearson interval of a share of runs, and the runs that make it narrow."""

import math
from bisect import bisect_left

from scipy import special

from stopgen._statistics.types import Interval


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
