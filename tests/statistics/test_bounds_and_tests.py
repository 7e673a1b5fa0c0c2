import numpy as np
import pytest
from scipy import stats

from simulation import NEVER, estimator_for, log_rank, lognormal_times, recorded_times
from stopgen._statistics.goodness import aic_by_family, chi_square
from stopgen._statistics.loss import LossBound


@pytest.mark.parametrize("failures", [0, 300])
@pytest.mark.parametrize("k", [1, 2, 10])
def test_loss_bound_is_wilks_without_censoring(k, failures):
    table = estimator_for(np.r_[np.arange(60), np.full(failures, NEVER)], 100)._estimates.table
    bound = LossBound(table, 100, 0.9)
    wilks = stats.beta.ppf(0.9, k, 61 - k)
    assert bound.upper(bound.cut_off({60 - k: 1})) == pytest.approx(wilks)


def test_log_rank_is_scipys():
    rng = np.random.default_rng(7)
    sets = [(lognormal_times(rng, 90, mu=mu), rng.choice([20, 60], 90)) for mu in (2.8, 3.1)]
    data = (stats.CensoredData.right_censored(np.minimum(t, c), t > c) for t, c in sets)
    expected = stats.logrank(*data)
    result = log_rank(*(estimator_for(*runs)._estimates.table for runs in sets))
    assert (result.usual_z, result.usual_p) == pytest.approx((expected.statistic, expected.pvalue))


@pytest.mark.slow
@pytest.mark.parametrize("rate", [0.4, 1.0])
@pytest.mark.parametrize("cap", [22, 45, 150])
def test_chi_square_rejects_a_true_lognormal_at_its_level(cap, rate):
    rng, p_values = np.random.default_rng(8), []
    caps = np.where(np.arange(600) % 5 == 0, 150, cap)
    for _ in range(400):
        estimator = estimator_for(lognormal_times(rng, 600, rate=rate), caps)
        p_values.append(chi_square(estimator._estimates.table, estimator.fit()).p_value)
    assert 0.02 <= np.mean(np.array(p_values) < 0.05) <= 0.09


@pytest.mark.slow
def test_chi_square_keeps_its_level_in_a_small_campaign():
    rng = np.random.default_rng(5)
    samples = (estimator_for(lognormal_times(rng, 150, sigma=0.6), 100) for _ in range(600))
    p_values = np.array([chi_square(each._estimates.table, each.fit()).p_value for each in samples])
    assert 0.03 <= np.mean(p_values < 0.05) <= 0.07


@pytest.mark.parametrize("seed", range(55, 60))
def test_chi_square_rejects_two_spikes(seed):
    rng = np.random.default_rng(seed)
    times = np.r_[rng.normal(10, 1, 75), rng.normal(60, 3, 75), np.full(150, NEVER)].astype(int)
    estimator = estimator_for(times, 100)
    assert chi_square(estimator._estimates.table, estimator.fit()).p_value < 1e-6


def test_chi_square_rejects_a_heavy_tail():
    estimator = estimator_for(recorded_times("ecj-mux6"), 200)
    assert chi_square(estimator._estimates.table, estimator.fit()).p_value < 1e-6


@pytest.mark.parametrize(
    ("name", "distribution", "parameters"),
    [
        ("lognormal", stats.lognorm(0.6, scale=30), 3),
        ("Weibull", stats.weibull_min(2, scale=30), 3),
        ("logistic", stats.logistic(60, 5), 3),
        ("normal", stats.norm(60, 12), 3),
        ("exponential", stats.expon(scale=20), 2),
    ],
)
def test_aic_finds_the_true_family(name, distribution, parameters):
    times = np.floor(distribution.ppf((np.arange(3000) + 0.5) / 3000)).astype(int)
    scores = aic_by_family(estimator_for(np.r_[times, np.full(3000, NEVER)], 500)._estimates.table)
    mass = distribution.cdf(times + 1) - distribution.cdf(times)
    at_the_truth = np.log(mass / 2).sum() + 3000 * np.log(0.5)
    assert next(iter(scores)) == name
    assert scores[name] == pytest.approx(2 * parameters - 2 * at_the_truth, abs=0.2)
