"""Runs counted by generation and outcome: all that the statistics ever see."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from stopgen._statistics.life_table import OPEN_SHARE, LifeTable
from stopgen._statistics.types import Floats, Ints

_Key = TypeVar("_Key")


@dataclass
class Counts:
    """A negative `weight` takes a run back out.

    `censored` runs met a limit that was fixed at their start, and those `cut_short` one that was
    not, such as a crash. `gave_up` is keyed by the generation where a run ended and by its cap.
    """

    solved: Counter[int] = field(default_factory=Counter)
    censored: Counter[int] = field(default_factory=Counter)
    cut_short: Counter[int] = field(default_factory=Counter)
    gave_up: Counter[tuple[int, int]] = field(default_factory=Counter)

    def add(self, generation: int, solved: bool, weight: int = 1) -> None:
        tally(self.solved if solved else self.censored, generation, weight)

    def cut(self, generation: int, weight: int = 1) -> None:
        tally(self.cut_short, generation, weight)

    def give_up(self, generation: int, cap: int, weight: int = 1) -> None:
        tally(self.gave_up, (generation, cap), weight)

    def include(self, other: "Counts") -> None:
        for own, more in zip(self.parts(), other.parts(), strict=True):
            own.update(more)

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*(a + b for a, b in zip(self.parts(), other.parts(), strict=True)))

    def __sub__(self, other: "Counts") -> "Counts":
        return Counts(*(a - b for a, b in zip(self.parts(), other.parts(), strict=True)))

    def copy(self) -> "Counts":
        return Counts(*(part.copy() for part in self.parts()))

    __copy__ = copy

    def successes(self, horizon: int | None) -> LifeTable:
        """The table of generation to success. A run that gave up is at risk up to its cap."""
        censored = [arrays(self.censored), arrays(self.cut_short), *self._failures()]
        return _table([arrays(self.solved)], censored, horizon)

    def endings(self, horizon: int | None) -> LifeTable:
        """The table of the generation where a run ends by itself, solved or giving up."""
        ends, _, runs = self._gave_up_arrays()
        censored = [arrays(self.censored), arrays(self.cut_short)]
        return _table([arrays(self.solved), (ends, runs)], censored, horizon)

    def _failures(self) -> list[tuple[Ints, Floats]]:
        """Where the runs that gave up count as censored: at their caps, but for a share.

        A crash can only hit a run that is still going. Unless those that gave up lose the same
        share, they crowd out the others and pull P(g) down (Geskus, Biometrics 67, 2011).
        """
        ends, caps, runs = self._gave_up_arrays()
        if not (self.gave_up and self.cut_short):
            return [(caps, runs)]
        table = self.endings(None)
        cuts = np.array(sorted(self.cut_short), dtype=np.int64)
        still_going = (table.at_risk - table.events)[table.generations.searchsorted(cuts)]
        hit = np.array([self.cut_short[cut] for cut in cuts.tolist()]) / still_going
        if hit[-1] == 1 and 1 - table.probability(cuts[-1]) <= OPEN_SHARE:
            hit[-1] = 0  # the last few stragglers must not make all those failures unknown
        spared = np.append(1, np.cumprod(1 - hit))
        first, last = cuts.searchsorted(ends), cuts.searchsorted(caps)
        weights, size = runs / spared[first], len(spared)
        exposed = np.cumsum(np.bincount(first, weights, size) - np.bincount(last, weights, size))
        return [(cuts, exposed[:-1] * -np.diff(spared)), (caps, weights * spared[last])]

    def _gave_up_arrays(self) -> tuple[Ints, Ints, Floats]:
        pairs, runs = arrays(self.gave_up)
        return pairs.reshape(-1, 2)[:, 0], pairs.reshape(-1, 2)[:, 1], runs

    def parts(self) -> tuple[Counter[Any], ...]:
        return self.solved, self.censored, self.cut_short, self.gave_up


def tally(counter: Counter[_Key], key: _Key, weight: int) -> None:
    """Add to a counter, and keep no zeros in it."""
    if total := counter[key] + weight:
        counter[key] = total
    else:
        del counter[key]


def arrays(counter: Counter[Any]) -> tuple[Ints, Floats]:
    return np.array([*counter], dtype=np.int64), np.array([*counter.values()], dtype=np.float64)


def _table(
    events: list[tuple[Ints, Floats]], censored: list[tuple[Ints, Floats]], horizon: int | None
) -> LifeTable:
    generations, weights = map(np.concatenate, zip(*events, *censored, strict=True))
    is_event = np.arange(len(weights)) < sum(len(part) for part, _ in events)
    kept = weights > 1e-9
    return LifeTable.of(generations[kept], is_event[kept], weights[kept], horizon)
