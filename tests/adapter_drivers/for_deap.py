"""Drivers for DEAP's five stock loops and for a hand-written one."""

import operator
import random
import sys
from functools import partial
from unittest import mock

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


def naming(options):
    """Take out the run's id and offset, if they were given, so that the defaults are tested too."""
    given = {name: options.pop(name, None) for name in ("run_id", "offset")}
    return {name: value for name, value in given.items() if value is not None}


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
    def point_of(self, solution):
        if isinstance(solution, list):
            return solution
        return [
            gp.compile(gp.PrimitiveTree.from_string(solution, PRIMITIVES), PRIMITIVES)(0.83) - 3
        ]

    def value_of(self, winner):
        return winner.fitness.values[0]

    def reaches(self, value):
        return lambda individual: not individual.fitness.values[0] > value  # true of NaN too


class StockLoop(DeapDriver):
    def __init__(self, loop, arguments):
        self.name, self.loop, self.arguments = f"deap-{loop.__name__}", loop, arguments

    def stock(self, objective, seed, last):
        return self._run(self.loop, objective, seed, last)

    def adapted(self, campaign, objective, seed, last, *, give_up_at=None, saved=None, **target):
        named = naming(target)
        attached = stopgen_deap.attach(self.loop, campaign, **target)

        def own_rule():
            if attached.run.record.generation == give_up_at:
                attached.run.finish()

        return self._run(
            partial(attached, **named), objective, seed, last, own_rule, saved
        ), attached

    def save(self, objective, seed, last):
        arguments = self.arguments(objective, seed, last)
        self.loop(*arguments, verbose=False)
        return arguments[0], last + (self.loop is algorithms.eaGenerateUpdate)

    def in_place(self, campaign, objective, seed, last, **target):
        module, name = sys.modules[self.loop.__module__], self.loop.__name__
        with mock.patch.object(module, name, self.loop):
            for _ in range(2):
                setattr(
                    module, name, stopgen_deap.attach(getattr(module, name), campaign, **target)
                )
            return self._run(attached := getattr(module, name), objective, seed, last), attached

    def _run(self, loop, objective, seed, last, own_rule=lambda: None, saved=None):
        stats, hall = tools.Statistics(), tools.HallOfFame(2)
        stats.register("everyone", snapshot)
        stats.register("rule", lambda _: own_rule())
        arguments = self.arguments(objective, seed, last)
        if isinstance(saved, base.Toolbox):  # it holds eaGenerateUpdate's strategy
            saved.evaluate = arguments[0].evaluate
        if saved is not None:
            arguments = saved, *arguments[1:]
        population, logbook = loop(*arguments, stats=stats, halloffame=hall, verbose=False)
        return snapshot(population), list(logbook), logbook.header, snapshot(hall), random_state()


class HandWritten(DeapDriver):
    warns_of_short_budget = False  # the user states it

    def __init__(self, islands):
        self.name, self.islands = f"deap-Monitor-{islands}", islands

    def stock(self, objective, seed, last):
        return snapshot(self.save(objective, seed, last)[0]), random_state()

    def adapted(self, campaign, objective, seed, last, *, give_up_at=None, saved=None, **options):
        named = naming(options)
        with stopgen_deap.Monitor(campaign, budget=last, **named, **options) as monitor:

            def should_stop(generation, evaluated, population):
                stop = monitor.report(generation, evaluated, population=population)
                return stop or generation == give_up_at

            population = self._evolve(objective, seed, last, should_stop, saved)
        return (snapshot(population), random_state()), monitor

    def save(self, objective, seed, last):
        return self._evolve(objective, seed, last, lambda *_: False), last

    def _evolve(self, objective, seed, last, should_stop, saved=None):
        population, toolbox = vector_search(objective, seed)
        islands = [(saved or population)[start :: self.islands] for start in range(self.islands)]
        for generation in range(last + 1):
            evaluated = []
            for island in islands:
                if generation:
                    island[:] = algorithms.varAnd(
                        toolbox.select(island, len(island)), toolbox, 0.6, 0.4
                    )
                for one in island:
                    if not one.fitness.valid:
                        one.fitness.values = toolbox.evaluate(one)
                        evaluated.append(one)
            if len(islands) > 1 and generation % 2:
                tools.migRing(islands, 1, tools.selBest)
            population = [one for island in islands for one in island]
            if should_stop(generation, evaluated, population):
                break
        return population


STOCK_LOOPS = [
    StockLoop(algorithms.eaSimple, simple_arguments),
    StockLoop(algorithms.eaMuPlusLambda, mu_lambda_arguments),
    StockLoop(algorithms.eaMuCommaLambda, mu_lambda_arguments),
    StockLoop(algorithms.eaGenerateUpdate, generate_update_arguments),
    StockLoop(gp.harm, harm_arguments),
]
DRIVERS = [*STOCK_LOOPS, HandWritten(islands=1), HandWritten(islands=2)]
