"""Drivers for gplearn, seeded with a number and through NumPy's global state."""

import numpy as np
from gplearn.fitness import make_fitness
from gplearn.functions import _function_map
from gplearn.genetic import SymbolicRegressor
from sklearn.pipeline import make_pipeline

import stopgen_gplearn
from adapter_drivers.for_deap import naming, random_state, seed_all
from stopgen.testing import Driver
from stopgen.testing._contract import Objective

X = np.array([[0.7, -1.9], [2.3, 0.6], [-1.4, 3.1]])
Y = X[:, 0] ** 2 + X[:, 1]


def snapshot(estimator):
    details = {**estimator.run_details_, "generation_time": None}
    programs = [[str(program) for program in kept or ()] for kept in estimator._programs]
    return repr(details), programs, estimator.n_features_in_


def as_metric(objective):
    def loss(y, predicted, weights):
        return objective(predicted - y) if len(y) == len(Y) else 0  # make_fitness tries it out

    return make_fitness(function=loss, greater_is_better=False, wrap=False)


class GplearnDriver(Driver):
    def __init__(self, label, is_global):
        self.name, self.is_global = f"gplearn-{label}", is_global

    def stock(self, objective, seed, last):
        return self._state(self._regressor(objective, seed, last).fit(X, Y))

    def adapted(self, campaign, objective, seed, last, *, give_up_at=None, saved=None, **target):
        named = naming(target)
        own_rule = -np.inf if give_up_at is None else self._first_reached_at(give_up_at, seed)
        regressor = self._regressor(objective, seed, last, own_rule)
        if saved is not None:
            regressor = saved.set_params(**regressor.get_params(deep=False) | {"warm_start": True})
        attached = stopgen_gplearn.attach(regressor.fit, campaign, **target)
        return self._state(attached(X, Y, **named)), attached

    def save(self, objective, seed, last):
        return self._regressor(objective, seed, last).fit(X, Y), None

    def in_place(self, campaign, objective, seed, last, **target):
        regressor = self._regressor(objective, seed, last)
        for _ in range(2):
            regressor.fit = stopgen_gplearn.attach(regressor.fit, campaign, **target)
        return self._state(make_pipeline(regressor).fit(X, Y)[-1]), regressor.fit

    def point_of(self, solution):
        return eval(solution, {**_function_map, "X0": X[:, 0], "X1": X[:, 1]}) - Y

    def value_of(self, winner):
        return winner.raw_fitness_

    def reaches(self, value):
        return lambda program: not program.raw_fitness_ > value  # true of NaN too

    def _first_reached_at(self, generation, seed):
        """gplearn's only stopping rule is a fitness."""
        regressor = self._regressor(Objective(), seed, generation).fit(X, Y)
        *earlier, best = regressor.run_details_["best_fitness"]
        assert best < min(earlier), "this seed does not improve there"
        return best

    def _regressor(self, objective, seed, last, own_rule=-np.inf):
        seed_all(seed)
        return SymbolicRegressor(
            population_size=10,
            generations=last + 1,
            tournament_size=3,
            init_depth=(2, 3),
            metric=as_metric(objective),
            stopping_criteria=own_rule,
            random_state=None if self.is_global else seed,
        )

    def _state(self, regressor):
        return snapshot(regressor), str(regressor), random_state()


DRIVERS = [GplearnDriver("seeded", is_global=False), GplearnDriver("global", is_global=True)]
