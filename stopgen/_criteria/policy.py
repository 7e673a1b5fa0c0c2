"""What a goal learns from, what it decides, and what it hands each run."""

import hashlib
import math
from collections import Counter, OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Protocol

from stopgen._curves.curve import Direction
from stopgen._curves.past_run import PastRun
from stopgen._curves.wanted import Examples
from stopgen._statistics.counts import Counts
from stopgen._statistics.estimates import Estimates
from stopgen._statistics.tally import tally
from stopgen._units import Position, Unit

# Rules that read curves learn from this many of the latest runs, so that their cost stays flat.
RECENT_RUNS = 600

# Takes each generation, its best so far and its median, and returns a reason to stop, or None.
StopCheck = Callable[[int, float, float], str | None]


@dataclass
class Evidence:
    """What stops are learned from: the unbroken sequence of ended runs, in start order.

    Quick successes end first, so learning from whatever has ended would stop runs far too soon.
    `recent` holds the latest of them that kept a curve, by id. `has_direction` says whether the
    campaign has been told which fitness is better.
    """

    counts: Counts = field(default_factory=Counts)
    runs: int = 0
    recent: OrderedDict[str, PastRun] = field(default_factory=OrderedDict)
    has_direction: bool = True

    def remember(self, run_id: str, run: PastRun) -> None:
        self.recent[run_id] = run
        if len(self.recent) > RECENT_RUNS:
            self.recent.popitem(last=False)

    def copy(self) -> "Evidence":
        return replace(self, counts=self.counts.copy(), recent=self.recent.copy())


@dataclass
class Account:
    """The caps handed out under one promise, to runs in flight too.

    `spent` sums the prices of their rules.
    """

    caps: Counter[int] = field(default_factory=Counter)
    runs: int = 0
    audits: int = 0
    spent: float = 0.0

    def add(self, cap: int, audit: bool, price: float, weight: int = 1) -> None:
        self.spent += price * weight
        tally(self.caps, cap, weight)
        self.runs += weight
        self.audits += audit * weight

    def draws_audit(self, phase: float, rate: float) -> bool:
        """Whether the next run is an audit run, by a coin that uses no random state or fitness."""
        digest = hashlib.blake2b(repr((phase, self.runs)).encode(), digest_size=6).digest()
        return int.from_bytes(digest, "big") / 2**48 < rate

    def copy(self) -> "Account":
        return replace(self, caps=self.caps.copy())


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


def no_cap(
    horizon: int, epsilon: float | None, verdict: str, cause: str, needed: int | None = None
) -> Decision:
    """The decision to let runs reach the horizon. `verdict`, such as "no cap yet", may be empty."""
    reason = f"{verdict}: {cause}" if verdict else cause
    return Decision(horizon, epsilon, reason, needed, cause=cause)


def frozen_at(cap: int, epsilon: float | None = None, unit: Unit = Unit.GENERATIONS) -> Decision:
    """The decision of a campaign whose cap the user has fixed."""
    return Decision(cap, epsilon, f"frozen at {unit.at(cap)}")


class Rule(Protocol):
    """Decides from a run's fitness whether it should stop short of its ceiling."""

    def new_check(self, direction: Direction, unit: Unit) -> StopCheck:
        """A check for one run, whose positions are in this unit."""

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


@dataclass(frozen=True)
class Policy:
    """What a goal has learned, which stands until the next refit.

    Attributes:
        decision: The live cap.
        orders: Gives the next run's, from the account so far and the campaign's phase: a number
            in [0, 1) that shifts which runs are audit runs.
        lifetime: The most runs that it may serve, however long the campaign.
    """

    decision: Decision
    orders: Callable[[Account, float], Orders]
    lifetime: float = math.inf


class StopCost(Protocol):
    """The second part of a goal: what stops may cost, and so which cap or threshold to take.

    If it `keeps_epsilon`, ε limits the runs lost. If not, the cost of a success is what counts.
    """

    keeps_epsilon: ClassVar[bool]

    def aim(self, by_curves: bool) -> str:
        """The limit in a few words, for a title."""

    def standalone_cap(self, estimates: Estimates) -> Decision:
        """The one cap that would serve by itself."""

    def cap_to_freeze(self, estimates: Estimates) -> int:
        """The cap for all later runs, or `NotEnoughDataError` if the runs support none."""

    def cap_policy(self, estimates: Estimates, account: Account, planned: int | None) -> Policy:
        """How to cap the next runs, in a campaign of `planned` runs."""

    def curve_policy(self, past: Examples, account: Account, planned: int | None) -> Policy | None:
        """How to stop them by their curves, or None if too few wanted runs have been seen."""
