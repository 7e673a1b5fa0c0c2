"""What an adapter adds where a generation is cheapest: small populations on a sphere of 10 numbers.

A stock and an attached run of each seed follow each other. The figure is the median ratio of their
CPU times. Name some cases, as in `sphere.py DEAP`, to run only those.
"""

import gc
import random
import statistics
import sys
from functools import partial
from operator import truediv

import cma as pycma
import numpy as np
import pygad
from deap import algorithms, base, cma, creator, tools
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.algorithms.soo.nonconvex.nelder import NelderMead
from pymoo.optimize import minimize
from pymoo.problems import get_problem

import stopgen
import stopgen_cma
import stopgen_deap
import stopgen_pygad
import stopgen_pymoo
from measuring import check, fastest, finish

HORIZON, SIZE, SEEDS = 50, 10, 50

creator.create("Error", base.Fitness, weights=(-1.0,))
creator.create("Point", list, fitness=creator.Error)
toolbox = base.Toolbox()
toolbox.register("evaluate", lambda point: (sum(x * x for x in point),))
toolbox.register("mate", tools.cxBlend, alpha=0.5)
toolbox.register("mutate", tools.mutGaussian, mu=0, sigma=0.3, indpb=0.2)
toolbox.register("select", tools.selTournament, tournsize=3)


def deap_ga(size, attach, seed):
    random.seed(seed)
    population = [creator.Point(random.uniform(-5, 5) for _ in range(SIZE)) for _ in range(size)]
    attach(algorithms.eaSimple)(population, toolbox, 0.5, 0.2, HORIZON, verbose=False)


def deap_cma(attach, seed):
    np.random.seed(seed)
    strategy = cma.Strategy([3.0] * SIZE, 2.0)
    toolbox.register("generate", strategy.generate, creator.Point)
    toolbox.register("update", strategy.update)
    attach(algorithms.eaGenerateUpdate)(toolbox, HORIZON + 1, verbose=False)


def pymoo_run(algorithm, attach, seed):
    attach(minimize)(get_problem("sphere", SIZE), algorithm(), ("n_gen", HORIZON + 1), seed=seed)


def pycma_run(attach, seed):
    options = {"seed": seed + 1, "maxiter": HORIZON + 1, "verbose": -9}
    attach(pycma.fmin2)(lambda point: point @ point, [3.0] * SIZE, 2.0, options)


def pygad_ga(attach, seed):
    ga = pygad.GA(
        num_generations=HORIZON,
        num_parents_mating=10,
        sol_per_pop=20,
        num_genes=SIZE,
        fitness_func=lambda ga, point, index: -float(point @ point),
        random_seed=seed,
    )
    attach(ga.run)()


CASES = {  # no run meets its target
    "DEAP eaSimple, 50 individuals": (partial(deap_ga, 50), stopgen_deap, -1),
    "DEAP eaSimple, 20 individuals": (partial(deap_ga, 20), stopgen_deap, -1),
    "DEAP CMA-ES, 10 individuals": (deap_cma, stopgen_deap, -1),
    "pymoo GA, 20 individuals": (partial(pymoo_run, partial(GA, 20)), stopgen_pymoo, -1),
    "pymoo Nelder-Mead": (partial(pymoo_run, NelderMead), stopgen_pymoo, -1),
    "pycma, 10 individuals": (pycma_run, stopgen_cma, -1),
    "PyGAD, 20 individuals": (pygad_ga, stopgen_pygad, 1),
}


def measure(label, search, adapter, target):
    attach = partial(adapter.attach, campaign=stopgen.Campaign(horizon=HORIZON), target=target)
    pairs = [
        fastest(
            partial(search, attach, seed), partial(search, lambda stock: stock, seed), repeats=1
        )
        for seed in range(SEEDS)
    ]
    generation = statistics.median(stock for _, stock in pairs) / (HORIZON + 1)
    ratio = statistics.median(truediv(*pair) for pair in pairs)
    check(f"{label}, {1000 * generation:.2f} ms a generation", ratio, at_most=1.15)


if __name__ == "__main__":
    gc.freeze()  # or a scan of the libraries would fall on one run of a pair
    for label, case in CASES.items():
        if any(word in label for word in sys.argv[1:] or [""]):
            measure(label, *case)
    finish()
