"""Reads a pymoo generation: its best value, and whether it meets the target."""

import math
from collections.abc import Iterable
from copy import deepcopy
from typing import Any

import numpy as np
from pymoo.core.individual import Individual
from pymoo.core.population import Population
from pymoo.util.normalization import ZeroToOneNormalization

from stopgen._adapting import Target


class Judge:
    """A target on the objectives, or on an indicator of the front."""

    def __init__(self, target: Target, indicator: Any) -> None:
        self._target, self._indicator = target, indicator
        self._maximised = indicator is not None and _is_maximised(indicator)
        if indicator is not None:
            if target.predicate is not None:
                raise ValueError("an indicator needs a target value, not a predicate")
            target.bounds([self._maximised])  # refuses several values

    def describe(self, problem: Any) -> str:
        """The target in words. Raises if it does not fit the problem."""
        if self._indicator is not None:
            return f"{_name(self._indicator, problem)} {self._target.describe([self._maximised])}"
        try:
            return self._target.describe([False] * problem.n_obj)
        except ValueError as error:
            raise ValueError(f"{error}, or one value with indicator=HV(...) or IGD(...)") from None

    def assess(self, algorithm: Any) -> tuple[float | None, Any]:
        """This generation's best value and a copy of its winner. Either may be None."""
        if self._indicator is not None:
            return self._by_indicator(algorithm)
        if algorithm.problem.n_obj == 1:
            return self._by_value(algorithm)
        if self._target.predicate is not None:
            front = _front(algorithm)
            return None, _copied(front) if front and self._target.accepts(algorithm) else None
        minimised = [False] * algorithm.problem.n_obj
        hits = (one for one in _candidates(algorithm) if self._target.is_met(one.F, minimised))
        return None, deepcopy(next(_feasible(hits, algorithm), None))

    def better(self, value: float | None, other: float | None) -> float | None:
        if value is None or other is None:
            return other if value is None else value
        return max(value, other) if self._maximised else min(value, other)

    def _by_value(self, algorithm: Any) -> tuple[float | None, Any]:
        candidates = _candidates(algorithm)
        values = np.array([one.F[0] for one in candidates], dtype=float)
        ranked = (candidates[index] for index in values.argsort())  # NaN sorts last
        leader = next(_feasible(ranked, algorithm), None)
        if leader is None or math.isnan(value := float(leader.F[0])):
            return None, None
        if self._target.predicate is None:
            solved = self._target.is_met([value], [False])
        else:
            solved = self._target.accepts(algorithm)
        return value, deepcopy(leader) if solved else None

    def _by_indicator(self, algorithm: Any) -> tuple[float | None, Any]:
        front = [one for one in _front(algorithm) if np.isfinite(one.F).all()]
        if not front:  # pymoo would give an IGD of 0
            return None, None
        value = float(self._indicator(np.array([one.F for one in front], dtype=float)))
        return value, _copied(front) if self._target.is_met([value], [self._maximised]) else None


def _candidates(algorithm: Any) -> list[Any]:
    """Survival may drop a success, and a NaN can take its place in `opt`."""
    optimum = _members(algorithm.opt)
    is_sound = algorithm.problem.n_obj == 1 and not any(map(_has_nan, optimum))
    return optimum + _members(algorithm.off) + ([] if is_sound else _members(algorithm.pop))


def _front(algorithm: Any) -> list[Any]:
    return [one for one in _feasible(_members(algorithm.opt), algorithm) if not _has_nan(one)]


def _feasible(individuals: Iterable[Any], algorithm: Any) -> "filter[Any]":
    is_free = not algorithm.problem.has_constraints()
    return filter(lambda one: is_free or one.feas, individuals)


def _members(population: Any) -> list[Any]:
    if population is None:
        return []
    return [population] if isinstance(population, Individual) else population.tolist()


def _has_nan(individual: Any) -> bool:
    return any(map(math.isnan, individual.F))


def _copied(individuals: list[Any]) -> Any:
    return Population.create(*deepcopy(individuals))


def _is_maximised(indicator: Any) -> bool:
    # Imported late: they load a compiled library that single-objective users do not need.
    from pymoo.indicators.distance_indicator import DistanceIndicator
    from pymoo.indicators.hv import Hypervolume

    if not isinstance(indicator, Hypervolume | DistanceIndicator):
        raise TypeError(
            f"indicator must be an HV, IGD, IGDPlus, GD or GDPlus object, got {indicator!r}: for "
            "any other measure, use solved=predicate"
        )
    return isinstance(indicator, Hypervolume)


def _name(indicator: Any, problem: Any) -> str:
    is_volume = _is_maximised(indicator)
    reference = np.asarray(indicator.ref_point if is_volume else indicator.pf, dtype=float)
    if reference.shape[-1] != problem.n_obj:
        raise ValueError(
            f"the indicator's reference has {reference.shape[-1]} objective(s) and the problem has "
            f"{problem.n_obj}: make them match"
        )
    name = f"hypervolume from {_point(reference)}" if is_volume else type(indicator).__name__
    if isinstance(scale := indicator.normalization, ZeroToOneNormalization):
        name += f", scaled from {_point(scale.xl)} to {_point(scale.xu)},"
    return name


def _point(values: Any) -> str:
    return f"({', '.join(f'{value:g}' for value in np.ravel(values))})"
