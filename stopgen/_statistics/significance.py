"""Whether set-ups differ: rank tests, Holm's steps, and the interval of a difference."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stopgen._statistics import special
from stopgen._statistics.exact import blocks_p, one_sample_p, two_sample_p, untied_p
from stopgen._statistics.types import Floats, Interval, Ints


def difference_interval(a: Sequence[float], b: Sequence[float]) -> Interval:
    """The interval of a − b, from each one's estimate and limits (Newcombe's square-and-add)."""
    centre = float(a[0] - b[0])
    below, above = math.hypot(a[0] - a[1], b[2] - b[0]), math.hypot(a[2] - a[0], b[0] - b[1])
    return Interval(centre - below, centre + above)


def pairs_won(own: Floats, others: Floats) -> float:
    """Mann-Whitney's U: the pairs in which `own` has the lower value, with ties as halves."""
    return len(own) * len(others) - float(_doubled_places(own, others).sum()) / 2


def mann_whitney_p(own: Floats, others: Floats, is_hurried: bool = False) -> float:
    """Two-sided. It is exact, but for large samples, which get the normal approximation.

    Ties make counting slow, so in a hurry it does for smaller samples that have any.
    """
    both, size = np.concatenate((own, others)), len(own)
    places = _doubled_places(both, both)
    own_sum = int(places[:size].sum())
    is_untied = len(set(places.tolist())) == len(both)
    if is_untied and (exact := untied_p(size, len(others), (own_sum - size**2) // 2)) is not None:
        return exact
    if (exact := two_sample_p(places[:size], places[size:], is_hurried)) is not None:
        return exact
    gap, pairs = max(abs(own_sum - size * len(both)) / 2 - 0.5, 0), size * len(others)
    return float(2 * special.ndtr(-gap / math.sqrt(pairs * places.var() / 4 / (len(both) - 1))))


def wilcoxon(low: Floats, high: Floats) -> tuple[float, float]:
    """The smaller sum of signed ranks and its p, likewise, for differences within these limits.

    Each is put where it most weakens the result. Zeros are left out.
    """
    least, most = _signed_ranks(low), _signed_ranks(high)
    signed = least if least.sum() > 0 else most
    statistic = float(np.abs(signed).sum() - abs(signed.sum())) / 4
    if least.sum() <= 0 <= most.sum():
        return statistic, 1.0
    normal = float(2 * special.ndtr(-abs(signed.sum()) / np.linalg.norm(signed)))
    return statistic, one_sample_p(signed) or normal


def _signed_ranks(differences: Floats) -> Ints:
    """Doubled, so that those of ties are whole."""
    differences = differences[differences != 0]
    sizes = _doubled_places(np.abs(differences), np.abs(differences)) + 1
    return np.where(differences > 0, sizes, -sizes)


def _doubled_places(values: Floats, among: Floats) -> Ints:
    """Twice the number of `among` that are below each value, with ties as halves."""
    among = np.sort(among)
    return np.asarray(among.searchsorted(values) + among.searchsorted(values, "right"), np.int64)


class Friedman(NamedTuple):
    statistic: float
    p_value: float


def holm(p_values: Floats) -> Floats:
    """Adjusted p-values: the i-th least of m times m − i + 1, and never below the one before.

    NaN is no test, and stays NaN. See Holm, Scandinavian Journal of Statistics 6 (1979).
    """
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    tests = np.count_nonzero(~np.isnan(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * (tests - np.arange(len(order))))
    return np.minimum(adjusted, 1)


def ranks(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """The least and the most rank of each score in its row, if it lies from `low` to `high`.

    The lowest has rank 1, and ties share their ranks.
    """
    surely_lower, ties = high[:, :, None] < low[:, None, :], _ties(low, high)
    below, above = surely_lower.sum(axis=1), surely_lower.sum(axis=2)
    return 1 + below + ties / 2, low.shape[1] - above - ties / 2


def _ties(low: Floats, high: Floats) -> Ints:
    """How many others in its row each score is known to equal."""
    known = np.where(low == high, low, np.nan)
    return np.asarray((known[:, :, None] == known[:, None, :]).sum(axis=2) - (low == high))


def friedman(low: Floats, high: Floats) -> Friedman:
    """Whether some of k columns rank lower than others, over n rows.

    Q = (k − 1) Σ (R − n (k + 1) / 2)² / Σ (r − (k + 1) / 2)², for the ranks r and each column's
    sum R, is χ² with k − 1 degrees of freedom. For few rows p is exact, and for two columns it is
    the sign test's. Each score lies from `low` to `high`, and Q is at most what the true ones give.
    """
    (n, k), is_known, ties = low.shape, low == high, _ties(low, high)
    least, most = (each.sum(axis=0) for each in ranks(low, high))
    centre = n * (k + 1) / 2
    gaps = np.abs(np.clip(centre, least, most) - centre)
    if not gaps.any():
        return Friedman(0.0, 1.0)
    spread = (n * k * (k**2 - 1) - ((ties + 1) ** 2 - 1).sum()) / 12
    statistic = float((k - 1) * (gaps**2).sum() / spread)
    if k > 2:
        # Scores in doubt tie with none, so they take the last ranks in turn.
        known, _ = ranks(*np.where(is_known, [low, high], np.nan))
        last = is_known.sum(axis=1, keepdims=True) + (~is_known).cumsum(axis=1)
        centred = (2 * np.where(is_known, known, last) - k - 1).astype(np.int64)
        exact = blocks_p(centred, 4 * (gaps**2).sum())
        return Friedman(statistic, exact or float(special.chdtrc(k - 1, statistic)))
    untied = round(2 * spread)
    return Friedman(statistic, min(2 * float(special.bdtr(untied / 2 - gaps[0], untied, 0.5)), 1))


def critical_difference(columns: int, rows: int, alpha: float) -> float:
    """The gap at which two mean ranks differ by Nemenyi's test: q √(k (k + 1) / 12 n)."""
    from scipy.stats import studentized_range  # slow to import, and only a figure needs it

    q = studentized_range.ppf(1 - alpha, columns, np.inf)
    return float(q * math.sqrt(columns * (columns + 1) / (12 * rows)))
