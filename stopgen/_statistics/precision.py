"""Whether the runs so far are enough, and how many would be."""

import math
from bisect import bisect_left

from scipy import special

from stopgen import _checks
from stopgen._statistics.estimator import Estimator, fit_or_none

# With fewer, the profile interval of μ is too often narrow by luck.
FEWEST_FOR_SPREAD = 10


def is_precise(
    estimator: Estimator, confidence: float, mu: float | None, success_rate: float | None
) -> bool:
    """Whether each interval that has a wanted half-width is that narrow."""
    if mu is None and success_rate is None:
        raise ValueError("say how precise is enough: give mu, success_rate or both")
    mu = None if mu is None else _checks.positive("mu", mu)
    if success_rate is not None:
        low, high = estimator.success_rate_interval(confidence)
        if high - low > 2 * _checks.probability("success_rate", success_rate):
            return False
    if mu is None:
        return True
    if estimator.successes < FEWEST_FOR_SPREAD:
        return False
    fit = fit_or_none(estimator, confidence=confidence)
    return fit is not None and fit.mu_interval.high - fit.mu_interval.low <= 2 * mu


def runs_for_proportion(rate: float, half_width: float, confidence: float) -> int:
    """The fewest runs whose Clopper-Pearson interval is that narrow, if this share is solved.

    The usual q² p (1 − p) / e² asks for almost no runs where p is near 0 or 1.
    """
    tail = (1 - confidence) / 2

    def is_enough(runs: int) -> bool:
        solved, failed = rate * runs, (1 - rate) * runs
        low = special.betaincinv(solved, failed + 1, tail) if solved else 0
        high = special.betaincinv(solved + 1, failed, 1 - tail) if failed else 1
        return bool(high - low <= 2 * half_width)

    hoeffding = min(math.ceil(math.log(1 / tail) / 2 / half_width**2), 2**62)
    return 1 + bisect_left(range(1, hoeffding + 1), True, key=is_enough)
