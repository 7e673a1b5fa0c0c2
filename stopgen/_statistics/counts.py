"""Runs counted by generation and outcome: all that the statistics ever see."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from stopgen._statistics.life_table import LifeTable


@dataclass
class Counts:
    """A negative `weight` takes a run back out.

    A run that gave up is a failure up to its cap, so it stands in `censored` and `gave_up_cap`
    at the cap. `gave_up_at` keeps where it really ended, which is what it cost.
    """

    solved: Counter[int] = field(default_factory=Counter)
    censored: Counter[int] = field(default_factory=Counter)
    gave_up_at: Counter[int] = field(default_factory=Counter)
    gave_up_cap: Counter[int] = field(default_factory=Counter)

    def add(self, generation: int, solved: bool, weight: int = 1) -> None:
        tally(self.solved if solved else self.censored, generation, weight)

    def give_up(self, generation: int, cap: int, weight: int = 1) -> None:
        tally(self.censored, cap, weight)
        tally(self.gave_up_cap, cap, weight)
        tally(self.gave_up_at, generation, weight)

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*(a + b for a, b in zip(self._parts(), other._parts(), strict=True)))

    def __sub__(self, other: "Counts") -> "Counts":
        return Counts(*(a - b for a, b in zip(self._parts(), other._parts(), strict=True)))

    def copy(self) -> "Counts":
        return Counts(*(part.copy() for part in self._parts()))

    def successes(self, horizon: int | None) -> LifeTable:
        """The table of generation to success."""
        return _table(self.solved, self.censored, horizon)

    def endings(self, horizon: int | None) -> LifeTable:
        """The table of the generation where a run ends by itself, solved or giving up."""
        return _table(self.solved + self.gave_up_at, self.censored - self.gave_up_cap, horizon)

    def _parts(self) -> tuple[Counter[int], ...]:
        return self.solved, self.censored, self.gave_up_at, self.gave_up_cap


def tally(counter: Counter[int], key: int, weight: int) -> None:
    """Add to a counter, and keep no zeros in it."""
    if total := counter[key] + weight:
        counter[key] = total
    else:
        del counter[key]


def _table(events: Counter[int], censored: Counter[int], horizon: int | None) -> LifeTable:
    generations = np.array([*events, *censored], dtype=np.int64)
    weights = np.array([*events.values(), *censored.values()], dtype=np.float64)
    return LifeTable.of(generations, np.arange(len(generations)) < len(events), weights, horizon)
