"""Each adapter notices an edit of its optimiser, and lets a new seed or a longer run pass."""

import operator
import random
from functools import partial

import numpy as np
import pytest

from stopgen import Campaign, SetupMismatchError, run_campaign

pytestmark = pytest.mark.filterwarnings("ignore::stopgen.StopgenWarning")  # of the short budgets


def toolbox_of(rate):
    from deap import base, tools

    toolbox = base.Toolbox()
    toolbox.register("evaluate", lambda genes: (sum(genes),))
    toolbox.register("mate", tools.cxOnePoint)
    toolbox.register("mutate", tools.mutGaussian, mu=0, sigma=1, indpb=rate)
    toolbox.register("select", tools.selTournament, tournsize=2)
    return toolbox


def with_deap(campaign, seed, last, size=8, rate=0.1):
    from deap import algorithms, base

    from stopgen_deap import attach

    fitness = type("Fitness", (base.Fitness,), {"weights": (1,)})
    population = [type("One", (list,), {})([random.random()] * 2) for _ in range(size)]
    for one in population:
        one.fitness = fitness()
    loop = attach(algorithms.eaSimple, campaign, target=99)
    loop(population, toolbox_of(rate), 0.5, 0.2, last, verbose=False)


def with_pymoo(campaign, seed, last, size=8, rate=0.1):
    from pymoo.algorithms.soo.nonconvex.ga import GA
    from pymoo.operators.mutation.pm import PM
    from pymoo.optimize import minimize
    from pymoo.problems import get_problem

    from stopgen_pymoo import attach

    algorithm, problem = GA(pop_size=size, mutation=PM(prob=rate)), get_problem("sphere")
    attach(minimize, campaign, target=-1)(problem, algorithm, ("n_gen", last + 1), seed=seed)


def with_pygad(campaign, seed, last, size=8, rate=0.1):
    import pygad

    from stopgen_pygad import attach

    options = {"sol_per_pop": size, "mutation_probability": rate, "random_seed": seed}
    ga = pygad.GA(last, 2, lambda ga, genes, _: sum(genes), num_genes=3, **options)
    attach(ga.run, campaign, target=99)()


def with_gplearn(campaign, seed, last, size=8, rate=0.1):
    from gplearn.genetic import SymbolicRegressor

    from stopgen_gplearn import attach

    options = {"population_size": size, "p_point_replace": rate, "random_state": seed}
    data = np.random.default_rng(seed).random((9, 3))
    model = SymbolicRegressor(generations=last + 1, tournament_size=2, **options)
    attach(model.fit, campaign, target=-1)(data[:, :2], data[:, 2])


@pytest.mark.parametrize("one_run", [with_deap, with_pymoo, with_pygad, with_gplearn])
def test_an_edit_of_the_optimiser_is_refused(one_run, tmp_path):
    for seed, last in (0, 1), (1, 2):
        one_run(Campaign(tmp_path / "a.db", horizon=last), seed, last)
    with pytest.raises(SetupMismatchError, match=r"pop.* was 8 and is now 10"):
        one_run(Campaign(tmp_path / "a.db", horizon=2), 2, 2, size=10)
    with pytest.raises(SetupMismatchError, match=r"was 0\.1 and is now 0\.2"):
        one_run(Campaign(tmp_path / "a.db", horizon=2), 2, 2, rate=0.2)
    one_run(campaign := Campaign(tmp_path / "a.db", horizon=2, on_change="redo"), 2, 2, size=10)
    assert len(campaign.records()) == 1


def test_a_toolbox_that_the_function_names_is_seen_though_no_seed_is_left():
    import stopgen_deap  # noqa: F401

    def function(campaign, seed):
        campaign.start_run().report(0, solved=bool(toolbox))

    campaign, toolbox = Campaign(horizon=2), toolbox_of(0.1)
    run_campaign(campaign, function, 1, progress=False)
    toolbox = toolbox_of(0.2)
    with pytest.raises(SetupMismatchError, match=r"toolbox\.mutate: argument indpb was 0\.1"):
        run_campaign(campaign, function, 1, progress=False)


def with_trees(campaign, primitive=operator.mul, terminal=1.0, widest=1, height=8):
    from deap import algorithms, base, gp, tools

    from stopgen_deap import attach

    pset = gp.PrimitiveSet("main", 1)
    pset.addPrimitive(primitive, 2)
    pset.addTerminal(terminal)
    pset.addEphemeralConstant("constant", partial(random.uniform, 0, widest))
    toolbox = base.Toolbox()
    toolbox.register("evaluate", lambda tree: (len(tree),))
    toolbox.register("mutate", gp.mutNodeReplacement, pset=pset)
    toolbox.register("select", tools.selTournament, tournsize=2)
    if height:
        toolbox.decorate("mutate", gp.staticLimit(operator.attrgetter("height"), height))
    tree = type("Tree", (gp.PrimitiveTree,), {})(gp.genFull(pset, 1, 1))
    tree.fitness = type("Fitness", (base.Fitness,), {"weights": (1,)})()
    attach(algorithms.eaSimple, campaign, target=99)([tree], toolbox, 0, 0, 1, verbose=False)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"primitive": operator.sub}, "name was 'mul' and is now 'sub'"),
        ({"terminal": 3.5}, "was '1.0' and is now '3.5'"),
        ({"widest": 5}, "was 1 and is now 5"),
        ({"height": 3}, "max_value was 8 and is now 3"),
        ({"height": None}, "decorators was 1 and is now 0"),
    ],
)
def test_an_edit_of_a_primitive_set_or_a_limit_is_refused(edit, message, tmp_path):
    for _ in range(2):
        with_trees(Campaign(tmp_path / "a.db", horizon=1))
    with pytest.raises(SetupMismatchError, match=message):
        with_trees(Campaign(tmp_path / "a.db", horizon=1), **edit)
