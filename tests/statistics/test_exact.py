"""Exact p-values, against SciPy's count of every relabelling."""

from itertools import permutations, product

import numpy as np
import pytest
from scipy import stats

from simulation import NEVER, log_rank
from stopgen._statistics.life_table import LifeTable
from stopgen._statistics.significance import friedman, mann_whitney_p, wilcoxon


def counted(samples, statistic, kind="independent"):
    options = {"permutation_type": kind, "n_resamples": np.inf, "vectorized": True}
    return stats.permutation_test(samples, statistic, **options).pvalue


@pytest.mark.parametrize("sizes", [(3, 3), (2, 9), (7, 4), (6, 7)])
@pytest.mark.parametrize("values", [1, 2, 4, 1000])
def test_mann_whitney(sizes, values):
    rng = np.random.default_rng(values)
    for shift in 0, values // 2:
        a, b = rng.integers(values, size=sizes[0]) + shift, rng.integers(values, size=sizes[1])
        places = np.split(stats.rankdata(np.append(a, b)), [len(a)])
        assert mann_whitney_p(a, b) == pytest.approx(
            counted(places, lambda a, _, axis: a.sum(axis))
        )


def test_many_runs_that_nearly_all_tie_get_fishers_p():
    a, b = np.arange(300) < 4, np.zeros(300)
    assert mann_whitney_p(a, b) == pytest.approx(stats.fisher_exact([[4, 296], [0, 300]]).pvalue)


def test_large_samples_get_the_normal_approximation():
    a, b = np.random.default_rng(0).integers(30, size=(2, 400))
    assert mann_whitney_p(a, b) == pytest.approx(stats.mannwhitneyu(a, b).pvalue)
    assert wilcoxon(a - 14, a - 14) == pytest.approx(tuple(stats.wilcoxon(a - 14)))


@pytest.mark.parametrize("seed", range(4))
def test_wilcoxon(seed):
    differences = np.random.default_rng(seed).integers(-2, 4, 11)
    kept = differences[differences != 0]
    signed = np.sign(kept) * stats.rankdata(abs(kept))
    expected = stats.wilcoxon(kept).statistic, counted([signed], np.sum, "samples")
    assert wilcoxon(differences, differences) == pytest.approx(expected)
    assert wilcoxon(differences - 9, differences + 9)[1] == 1


@pytest.mark.parametrize("shape", [(2, 3), (4, 3), (3, 4)])
def test_friedman(shape):
    scores = np.random.default_rng(0).integers(0, 3, shape) + np.arange(shape[1])
    places = stats.rankdata(scores, axis=1)
    squares = (np.sum([*product(*map(permutations, places))], axis=1) ** 2).sum(axis=1)
    assert friedman(scores, scores).p_value == pytest.approx(np.mean(squares >= squares[0]))


@pytest.mark.parametrize(
    ("first", "second", "exact"),
    [
        ([1, 1, 1], [2, 2, 2], 0.1),
        ([3] * 5 + [NEVER] * 25, [NEVER] * 30, stats.fisher_exact([[5, 25], [0, 30]]).pvalue),
    ],
)
def test_log_rank(first, second, exact):
    tables = (LifeTable.of(t, t <= 9, np.ones(len(t)), 9) for t in map(np.array, (first, second)))
    assert log_rank(*tables).p_value == pytest.approx(exact)
