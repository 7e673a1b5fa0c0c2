"""The parts of the learned rule, each against an independent answer."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, special, stats

from curve_pools import quartic
from stopgen import Curve
from stopgen._criteria.credit import Credit
from stopgen._criteria.policy import Account
from stopgen._curves import score
from stopgen._curves.past_run import History, PastRun
from stopgen._curves.score import LiveFeatures, Scale, features_of, thresholds_of
from stopgen._curves.wanted import Successes


def history_of(rows):
    pool, runs = quartic(), []
    for row in rows:
        seen = np.arange(pool.ends[row] + 1)
        curve = Curve(seen, pool.best[row, seen], pool.median[row, seen], "min")
        runs.append(PastRun(curve, seen[-1], pool.solved_at[row] == seen[-1], False))
    return History.of(runs, pool.horizon)


def fitted(history, scale):
    return score.regress(history, features_of(history, scale), Successes().wanted(history).pending)


@pytest.mark.parametrize("seed", range(5))
def test_a_live_run_has_the_features_that_its_record_will_have(seed):
    rng, runs = np.random.default_rng(seed), []
    for row in range(12):
        values = rng.normal(size=(2, 101)) * 10.0 ** rng.integers(-8, 8)
        odd = rng.random(values.shape) < 0.2
        values[odd] = rng.choice([np.nan, np.inf, 1e300], odd.sum())
        runs.append(PastRun(Curve(range(101), *values, "min"), 100, row < 3, False))
    history = History.of(runs, 100)
    plateau = float(np.sort(history.errors[:, 9])[6])
    scale = Scale.of(history, replace(Successes().wanted(history), plateau=plateau))
    for row, expected in enumerate(features_of(history, scale)):
        live, states = (
            LiveFeatures(scale),
            (history.marks, history.errors[row], history.medians[row]),
        )
        found = [live.at(*state) for state in zip(*(part.tolist() for part in states), strict=True)]
        assert np.isfinite(expected).all()
        np.testing.assert_allclose(found, expected, atol=1e-11)


def test_the_weights_maximise_the_posterior():
    history = history_of(range(80))
    wanted = Successes().wanted(history)
    scale = Scale.of(history, wanted)
    used = history.going & (np.arange(len(history.marks)) % 2 == 0)
    states, labels = features_of(history, scale)[used], wanted.pending[used]
    left = np.broadcast_to(100 - history.marks, used.shape)[used]

    def minus_log_posterior(weights):
        chance = special.expit(states @ weights[:-1] + weights[-1] + np.log(left))
        prior = stats.norm.logpdf(weights[:-1], score.PRIOR, score.PRIOR_DEVIATION)
        return -stats.bernoulli.logpmf(labels, chance).sum() / 12 - prior.sum()

    best = optimize.minimize(minus_log_posterior, [*score.PRIOR, -5]).x[:-1]
    assert np.abs(best - score.PRIOR).max() > 0.2
    np.testing.assert_allclose(fitted(history, scale)[0], best, atol=0.01)


def test_a_success_is_scored_nearly_as_if_it_had_been_left_out():
    history = history_of(range(40))
    wanted = Successes().wanted(history)
    scale = Scale.of(history, wanted)
    features, (weights, scores) = features_of(history, scale), fitted(history, scale)
    row = np.where(history.solved, history.ends, 0).argmax()
    change = np.subtract(fitted(history_of(np.delete(range(40), row)), scale)[0], weights)
    exact = (features[row] - features[wanted.pending].mean(axis=0)) @ change
    found = scores[row] - features[row] @ weights
    assert exact.min() < -0.1
    np.testing.assert_allclose(found, np.minimum(exact, 0), atol=-0.3 * exact.min())


def thresholds_for(ends, solved):
    """Of runs whose score is minus their generation, so that a threshold is a cap."""
    curves = [Curve([0], [1.0], direction="min")] * len(ends)
    history = History.of(list(map(PastRun, curves, ends, solved, [False] * len(ends))), 30)
    scores = np.broadcast_to(-history.marks.astype(float), history.going.shape)
    return thresholds_of(history, scores, Successes().wanted(history))


def test_the_kth_worst_of_m_successes_costs_k_over_m_plus_one():
    ends = np.array([20, 9, 9, 4, 30, 30])
    found = thresholds_for(ends, ends < 30)
    np.testing.assert_allclose(found.prices, [1 / 5, 2 / 5, 4 / 5])
    assert found.recovered.tolist() == [0, 1, 3]
    spent = [(np.minimum(ends, cap) + 1).sum() for cap in (20, 9, 4)]
    np.testing.assert_allclose(found.savings, 1 - np.divide(spent, (ends + 1).sum()))


def test_runs_that_were_cut_short_are_weighed_as_by_kaplan_meier():
    rng = np.random.default_rng(0)
    times, cuts = rng.integers(1, 60, 200), rng.choice([6, 15, 30], 200)
    ends, solved = np.minimum(times, cuts), times <= cuts
    found = thresholds_for(ends, solved)

    # The imagined success comes last, and the runs that failed at the horizon just before it.
    is_known = np.append(solved | (ends == 30), True)
    moments = np.append(ends + 0.5 * ~solved, 31)
    survival = stats.ecdf(stats.CensoredData.right_censored(moments, ~is_known)).sf.evaluate
    caps = np.unique(ends[solved])[::-1]
    lost = survival(caps) - survival(30) + survival(30.5)
    np.testing.assert_allclose(found.prices, lost / (1 - survival(30) + survival(30.5)))


@pytest.mark.parametrize("planned", [None, 30, 100, 1000])
def test_no_run_spends_more_than_has_been_earned(planned):
    credit, account = Credit(0.05, planned), Account()
    for run in range(100):
        price = credit.highest_price(account) * (1 - credit.audit_rate(account))
        account.add(50, False, price * (run >= 15))
        assert account.spent <= 0.05 * account.runs
    assert account.spent > 0.04 * account.runs
