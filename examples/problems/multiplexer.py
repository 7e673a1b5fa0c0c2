"""Koza's 6-multiplexer for DEAP: output the one of four data bits that two address bits select."""

import operator

from . import trees

CASES = 64
TARGET = CASES  # cases answered correctly
TOLERANCE = 0
NODE_LIMIT = 50

ALL_CASES = (1 << CASES) - 1
INPUTS = trees.truth_table(["a0", "a1", "d0", "d1", "d2", "d3"])


def if_then_else(condition, then, otherwise):
    return condition & then | ~condition & otherwise


def multiplexer(a0, a1, d0, d1, d2, d3):
    return ~a1 & ~a0 & d0 | ~a1 & a0 & d1 | a1 & ~a0 & d2 | a1 & a0 & d3


WANTED = multiplexer(**INPUTS)

primitives = trees.primitive_set(
    "multiplexer",
    INPUTS,
    {
        "and_": (operator.and_, 2),
        "or_": (operator.or_, 2),
        "not_": (operator.invert, 1),
        "if_": (if_then_else, 3),
    },
)


def evaluate(program):
    wrong = (trees.interpret(program, primitives) ^ WANTED) & ALL_CASES
    return (CASES - wrong.bit_count(),)


toolbox = trees.new_toolbox(
    primitives, evaluate, trees.Maximised, depths=(1, 3), tournament=7, node_limit=NODE_LIMIT
)


def evolve(ea_simple, seed, ngen, population_size=300):
    """One seeded run of `eaSimple`, stock or attached. Returns the population and the logbook."""
    return trees.evolve(toolbox, ea_simple, seed, ngen, population_size)
