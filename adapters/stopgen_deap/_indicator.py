"""One value for a whole population, to stand for the fitness where there are several objectives."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from stopgen import Campaign


class Indicator(NamedTuple):
    """The user's function of the population, and which of its values is better."""

    measure: Callable[[Any], float]
    direction: Literal["min", "max"]


def checked_indicator(measure: Any, campaign: Campaign, prunes: bool) -> Indicator | None:
    if measure is None:
        return None
    if not callable(measure):
        raise TypeError(f"indicator must be a function of the population, got {measure!r}")
    if prunes:
        raise ValueError("an indicator singles out no tree to prune: leave one of the two out")
    if campaign.direction is None:
        raise ValueError('say which indicator is better, with Campaign(direction="min") or "max"')
    return Indicator(measure, campaign.direction)
