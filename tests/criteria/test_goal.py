"""The parts of a goal fit together, and a decision says in fields what its reason says in words."""

import pytest

from curve_pools import quartic
from simulation import estimator_for, recorded_times
from stopgen import Estimator, StoppingCriterion
from stopgen._criteria.criterion import stop_cost
from stopgen._criteria.goal import ByCap, ByCurves, Goal
from stopgen._criteria.policy import Account, Evidence
from stopgen._curves.wanted import BestResults, Successes
from stopgen._runs.evidence import learn_from


@pytest.fixture(scope="module")
def evidence():
    pool, result = quartic(), Evidence()
    for record in pool.play(pool.campaign(observe=True), pool.draw(60)):
        learn_from(result, record)
    return result


@pytest.mark.parametrize("matters", [Successes(), BestResults(0.25, None)])
@pytest.mark.parametrize("cost", ["keep", "restart"])
def test_whatever_matters_can_be_stopped_by_curves_at_either_cost(evidence, matters, cost):
    terms, account = StoppingCriterion(horizon=100, goal=cost), Account(runs=60)
    goal = Goal(terms, matters, stop_cost(terms), ByCurves(fallback=ByCap()))
    assert goal.policy(evidence, account, None).orders(account, 0.5).rule is not None


def test_a_decision_has_a_cause_or_states_its_epsilon():
    criterion = StoppingCriterion(horizon=150)
    early = criterion.decide(Estimator())
    assert early.reason == f"no cap yet: {early.cause}"
    assert not early.states_epsilon
    late = criterion.decide(estimator_for(recorded_times("deap-gp-quartic"), 150))
    assert (late.cause, late.states_epsilon) == ("", True)
