"""What counts as success."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stopgen import _checks
from stopgen._kit import core
from stopgen._kit.core import Campaign

Predicate = Callable[[Any], object]
Score = Callable[[Any], float]


class Target:
    """What counts as success: a value for each objective, or a predicate.

    Only the framework knows which objectives are maximised, so the methods are told. Users'
    checkpoints hold targets, so the attributes keep their names.

    >>> target = Target(0, tolerance=0.01)
    >>> target.bounds([False])
    (0.01,)
    >>> target.describe([False])
    'at most 0 (tolerance 0.01)'
    """

    score: Score | None = None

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
        return self.predicate is not None and _checks.flag(
            "the predicate's result", self.predicate(subject)
        )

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
    target: Target | ArrayLike | Predicate | None,
    tolerance: ArrayLike,
    solved: Predicate | None,
    score: Score | None,
) -> Target:
    """An adapter hands its trackers the target that it has checked already."""
    if isinstance(target, Target):
        return target
    if target is not None or solved is not None:
        if score is not None:
            raise TypeError('score is for runs without a target, under Campaign(goal="best")')
        return Target(target, tolerance, solved)
    if core.needs_target(campaign):
        raise TypeError(
            "say what success is with either target=value or solved=predicate. If you have no "
            'target, use Campaign(goal="best")'
        )
    if any(_numbers("tolerance", tolerance)):
        raise ValueError("without a target, tolerance goes to the campaign: Campaign(tolerance=)")
    if score is not None and not callable(score):
        raise TypeError(f"score must be a function of an individual, got {score!r}")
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
