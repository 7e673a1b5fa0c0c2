"""What the user asks of a campaign's stops."""

from dataclasses import dataclass
from typing import Literal, get_args

from stopgen._statistics.types import Error
from stopgen._units import Position, Unit

GoalName = Literal["keep", "restart", "best"]
Method = Literal["guarded", "lognormal", "paper", "curves"]
GOAL_NAMES: tuple[GoalName, ...] = get_args(GoalName)
METHODS: tuple[Method, ...] = get_args(Method)


@dataclass(frozen=True, kw_only=True)
class Terms:
    """The fields of `StoppingCriterion`, which explains and checks them."""

    horizon: Position
    epsilon: float = 0.05
    confidence: float = 0.9
    goal: GoalName = "keep"
    method: Method = "guarded"
    error: Error = "relative"
    min_cap: Position = 0
    top: float = 0.25
    tolerance: float | None = None
    unit: str = "generations"


def unit_of(terms: Terms) -> Unit:
    """What the horizon and the minimum cap are counted in."""
    return Unit(terms.unit)
