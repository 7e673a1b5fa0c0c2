"""Drivers for pymoo: `attach`, the callback and the termination, in `minimize` and ask/tell."""

import pickle
from functools import partial

import numpy as np
from pymoo.algorithms.soo.nonconvex.cmaes import CMAES
from pymoo.algorithms.soo.nonconvex.de import DE
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.algorithms.soo.nonconvex.pso import PSO
from pymoo.core.problem import Problem
from pymoo.optimize import minimize
from pymoo.termination.collection import TerminationCollection
from pymoo.termination.max_gen import MaximumGenerationTermination

import stopgen_pymoo
from adapter_drivers.for_deap import random_state, seed_all
from stopgen.testing import Driver

small_ga = partial(GA, pop_size=8)


class Box(Problem):
    def __init__(self, objective):
        super().__init__(n_var=3, n_obj=1, xl=-5.0, xu=5.0)
        self.objective = objective

    def _evaluate(self, X, out, *args, **kwargs):
        out["F"] = np.array([self.objective(x) for x in X])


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
        algorithm.random_state.bit_generator.state,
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

    def adapted(
        self, campaign, objective, seed, last, *, run_id=None, offset=0, give_up_at=None, **target
    ):
        log, budget = Log(give_up_at), MaximumGenerationTermination(last + 1)
        if self.form == "attach":
            attached = stopgen_pymoo.attach(self.loop, campaign, **target)
            loop = partial(attached, run_id=run_id, offset=offset)
            return self._run(loop, objective, seed, budget, log, log), attached
        if self.form == "callback":
            with stopgen_pymoo.StopgenCallback(
                campaign, run_id=run_id, offset=offset, callback=log, **target
            ) as hook:
                return self._run(self.loop, objective, seed, budget, hook, log), hook
        with stopgen_pymoo.StopgenTermination(
            campaign, run_id=run_id, offset=offset, **target
        ) as hook:
            both = hook if last == campaign.horizon else TerminationCollection(hook, budget)
            return self._run(self.loop, objective, seed, both, log, log), hook

    def value_of(self, winner):
        return winner.F[0]

    def reaches(self, value):
        return lambda algorithm: not algorithm.opt[0].F[0] > value  # true of NaN too

    def _run(self, loop, objective, seed, termination, callback, log):
        seed_all(seed)
        result = loop(Box(objective), self.algorithm(), termination, seed=seed, callback=callback)
        return snapshot(result.algorithm), list(log), result.X.tobytes(), random_state()


DRIVERS = [
    PymooDriver("attach", minimize, "GA", small_ga),
    PymooDriver("attach", minimize, "DE", partial(DE, pop_size=8)),
    PymooDriver("attach", minimize, "PSO", partial(PSO, pop_size=8)),
    PymooDriver("attach", minimize, "CMAES", CMAES),
    *(
        PymooDriver(form, loop, "GA", small_ga)
        for form in ("callback", "termination")
        for loop in (minimize, ask_and_tell)
    ),
]
