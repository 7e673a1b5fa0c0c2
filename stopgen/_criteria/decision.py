"""What a criterion decides."""

from dataclasses import dataclass

from stopgen._units import Position, Unit


@dataclass(frozen=True)
class Decision:
    """Where runs should stop, and why.

    Attributes:
        cap: The last generation to allow. It is the horizon when there is no cap.
        epsilon: The estimated ε there, or None if it is unknown.
        reason: The same in plain words.
        successes_needed: About how many in all, if more successes would bring a cap.
    """

    cap: Position
    epsilon: float | None
    reason: str
    successes_needed: int | None = None


def frozen_at(cap: int, epsilon: float | None = None, unit: Unit = Unit.GENERATIONS) -> Decision:
    """The decision of a campaign whose cap the user has fixed."""
    return Decision(cap, epsilon, f"frozen at {unit.at(cap)}")
