"""An island experiment is one run or is refused. Seeded or warm starts are runs of their own."""

import random
from copy import deepcopy

import numpy as np
import pygad
import pytest
from deap import algorithms, base, cma, tools
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.optimize import minimize
from pymoo.problems import get_problem

import stopgen_deap
import stopgen_pygad
import stopgen_pymoo
from stopgen import Campaign

ISLANDS = r"evolved already.*Monitor"


class Ones(base.Fitness):
    weights = (1.0,)


class Bits(list):
    def __init__(self):
        super().__init__(random.choices((0, 1), k=24))
        self.fitness = Ones()


def evolve(loop, population, generations=5):
    toolbox = base.Toolbox()
    toolbox.register("evaluate", lambda bits: (sum(bits),))
    toolbox.register("select", tools.selTournament, tournsize=3)
    toolbox.register("mate", tools.cxTwoPoint)
    toolbox.register("mutate", tools.mutFlipBit, indpb=0.05)
    return loop(population, toolbox, 0.5, 0.2, generations, verbose=False)[0]


@pytest.mark.parametrize("passed_on", [list, deepcopy])
def test_deaps_islands_as_separate_calls_are_refused(passed_on):
    random.seed(1)
    loop = stopgen_deap.attach(algorithms.eaSimple, Campaign(horizon=5), target=25)
    islands = [evolve(loop, [Bits() for _ in range(15)]) for _ in range(3)]
    tools.migRing(islands, 2, tools.selBest)
    with pytest.raises(ValueError, match=ISLANDS):
        [evolve(loop, passed_on(island)) for island in islands]


@pytest.mark.parametrize("is_shared", [False, True])
def test_warm_starts_are_runs_of_their_own(is_shared):
    random.seed(1)
    campaign = Campaign(horizon=5)
    loop = stopgen_deap.attach(algorithms.eaSimple, campaign, target=25)
    warm = [evolve(algorithms.eaSimple, [Bits() for _ in range(10)], 4) for _ in range(30)]
    for population in warm:
        evolve(loop, deepcopy(warm[0]) if is_shared else population)
    assert campaign.summary().runs == 30


def test_pymoos_stages_as_separate_calls_are_refused():
    solve, problem = stopgen_pymoo.attach(minimize, Campaign(horizon=5), target=-1), "sphere"
    points = solve(get_problem(problem), GA(pop_size=10), ("n_gen", 6), seed=1).pop.get("X")
    with pytest.raises(ValueError, match=ISLANDS):
        solve(get_problem(problem), GA(pop_size=10, sampling=points), ("n_gen", 6), seed=2)


def test_pygads_stages_as_separate_calls_are_refused():
    def stage(population):
        ga = pygad.GA(
            5,
            4,
            lambda ga, bits, index: int(sum(bits)),
            initial_population=population,
            gene_space=[0, 1],
            gene_type=int,
            random_seed=1,
            suppress_warnings=True,
        )
        stopgen_pygad.attach(ga.run, campaign, target=25)()
        return ga.population

    campaign = Campaign(horizon=5)
    evolved = stage(np.random.default_rng(0).integers(2, size=(15, 24)))
    with pytest.raises(ValueError, match=ISLANDS):
        stage(evolved)


class Point(list):
    def __init__(self, values):
        super().__init__(values)
        self.fitness = Ones()


@pytest.mark.filterwarnings("ignore::stopgen.StopgenWarning")
@pytest.mark.parametrize("is_elitist", [False, True])
def test_a_strategy_that_goes_on_under_a_new_id_is_refused(is_elitist):
    def new_toolbox():
        parent, toolbox = Point([3.0] * 4), base.Toolbox()
        parent.fitness.values = (-36.0,)
        strategy = (cma.StrategyOnePlusLambda if is_elitist else cma.Strategy)(parent, sigma=1.0)
        toolbox.register("evaluate", lambda x: (-np.square(x).sum(),))
        toolbox.register("generate", strategy.generate, Point)
        toolbox.register("update", strategy.update)
        return toolbox

    np.random.seed(1)  # DEAP draws from this
    campaign = Campaign(horizon=50)
    loop = stopgen_deap.attach(algorithms.eaGenerateUpdate, campaign, target=1)
    for toolbox in new_toolbox(), new_toolbox():
        loop(toolbox, 5, verbose=False)
    with pytest.raises(ValueError, match="strategy has evolved already"):
        loop(toolbox, 5, verbose=False)
    loop(toolbox, 5, verbose=False, offset=0)
    assert len(campaign.records()) == 3
