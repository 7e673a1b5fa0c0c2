"""A driver for the example adapter, of SciPy's differential evolution."""

import runpy
from unittest import mock

import numpy as np
from scipy.optimize import differential_evolution

from adapter_drivers.for_deap import naming, random_state, seed_all
from simulation import ROOT
from stopgen.testing import Driver

AttachedDE = runpy.run_path(ROOT / "examples" / "scipy_de_adapter.py")["AttachedDE"]


class PointDriver(Driver):
    """Individuals are bare points, so their values are looked up."""

    def point_of(self, solution):
        return solution

    def value_of(self, winner):
        return self._values[winner.tobytes()]

    def reaches(self, value):
        return lambda point: not self.value_of(point) > value  # true of NaN too

    def _remembering(self, objective):
        values = self._values = {}

        def function(point):
            values[point.tobytes()] = value = objective(point)
            return value

        return function


class ScipyDriver(PointDriver):
    name = "example-scipy"

    def stock(self, objective, seed, last):
        options = {"updating": "deferred", "polish": False}
        return self._run(differential_evolution, objective, seed, last, None, **options)

    def adapted(self, campaign, objective, seed, last, *, give_up_at=None, saved=None, **target):
        named = naming(target)
        attached, function = AttachedDE(campaign, **target), self._remembering(objective)
        named |= {} if saved is None else {"init": saved}
        return self._run(attached, function, seed, last, give_up_at, **named), attached

    def save(self, objective, seed, last):
        _, populations, *_ = self.stock(objective, seed, last)
        return populations[-1], last

    def in_place(self, campaign, objective, seed, last, **target):
        with mock.patch(
            "scipy.optimize.differential_evolution", AttachedDE(campaign, **target)
        ) as de:
            return self._run(de, objective, seed, last, None), de

    def _run(self, evolve, objective, seed, last, give_up_at, **options):
        def callback(intermediate_result):
            log.append(intermediate_result.population.tolist())
            return intermediate_result.nit == give_up_at

        seed_all(seed)
        log, rng = [], np.random.default_rng(seed)
        result = evolve(
            objective,
            [(-5, 5)] * 3,
            maxiter=last,
            popsize=3,
            seed=rng,
            callback=callback,
            **options,
        )
        found = result.x.tolist(), result.fun, result.nit, result.nfev
        return found, log, rng.bit_generator.state, random_state()


DRIVERS = [ScipyDriver()]
