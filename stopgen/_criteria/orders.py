"""What a goal hands a run."""

from dataclasses import dataclass
from typing import Protocol


class Rule(Protocol):
    """Decides, while a run goes on, whether it should stop short of its ceiling."""

    def reason_to_stop(self, generation: int) -> str | None:
        """Why the run should stop after this generation, or None if it should go on."""


@dataclass(frozen=True)
class Orders:
    """A run's ceiling, the reason for it, and the rule that is asked each generation below it.

    An `audit` run goes on where the others stop, to show what they would have found.
    """

    ceiling: int
    reason: str
    rule: Rule | None = None
    audit: bool = False
