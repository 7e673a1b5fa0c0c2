"""The tree GP that the four problems share: tournaments and subtree crossover, as in Koza.

There is no mutation, so a population that has converged on a wrong answer stays there.
"""

import random

from deap import base, gp, tools


class Minimised(base.Fitness):
    weights = (-1.0,)


class Maximised(base.Fitness):
    weights = (1.0,)


class Program(gp.PrimitiveTree):
    def __init__(self, nodes, fitness_class=Minimised):
        super().__init__(nodes)
        self.fitness = fitness_class()

    def __deepcopy__(self, memo):
        return clone(self)


def clone(program):
    """Nodes never change, so copies can share them."""
    twin = Program(program, type(program.fitness))
    twin.fitness.wvalues = program.fitness.wvalues
    return twin


def primitive_set(name, inputs, functions):
    """`inputs` maps names to values, and `functions` names to a function and its arity."""
    primitives = gp.PrimitiveSet(name, 0)
    for terminal, value in inputs.items():
        primitives.addTerminal(value, name=terminal)
    for function_name, (function, arity) in functions.items():
        primitives.addPrimitive(function, arity, name=function_name)
    return primitives


def truth_table(inputs):
    """Each input's column as one integer, so that one bitwise operation covers every case."""
    cases = range(2 ** len(inputs))
    return {
        name: sum(1 << case for case in cases if case >> place & 1)
        for place, name in enumerate(inputs)
    }


def interpret(program, primitives):
    """The value of a tree. A stack is quicker than compiling it."""
    meanings, stack = primitives.context, []
    for node in reversed(program):
        meaning, arity = meanings[node.name], node.arity
        if arity == 0:
            stack.append(meaning)
        elif arity == 2:  # by far the most common, so it skips the list
            stack.append(meaning(stack.pop(), stack.pop()))
        else:
            stack.append(meaning(*[stack.pop() for _ in range(arity)]))
    return stack.pop()


def new_program(primitives, depths, fitness_class):
    return Program(gp.genHalfAndHalf(primitives, *depths), fitness_class)


def new_toolbox(
    primitives, evaluate, fitness_class, *, depths, tournament, node_limit, mate=gp.cxOnePoint
):
    """`depths` is the least and the greatest depth of an initial tree."""
    toolbox = base.Toolbox()
    toolbox.register("program", new_program, primitives, depths, fitness_class)
    toolbox.register("clone", clone)
    toolbox.register("evaluate", evaluate)
    # Plain tuples compare in the same order as Fitness objects, and much faster.
    toolbox.register(
        "select", tools.selTournament, tournsize=tournament, fit_attr="fitness.wvalues"
    )
    toolbox.register("mate", mate)
    toolbox.decorate("mate", gp.staticLimit(len, node_limit))
    return toolbox


def evolve(toolbox, ea_simple, seed, ngen, population_size):
    random.seed(seed)
    population = [toolbox.program() for _ in range(population_size)]
    return ea_simple(population, toolbox, cxpb=0.8, mutpb=0, ngen=ngen, verbose=False)
