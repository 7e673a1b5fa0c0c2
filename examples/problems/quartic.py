"""Koza's quartic regression for DEAP: find x⁴ + x³ + x² + x from 20 points, with no constants.

There is no mutation, so a population that has converged on a wrong answer stays there.
"""

import random

import numpy as np
from deap import base, gp, tools

TARGET = 0.0  # mean absolute error
TOLERANCE = 1e-9
NODE_LIMIT = 30

X = np.linspace(-1, 1, 20)
Y = X**4 + X**3 + X**2 + X


def divide(numerator, denominator):
    return np.divide(numerator, denominator, out=np.ones_like(X), where=denominator != 0)


FUNCTIONS = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": divide}

primitives = gp.PrimitiveSet("quartic", 1)
primitives.renameArguments(ARG0="x")
for name, function in FUNCTIONS.items():
    primitives.addPrimitive(function, 2, name=name)


class Error(base.Fitness):
    weights = (-1.0,)


class Program(gp.PrimitiveTree):
    def __init__(self, nodes):
        super().__init__(nodes)
        self.fitness = Error()

    def __deepcopy__(self, memo):
        return clone(self)


def clone(program):
    """Nodes never change, so copies can share them."""
    twin = Program(program)
    twin.fitness.wvalues = program.fitness.wvalues
    return twin


def evaluate(program):
    """Run the tree on all points at once. A stack is quicker than compiling it."""
    stack = []
    for node in reversed(program):
        stack.append(FUNCTIONS[node.name](stack.pop(), stack.pop()) if node.arity else X)
    return (float(np.abs(stack[0] - Y).sum()) / len(X),)


toolbox = base.Toolbox()
toolbox.register("clone", clone)
toolbox.register("evaluate", evaluate)
toolbox.register("select", tools.selTournament, tournsize=5)
toolbox.register("mate", gp.cxOnePoint)
toolbox.decorate("mate", gp.staticLimit(len, NODE_LIMIT))


def evolve(ea_simple, seed, ngen, population_size=100):
    """One seeded run of `eaSimple`, stock or attached. Returns the population and the logbook."""
    random.seed(seed)
    population = [Program(gp.genHalfAndHalf(primitives, 1, 3)) for _ in range(population_size)]
    return ea_simple(population, toolbox, cxpb=0.8, mutpb=0, ngen=ngen, verbose=False)
