"""Symbolic regression for DEAP on scikit-learn's diabetes data, which are noisy and have no target.

Ten measurements of 442 patients predict their disease's progress a year later. The data are from
Efron, Hastie, Johnstone and Tibshirani (2004), "Least Angle Regression", Annals of Statistics.
Fitness is R² on the training rows. Only `held_out_score` sees the other 30%.
"""

import random
from functools import partial

import numpy as np
from deap import gp
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split

from . import trees

NODE_LIMIT = 40
CONSTANTS = {"tenth": 0.1, "quarter": 0.25, "half": 0.5, "one": 1.0}
FUNCTIONS = {"add": (np.add, 2), "sub": (np.subtract, 2), "mul": (np.multiply, 2)}


class Rows:
    """Some patients, one a row, with the outcome in the last column."""

    def __init__(self, table, names):
        *columns, self.outcome = table.T.copy()
        inputs = dict(zip(names, columns, strict=True)) | CONSTANTS
        self.primitives = trees.primitive_set("diabetes", inputs, FUNCTIONS)
        self.total_squares = len(table) * self.outcome.var()

    def r_squared(self, program):
        errors = trees.interpret(program, self.primitives) - self.outcome
        return float(1 - errors @ errors / self.total_squares)


def split():
    """The training and the test rows, both standardised by the training rows alone."""
    data = load_diabetes()
    table = np.column_stack([data.data, data.target])
    train, test = train_test_split(table, test_size=0.3, random_state=0)
    mean, deviation = train.mean(axis=0), train.std(axis=0)
    return [Rows((rows - mean) / deviation, data.feature_names) for rows in (train, test)]


TRAIN, TEST = split()


def evaluate(program):
    return (TRAIN.r_squared(program),)


def held_out_score(program):
    return TEST.r_squared(program)


toolbox = trees.new_toolbox(
    TRAIN.primitives, evaluate, trees.Maximised, depths=(1, 4), tournament=3, node_limit=NODE_LIMIT
)
subtree = partial(gp.genGrow, min_=0, max_=2)
toolbox.register("mutate", gp.mutUniform, expr=subtree, pset=TRAIN.primitives)
toolbox.decorate("mutate", gp.staticLimit(len, NODE_LIMIT))


def evolve(ea_simple, seed, ngen, population_size=100):
    """One seeded run of `eaSimple`, stock or attached. Returns the population and the logbook."""
    random.seed(seed)
    population = [toolbox.program() for _ in range(population_size)]
    return ea_simple(population, toolbox, cxpb=0.8, mutpb=0.2, ngen=ngen, verbose=False)
