"""A user's own classes and functions. The fixtures name them, so none may move or go."""

from deap import base

from stopgen import Adapter


class StopsAt:
    """A rule that stops every run at one generation."""

    def __init__(self, generation):
        self.generation = generation

    def should_stop(self, curve):
        return curve.generations[-1] >= self.generation


class Countdown(Adapter):
    """An adapter that keeps its tracker, as one does whose framework saves its hooks."""

    def __init__(self, campaign, step, **target):
        super().__init__(campaign, **target)
        self.step, self.tracker, self.generation = step, self.track("kept"), 0

    def __call__(self, last):
        self.show(self.tracker)
        self.tracker.start("min")
        while self.generation <= last:
            value = 20 - self.step * self.generation
            if self.tracker.report(self.generation, [value, value + 1]):
                break
            self.generation += 1


class Fitness(base.Fitness):
    weights = (2.0,)


class Individual(list):
    """Its fitness is its length."""

    def __init__(self, length=0):
        super().__init__([0] * length)
        self.fitness = Fitness((length,))


def length(individual):
    return (len(individual),)


def is_long(individual):
    return len(individual) >= 6


def longest(population):
    return max(map(len, population))


def has_had_seven_steps(algorithm):
    return algorithm.n_gen >= 7


def first_gene(solution):
    return solution.X[0]


def sum_of_genes(ga, genes, index):
    return float(genes.sum())
