"""Reads a pymoo generation: its best solution, and whether it meets the target."""

import math
from collections.abc import Iterable, Iterator
from copy import copy, deepcopy
from typing import Any, Literal

import numpy as np
from pymoo.core.population import Population
from pymoo.util.normalization import ZeroToOneNormalization

from stopgen import Adapter, Campaign, Tracker
from stopgen_pymoo._evaluations import members


class PymooAdapter(Adapter):
    """What `attach`, the callback and the termination share: a target, perhaps for an indicator."""

    def __init__(self, campaign: Campaign, indicator: Any, **options: Any) -> None:
        Adapter.__init__(self, campaign, **options)
        self.judge = Judge(indicator)
        if indicator is not None:
            if options.get("solved") is not None or callable(options.get("target")):
                raise ValueError("an indicator needs a target value, not a predicate")
            self.describe_target("min")  # refuses several values


class Judge:
    """Applies a target to the objectives, or to an indicator of the front."""

    def __init__(self, indicator: Any) -> None:
        self._indicator = indicator
        self._maximised = indicator is not None and _is_maximised(indicator)

    def directions(self, problem: Any) -> list[Literal["min", "max"]]:
        if self._indicator is None:
            return ["min"] * int(problem.n_obj)
        return ["max" if self._maximised else "min"]

    def describe(self, adapter: Adapter, problem: Any, needs_fitness: bool) -> str:
        """The target in words. Raises if it, or the campaign, does not fit the problem."""
        try:
            words = adapter.describe_target(self.directions(problem))
        except ValueError as error:
            raise ValueError(f"{error}, or one value with indicator=HV(...) or IGD(...)") from None
        if needs_fitness and self._indicator is None and problem.n_obj > 1:
            raise ValueError(
                f"this campaign stops runs by their fitness, and {problem.n_obj} objectives give "
                "no one best value: give indicator=HV(...) or IGD(...)"
            )
        return words if self._indicator is None else f"{_name(self._indicator, problem)} {words}"

    def assess(
        self, algorithm: Any, evaluated: list[Any], tracker: Tracker
    ) -> tuple[Any, Any, bool]:
        """This generation's best value (NaN for none), whose it is, and whether that succeeds."""
        if self._indicator is not None:
            front = [one for one in _front(algorithm) if np.isfinite(one.F).all()]
            if not front:  # pymoo would give an IGD of 0
                return math.nan, None, False
            value = float(self._indicator(np.array([one.F for one in front], dtype=float)))
            return value, front, tracker.meets_target(value)
        if algorithm.problem.n_obj == 1:
            value, leader = _leader(algorithm, evaluated)
            return value, leader, value == value and tracker.meets_target(value, algorithm)
        unranked = [math.nan] * algorithm.problem.n_obj  # no one objective stands for a front
        if tracker.has_predicate:
            front = _front(algorithm)
            solved = bool(front) and tracker.meets_target(unranked, algorithm)
            return unranked, front, solved
        candidates = members(algorithm.opt) + evaluated + members(algorithm.pop)
        hits = (one for one in candidates if len(one.F) and tracker.meets_target(one.F))
        winner = next(_feasible(hits, algorithm), None)
        return unranked, _front(algorithm) if winner is None else winner, winner is not None

    def population(self, algorithm: Any) -> Iterator[float]:
        """The feasible survivors' values, where each has one to set beside the best."""
        if self._indicator is None and algorithm.problem.n_obj == 1:
            survivors = members(algorithm.pop)
            if algorithm.problem.has_constraints():  # asking an unevaluated one would fix its CV
                survivors = [one for one in survivors if len(one.F) and one.feas]
            yield from _values(survivors)

    def __deepcopy__(self, memo: object) -> "Judge":
        return self  # so that the copies of one adapter can be told from another adapter


def plain(solution: Any) -> object:
    """The variables of a solution, or of each in a front."""
    return [one.X for one in solution] if isinstance(solution, list) else solution.X


def copied(winner: Any) -> Any:
    """A solution, or a front, which can improve too often for deep copies."""
    if not isinstance(winner, list):
        return deepcopy(winner)
    twins = list(map(copy, winner))
    for twin in twins:
        vars(twin).update({name: copy(value) for name, value in vars(twin).items()})
    return Population.create(*twins)


def _leader(algorithm: Any, evaluated: list[Any]) -> tuple[float, Any]:
    optimum = members(algorithm.opt)
    values = _values(candidates := optimum + evaluated)  # survival may drop a success
    if any(map(math.isnan, values[: len(optimum)])):  # it has taken the best survivor's place
        values = _values(candidates := candidates + members(algorithm.pop))
    best = min(values, default=math.nan)  # a NaN leads only if it came first
    if best == best and not algorithm.problem.has_constraints():
        return float(best), candidates[values.index(best)]
    ranked = (candidates[index] for index in np.argsort(np.array(values, float)))  # NaN sorts last
    leader = next(_feasible(ranked, algorithm), None)
    return math.nan if leader is None else float(leader.F[0]), leader


def _values(individuals: list[Any]) -> list[float]:
    """The one objective of each, or NaN if it has not been evaluated."""
    try:
        return [one.F.item() for one in individuals]  # much the quickest way
    except (AttributeError, ValueError):  # a list that was set by hand, or an empty array
        return [float(one.F[0]) if len(one.F) else math.nan for one in individuals]


def _front(algorithm: Any) -> list[Any]:
    feasible = _feasible(members(algorithm.opt), algorithm)
    return [one for one in feasible if not any(map(math.isnan, one.F))]


def _feasible(individuals: Iterable[Any], algorithm: Any) -> Iterator[Any]:
    if algorithm.problem.has_constraints():
        return (one for one in individuals if one.feas)
    return iter(individuals)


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
