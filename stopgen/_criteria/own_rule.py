"""The user's own stopping rule: its interface, the most common one, and how it is applied."""

from dataclasses import dataclass, is_dataclass
from typing import Any, Protocol

import numpy as np

from stopgen import _checks
from stopgen._criteria.policy import StopCheck
from stopgen._curves.curve import SIGN, Curve, Direction
from stopgen._units import Unit


class StopRule(Protocol):
    """What `Campaign(rule=...)` takes: any object with this one method."""

    def should_stop(self, curve: Curve) -> bool | str | None:
        """Say whether a run should stop, given every generation that it has reported so far.

        Return True, or the reason as text, to stop it. One object serves all runs, so go by the
        curve alone.
        """


@dataclass(frozen=True)
class Stagnation:
    """Stops a run whose best fitness has not improved for a while.

    Args:
        patience: How long to wait, in the campaign's unit: generations, unless it has another.
        tolerance: An improvement of this much or less, over all that time, counts as none.

    >>> Stagnation(30).should_stop(Curve([0, 11, 41], [50, 59, 59], direction="max"))
    'no improvement for 30 generations at 59'
    >>> Stagnation(30).should_stop(Curve([0, 12, 41], [50, 59, 59], direction="max"))
    False
    """

    patience: float
    tolerance: float = 0.0

    def __post_init__(self) -> None:
        tolerance = _checks.tolerance(self.tolerance)
        patience = _checks.positive("patience", self.patience)
        if patience.is_integer():  # only seconds have fractions
            patience = _checks.generation("patience", patience)
        vars(self).update(patience=patience, tolerance=tolerance)

    def should_stop(self, curve: Curve) -> bool | str:
        """Return the reason if the run has stagnated, or False. It waits for a first fitness."""
        since = round(curve.generations[-1].item() - self.patience, 6)
        now, then = float(curve.best[-1]), curve.best_at(since)
        if now != then and not SIGN[curve.direction or "min"] * (then - now) <= self.tolerance:
            return False
        size = f" of more than {self.tolerance:g}" if self.tolerance else ""
        return f"no improvement{size} for {Unit(curve.unit).span(self.patience)} at {now:.6g}"


@dataclass(frozen=True)
class OwnRule:
    """A user's rule in the form that runs are handed."""

    rule: StopRule

    def new_check(self, direction: Direction, unit: Unit) -> StopCheck:
        return _WholeCurve(self.rule, direction, unit).reason_to_stop

    def to_json(self) -> str:
        return name_of(self.rule)


class _WholeCurve:
    """Shows a user's rule every report of one run, at a cost that does not grow with them."""

    def __init__(self, rule: StopRule, direction: Direction, unit: Unit) -> None:
        self._rule, self._direction, self._unit = rule, direction, unit
        self._size = 0
        self._use([unit.shown(np.zeros(64, np.int64)), np.zeros(64), np.zeros(64)])

    def _use(self, columns: list[Any]) -> None:
        self._columns = positions, bests, medians = columns
        self._whole = Curve(positions, bests, medians, self._direction, unit=self._unit)  # a view

    def reason_to_stop(self, position: int, best: float, median: float) -> str | None:
        if (row := self._size) == len(self._columns[0]):
            self._use([np.tile(column, 2) for column in self._columns])
        positions, bests, medians = self._columns
        positions[row], bests[row], medians[row] = self._unit.shown(position), best, median
        self._size += 1
        answer = self._rule.should_stop(self._whole._first(self._size))  # noqa: SLF001
        if isinstance(answer, str):
            return answer[:500] or None
        stops = answer is not None and _checks.flag("the result of should_stop", answer)
        return f"your rule said so, at {best:.6g}" if stops else None


def name_of(rule: StopRule) -> str:
    """The same in every process, so that workers share one account."""
    if isinstance(rule, Stagnation):
        return f"Stagnation({rule.patience}{f', {rule.tolerance:g}' if rule.tolerance else ''})"
    text = repr(rule)
    return text[:200] if is_dataclass(rule) and " at 0x" not in text else type(rule).__name__
