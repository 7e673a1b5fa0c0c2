"""What a criterion decides."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Decision:
    """A cap, the estimated ε there (None if unknown), and the reason in plain words.

    The cap is the horizon when there is no cap. If more successes would change that,
    `successes_needed` says about how many in all.
    """

    cap: int
    epsilon: float | None
    reason: str
    successes_needed: int | None = None


def frozen_at(cap: int, epsilon: float | None = None) -> Decision:
    """The decision of a campaign whose cap the user has fixed."""
    return Decision(cap, epsilon, f"frozen at generation {cap}")
