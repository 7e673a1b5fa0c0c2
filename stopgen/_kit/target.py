"""What counts as success, and how fitness values compare as a framework gives them."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from operator import eq, ge, le, mul
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from stopgen import _checks
from stopgen._campaign.campaign import Campaign, coordinator_of
from stopgen._curves.curve import DIRECTIONS, Direction

Predicate = Callable[[Any], object]
Score = Callable[[Any], float]
Keep = Callable[[Any], object]
Test = Callable[[Any], Mapping[str, object]]

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Target:
    """What counts as success: a value for each objective, or a predicate.

    Only the framework knows which objectives are maximised, so the methods are told. The user's
    other functions of an individual travel with it.

    >>> target = Target(0, tolerance=0.01)
    >>> target.bounds([False])
    (0.01,)
    >>> target.describe([False])
    'at most 0 (tolerance 0.01)'
    """

    score: Score | None = None
    keep: Keep | None = None
    test: Test | None = None

    def __init__(
        self,
        target: ArrayLike | Predicate | None = None,
        tolerance: ArrayLike = 0,
        solved: Predicate | None = None,
    ) -> None:
        if (target is None) == (solved is None):
            raise TypeError("say what success is with either target=value or solved=predicate")
        if solved is not None and not callable(solved):
            raise TypeError(f"solved must be a function, got {solved!r}: a value goes in target=")
        self.predicate = target if callable(target) else solved
        self._values = _numbers("target", target) if self.predicate is None else ()
        self._tolerances = _checked_tolerances(tolerance, len(self._values))
        if self.predicate is None and not any(map(math.isfinite, self._values)):
            raise ValueError(f"target must be finite, got {target!r}")

    def bounds(self, maximised: Sequence[bool]) -> tuple[float, ...]:
        """The worst value of each objective that is still a success."""
        return tuple(
            value - tolerance if up else value + tolerance
            for value, tolerance, up in self._objectives(maximised)
        )

    def accepts(self, subject: object) -> bool:
        """Ask the predicate."""
        verdict = self.predicate is not None and self.predicate(subject)
        return _checks.flag("the predicate's result", verdict)

    def describe(self, maximised: Sequence[bool]) -> str:
        """The text for `Campaign.declare_target`. Stores keep it, so it must never change."""
        if self.predicate is not None:
            return "a predicate"
        return ", ".join(
            f"at {'least' if up else 'most'} {_exact(value)}"
            + (f" (tolerance {_exact(tolerance)})" if tolerance else "")
            for value, tolerance, up in self._objectives(maximised)
        )

    def __deepcopy__(self, memo: object) -> "Target":
        return self  # a predicate may be a method of something large

    def _objectives(self, maximised: Sequence[bool]) -> list[tuple[float, float, bool]]:
        if len(self._values) != len(maximised):
            raise ValueError(
                f"target has {len(self._values)} value(s) for {len(maximised)} objective(s): give "
                "one for each objective, or solved=predicate"
            )
        return list(zip(self._values, self._tolerances, maximised, strict=True))


class NoTarget(Target):
    """Stands in where nothing is a success. A `score` may rank the generations' best."""

    def __init__(self, score: Score | None) -> None:
        self.predicate, self.score = None, score

    def bounds(self, maximised: Sequence[bool]) -> tuple[float, ...]:
        return (math.nan,) * len(maximised)  # no value is within these

    def describe(self, maximised: Sequence[bool]) -> str:
        return "without a target" if self.score is None else "a score without a target"


def checked_target(
    campaign: Campaign,
    *,
    target: ArrayLike | Predicate | None = None,
    tolerance: ArrayLike = 0,
    solved: Predicate | None = None,
    score: Score | None = None,
    keep: Keep | None = None,
    test: Test | None = None,
    **unknown: object,
) -> Target:
    """Take the options that all adapters share. `Adapter` describes them."""
    if unknown:
        raise TypeError(f"the adapter got an unexpected keyword argument {min(unknown)!r}")
    if isinstance(target, Target):  # an adapter hands its trackers what it has checked already
        return target
    for name, function in {"score": score, "keep": keep, "test": test}.items():
        if function is not None and not callable(function):
            raise TypeError(f"{name} must be a function of an individual, got {function!r}")
    result = _target_or_none(campaign, target, tolerance, solved, score)
    result.keep, result.test = keep, test
    if keep or test:
        import_module("numpy.random")  # now, or saving its state would fall in a run's seconds
    return result


def with_options(function: _Function) -> _Function:
    """Return the function, whose signature now spells out the `**options` that it passes on.

    >>> @with_options
    ... def attach(loop, campaign, **options): ...
    >>> list(inspect.signature(attach).parameters)[:4]
    ['loop', 'campaign', 'target', 'tolerance']
    """
    signature = inspect.signature(function)
    _, *shared, _ = inspect.signature(checked_target).parameters.values()
    own = (each for each in signature.parameters.values() if each.kind is not each.VAR_KEYWORD)
    parameters = sorted([*shared, *own], key=lambda each: each.kind)
    function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return function


def _target_or_none(
    campaign: Campaign, target: Any, tolerance: Any, solved: Any, score: Score | None
) -> Target:
    if target is not None or solved is not None:
        if score is not None:
            raise TypeError('score is for runs without a target, under Campaign(goal="best")')
        return Target(target, tolerance, solved)
    if coordinator_of(campaign).settings.goal.needs_target:
        raise TypeError(
            "say what success is with either target=value or solved=predicate. If you have no "
            'target, use Campaign(goal="best"), or goal="restart" with its default method'
        )
    if any(_numbers("tolerance", tolerance)):
        raise ValueError("without a target, tolerance goes to the campaign: Campaign(tolerance=)")
    if score is not None and campaign.direction is None:
        raise ValueError('say which score is better, with Campaign(direction="min") or "max"')
    return NoTarget(score)


def _numbers(name: str, given: object) -> tuple[float, ...]:
    if isinstance(given, np.ndarray):
        given = given.tolist()
    items = given if isinstance(given, list | tuple) else [given]
    result = tuple(_checks.number(name, item) for item in items)
    if not result or any(map(math.isnan, result)):
        raise ValueError(f"{name} must be a number, or one for each objective, got {given!r}")
    return result


def _checked_tolerances(tolerance: object, objectives: int) -> tuple[float, ...]:
    result = _numbers("tolerance", tolerance)
    if not all(0 <= value < math.inf for value in result):
        raise ValueError(f"tolerance must be finite and 0 or more, got {tolerance!r}")
    if objectives == 0 and any(result):
        raise ValueError("tolerance has no effect on a predicate: leave it out")
    if len(result) not in (1, objectives):
        raise ValueError(f"tolerance must be one number, or one for each target, got {tolerance!r}")
    return result * objectives if len(result) == 1 else result


def _exact(value: float) -> str:
    return repr(value + 0.0).removesuffix(".0")  # adding zero turns -0.0 into 0.0


_ROWS = (list, tuple)


class Objectives:
    """Which way each objective points, and how far it must get. The first one ranks.

    >>> objectives = Objectives(Target(1), "min")
    >>> objectives.best_index([float("nan"), 4.0, 2.0]), objectives.is_within_bounds(2.0)
    (2, False)
    """

    def __init__(
        self,
        target: Target,
        direction: Direction | Sequence[Direction] | None,
        weights: Sequence[float] | None = None,
    ) -> None:
        maximised = _maximised(direction, weights)
        self.direction: Direction = "max" if maximised[0] else "min"
        self.description = target.describe(maximised)
        self.count = len(maximised)
        self._bounds = () if target.predicate is not None else target.bounds(maximised)
        self._weight = 1.0 if weights is None else float(weights[0])
        if weights is not None:
            # Dividing the weight out of each value instead could round an exact hit away.
            self._bounds, maximised = (*map(mul, self._bounds, weights),), [True] * self.count
        self._rises = maximised[0]
        self._reaches = [ge if up else le for up in maximised]

    def listed(self, values: Any) -> list[Any]:
        """A number for each individual, or a row if there are several objectives."""
        if type(values) is not list:
            values = values.tolist() if isinstance(values, np.ndarray) else values
            if not hasattr(values, "__iter__"):
                raise TypeError(f"values must list a fitness for each individual, got {values!r}")
            values = list(values)
        if values and (self.count > 1 or isinstance(values[0], _ROWS)):
            if any(not hasattr(row, "__len__") or len(row) != self.count for row in values):
                raise ValueError(f"each fitness must hold {self.count} value(s), as direction does")
            return values if self.count > 1 else [row[0] for row in values]
        return values  # type: ignore[no-any-return]

    def best_index(self, values: list[Any]) -> int | None:
        if self.count == 1 and values:
            # One pass will do: a NaN beats nothing, so it leads only if it came first.
            best = max(values) if self._rises else min(values)
            if best == best:
                return values.index(best)
        return next(iter(self.ranking(values)), None)

    def ranking(self, values: list[Any]) -> list[int]:
        """Indices from best to worst. NaN, which differs from itself, is left out."""
        rows = values if self.count > 1 else [(value,) for value in values]
        usable = [index for index, row in enumerate(rows) if all(map(eq, row, row))]
        return sorted(usable, key=lambda index: rows[index][0], reverse=self._rises)

    def median(self, values: list[Any]) -> float:
        """Of the first objective, unweighted. NaN is left out, and is the median of nothing."""
        if self.count == 1:
            ranked = [value for value in values if value == value]
            ranked.sort()
        else:
            ranked = [values[index] for index in self.ranking(values)]
        if not ranked:
            return math.nan
        middle = len(ranked) // 2
        try:
            low, high = self.unweighted(ranked[~middle]), self.unweighted(ranked[middle])
        except OverflowError:  # an exact fitness can be too large for a float
            return math.nan
        return low if low == high else low / 2 + high / 2  # their sum could overflow

    def is_within_bounds(self, value: Any) -> bool:
        """NaN fails either comparison, so it never is."""
        if self.count == 1 and not isinstance(value, _ROWS):
            return bool(self._reaches[0](value, self._bounds[0]))
        parts = zip(self._reaches, value, self._bounds, strict=True)
        return all(reaches(part, bound) for reaches, part, bound in parts)

    def unweighted(self, value: Any) -> float:
        """The first objective, as the user knows it."""
        first = value if self.count == 1 else value[0]
        if not isinstance(first, float):
            first = np.asarray(first).item()
            if not hasattr(first, "__float__"):
                raise TypeError(f"a fitness must be a number, got {first!r}")
        return float(first) / self._weight


def is_better(fitness: float, other: float | None, direction: Direction | None) -> bool:
    """Whether it beats the other, or there is no other. NaN never does."""
    if other is None:
        return fitness == fitness
    return fitness > other if direction == "max" else fitness < other


def _maximised(direction: object, weights: Sequence[float] | None) -> list[bool]:
    if weights is None:
        each = direction if isinstance(direction, _ROWS) and direction else [direction]
        return [_checks.choice("direction", one, DIRECTIONS) == "max" for one in each]
    if direction is not None:
        raise TypeError("the weights' signs give the direction: leave direction out")
    if not len(weights) or not all(weights):
        raise ValueError(f"a fitness weight of 0 has no direction: change {tuple(weights)}")
    return [weight > 0 for weight in weights]
