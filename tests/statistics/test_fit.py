import numpy as np
import pytest
from scipy import stats

from simulation import NEVER, estimator_for, lognormal_times, recorded_times


@pytest.mark.parametrize(
    ("pool", "rate", "mu", "sigma"),
    [
        ("ecj-ant", 0.139, 2.780, 0.567),
        ("ecj-mux6", 0.963, 2.479, 0.434),
        ("ecj-regression", 0.291, 2.296, 0.431),
        ("ecj-parity4", 0.356, 3.305, 0.366),
    ],
)
def test_moments_fit_of_the_ecj_runs(pool, rate, mu, sigma):
    fit = estimator_for(recorded_times(pool), 50).fit("moments")
    assert (fit.asymptotic_success_rate, fit.mu, fit.sigma) == pytest.approx(
        (rate, mu, sigma), abs=5e-4
    )


def test_moments_intervals_are_the_textbook_ones():
    times = np.array([0, 3, 8, 8, 20, 41, 99, 99])
    fit, logs = estimator_for(times, 50).fit("moments"), np.log(times[:6] + 1)
    assert fit.mu_interval == pytest.approx(
        tuple(stats.ttest_1samp(logs, 0).confidence_interval(0.9))
    )
    assert fit.sigma_interval == pytest.approx(
        np.sqrt(6 * logs.var() / stats.chi2.ppf([0.95, 0.05], 5))
    )
    assert fit.asymptotic_success_rate_interval == pytest.approx(
        tuple(stats.binomtest(6, 8).proportion_ci(0.9))
    )


def samples():
    rng = np.random.default_rng(3)
    yield pytest.param(lognormal_times(rng, 500), 100, id="plain")
    yield pytest.param(lognormal_times(rng, 500), rng.choice([18, 30, 100], 500), id="capped")
    yield pytest.param(lognormal_times(rng, 500, mu=0, sigma=1), 50, id="generation-zero")
    yield pytest.param(lognormal_times(rng, 300, rate=1), 500, id="all-solved")
    yield pytest.param(lognormal_times(rng, 30), 100, id="small")
    yield pytest.param(recorded_times("ecj-ant"), 100, id="ant")
    yield pytest.param(recorded_times("ecj-parity4"), 150, id="parity")


@pytest.mark.parametrize(("times", "caps"), list(samples()))
def test_censored_fit_agrees_with_surpyval(times, caps):
    surpyval = pytest.importorskip("surpyval", reason="surpyval needs Python 3.11")
    solved = times <= caps
    left, right = np.where(solved, times, caps + 1.0), np.where(solved, times + 1, np.inf)
    oracle = surpyval.LogNormal.fit(xl=left, xr=right, lfp=True)
    fit = estimator_for(times, caps).fit()
    assert (fit.mu, fit.sigma, fit.asymptotic_success_rate) == pytest.approx(
        (*oracle.params, oracle.lfp_p), abs=1e-3
    )


@pytest.mark.slow
def test_intervals_cover_at_their_level():
    rng, covered = np.random.default_rng(4), np.zeros(3)
    caps = np.where((np.arange(300) < 60) | (np.arange(300) % 10 == 0), 150, 40)
    for _ in range(1000):
        fit = estimator_for(lognormal_times(rng, 300, 3, 0.5, 0.4), caps).fit()
        intervals = fit.mu_interval, fit.sigma_interval, fit.asymptotic_success_rate_interval
        covered += [
            low <= x <= high for x, (low, high) in zip((3, 0.5, 0.4), intervals, strict=True)
        ]
    assert np.all((covered >= 870) & (covered <= 930)), covered


def test_model_and_errors_follow_their_formulas():
    fit = estimator_for(lognormal_times(np.random.default_rng(5), 400, rate=0.98), 60).fit()
    model = fit.asymptotic_success_rate * stats.lognorm.cdf(
        np.arange(1, 200), fit.sigma, scale=np.exp(fit.mu)
    )
    assert fit.probability(30) == pytest.approx(model[30])
    assert fit.epsilon(30) == pytest.approx(1 - model[30] / model[60])
    assert fit.epsilon(30, error="absolute") == pytest.approx(1 - model[30])
    assert fit.cap(0.05) == np.argmax(model >= 0.95 * model[60])
    assert fit.cap(0.1, error="absolute") == np.argmax(model >= 0.9)
    assert fit.cap((1 - fit.asymptotic_success_rate) / 2, error="absolute") is None


def test_a_short_horizon_is_named():
    times = lognormal_times(np.random.default_rng(6), 1000)
    short, long = estimator_for(times, 20).fit(), estimator_for(times, 200).fit()
    assert (short.identified, long.identified, long.suggested_horizon) == (False, True, None)
    assert short.suggested_horizon >= 40


def test_a_far_outlier_does_not_break_the_fit():
    times = np.r_[np.tile([99, 100, 101], 30_000), 5000]
    assert estimator_for(times, 6000).mu == pytest.approx(np.log(100.5), abs=0.01)


def test_the_interval_of_mu_is_students_for_a_few_successes():
    times = np.array([900, 1500, 2100, 4000])
    expected = stats.ttest_1samp(np.log(times + 0.5), 0).confidence_interval(0.9)
    assert estimator_for(times, 10_000).fit().mu_interval == pytest.approx(
        tuple(expected), abs=1e-3
    )


def test_a_small_sample_does_not_identify_sr_by_luck():
    pool, rng = recorded_times("ecj-parity4"), np.random.default_rng(0)
    assert np.mean(pool[pool < NEVER] > 50) > 0.3
    assert not any(estimator_for(rng.choice(pool, 40), 50).fit().identified for _ in range(60))
