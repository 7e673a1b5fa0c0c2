"""What a criterion decides."""

from dataclasses import dataclass

from stopgen._units import Position, Unit


@dataclass(frozen=True)
class Decision:
    """A cap, the estimated ε there (None if unknown), and the reason in plain words.

    The cap is the horizon when there is no cap. If more successes would change that,
    `successes_needed` says about how many in all.
    """

    cap: Position
    epsilon: float | None
    reason: str
    successes_needed: int | None = None


def frozen_at(cap: int, epsilon: float | None = None, unit: Unit = Unit.GENERATIONS) -> Decision:
    """The decision of a campaign whose cap the user has fixed."""
    return Decision(cap, epsilon, f"frozen at {unit.at(cap)}")
