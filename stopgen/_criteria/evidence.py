"""What a goal knows of its campaign: what the runs showed, and what they were handed."""

from collections import Counter, OrderedDict
from dataclasses import dataclass, field, replace

from stopgen._curves.past_run import PastRun
from stopgen._statistics.counts import Counts
from stopgen._statistics.tally import tally

# Rules that read curves learn from this many of the latest runs, so that their cost stays flat.
RECENT_RUNS = 600

# They learn again after at most this many runs, so that they soon follow a problem that changes.
RULE_LIFETIME = 50


@dataclass
class Evidence:
    """What stops are learned from: the unbroken sequence of ended runs, in start order.

    Quick successes end first, so learning from whatever has ended would stop runs far too soon.
    `recent` holds the latest of them that kept a curve, by id.
    """

    counts: Counts = field(default_factory=Counts)
    runs: int = 0
    recent: OrderedDict[str, PastRun] = field(default_factory=OrderedDict)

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

    def copy(self) -> "Account":
        return replace(self, caps=self.caps.copy())
