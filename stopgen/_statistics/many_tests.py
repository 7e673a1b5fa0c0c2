"""Tests of several set-ups at once: Holm's correction, and Friedman's test of their ranks."""

from typing import NamedTuple

import numpy as np
from scipy import special

from stopgen._statistics.types import Floats


class Friedman(NamedTuple):
    statistic: float
    p_value: float


def holm(p_values: Floats) -> Floats:
    """Adjusted p-values: the i-th least of m times m − i + 1, and never below the one before.

    See Holm, Scandinavian Journal of Statistics 6 (1979).
    """
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def ranks(scores: Floats) -> Floats:
    """Within each row, from 1 for the lowest. Ties share their ranks."""
    own, other = scores[:, :, None], scores[:, None, :]
    return np.asarray(0.5 + (other < own).sum(axis=2) + (other == own).sum(axis=2) / 2)


def friedman(low: Floats, high: Floats) -> Friedman:
    """Whether some of k columns rank lower than others, over n rows.

    Q = (k − 1) Σ (R − n (k + 1) / 2)² / Σ (r − (k + 1) / 2)², for the ranks r and each column's
    sum R, is χ² with k − 1 degrees of freedom. For two columns that is too bold, so p is the exact
    sign test's. Each score lies from `low` to `high`, and Q is at most what the true scores give.
    """
    n, k = low.shape
    is_known = low == high
    is_tie = is_known[:, :, None] & is_known[:, None, :] & (low[:, :, None] == low[:, None, :])
    surely_lower = high[:, :, None] < low[:, None, :]
    ties = is_tie.sum(axis=2) - is_known
    least = (1 + surely_lower.sum(axis=1) + ties / 2).sum(axis=0)
    most = (k - surely_lower.sum(axis=2) - ties / 2).sum(axis=0)
    centre = n * (k + 1) / 2
    gaps = np.abs(np.clip(centre, least, most) - centre)
    if not gaps.any():
        return Friedman(0.0, 1.0)
    spread = (n * k * (k**2 - 1) - ((ties + 1) ** 2 - 1).sum()) / 12
    statistic = float((k - 1) * (gaps**2).sum() / spread)
    if k > 2:
        return Friedman(statistic, float(special.chdtrc(k - 1, statistic)))
    untied = round(2 * spread)
    return Friedman(statistic, min(2 * float(special.bdtr(untied / 2 - gaps[0], untied, 0.5)), 1))
