"""Koza's even-4-parity for DEAP: tell whether an even number of four bits are set, without XOR."""

import operator
from functools import partial

from deap import gp

from . import trees

CASES = 16
TARGET = CASES  # cases answered correctly
TOLERANCE = 0
NODE_LIMIT = 300

ALL_CASES = (1 << CASES) - 1
INPUTS = trees.truth_table(["d0", "d1", "d2", "d3"])
WANTED = sum(1 << case for case in range(CASES) if case.bit_count() % 2 == 0)


def nand(left, right):
    return ~(left & right)


def nor(left, right):
    return ~(left | right)


primitives = trees.primitive_set(
    "parity",
    INPUTS,
    {"and_": (operator.and_, 2), "or_": (operator.or_, 2), "nand": (nand, 2), "nor": (nor, 2)},
)


def evaluate(program):
    wrong = (trees.interpret(program, primitives) ^ WANTED) & ALL_CASES
    return (CASES - wrong.bit_count(),)


toolbox = trees.new_toolbox(
    primitives,
    evaluate,
    trees.Maximised,
    depths=(2, 5),
    tournament=7,
    node_limit=NODE_LIMIT,
    # Koza's bias towards inner nodes. Uniform crossover rarely solves this problem.
    mate=partial(gp.cxOnePointLeafBiased, termpb=0.1),
)


def evolve(ea_simple, seed, ngen, population_size=400):
    """One seeded run of `eaSimple`, stock or attached. Returns the population and the logbook."""
    return trees.evolve(toolbox, ea_simple, seed, ngen, population_size)
