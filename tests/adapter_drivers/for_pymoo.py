"""Drivers for pymoo: `attach`, the callback and the termination, in `minimize` and ask/tell."""

import pickle
from functools import partial
from unittest import mock

import numpy as np
from pymoo import optimize
from pymoo.algorithms.soo.nonconvex.cmaes import CMAES
from pymoo.algorithms.soo.nonconvex.de import DE
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.algorithms.soo.nonconvex.pso import PSO
from pymoo.core.algorithm import LoopwiseAlgorithm
from pymoo.core.individual import Individual
from pymoo.core.initialization import Initialization
from pymoo.core.problem import Problem
from pymoo.operators.sampling.rnd import FloatRandomSampling
from pymoo.optimize import minimize
from pymoo.termination.collection import TerminationCollection
from pymoo.termination.max_gen import MaximumGenerationTermination

import stopgen_pymoo
from adapter_drivers.for_deap import naming, random_state, seed_all
from stopgen.testing import Driver

small_ga = partial(GA, pop_size=8)


class Box(Problem):
    def __init__(self, objective):
        super().__init__(n_var=3, n_obj=1, xl=-5.0, xu=5.0)
        self.objective = objective

    def _evaluate(self, X, out, *args, **kwargs):
        out["F"] = np.array([self.objective(x) for x in X])


class Trickle(LoopwiseAlgorithm):
    """It evaluates one point at a time, some by asking and some itself, and forgets half."""

    def __init__(self, sampling=None):
        super().__init__()
        self.initialization = Initialization(
            FloatRandomSampling() if sampling is None else sampling
        )

    def _initialize_infill(self):
        self.rng = np.random.default_rng(self.seed)
        return self.initialization.do(self.problem, 6, random_state=self.rng)

    def _next(self):
        for place in range(len(self.pop)):
            centre = self.opt[0].X
            yield Individual(X=centre + self.rng.normal(size=3))
            self.evaluator.eval(self.problem, Individual(X=centre + self.rng.normal(size=3)))
            self.pop[place] = yield Individual(X=centre + self.rng.normal(size=3) / 2)


def ask_and_tell(problem, algorithm, termination, **options):
    algorithm.setup(problem, termination=termination, **options)
    while algorithm.has_next():
        infills = algorithm.ask()
        algorithm.evaluator.eval(problem, infills)
        algorithm.tell(infills=infills)
    result = algorithm.result()
    result.algorithm = algorithm
    return result


def run_pickled(task):
    """Lets a worker process run a closure."""
    return pickle.loads(task)()


def stop_now(algorithm):
    algorithm.termination.terminate()
    algorithm.termination.update(algorithm)


def snapshot(algorithm):
    return (
        algorithm.n_gen,
        [array.tobytes() for array in (*algorithm.pop.get("X", "F"), algorithm.opt.get("X"))],
        # Before 0.6.1.6, pymoo draws from NumPy's global state.
        algorithm.random_state.bit_generator.state if hasattr(algorithm, "random_state") else None,
    )


class Log(list):
    """The user's callback: it sees every generation, and may have a stopping rule."""

    def __init__(self, give_up_at=None):
        self.give_up_at = give_up_at

    def __call__(self, algorithm):
        self.append(snapshot(algorithm))
        if algorithm.n_gen - 1 == self.give_up_at:
            stop_now(algorithm)


class PymooDriver(Driver):
    def __init__(self, form, loop, label, algorithm):
        self.name = f"pymoo-{form}-{loop.__name__}-{label}"
        self.form, self.loop, self.algorithm = form, loop, algorithm

    def stock(self, objective, seed, last):
        log = Log()
        return self._run(self.loop, objective, seed, ("n_gen", last + 1), log, log)

    def adapted(self, campaign, objective, seed, last, *, give_up_at=None, saved=None, **target):
        named = naming(target)
        log, budget = Log(give_up_at), MaximumGenerationTermination(last + 1)
        if self.form == "attach":
            attached = stopgen_pymoo.attach(self.loop, campaign, **target)
            loop = partial(attached, **named)
            return self._run(loop, objective, seed, budget, log, log, saved), attached
        if self.form == "callback":
            with stopgen_pymoo.StopgenCallback(campaign, **named, callback=log, **target) as hook:
                return self._run(self.loop, objective, seed, budget, hook, log, saved), hook
        with stopgen_pymoo.StopgenTermination(campaign, **named, **target) as hook:
            is_enough = last == campaign.horizon if campaign.unit == "generations" else last > 1000
            both = hook if is_enough else TerminationCollection(hook, budget)
            return self._run(self.loop, objective, seed, both, log, log, saved), hook

    def save(self, objective, seed, last):
        seed_all(seed)
        return self.loop(Box(objective), self.algorithm(), ("n_gen", last + 1), seed=seed).pop, last

    def point_of(self, solution):
        return solution

    def value_of(self, winner):
        return winner.F[0]

    def reaches(self, value):
        if self.algorithm is Trickle:  # a predicate gets the algorithm, and this one forgets
            return lambda algorithm: not min(algorithm.problem.objective.values) > value
        return lambda algorithm: not algorithm.opt[0].F[0] > value  # true of NaN too

    def _run(self, loop, objective, seed, termination, callback, log, saved=None):
        seed_all(seed)
        algorithm = self.algorithm() if saved is None else self.algorithm(sampling=saved)
        result = loop(Box(objective), algorithm, termination, seed=seed, callback=callback)
        return snapshot(result.algorithm), list(log), result.X.tobytes(), random_state()


class AttachDriver(PymooDriver):
    def __init__(self, label, algorithm):
        super().__init__("attach", minimize, label, algorithm)

    def in_place(self, campaign, objective, seed, last, **target):
        with mock.patch.object(optimize, "minimize", minimize):
            for _ in range(2):
                optimize.minimize = stopgen_pymoo.attach(optimize.minimize, campaign, **target)
            log, attached = Log(), optimize.minimize
            return self._run(attached, objective, seed, ("n_gen", last + 1), log, log), attached


DRIVERS = [
    AttachDriver("GA", small_ga),
    AttachDriver("DE", partial(DE, pop_size=8)),
    AttachDriver("PSO", partial(PSO, pop_size=8)),
    AttachDriver("CMAES", lambda sampling=None: CMAES(x0=sampling)),
    AttachDriver("Trickle", Trickle),
    PymooDriver("termination", ask_and_tell, "Trickle", Trickle),
    *(
        PymooDriver(form, loop, "GA", small_ga)
        for form in ("callback", "termination")
        for loop in (minimize, ask_and_tell)
    ),
]
