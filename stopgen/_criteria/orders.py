"""What a goal hands a run."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from stopgen._curves.curve import Direction
from stopgen._units import Unit

# Is told each generation with its best so far and its median, and says why to stop there, or None.
Lookout = Callable[[int, float, float], str | None]


class Rule(Protocol):
    """Decides from a run's fitness whether it should stop short of its ceiling."""

    def lookout(self, direction: Direction, unit: Unit) -> Lookout:
        """A new follower for one run, whose positions are in this unit."""

    def to_json(self) -> Any:
        """What the goal's `restored_rule` needs, so that a resumed run keeps this rule."""


@dataclass(frozen=True)
class Orders:
    """A run's ceiling, the reason for it, and the rule that is asked each generation below it.

    Attributes:
        audit: Whether the run goes on where others stop, to show what they would have found.
        audit_rate: The chance of that, where a coin decided it.
        price: The share of successes that the rule is charged for, against ε.
        stop_risk: The estimated chance that the rule says stop to a run that would succeed.
        stop_rule: The name of the rule, if it is the user's own.
    """

    ceiling: int
    reason: str
    rule: Rule | None = None
    audit: bool = False
    audit_rate: float | None = None
    price: float = 0.0
    stop_risk: float | None = None
    stop_rule: str | None = None
