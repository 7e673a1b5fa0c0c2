"""Tells a population that a run of the campaign has evolved from a new, seeded or warm one."""

import pickle
import weakref
from array import array
from collections import Counter, deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from stopgen._campaign.campaign import Campaign
from stopgen._curves.curve import Direction
from stopgen._curves.path import Information
from stopgen._kit.target import is_better

_RUNS_KEPT = 64  # and so the most islands that are sure to be noticed
_SAMPLE = 16
_FIRST_STARTS = 3

# The least that chance does not explain: individuals, bits of fitness values, or bare values.
_FEWEST_INDIVIDUALS, _FEWEST_BITS, _FEWEST_VALUES = 3, 12, 8

_GENOMES = list, tuple, np.ndarray, array  # other individuals may be costly to compare


class Stage:
    """The fitness values that a run began with, and its latest population.

    Args:
        raw: Turns one reported value into a number.
    """

    def __init__(
        self, run_id: str, values: list[Any], best: float, raw: Callable[[Any], float]
    ) -> None:
        self.run_id, self.best, self._raw = run_id, best, raw
        self.start = self._counted(values)
        self.sample: Sequence[Any] = ()  # of the latest population
        self._values: list[Any] = []
        self._gained: tuple[Counter[float], float, float] | None = None  # with their range

    def see(self, values: list[Any], individuals: Sequence[Any]) -> None:
        """Note the latest population. `individuals` end with some of its members."""
        self.sample = individuals[-min(len(values), _SAMPLE) :] if values else ()
        self._values, self._gained = values, None

    def carried_into(self, later: "Stage", median: float) -> Counter[float] | None:
        """The values that it gained and the later one begins with, if they are most of those."""
        if self._gained is None:
            gained = self._counted(self._values) - self.start
            self._gained = gained, min(gained, default=0), max(gained, default=0)
        gained, lowest, highest = self._gained
        # Most runs begin far from where others ended, which the median tells at once.
        if median < lowest or median > highest or gained.keys().isdisjoint(later.start):
            return None
        carried = gained & later.start
        return carried if 2 * carried.total() > later.start.total() else None

    def _counted(self, values: list[Any]) -> Counter[float]:
        with suppress(OverflowError, TypeError, ValueError):  # an exact fitness may be no float
            return Counter(map(self._raw, values))
        return Counter()


class Lineage:
    """One campaign's latest runs in this process.

    Attributes:
        first: The first of all, until a warning has been given about it.
    """

    def __init__(self) -> None:
        self.first: Stage | None = None
        self._stages: deque[Stage] = deque(maxlen=_RUNS_KEPT)
        self._first_bests: list[float] = []

    def add(self, stage: Stage) -> None:
        if not self._stages:
            self.first = stage
        self._stages.append(stage)
        if len(self._first_bests) < _FIRST_STARTS:
            self._first_bests.append(stage.best)

    def parent_of(
        self, new: Stage, individuals: Sequence[Any], median: float, direction: Direction | None
    ) -> Stage | None:
        """The run that most of this initial population comes from.

        Equal values prove that only if they are fine enough. Coarse ones need the individuals to be
        the same too, or where those are unknown, a start far better than the campaign's first.
        """
        for stage in reversed([*self._stages]):
            if not (carried := stage.carried_into(new, median)):
                continue
            information = Information()
            for value in sorted(carried):
                information.add(value)
            if (old := _genomes(stage.sample)) and (own := _genomes(individuals)):
                is_parent = len(old & own) >= max(_FEWEST_INDIVIDUALS, len(old) / 2)
            else:
                is_parent = information.bits >= _FEWEST_BITS or (
                    carried.total() >= _FEWEST_VALUES
                    and all(is_better(median, best, direction) for best in self._first_bests)
                )
            if is_parent:
                return stage
        return None


LINEAGES: "weakref.WeakKeyDictionary[Campaign, Lineage]" = weakref.WeakKeyDictionary()


def _genomes(individuals: Sequence[Any]) -> set[bytes]:
    """Each distinct individual in a form that its clones share; none if they have no such form."""
    with suppress(Exception):  # the user's objects may refuse in any way
        return {pickle.dumps([*one]) for one in individuals if isinstance(one, _GENOMES)}
    return set()
