"""Whether set-ups differ: the log-rank test and its effect, rank tests, and Holm's steps."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from stopgen._statistics import special
from stopgen._statistics.exact import blocks_p, one_sample_p, two_sample_p, untied_p
from stopgen._statistics.life_table import LifeTable
from stopgen._statistics.types import Floats, Interval, Ints

_DOUBT_LEVEL = 0.95
_NEVER = np.iinfo(np.int64).max
_FEW = 10  # runs or successes a side, up to which the log-rank test is exact
_SCORE_STEP = 0.01  # to which its scores are then rounded


class LogRank(NamedTuple):
    """`z` is above 0 if the first set succeeds sooner, and `p_value` is two-sided."""

    z: float
    p_value: float


def log_rank(first: LifeTable, second: LifeTable) -> LogRank | None:
    """Test two sets of runs against each other; None if the statistic has no variance.

    The variance also holds how far the unknown fate of stopped runs could shrink the difference.
    """
    excess, variance, _ = _excess_successes(first, second)
    if variance <= 0:
        return None
    sign = math.copysign(1, excess)
    for pairs in (
        [(table, second) for table in first.extremes(_DOUBT_LEVEL)],
        [(first, table) for table in second.extremes(_DOUBT_LEVEL)],
    ):
        shifts = [(_excess_successes(*pair)[0] - excess) * sign for pair in pairs]
        variance += (min([0.0, *shifts]) / special.ndtri((1 + _DOUBT_LEVEL) / 2)) ** 2
    z = excess / math.sqrt(variance)
    return LogRank(z, float(2 * special.ndtr(-abs(z))))


def cautious_log_rank(first: LifeTable, second: LifeTable) -> LogRank:
    """The log-rank test, which as usually done rejects up to 8% of equal pairs at the 5% level.

    The variance is raised to that over all relabellings of the runs, n₁ n₂ Σ d (1 − d / r) /
    (n (n − 1)), where that is greater. Unequal numbers of runs skew the statistic, so it is also
    moved |n₁ − n₂| / 2n towards 0. With few runs or successes, p is at least the exact one.
    """
    excess, variance, squares = _excess_successes(first, second)
    if (usual := log_rank(first, second)) is None or excess == 0:
        return LogRank(0.0, 1.0)
    runs = first.runs + second.runs
    relabelled = first.runs * second.runs * squares / (runs * (runs - 1))
    kept = max(1 - abs(first.runs - second.runs) / (2 * runs) / abs(excess), 0)
    z = usual.z * kept * math.sqrt(variance / max(variance, relabelled))
    return LogRank(z, max(float(2 * special.ndtr(-abs(z))), _exact_log_rank(first, second) or 0))


def _exact_log_rank(first: LifeTable, second: LifeTable) -> float | None:
    """Over all relabellings. A run scores 1 for a success, less the hazard that it has faced."""
    tables, successes = (first, second), first.successes + second.successes
    if min(first.runs, second.runs, successes / 2) > _FEW or first.at_level or second.at_level:
        return None  # stops leave only estimates of the counts
    ends = np.union1d(first.positions, second.positions)
    events = np.array([table.events_at(ends) for table in tables])
    reached = np.array([table.reached(ends) for table in tables])
    censored = -np.diff(reached, append=0) - events
    hazard = np.cumsum(events.sum(axis=0) / np.maximum(reached.sum(axis=0), 1))
    scores = np.round(np.append(1 - hazard, -hazard) / _SCORE_STEP).astype(np.int64)
    own, others = (
        scores.repeat(runs) for runs in np.hstack([events, censored]).round().astype(int)
    )
    return two_sample_p(own, others)


@lru_cache(maxsize=8)  # the usual test and the cautious one share it
def _excess_successes(first: LifeTable, second: LifeTable) -> tuple[float, float, float]:
    """The first set's successes beyond those expected of it, their variance and Σ d (1 − d / r)."""
    positions = np.union1d(first.event_positions, second.event_positions)
    own, reached = first.events_at(positions), first.reached(positions)
    events, at_risk = second.events_at(positions) + own, second.reached(positions) + reached
    share = reached / at_risk
    variance = (events * share * (1 - share)) @ ((at_risk - events) / np.maximum(at_risk - 1, 1))
    squares = events @ (1 - events / at_risk)
    return float(own.sum() - events @ share), float(variance), float(squares)


def chance_of_sooner(first: LifeTable, second: LifeTable) -> float:
    """Vargha and Delaney's A: that a run of the first succeeds before one of the second.

    Ties count as halves, and two failures are a tie.
    """
    ends = np.concatenate(([-1], first.event_positions, [_NEVER]))
    own, by_then = first.probability(ends), second.probability(ends)
    own[-1] = by_then[-1] = 1
    beaten = 1 - (second.probability(ends - 1) + by_then) / 2
    return float((own[1:] - own[:-1]) @ beaten[1:])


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

    See Holm, Scandinavian Journal of Statistics 6 (1979).
    """
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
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
