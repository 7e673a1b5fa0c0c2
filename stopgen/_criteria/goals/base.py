"""The interface that every goal implements."""

import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from stopgen._criteria.decision import Decision
from stopgen._criteria.evidence import Account, Evidence
from stopgen._criteria.orders import Orders, Rule
from stopgen._criteria.terms import Terms, unit_of
from stopgen._statistics.estimates import Estimates


@dataclass(frozen=True)
class Policy:
    """What a goal has learned, which stands until the next refit.

    `decision` is the live cap. `orders` gives the next run's, from the account so far and the
    campaign's phase: a number in [0, 1) that shifts which runs are audit runs. However long the
    campaign, it stands for no more than `lifetime` runs.
    """

    decision: Decision
    orders: Callable[[Account, float], Orders]
    lifetime: float = math.inf


class Standing(NamedTuple):
    """The tolerance in force, and whether audit runs have lately shown that the problem changed."""

    tolerance: float | None = None
    has_changed: bool = False


class Goal(ABC):
    """What a campaign's stops are for. It keeps no state, so any worker can make it afresh."""

    # Whether ε limits the successes lost. If not, the cost of a success is the figure to watch.
    keeps_epsilon: ClassVar[bool]

    # Whether its orders may hold a rule, so that runs must report their fitness.
    reads_curves: ClassVar[bool] = False

    # Whether it is about successes. If not, it is about the runs' final fitness.
    has_target: ClassVar[bool] = True

    def __init__(self, terms: Terms) -> None:
        self.terms, self.unit = terms, unit_of(terms)

    @abstractmethod
    def aim(self) -> str:
        """The goal in a few words, for a title."""

    @abstractmethod
    def policy(self, evidence: Evidence, account: Account, planned_runs: int | None) -> Policy:
        """How to stop the next runs, in view of what the earlier ones showed and were handed."""

    @abstractmethod
    def standalone_cap(self, estimates: Estimates) -> Decision:
        """The one cap that would serve this goal by itself."""

    @abstractmethod
    def cap_to_freeze(self, estimates: Estimates) -> int:
        """The cap for all later runs, or `NotEnoughDataError` if the runs support none."""

    def standing(self, evidence: Evidence) -> Standing:
        """What a summary needs to judge the stops of a goal without a target."""
        return Standing()

    def restored_rule(self, stored: Any) -> Rule | None:
        """The rule of a run that resumes, from that rule's `to_json`."""
        return None


def coin(account: Account, phase: float) -> float:
    """A number in [0, 1) for the next run, which owes nothing to any random state or fitness."""
    digest = hashlib.blake2b(repr((phase, account.runs)).encode(), digest_size=6).digest()
    return int.from_bytes(digest, "big") / 2**48
