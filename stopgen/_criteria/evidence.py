"""What a goal knows of its campaign: what the runs showed, and what they were handed."""

from collections import Counter
from dataclasses import dataclass, field, replace

from stopgen._statistics.counts import Counts, tally


@dataclass
class Evidence:
    """What stops are learned from: the unbroken sequence of ended runs, in start order.

    Quick successes end first, so learning from whatever has ended would stop runs far too soon.
    """

    counts: Counts = field(default_factory=Counts)
    runs: int = 0

    def copy(self) -> "Evidence":
        return replace(self, counts=self.counts.copy())


@dataclass
class Account:
    """The caps handed out under one promise, to runs in flight too."""

    caps: Counter[int] = field(default_factory=Counter)
    runs: int = 0
    audits: int = 0

    def add(self, cap: int, audit: bool, weight: int = 1) -> None:
        tally(self.caps, cap, weight)
        self.runs += weight
        self.audits += audit * weight

    def copy(self) -> "Account":
        return replace(self, caps=self.caps.copy())
