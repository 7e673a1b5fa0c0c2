"""What is particular to pycma."""

import pickle

import cma
import numpy as np
import pytest

from adapter_drivers import Objective
from adapter_drivers.for_cma import NO_OPTIONS
from stopgen import Campaign
from stopgen_cma import attach

QUICK = {"seed": 1, "verbose": -9, "tolfun": 0.1}
START = [3.0] * 3


@pytest.mark.parametrize("fmin", [cma.fmin, cma.fmin2])
@pytest.mark.parametrize("bipop", [False, True])
def test_restarts_are_one_run_with_every_evaluation(fmin, bipop):
    stock, own, iterations = Objective(), Objective(), []
    fmin(stock, START, 1, QUICK, restarts=2, bipop=bipop)
    attached = attach(fmin, campaign := Campaign(horizon=10_000), target=-1)
    attached(own, START, 1, QUICK, restarts=2, bipop=bipop, callback=iterations.append)
    (record,) = campaign.records()
    assert own.values == stock.values
    assert len(set(map(id, iterations))) >= 3
    assert (record.outcome, record.generation) == ("gave_up", len(iterations) - 1)
    assert (record.evaluations, record.best) == (len(own.values), min(own.values))
    assert Objective()(record.solution) == record.best


def test_a_cap_ends_the_restarts_too_and_leaves_the_strategy_its_own():
    stock, own = Objective(), Objective()
    cma.fmin2(stock, START, 1, QUICK, restarts=4)
    attached = attach(cma.fmin2, Campaign(horizon=999, frozen_cap=45), target=-1)
    _, strategy = attached(own, START, 1, QUICK, restarts=4)
    assert strategy.popsize > 7
    assert (attached.run.record.outcome, attached.run.record.generation) == ("capped", 45)
    assert own.values == stock.values[: attached.run.record.evaluations]
    assert b"stopgen_cma" not in pickle.dumps(strategy)


def test_a_limit_on_evaluations_censors_and_the_strategy_resumes():
    campaign, objective = Campaign(horizon=5), Objective()
    attached = attach(cma.fmin2, campaign, target=-1)
    _, strategy = attached(objective, START, 1, QUICK | {"maxfevals": 20}, run_id="a")
    assert attached.run.record.outcome == "budget"
    strategy.opts["maxfevals"] = np.inf
    strategy.stop().clear()  # or pycma would remember why it stopped
    attached(objective, strategy, strategy.sigma, NO_OPTIONS, run_id="a")
    (record,) = campaign.records()
    assert (record.outcome, record.evaluations) == ("horizon", len(objective.values))


def test_a_rejected_point_never_succeeds():
    attached = attach(cma.fmin2, Campaign(horizon=20), target=12)
    attached(objective := Objective(), START, 1, QUICK | {"is_feasible": lambda x, f: f > 12})
    assert min(objective.values) < 12 < attached.run.record.best


def test_what_it_cannot_follow_is_refused():
    with pytest.raises(TypeError, match=r"stopgen\.Tracker"):
        attach(cma.CMAEvolutionStrategy, Campaign(horizon=5), target=0)
    attached = attach(cma.fmin2, campaign := Campaign(horizon=5), target=0)
    with pytest.raises(ValueError, match="under constraints"):
        attached(cma.ConstrainedFitnessAL(sum, lambda x: [x[0]]), START, 1, QUICK)
    assert campaign.records() == []
