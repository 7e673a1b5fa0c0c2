"""Drivers for PyGAD, which can only maximise."""

import numpy as np
import pygad

import stopgen_pygad
from adapter_drivers.for_deap import naming, random_state, seed_all
from stopgen.testing import Driver


def small_ga(objective, seed, last, **options):
    defaults = {
        "fitness_func": lambda ga, genes, index: -objective(genes),
        "sol_per_pop": 8,
        "num_parents_mating": 4,
        "num_genes": 3,
        "mutation_num_genes": 1,
        "suppress_warnings": True,
    }
    return pygad.GA(num_generations=last, random_seed=seed, **defaults | options)


def snapshot(ga):
    _, keys, *position = ga.numpy_random_generator.get_state()
    return (
        (ga.generations_completed, ga.num_fitness_evaluations, ga.run_completed),
        [np.array(array).tolist() for array in (ga.population, ga.last_generation_fitness)],
        [np.array(log).tolist() for log in (ga.best_solutions_fitness, ga.solutions)],
        (keys.tolist(), position, ga.python_random_generator.getstate()),
    )


def negated(options):
    if "target" not in options or callable(options["target"]):
        return options
    return options | {"target": np.negative(options["target"])}


class PygadDriver(Driver):
    can_minimise = False
    accepts_nan = False

    def __init__(self, label, **options):
        self.name, self.options = f"pygad-{label}", options

    def stock(self, objective, seed, last):
        ga, log = self._logged_ga(objective, seed, last)
        ga.run()
        return snapshot(ga), log, random_state()

    def adapted(self, campaign, objective, seed, last, *, give_up_at=None, saved=None, **target):
        named = naming(target)
        ga, log = self._logged_ga(objective, seed, last, give_up_at, saved)
        attached = stopgen_pygad.attach(ga.run, campaign, **negated(target))
        attached(**named)
        return (snapshot(ga), log, random_state()), attached

    def save(self, objective, seed, last):
        ga, _ = self._logged_ga(objective, seed, last)
        ga.run()
        return ga.population, last

    def in_place(self, campaign, objective, seed, last, **target):
        ga, log = self._logged_ga(objective, seed, last)
        for _ in range(2):
            ga.run = stopgen_pygad.attach(ga.run, campaign, **negated(target))
        ga.run()
        return (snapshot(ga), log, random_state()), ga.run

    def point_of(self, solution):
        return solution

    def value_of(self, winner):
        return -winner.fitness

    def reaches(self, value):
        return lambda solution: not -solution.fitness > value  # true of NaN too

    def _logged_ga(self, objective, seed, last, give_up_at=None, saved=None):
        log = []

        def on_generation(ga):
            log.append(snapshot(ga))
            return "stop" if ga.generations_completed == give_up_at else None

        seed_all(seed)
        callbacks = {
            "on_start": lambda ga: log.append(("start", len(objective.values))),
            "on_fitness": lambda ga, fitness: log.append(("fitness", fitness.tolist())),
            "on_generation": on_generation,
            "on_stop": lambda ga, fitness: log.append(("stop", fitness.tolist())),
        }
        return small_ga(
            objective, seed, last, initial_population=saved, **callbacks, **self.options
        ), log


DRIVERS = [
    PygadDriver("elitist"),
    PygadDriver("generational", keep_elitism=0, keep_parents=0, save_solutions=True),
    PygadDriver("adaptive", mutation_type="adaptive", mutation_num_genes=[2, 1]),
]
