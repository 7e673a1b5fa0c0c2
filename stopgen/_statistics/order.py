"""Bounds that hold for any distribution, from the largest values of a sample.

A new value exceeds the k-th largest of m with a chance that is at most Beta(k, m + 1 − k), whose
mean is k / (m + 1). See Wilks, Annals of Mathematical Statistics 12 (1941).
"""

import math

import numpy as np
from scipy import special

from stopgen._statistics.types import Ints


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
