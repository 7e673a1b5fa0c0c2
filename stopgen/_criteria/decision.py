"""What a criterion decides."""

from dataclasses import dataclass, field
from typing import Any

from stopgen._units import Position, Unit


@dataclass(frozen=True)
class Decision:
    """Where runs should stop, and why.

    Attributes:
        cap: The last generation to allow. It is the horizon when there is no cap.
        epsilon: The estimated ε there, or None if it is unknown.
        reason: The same in plain words.
        successes_needed: About how many in all, if more successes would bring a cap.
        awaited: The id of the run in flight that holds up learning, if one does.
        cause: Why there is no cap, as a clause. It is empty if runs are capped or stopped.
        states_epsilon: Whether the cap was chosen by its ε, which `reason` then states.
    """

    cap: Position
    epsilon: float | None
    reason: str
    successes_needed: int | None = None
    awaited: str | None = field(default=None, repr=False, compare=False)
    cause: str = field(default="", repr=False, compare=False)
    states_epsilon: bool = field(default=False, repr=False, compare=False)

    # SEAM: this belongs with the other upgrades of old pickles, in stopgen/_pickles.py.
    def __setstate__(self, state: dict[str, Any]) -> None:
        """Unpickle. Up to release 0.2.0, only `reason` told what the last two fields do."""
        verdict, _, cause = state["reason"].partition(": ")
        cause = cause if verdict.startswith(("no cap", "no stops", "nothing")) else ""
        vars(self).update({"cause": cause, "states_epsilon": verdict.startswith("ε")} | state)


def no_cap(
    horizon: int, epsilon: float | None, verdict: str, cause: str, needed: int | None = None
) -> Decision:
    """The decision to let runs reach the horizon. `verdict`, such as "no cap yet", may be empty."""
    reason = f"{verdict}: {cause}" if verdict else cause
    return Decision(horizon, epsilon, reason, needed, cause=cause)


def frozen_at(cap: int, epsilon: float | None = None, unit: Unit = Unit.GENERATIONS) -> Decision:
    """The decision of a campaign whose cap the user has fixed."""
    return Decision(cap, epsilon, f"frozen at {unit.at(cap)}")
