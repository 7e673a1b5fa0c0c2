"""Drivers for DEAP's five stock loops and for a hand-written one."""

import operator
import random
from functools import partial

import numpy as np
from deap import algorithms, base, cma, gp, tools

import stopgen_deap
from stopgen.testing import Driver


class Loss(base.Fitness):
    weights = (-1.0,)


class Vector(list):
    def __init__(self, content=(), fitness=Loss):
        super().__init__(content)
        self.fitness = fitness()


class Tree(gp.PrimitiveTree):
    def __init__(self, content):
        super().__init__(content)
        self.fitness = Loss()


PRIMITIVES = gp.PrimitiveSet("main", 1)
for function in (operator.add, operator.sub, operator.mul):
    PRIMITIVES.addPrimitive(function, 2)


def seed_all(seed):
    random.seed(seed)
    np.random.seed(seed)


def random_state():
    _, keys, *position = np.random.get_state()
    return random.getstate(), keys.tolist(), position


def vector_search(objective, seed, fitness=Loss):
    seed_all(seed)
    toolbox = base.Toolbox()
    toolbox.register("evaluate", lambda one: (objective(one),))
    toolbox.register("select", tools.selTournament, tournsize=3)
    toolbox.register("mate", tools.cxBlend, alpha=0.5)
    toolbox.register("mutate", tools.mutGaussian, mu=0, sigma=0.3, indpb=0.5)
    points = [[random.uniform(-5, 5) for _ in range(3)] for _ in range(10)]
    return [Vector(point, fitness) for point in points], toolbox


def tree_search(objective, seed):
    seed_all(seed)
    toolbox = base.Toolbox()
    toolbox.register("evaluate", lambda one: (objective([gp.compile(one, PRIMITIVES)(0.83) - 3]),))
    toolbox.register("select", tools.selTournament, tournsize=3)
    toolbox.register("mate", gp.cxOnePoint)
    toolbox.register(
        "mutate", gp.mutUniform, expr=partial(gp.genFull, min_=1, max_=2), pset=PRIMITIVES
    )
    return [Tree(gp.genFull(PRIMITIVES, 1, 2)) for _ in range(10)], toolbox


def simple_arguments(objective, seed, last):
    return *vector_search(objective, seed), 0.6, 0.4, last


def mu_lambda_arguments(objective, seed, last):
    return *vector_search(objective, seed), 10, 14, 0.5, 0.4, last


def harm_arguments(objective, seed, last):
    return *tree_search(objective, seed), 0.5, 0.4, last, 0.05, 10, 0.25, 0.9, 20


def generate_update_arguments(objective, seed, last):
    _, toolbox = vector_search(objective, seed)
    strategy = cma.Strategy([3.0] * 3, sigma=1.0, lambda_=10)
    toolbox.register("generate", strategy.generate, Vector)
    toolbox.register("update", strategy.update)
    return toolbox, last + 1


def snapshot(population):
    return [(str(one), repr(one.fitness.wvalues)) for one in population]


class DeapDriver(Driver):
    def value_of(self, winner):
        return winner.fitness.values[0]

    def reaches(self, value):
        return lambda individual: not individual.fitness.values[0] > value  # true of NaN too


class StockLoop(DeapDriver):
    def __init__(self, loop, arguments):
        self.name, self.loop, self.arguments = f"deap-{loop.__name__}", loop, arguments

    def stock(self, objective, seed, last):
        return self._run(self.loop, objective, seed, last)

    def adapted(
        self, campaign, objective, seed, last, *, run_id=None, offset=0, give_up_at=None, **target
    ):
        attached = stopgen_deap.attach(self.loop, campaign, **target)

        def own_rule():
            if attached.run.record.generation == give_up_at:
                attached.run.finish()

        return self._run(
            partial(attached, run_id=run_id, offset=offset), objective, seed, last, own_rule
        ), attached

    def _run(self, loop, objective, seed, last, own_rule=lambda: None):
        stats, hall = tools.Statistics(), tools.HallOfFame(2)
        stats.register("everyone", snapshot)
        stats.register("rule", lambda _: own_rule())
        arguments = self.arguments(objective, seed, last)
        population, logbook = loop(*arguments, stats=stats, halloffame=hall, verbose=False)
        return snapshot(population), list(logbook), logbook.header, snapshot(hall), random_state()


class HandWritten(DeapDriver):
    name = "deap-Monitor"
    warns_of_short_budget = False  # the user states it

    def stock(self, objective, seed, last):
        return self._run(objective, seed, last, lambda generation, evaluated: False)

    def adapted(
        self, campaign, objective, seed, last, *, run_id=None, offset=0, give_up_at=None, **target
    ):
        with stopgen_deap.Monitor(
            campaign, run_id=run_id, offset=offset, budget=last, **target
        ) as monitor:

            def should_stop(generation, evaluated):
                return monitor.report(generation, evaluated) or generation == give_up_at

            return self._run(objective, seed, last, should_stop), monitor

    def _run(self, objective, seed, last, should_stop):
        population, toolbox = vector_search(objective, seed)
        for generation in range(last + 1):
            if generation:
                population = algorithms.varAnd(toolbox.select(population, 10), toolbox, 0.6, 0.4)
            evaluated = [one for one in population if not one.fitness.valid]
            for one in evaluated:
                one.fitness.values = toolbox.evaluate(one)
            if should_stop(generation, evaluated):
                break
        return snapshot(population), random_state()


STOCK_LOOPS = [
    StockLoop(algorithms.eaSimple, simple_arguments),
    StockLoop(algorithms.eaMuPlusLambda, mu_lambda_arguments),
    StockLoop(algorithms.eaMuCommaLambda, mu_lambda_arguments),
    StockLoop(algorithms.eaGenerateUpdate, generate_update_arguments),
    StockLoop(gp.harm, harm_arguments),
]
DRIVERS = [*STOCK_LOOPS, HandWritten()]
