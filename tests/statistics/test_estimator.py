import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from simulation import estimator_for, lognormal_times
from stopgen import Estimator, NotEnoughDataError

RUNS = st.lists(st.tuples(st.integers(0, 40), st.booleans()), max_size=60)


def of(runs, horizon=None):
    estimator = Estimator(horizon)
    for generation, solved in runs:
        estimator.update(generation, solved)
    return estimator


@given(RUNS, RUNS)
def test_merging_and_order_do_not_matter(first, second):
    merged = of(first) + of(second)
    assert merged == of(reversed(first + second))
    assert merged.runs == len(first) + len(second)


@given(RUNS)
def test_any_runs_give_sound_figures_or_none(runs):
    estimator = of(runs)
    low, high = estimator.success_rate_interval()
    if runs:
        assert 0 <= low <= estimator.success_rate <= high <= 1
    if estimator.mu is not None:
        fit = estimator.fit()
        assert fit.sigma_interval.low <= fit.sigma <= fit.sigma_interval.high
        assert fit.mu_interval.low <= fit.mu <= fit.mu_interval.high
        assert 0 < fit.asymptotic_success_rate <= 1


def test_copies_are_equal_and_independent():
    original = of([(3, True), (9, True), (20, False)])
    assert original.mu is not None
    for twin in copy.copy(original), copy.deepcopy(original), pickle.loads(pickle.dumps(original)):
        assert twin == original
        twin.update(1, True)
        assert original.runs == 3


def test_size_does_not_grow_with_runs():
    rng = np.random.default_rng(0)
    small, large = (estimator_for(rng.integers(0, 60, runs), 50) for runs in (2_000, 200_000))
    assert len(pickle.dumps(large)) < 1.5 * len(pickle.dumps(small))


def test_observed_probability_is_scipys_kaplan_meier():
    rng = np.random.default_rng(1)
    times, caps = lognormal_times(rng, 400), rng.choice([15, 25, 80], 400)
    data = stats.CensoredData.right_censored(np.minimum(times, caps), times > caps)
    expected = stats.ecdf(data).cdf.evaluate(np.arange(81))
    estimator = estimator_for(times, caps)
    assert [estimator.probability(g) for g in range(81)] == pytest.approx(expected)
    assert estimator.epsilon(25) == pytest.approx(1 - expected[25] / expected[80])
    assert estimator.epsilon(25, error="absolute") == pytest.approx(1 - expected[25])


@pytest.mark.parametrize("successes", [0, 1, 17, 39, 40])
def test_band_is_clopper_pearson_without_censoring(successes):
    estimator = of([(i % 9, True) for i in range(successes)] + [(30, False)] * (40 - successes))
    expected = stats.binomtest(successes, 40).proportion_ci(0.9)
    assert estimator.success_rate_interval() == pytest.approx(tuple(expected))


def test_band_covers_under_heavy_censoring():
    rng, covered = np.random.default_rng(2), 0
    truth = 0.5 * stats.norm.cdf((np.log(61) - 3) / 0.5)
    for _ in range(300):
        caps = np.where(np.arange(100) % 10, 20, 60)
        low, high = estimator_for(lognormal_times(rng, 100), caps).success_rate_interval()
        covered += low <= truth <= high
    assert covered >= 270


def test_nothing_is_known_without_runs():
    estimator = Estimator()
    assert (estimator.success_rate, estimator.mu, estimator.sigma) == (None, None, None)
    assert estimator.epsilon(5) is None
    assert estimator.success_rate_interval() == (0, 1)


@pytest.mark.parametrize(
    ("runs", "rate", "reason"),
    [
        ([(50, False)] * 4, 0, "no run has succeeded"),
        ([(7, True), (50, False)], 0.5, "only one run"),
        ([(7, True)] * 4, 1, "all successes came at generation 7"),
        ([(0, True)] * 3 + [(50, False)], 0.75, "all successes came at generation 0"),
    ],
)
@pytest.mark.parametrize("method", ["censored", "moments"])
def test_degenerate_runs_say_why_there_is_no_fit(runs, rate, reason, method):
    estimator = of(runs)
    assert (estimator.success_rate, estimator.mu, estimator.sigma) == (rate, None, None)
    with pytest.raises(NotEnoughDataError, match=reason):
        estimator.fit(method)


def test_success_rate_is_unknown_until_a_run_reaches_the_horizon():
    estimator = of([(5, True), (20, False)], horizon=100)
    assert (estimator.probability(20), estimator.success_rate) == (0.5, None)
    assert estimator.success_rate_interval().high == 1


def test_successes_past_the_horizon_do_not_count():
    assert of([(5, True), (70, True)], horizon=50).success_rate == 0.5


def test_giving_up_is_a_failure_to_the_cap():
    estimator = of([(40, True)])
    estimator.give_up(10, cap=100)
    assert estimator.success_rate == 0.5


@pytest.mark.parametrize(
    ("generations", "solved", "message"),
    [
        ([1, -1], [True, True], "0 or more"),
        ([1, 2.5], [True, True], "whole number"),
        ([1, np.nan], [True, True], "whole number"),
        ([1, "2"], [True, True], "must be a number"),
        ([1, 2], [True, 89.0], "True or False"),
        ([1, 2], [True], "2 generations but 1"),
    ],
)
def test_bad_bulk_update_changes_nothing(generations, solved, message):
    estimator = Estimator()
    with pytest.raises((TypeError, ValueError), match=message):
        estimator.update_many(generations, solved)
    assert estimator == Estimator()


def test_different_horizons_do_not_merge():
    with pytest.raises(ValueError, match="horizons 50 and 100"):
        Estimator(50) + Estimator(100)


def test_one_run_cannot_speak_for_hundreds():
    estimator = of(
        [(10, True), (14, True), (20, True)] * 30 + [(30, False)] * 410 + [(40, True)], 200
    )
    assert (estimator.success_rate, estimator.epsilon(30)) == (None, None)
    assert estimator.probability(30) == pytest.approx(90 / 501)


def test_epsilon_is_unknown_past_a_cap_that_nearly_all_runs_beat():
    estimator = of([(10, True)] * 96 + [(30, False)] * 4, horizon=200)
    assert (estimator.success_rate, estimator.success_rate_interval().high) == (0.96, 1)
    assert estimator.epsilon(30) is None


def test_without_censoring_the_rate_is_exactly_k_over_n():
    assert of([(g, True) for g in range(53)] + [(99, False)] * 47).success_rate == 0.53
