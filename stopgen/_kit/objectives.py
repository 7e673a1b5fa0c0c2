"""Compares fitness values as a framework gives them."""

import math
from collections.abc import Iterable, Sequence
from operator import eq, ge, le, mul
from typing import Any

import numpy as np

from stopgen import _checks
from stopgen._curves.curve import DIRECTIONS, Direction
from stopgen._kit.target import Target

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
            if not isinstance(values, Iterable):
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
        else:
            ranked = [row[0] for row in values if all(map(eq, row, row))]
        if not ranked:
            return math.nan
        ranked.sort()
        low, high = ranked[(len(ranked) - 1) // 2], ranked[len(ranked) // 2]
        try:
            if low == high:
                return self._raw(low)
            return self._raw(low) / 2 + self._raw(high) / 2  # their sum could overflow
        except OverflowError:  # an exact fitness can be too large for a float
            return math.nan

    def is_within_bounds(self, value: Any) -> bool:
        """NaN fails either comparison, so it never is."""
        if self.count == 1 and not isinstance(value, _ROWS):
            return bool(self._reaches[0](value, self._bounds[0]))
        parts = zip(self._reaches, value, self._bounds, strict=True)
        return all(reaches(part, bound) for reaches, part, bound in parts)

    def unweighted(self, value: Any) -> float:
        """The first objective, as the user knows it."""
        return self._raw(value if self.count == 1 else value[0])

    def _raw(self, first: Any) -> float:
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
