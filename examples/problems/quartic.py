"""Koza's quartic regression for DEAP: find x⁴ + x³ + x² + x from 20 points, with no constants."""

import numpy as np

from . import trees

TARGET = 0.0  # mean absolute error
TOLERANCE = 1e-9
NODE_LIMIT = 30

X = np.linspace(-1, 1, 20)
Y = X**4 + X**3 + X**2 + X


def divide(numerator, denominator):
    return np.divide(numerator, denominator, out=np.ones_like(X), where=denominator != 0)


primitives = trees.primitive_set(
    "quartic",
    {"x": X},
    {"add": (np.add, 2), "sub": (np.subtract, 2), "mul": (np.multiply, 2), "div": (divide, 2)},
)


def evaluate(program):
    return (float(np.abs(trees.interpret(program, primitives) - Y).sum()) / len(X),)


toolbox = trees.new_toolbox(
    primitives, evaluate, trees.Minimised, depths=(1, 3), tournament=5, node_limit=NODE_LIMIT
)


def evolve(ea_simple, seed, ngen, population_size=100):
    """One seeded run of `eaSimple`, stock or attached. Returns the population and the logbook."""
    return trees.evolve(toolbox, ea_simple, seed, ngen, population_size)
