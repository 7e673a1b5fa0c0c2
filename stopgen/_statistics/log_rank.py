"""The log-rank test and its effect size, for any number of pairs of life tables at once.

Where d of the r runs at risk succeed, the first table expects the share s = r₁ / r of that. Its
successes beyond those expected are Σ d₁ (1 − s) − Σ d₂ s, with the variance
Σ d s (1 − s) (r − d) / (r − 1). Every such sum splits into one over the successes of each table.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from stopgen._statistics import special
from stopgen._statistics.exact import two_sample_p
from stopgen._statistics.life_table import LifeTable
from stopgen._statistics.types import Floats

_DOUBT_LEVEL = 0.95
_FEW = 10  # runs or successes a side, up to which the test is exact
_SCORE_STEP = 0.01  # to which its scores are then rounded
_MOST_ROWS = 2**17  # of tables that are worked on at once, which bounds the memory

_Pairs = Sequence[tuple[LifeTable, LifeTable]]


class Result(NamedTuple):
    """Of one pair. Each z is above 0 if the first succeeds sooner, and each p is two-sided.

    Attributes:
        p_value: That of `z`, and with few runs or successes at least the exact one.
        usual_z: NaN if the statistic has no variance. That also holds how far the unknown fate of
            stopped runs could shrink the difference.
        chance_of_sooner: Vargha and Delaney's A: that a run of the first succeeds before one of the
            second. Ties count as halves, and two failures are a tie.
    """

    z: float
    p_value: float
    usual_z: float
    usual_p: float
    chance_of_sooner: float


class LogRank:
    """A cautious `z` for each pair, as the usual rejects up to 8% of equal pairs at the 5% level.

    The variance is raised to that over all relabellings of the runs, n₁ n₂ Σ d (1 − d / r) /
    (n (n − 1)), where that is greater. Unequal numbers of runs skew the statistic, so it is also
    moved |n₁ − n₂| / 2n towards 0.
    """

    def __init__(self, pairs: _Pairs) -> None:
        self._pairs = pairs
        excess, lead, variance, squares = _sums(pairs)
        self._chance = (1 + lead.round(12)) / 2  # so that 0, 0.5 and 1 are exact
        variance = np.where(variance > 0, variance, np.nan)
        doubt = _doubt(pairs, excess) + _doubt(((b, a) for a, b in pairs), -excess)
        self._usual_z = excess / np.sqrt(variance + doubt)
        own, other = np.reshape([table.runs for pair in pairs for table in pair], (-1, 2)).T
        with np.errstate(divide="ignore", invalid="ignore"):
            relabelled = own * other * squares / ((runs := own + other) * (runs - 1))
            kept = np.fmax(1 - abs(own - other) / (2 * runs) / abs(excess), 0)
        z = self._usual_z * kept * np.sqrt(variance / np.maximum(variance, relabelled))
        self.z = np.where(np.isnan(z), 0, z)

    def results(self) -> Iterator[Result]:
        exact = [(z and _exact_p(*pair)) or 0 for pair, z in zip(self._pairs, self.z, strict=True)]
        p_values, usual_p = np.fmin(2 * special.ndtr(-np.abs([self.z, self._usual_z])), 1)
        columns = self.z, np.maximum(p_values, exact), self._usual_z, usual_p, self._chance
        return map(Result, *(column.tolist() for column in columns))


def _sums(pairs: _Pairs) -> Floats:
    """Rows of the first's excess of successes, its 2A − 1, the variance, and Σ d (1 − d / r)."""
    tables = [table for pair in pairs for table in pair]
    if len(pairs) > 1 and sum(len(table.positions) for table in tables) > _MOST_ROWS:
        return np.hstack([_sums(pairs[: len(pairs) // 2]), _sums(pairs[len(pairs) // 2 :])])
    facing = defaultdict(list)  # the places of those that face a table, which share one look-up
    for place in range(len(tables)):
        facing[tables[place ^ 1]].append(place)
    blocks, order = [np.empty((8, 0))], [place for places in facing.values() for place in places]
    ends = {table: table.rows[:, :-1] for table in facing}
    for rival, places in facing.items():
        rows = np.concatenate([ends[tables[place]] for place in places], axis=1)
        blocks.append(np.concatenate((rows, rival.rows_from(rows[0]))))
    at, own, reached, unsolved, rival_at, events, at_risk, rival_unsolved = np.hstack(blocks)
    events, at_risk = own + events * (rival_at == at), reached + at_risk
    share, spared = reached / at_risk, at_risk - events
    terms = (
        own * (1 - share),
        own / reached * unsolved * rival_unsolved,
        own * share * (1 - share) * spared / np.maximum(at_risk - 1, 1),
        own * spared / at_risk,
    )
    owners = np.array(order, int).repeat([len(tables[place].positions) for place in order])
    sums = np.array([np.bincount(owners, each, len(tables)) for each in terms], float)
    first, second = sums[:, ::2], sums[:, 1::2]
    return np.concatenate((first[:2] - second[:2], first[2:] + second[2:]))


def _doubt(pairs: Iterable[tuple[LifeTable, LifeTable]], excess: Floats) -> Floats:
    """The variance that stands for how far the first's stopped runs could shrink the excess."""
    doubt = np.zeros(len(excess))
    if stopped := {row: pair for row, pair in enumerate(pairs) if pair[0].at_level}:
        rows = [*stopped]
        extremes = [(each, b) for a, b in stopped.values() for each in a.extremes(_DOUBT_LEVEL)]
        shifts = (_sums(extremes)[0].reshape(-1, 2).T - excess[rows]) * np.copysign(1, excess[rows])
        doubt[rows] = (shifts.min(axis=0, initial=0) / special.ndtri((1 + _DOUBT_LEVEL) / 2)) ** 2
    return doubt


def _exact_p(first: LifeTable, second: LifeTable) -> float | None:
    """Over all relabellings. A run scores 1 for a success, less the hazard that it has faced."""
    tables, successes = (first, second), first.successes + second.successes
    if min(first.runs, second.runs, successes / 2) > _FEW or first.at_level or second.at_level:
        return None  # stops leave only estimates of the counts
    ends = np.union1d(first.positions, second.positions)
    at, events, reached, _ = np.stack([table.rows_from(ends) for table in tables], axis=1)
    events *= at == ends
    censored = -np.diff(reached, append=0) - events
    hazard = np.cumsum(events.sum(axis=0) / np.maximum(reached.sum(axis=0), 1))
    scores = np.round(np.append(1 - hazard, -hazard) / _SCORE_STEP).astype(np.int64)
    own, others = (
        scores.repeat(runs) for runs in np.hstack([events, censored]).round().astype(int)
    )
    return two_sample_p(own, others)
