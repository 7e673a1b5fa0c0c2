"""Scores, indicators and winners under goal="best", beyond the contract suite."""

import pickle
from copy import deepcopy

import cloudpickle
import numpy as np
import pytest
from deap import algorithms, base, tools
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.indicators.hv import HV
from pymoo.indicators.igd import IGD
from pymoo.optimize import minimize
from pymoo.problems import get_problem

import stopgen_deap
import stopgen_pymoo
from adapter_drivers import DRIVERS, Objective
from adapter_drivers.for_deap import Vector, vector_search
from stopgen import Campaign, Tracker

ZDT = get_problem("zdt1", n_var=4)


def open_ended(**options):
    return Campaign(horizon=6, goal="best", **options)


def test_the_winner_is_copied_once_for_each_improvement():
    def copy(individual):
        copied.append(individual[0])
        return deepcopy(individual)

    tracker, copied, individual = Tracker(open_ended()), [], [None]
    tracker.start("min")
    for generation, value in enumerate([np.nan, 5, 5, 3, 4]):
        individual[0] = generation
        tracker.report(generation, [value], [individual], copy=copy)
    assert (tracker.winner, copied) == ([3], [1, 3])


def test_a_loops_own_validation_score_may_get_worse():
    with open_ended(direction="max").start_run() as run:
        for generation, score in enumerate([0.2, 0.8, 0.7, 0.6, 0.5, 0.5, 0.4]):
            run.report(generation, best=score)
    assert run.record.best == run.record.curve.best[-1] == 0.8


@pytest.mark.parametrize("driver", DRIVERS, ids=lambda driver: driver.name)
def test_a_score_picks_the_winner_and_leaves_the_path_alone(driver):
    def score(individual):
        values.append(driver.value_of(individual))
        return [1, 2, 9, 3, np.nan, 4, 5][len(values) - 1]

    values, campaign = [], open_ended(direction="max")
    state, adapter = driver.adapted(campaign, Objective(), driver.seed, 6, score=score)
    assert state == driver.stock(Objective(), driver.seed, 6)
    assert adapter.run.record.curve.best.tolist() == [1, 2, 9, 9, 9, 9, 9]
    assert np.isnan(adapter.run.record.curve.median).all()
    assert driver.value_of(adapter.winner) == values[2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"score": len}, "which score is better"),
        ({"score": 1}, "must be a function"),
        ({"score": len, "target": 0}, "without a target"),
        ({"tolerance": 0.1}, "goes to the campaign"),
        ({"indicator": len}, "which indicator is better"),
        ({"indicator": 1}, "must be a function"),
        ({"indicator": len, "prune": True}, "no tree to prune"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        stopgen_deap.attach(algorithms.eaSimple, open_ended(), **options)


def test_a_workers_copy_knows_the_direction_of_a_score(tmp_path):
    campaign = Campaign(tmp_path / "runs.db", horizon=6, goal="best", direction="max")
    saved = pickle.dumps(campaign)
    del campaign
    assert Tracker(pickle.loads(saved), score=abs).start("min").record.outcome == "running"


@pytest.mark.parametrize("target", [None, 1e9])
def test_deap_takes_a_function_of_the_population(target):
    def spread(population):
        return float(np.ptp([one.fitness.values[0] for one in population]))

    fitness = type("Two", (base.Fitness,), {"weights": (-1.0, -1.0)})
    population, toolbox = vector_search(None, 1, fitness)
    toolbox.register("evaluate", lambda one: (one[0] ** 2, (one[0] - 2) ** 2))
    toolbox.register("select", tools.selNSGA2)
    stats = tools.Statistics()
    stats.register("spread", spread)
    campaign = Campaign(horizon=6, goal="keep" if target else "best", direction="max")
    loop = stopgen_deap.attach(algorithms.eaMuPlusLambda, campaign, target=target, indicator=spread)
    _, logbook = loop(population, toolbox, 10, 14, 0.5, 0.4, 6, stats=stats, verbose=False)
    record = loop.run.record
    assert record.curve.best.tolist() == np.maximum.accumulate(logbook.select("spread")).tolist()
    assert record.evaluations == sum(logbook.select("nevals"))
    assert loop.winner is None if target else spread(loop.winner) == record.best


def test_a_resumed_monitor_finds_its_winner_among_the_survivors():
    campaign, population = open_ended(), [Vector([1]), Vector([2])]
    for individual in population:
        individual.fitness.values = individual
    with stopgen_deap.Monitor(campaign, run_id="a", budget=0) as monitor:
        monitor.report(0, population)
    with stopgen_deap.Monitor(campaign, run_id="a", offset=1) as monitor:
        monitor.report(0, population[1:], population=population)
    assert monitor.winner == [1]


@pytest.mark.parametrize(
    ("indicator", "direction"),
    [(HV(ref_point=np.array([9, 9])), "max"), (IGD(np.array([[0, 0]])), "min")],
    ids=["HV", "IGD"],
)
def test_pymoos_winner_is_the_best_front(indicator, direction):
    def note(algorithm):
        values.append(indicator(algorithm.opt.get("F")))

    campaign, values = open_ended(), []
    attached = stopgen_pymoo.attach(minimize, campaign, indicator=indicator)
    result = attached(ZDT, NSGA2(10), ("n_gen", 7), seed=1, callback=note)
    for individual in result.pop:
        individual.F[:] = 0
    assert campaign.direction == direction
    best = max(values) if direction == "max" else min(values)
    assert attached.run.record.best == indicator(attached.winner.get("F")) == best != values[0]


def test_a_pymoo_checkpoint_brings_its_winner():
    campaign = open_ended()
    hook = stopgen_pymoo.StopgenTermination(campaign)
    algorithm = GA(pop_size=8).setup(get_problem("sphere"), termination=hook, seed=1)
    for _ in range(6):
        algorithm.next()
    attached = stopgen_pymoo.attach(minimize, campaign)
    result = attached(algorithm.problem, cloudpickle.loads(cloudpickle.dumps(algorithm)))
    assert attached.winner.F[0] == attached.run.record.best == result.F[0]
