"""The tests behind a study's table, against SciPy, statsmodels and counting."""

import tracemalloc
from itertools import combinations

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from simulation import NEVER, log_rank, lognormal_times
from stopgen._statistics import log_rank as module
from stopgen._statistics.life_table import LifeTable
from stopgen._statistics.significance import friedman, holm, ranks


def table_of(times, horizon=40):
    times = np.asarray(times)
    return LifeTable.of(times, times <= horizon, np.ones(len(times)), horizon)


@pytest.mark.parametrize("count", [1, 3, 20])
def test_holm_agrees_with_statsmodels(count):
    p_values = np.random.default_rng(count).random(count).round(1) ** 3
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


def test_holm_counts_only_the_tests_that_were_made():
    adjusted = holm(np.array([0.04, np.nan, 0.01, np.nan]))
    assert adjusted == pytest.approx([0.04, np.nan, 0.02, np.nan], nan_ok=True)


@pytest.mark.parametrize("levels", [3, 6])
def test_friedman_agrees_with_scipy_despite_ties(levels):
    scores = np.random.default_rng(levels).integers(0, 4, (40, levels)) + np.arange(levels) // 2
    scores = np.where(scores > 3, np.inf, scores)
    assert (np.array(ranks(scores, scores)) == stats.rankdata(scores, axis=1)).all()
    assert friedman(scores, scores) == pytest.approx(tuple(stats.friedmanchisquare(*scores.T)))


def test_two_levels_get_the_exact_sign_test():
    scores = np.array([[0.0, 1]] * 7 + [[1, 0]] + [[2, 2]] * 3)
    assert friedman(scores, scores).p_value == pytest.approx(stats.binomtest(7, 8).pvalue)
    assert friedman(scores[-3:], scores[-3:]) == (0, 1)


@pytest.mark.parametrize("levels", [2, 4])
def test_scores_in_doubt_never_make_friedman_surer_than_the_truth(levels):
    rng, informative = np.random.default_rng(0), 0
    for _ in range(80):
        true = (rng.integers(0, 4, (8, levels)) + np.arange(levels)).astype(float)
        low, high = (true + way * (rng.random(true.shape) < 0.2) * 2 for way in (-1, 1))
        bound, truth = friedman(low, high), friedman(true, true)
        assert bound.statistic <= truth.statistic + 1e-9 and bound.p_value >= truth.p_value - 1e-9
        informative += bound.statistic > 0
    assert informative > 20


def test_the_chance_of_sooner_is_mann_whitneys_with_failures_tied():
    rng = np.random.default_rng(0)
    a, b = lognormal_times(rng, 25, rate=0.8), lognormal_times(rng, 40)
    u = stats.mannwhitneyu(np.minimum(b, 41), np.minimum(a, 41)).statistic
    assert log_rank(table_of(a), table_of(b)).chance_of_sooner == pytest.approx(u / (25 * 40))


@pytest.mark.parametrize("most_rows", [1, 200, 10**6])
@pytest.mark.parametrize("stretch", [1, 10**9])
def test_each_of_many_pairs_gets_scipys_result(monkeypatch, most_rows, stretch):
    monkeypatch.setattr(module, "_MOST_ROWS", most_rows)
    rng = np.random.default_rng(0)
    times = [lognormal_times(rng, runs, rate=0.8) for runs in (3, 12, 30, 30, 70)]
    times = [np.minimum(each, 41) * stretch for each in (*times, [NEVER] * 20)]
    tables = [table_of(each, 40 * stretch) for each in times]
    data = [
        stats.CensoredData.right_censored(np.minimum(each, 40 * stretch), each > 40 * stretch)
        for each in times
    ]
    results = module.LogRank([*combinations(tables, 2)]).results()
    for (a, b), result in zip(combinations(range(6), 2), results, strict=True):
        expected = stats.logrank(data[a], data[b])
        assert result[2:4] == pytest.approx((expected.statistic, expected.pvalue))
        u = stats.mannwhitneyu(times[b], times[a]).statistic
        assert result.chance_of_sooner == pytest.approx(u / len(times[a]) / len(times[b]))
        assert result == pytest.approx(log_rank(tables[a], tables[b]))


def test_without_a_success_there_is_no_difference():
    result = log_rank(table_of([NEVER]), table_of([NEVER] * 3))
    assert result == pytest.approx((0, 1, np.nan, 1, 0.5), nan_ok=True)
    assert [*module.LogRank([]).results()] == []


def test_memory_does_not_grow_with_pairs_times_successes():
    rng = np.random.default_rng(0)
    tables = [table_of(rng.integers(10**9, size=2000), 10**9) for _ in range(40)]
    tracemalloc.start()
    module.LogRank([*combinations(tables, 2)])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6  # all at once would take over 500 MB


def test_the_cautious_variance_is_that_over_all_relabellings():
    times = np.array([1, 2, 2, 4, 7, 9, NEVER, NEVER])
    scores = np.array([1, 1, 1, 1, 1, 1, 0, 0]) - np.cumsum(
        [1 / 8, 2 / 7, 0, 1 / 5, 1 / 4, 1 / 3, 0, 0]
    )
    sums = [scores[list(chosen)].sum() for chosen in combinations(range(8), 4)]
    z = log_rank(table_of(times[:4]), table_of(times[4:])).z
    assert z == pytest.approx(sums[0] / np.std(sums))


@pytest.mark.parametrize(
    ("first", "second", "exact"),
    [([1, 2, 3], [4, 5, 6], 0.1), ([5, *[NEVER] * 4], [NEVER] * 100, 2 * 5 / 105)],
)
def test_a_few_runs_are_not_taken_for_proof(first, second, exact):
    tables = table_of(first), table_of(second)
    assert log_rank(*tables).usual_p < exact / 4
    assert log_rank(*tables).p_value == pytest.approx(exact)


def test_with_many_runs_it_is_the_usual_test():
    rng = np.random.default_rng(0)
    tables = [table_of(lognormal_times(rng, 2000, rate=rate)) for rate in (0.55, 0.5)]
    assert log_rank(*tables).z == pytest.approx(log_rank(*tables).usual_z, rel=0.005)
