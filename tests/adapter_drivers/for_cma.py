"""Drivers for pycma's `fmin2`, with one point at a time and with a generation at a time."""

from unittest import mock

import cma

import stopgen_cma
from adapter_drivers.for_deap import naming, random_state, seed_all
from adapter_drivers.for_examples import PointDriver

# For a strategy that has its own. pycma 3 fails on None, and later ones warn of any dict.
NO_OPTIONS = {} if cma.__version__.startswith("3.") else None


class CmaDriver(PointDriver):
    def __init__(self, label, in_parallel):
        self.name, self.in_parallel = f"cma-{label}", in_parallel

    def stock(self, objective, seed, last):
        return self._state(self.save(objective, seed, last)[0])

    def save(self, objective, seed, last):
        return self._run(cma.fmin2, objective, seed, last), None

    def adapted(self, campaign, objective, seed, last, *, give_up_at=None, saved=None, **target):
        named = naming(target)
        attached = stopgen_cma.attach(cma.fmin2, campaign, **target)
        strategy = self._run(attached, objective, seed, last, give_up_at, saved, **named)
        return self._state(strategy), attached

    def in_place(self, campaign, objective, seed, last, **target):
        with mock.patch.object(cma, "fmin2", cma.fmin2):
            for _ in range(2):
                cma.fmin2 = stopgen_cma.attach(cma.fmin2, campaign, **target)
            return self._state(self._run(cma.fmin2, objective, seed, last)), cma.fmin2

    def _run(self, fmin, objective, seed, last, give_up_at=None, saved=None, **more):
        seed_all(seed)
        function = self._remembering(objective)
        options = {"seed": seed, "maxiter": last + 1, "verbose": -9, "eval_final_mean": False}
        options["is_feasible"] = lambda x, value: True  # or it would draw again for each NaN
        options["termination_callback"] = lambda one: one.countiter - 1 == give_up_at
        if self.in_parallel:
            more["parallel_objective"] = lambda points: list(map(function, points))
        if saved is None:
            return fmin(function, [3.0] * 3, 1.0, options, **more)[1]
        saved.opts["maxiter"] = last + 1
        saved.stop().clear()
        return fmin(function, saved, saved.sigma, NO_OPTIONS, **more)[1]

    def _state(self, strategy):
        return strategy.countevals, strategy.mean.tolist(), strategy.sigma, random_state()


DRIVERS = [CmaDriver("serial", in_parallel=False), CmaDriver("parallel", in_parallel=True)]
