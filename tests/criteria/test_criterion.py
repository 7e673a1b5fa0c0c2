import numpy as np
import pytest
from scipy import stats

from simulation import NEVER, estimator_for, lognormal_times, recorded_times, true_cost, true_loss
from stopgen import Estimator, StoppingCriterion


@pytest.fixture
def estimator():
    return estimator_for(lognormal_times(np.random.default_rng(0), 1000), 200)


def test_decision_gives_cap_epsilon_and_reason(estimator):
    criterion = StoppingCriterion(horizon=200)
    decision = criterion.decide(estimator)
    assert 44 <= decision.cap <= 55  # the true 95th percentile is 45
    assert decision.reason == f"ε = {decision.epsilon:.3f} at generation {decision.cap}"
    assert decision.epsilon <= 0.05
    assert not criterion.should_stop(estimator, decision.cap - 1)
    assert criterion.should_stop(estimator, decision.cap)


def test_decision_follows_updates(estimator):
    criterion = StoppingCriterion(horizon=200)
    assert criterion.decide(estimator).cap < 60
    estimator.update_many([150] * 100, [True] * 100)
    assert criterion.decide(estimator).cap >= 150


def test_says_what_it_waits_for():
    decision = StoppingCriterion(horizon=200).decide(estimator_for(np.arange(7), 200))
    assert (decision.cap, decision.reason) == (200, "no cap yet: 7 successes seen, about 45 needed")
    assert StoppingCriterion(horizon=200).decide(estimator_for(np.full(44, 9), 200)).cap == 200
    assert StoppingCriterion(horizon=200).decide(estimator_for(np.full(45, 9), 200)).cap == 9


@pytest.mark.parametrize(
    "options", [{}, {"goal": "restart"}, {"method": "paper"}, {"error": "absolute"}]
)
def test_no_runs_means_no_cap(options):
    assert StoppingCriterion(horizon=80, **options).decide(Estimator()).cap == 80


@pytest.mark.parametrize(("method", "fit"), [("lognormal", "censored"), ("paper", "moments")])
def test_model_methods_take_the_models_cap(estimator, method, fit):
    cap = StoppingCriterion(horizon=200, method=method).decide(estimator).cap
    assert cap == estimator.fit(fit).cap(0.05)


def test_guard_raises_the_cap_over_a_late_cluster():
    times = np.r_[lognormal_times(np.random.default_rng(1), 920, 2.5, 0.3, 1), np.full(80, 150)]
    estimator = estimator_for(times, 200)
    assert StoppingCriterion(horizon=200, method="lognormal").decide(estimator).cap < 100
    assert StoppingCriterion(horizon=200).decide(estimator).cap == 150


@pytest.mark.parametrize("method", ["guarded", "lognormal", "paper"])
def test_absolute_error_names_its_floor(method):
    criterion = StoppingCriterion(horizon=100, error="absolute", method=method)
    decision = criterion.decide(estimator_for(recorded_times("ecj-ant"), 100))
    assert decision.cap == 100
    assert "out of reach, as its floor is 1 − SR = 0.84" in decision.reason


def test_absolute_error_is_met_where_it_can_be():
    times = recorded_times("ecj-mux6")
    cap = StoppingCriterion(horizon=200, error="absolute").decide(estimator_for(times, 200)).cap
    assert 0.035 < np.mean(times > cap) <= 0.05


def test_minimum_cap(estimator):
    decision = StoppingCriterion(horizon=200, min_cap=120).decide(estimator)
    assert (decision.cap, decision.reason.endswith("the minimum cap")) == (120, True)
    assert StoppingCriterion(horizon=200, goal="restart", min_cap=120).decide(estimator).cap == 120


@pytest.mark.parametrize(
    ("name", "horizon"),
    [pytest.param("ecj-ant", 100, marks=pytest.mark.slow), ("deap-gp-quartic", 150)],
)
def test_standalone_cap_holds_at_its_confidence(name, horizon):
    pool, rng = recorded_times(name), np.random.default_rng(2)
    criterion = StoppingCriterion(horizon=horizon)
    caps = [criterion.decide(estimator_for(rng.choice(pool, 600), horizon)).cap for _ in range(600)]
    held = sum(true_loss(pool, horizon, cap) <= 0.05 for cap in caps)
    assert held >= stats.binom.ppf(0.01, 600, 0.9)
    assert np.median(caps) < horizon


def test_restart_cap_is_near_the_best():
    pool = recorded_times("ecj-regression")
    cap = StoppingCriterion(horizon=150, goal="restart").decide(estimator_for(pool, 150)).cap
    costs = [true_cost(pool, g) / max(np.mean(pool <= g), 1e-9) for g in range(151)]
    assert costs[cap] <= 1.02 * min(costs)


def test_restart_counts_what_giving_up_really_costs():
    times = np.r_[np.full(200, 10), np.full(200, 100)]
    patient, quitting = (
        estimator_for(np.r_[times, np.full(1600, NEVER)], 200),
        estimator_for(times, 200),
    )
    for _ in range(1600):
        quitting.give_up(10, cap=200)
    criterion = StoppingCriterion(horizon=200, goal="restart")
    assert criterion.decide(patient).cap < 20 < 100 <= criterion.decide(quitting).cap


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epsilon": 0}, "between 0 and 1"),
        ({"epsilon": 5}, "for 5%, use 0.05"),
        ({"epsilon": float("nan")}, "between 0 and 1"),
        ({"confidence": "high"}, "must be a number"),
        ({"horizon": 0}, "1 or more"),
        ({"horizon": 10.5}, "whole number"),
        ({"goal": "fast"}, "one of 'keep', 'restart'"),
        ({"min_cap": 300}, "must not exceed horizon"),
    ],
)
def test_bad_options_say_what_to_change(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        StoppingCriterion(**{"horizon": 200, **options})
