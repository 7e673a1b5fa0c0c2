"""Exact p-values, by counting every relabelling of the runs. Ties need no special care.

Each gives None where counting would take long. The samples are then large enough to approximate.
A two-sided p is twice the smaller tail, but for Fisher's.
"""

from functools import lru_cache
from itertools import permutations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stopgen._statistics import special
from stopgen._statistics.types import Floats, Ints

_MOST_ADDITIONS = 6e7  # enough for 50 runs against 50, or for more where most of them tie
_MOST_IN_A_HURRY = 1e6  # and for about 18 against 18
_MOST_SIGNS = 300
_MOST_ROWS, _MOST_COLUMNS, _MOST_STATES = 30, 7, 200_000


def two_sample_p(own: Ints, others: Ints, is_hurried: bool = False) -> float | None:
    """That of the sum of a sample's scores, among all ways to choose as many of both samples'."""
    scores, size = np.append(own, others), min(len(own), len(others))
    scores -= scores.min()
    scores //= max(np.gcd.reduce(scores), 1)
    observed = (scores[:size] if size == len(own) else scores[-size:]).sum()
    values, counts = np.unique(scores, return_counts=True)
    rest = len(scores) - int(counts.max())
    if rest * min(rest, size) ** 2 * int(values[-1]) > (
        _MOST_IN_A_HURRY if is_hurried else _MOST_ADDITIONS
    ):
        return None
    return _two_sided(*_sums(tuple(values.tolist()), tuple(counts.tolist()), size), observed)


@lru_cache(maxsize=8192)
def untied_p(size: int, other_size: int, wins: int) -> float | None:
    """The same for ranks without ties, where only Mann-Whitney's U matters."""
    ranks = np.arange(size + other_size)
    own = ranks[:size] + (wins + ranks[:size]) // size  # any sample that has this U
    return two_sample_p(own, np.delete(ranks, own))


@lru_cache(maxsize=4)  # all samples without ties share one
def _sums(values: tuple[int, ...], counts: tuple[int, ...], size: int) -> tuple[Ints, Floats]:
    """Each sum that `size` of these scores can have, and its chance.

    The commonest score is set apart, as only how many of it are chosen matters.
    """
    tied = max(counts)
    commonest = values[counts.index(tied)]
    rest = [v for v, n in zip(values, counts, strict=True) if v != commonest for _ in range(n)]
    most = min(size, len(rest))
    ways = np.zeros((most + 1, sum(rest[len(rest) - most :]) + 1))  # by how many, and their sum
    ways[0, 0] = 1
    for seen, score in enumerate(rest):
        first, last = max(size - tied - len(rest) + seen, 0), min(seen + 1, most)
        width = sum(rest[seen + 1 - last : seen]) + 1
        ways[first + 1 : last + 1, score : score + width] += ways[first:last, :width]
    chosen, sums = np.nonzero(ways)
    left = size - np.arange(most + 1)
    log_ways = -special.gammaln(left + 1) - special.gammaln(np.maximum(tied - left + 1, 0))
    chances = ways[chosen, sums] * np.exp(log_ways - log_ways.max())[chosen]
    return sums + left[chosen] * commonest, chances / chances.sum()


@lru_cache(maxsize=4096)
def fisher_p(yes: int, runs: int, other_yes: int, other_runs: int) -> float:
    """Fisher's test of two shares: the chance of a split of the yeses no likelier than this one."""
    total = yes + other_yes
    splits = np.arange(max(total - other_runs, 0), min(total, runs) + 1)
    cells = np.array([splits, runs - splits, total - splits, other_runs - total + splits])
    logs = -special.gammaln(cells + 1).sum(axis=0)
    chances = np.exp(logs - logs.max())
    return float(chances[logs <= logs[yes - splits[0]] + 1e-7].sum() / chances.sum())


def one_sample_p(scores: Ints) -> float | None:
    """That of the sum of the positive scores, among all ways to give them signs."""
    if len(scores) > _MOST_SIGNS:
        return None
    chances = np.ones(1)
    for size in np.abs(scores).tolist():
        chances = (np.append(chances, np.zeros(size)) + np.append(np.zeros(size), chances)) / 2
    return _two_sided(np.arange(len(chances)), chances, scores[scores > 0].sum())


def blocks_p(scores: Ints, squares: float) -> float | None:
    """The chance that the columns' sums have these `squares` in all, if each row is shuffled."""
    rows, columns = scores.shape
    if rows > _MOST_ROWS or columns > _MOST_COLUMNS:
        return None
    sums: Ints = np.zeros((1, columns), np.int64)
    chances: NDArray[Any] = np.ones(1)
    places = (2 * np.abs(scores).max(axis=1).sum() + 1) ** np.arange(columns)
    for row in scores.tolist():
        orders = np.array([*set(permutations(row))])
        if len(sums) * len(orders) > _MOST_STATES:
            return None
        sums = np.sort((sums[:, None] + orders).reshape(-1, columns))  # the columns are alike
        _, firsts, kinds = np.unique(sums @ places, return_index=True, return_inverse=True)
        sums, chances = sums[firsts], np.bincount(kinds, chances.repeat(len(orders)) / len(orders))
    return min(float(chances[(sums**2).sum(axis=1) >= squares - 1e-6].sum()), 1)


def _two_sided(sums: Ints, chances: Floats, observed: int) -> float:
    return min(2 * float(min(chances[sums <= observed].sum(), chances[sums >= observed].sum())), 1)
