"""The interface of a user's own stopping rule, and the most common such rule."""

from dataclasses import dataclass
from typing import Protocol

from stopgen import _checks
from stopgen._curves.curve import SIGN, Curve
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
