"""Tells the runs that repeat another run from those that are merely alike.

Runs are copies if they agree as far as both went, in more than chance could explain. One run's path
may hold that much. Else it takes many runs: all are the same, or they repeat earlier ones in order.
"""

import math
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from stopgen._curves.path import Information, Path
from stopgen._runs.record import FINAL, Outcome, RunRecord
from stopgen._text import plural
from stopgen._units import Unit

_ENOUGH_BITS = 48  # for a test that is made once for a campaign or a loop, not for each pair
_TELLING_BITS = 12  # a path with fewer is no evidence, however often it comes
_STARTS_KEPT = 4
_CONCLUSIVE = FINAL - {Outcome.HORIZON}


def copies_in_words(count: int) -> str:
    return (
        f"Identical runs count once, which leaves out {plural(count, 'run')}. The likely cause is "
        "one seed in every run, a loop that was run twice, or the same runs given twice. Give each "
        "run a seed of its own."
    )


def path_text(record: RunRecord, horizon: int) -> str | None:
    """The path of a run as a store keeps it; None if it has no curve."""
    if record.curve is None:
        return None
    with suppress(ValueError):  # a stored curve may be damaged
        return Path.of(record.curve, horizon, record.unit == Unit.MILLISECONDS).to_text()
    return None


class Trace(NamedTuple):
    """What is compared of a run. Its `end` is a generation, and NaN stands for no value."""

    path: Path | None
    outcome: Outcome
    end: float
    best: float
    is_pilot: bool = False

    def agrees_with(self, other: "Trace") -> bool:
        """Whether they may be one run, cut at two places."""
        if self.path and other.path and self.path.parts_from(other.path):
            return False
        if self.end == other.end:
            # One of two solved runs may have gone on, to a better fitness.
            is_best_unlike = abs(self.best - other.best) > 0 and self.outcome is not Outcome.SOLVED
            return self.is_solved == other.is_solved and not is_best_unlike
        return not (self if self.end < other.end else other).is_solved

    @property
    def is_solved(self) -> bool:
        return self.outcome is Outcome.SOLVED

    def bits_shared_with(self, other: "Trace") -> int:
        bits = min(self.path.bits, other.path.bits) if self.path and other.path else 0
        return bits if bits >= _TELLING_BITS else 0


@dataclass
class _Group:
    """Runs that agree. Of these only `kept` counts, once their agreement has enough bits."""

    kept: int
    longest: int
    bits: int = 0
    waiting: list[int] = field(default_factory=list)
    left_out: set[int] = field(default_factory=set)


class _Echo:
    """How far the runs from one place on have repeated those from an earlier place, in order."""

    def __init__(self, earlier: int, later: int) -> None:
        self.next, self.lag, self.later = later, later - earlier, later
        self.waiting: list[int] = []
        self._series = [Information() for _ in range(3)]
        self._path_bits = 0

    @property
    def is_certain(self) -> bool:
        return max(self._path_bits, *(each.bits for each in self._series)) >= _ENOUGH_BITS

    def add(self, first: Trace, second: Trace) -> None:
        self._path_bits += first.bits_shared_with(second)
        success, result, start = self._series
        success.add(first.end if first.is_solved and second.is_solved else -1)
        if first.best == second.best:
            result.add(first.best)
        if first.path and second.path and first.path.trail:
            start.add(first.path.trail[0] % 16)  # as a count, since a hash is no real number
        self.next += 1


class Copies:
    """Finds the copies among runs that are known by their places, at a fixed cost for each run.

    Args:
        trace_at: Gives the run at a place. It is seldom asked, unless there are copies.
        count: Hears of a run that is to be left out (−1), or to count after all (1).

    Attributes:
        places: Those of the runs that are left out.
        are_all_alike: Whether no two runs have differed so far.
        is_following: Whether `follow` has any use for the next run of the same source.
    """

    def __init__(
        self, trace_at: Callable[[int], Trace], count: Callable[[int, int], None] | None = None
    ) -> None:
        self.places: set[int] = set()
        self.is_following = False
        self._trace_at, self._count = trace_at, count
        # By key: one run's place, a group, or None if runs that began so have parted later.
        self._by_key: dict[str, int | _Group | None] = {}
        self._all: _Group | None = None
        self.are_all_alike = True
        self._starts: dict[Hashable, list[int]] = {}
        self._echoes: list[_Echo] = []

    def add(self, place: int, key: str) -> None:
        """Take in a run with a curve when it has ended, and again if it changes."""
        if self.are_all_alike:
            self._all = self._all or _Group(place, place)
            self.are_all_alike = self._join(self._all, place)
        if not key or (known := self._by_key.setdefault(key, place)) in (place, None):
            return
        group = _Group(known, known) if isinstance(known, int) else known
        assert group is not None
        self._by_key[key] = group
        if not self._join(group, place):  # a shared beginning, such as a warm-up, proves nothing
            self._by_key[key] = None
            for each in group.left_out:
                self.restore(each)

    def begin_source(self, place: int, kind: Hashable) -> None:
        """Note the first run of a loop or a file, which may repeat an earlier one of its kind."""
        starts = self._starts.setdefault(kind, [])
        self._echoes = [_Echo(start, place) for start in starts if start < place]
        self.is_following = bool(self._echoes)
        starts.append(place)
        del starts[1:-_STARTS_KEPT]

    def follow(self, place: int) -> None:
        """Take in the latest source's runs up to this one, which have all ended."""
        self._echoes = [echo for echo in self._echoes if self._repeats(echo, place)]
        self.is_following = bool(self._echoes)

    def restore(self, place: int) -> bool:
        """Let a run count again, and say whether it was left out."""
        if place not in self.places:
            return False
        self.places.remove(place)
        if self._count:
            self._count(place, 1)
        return True

    def leave_out(self, waiting: list[int]) -> None:
        """Leave out the runs at these places, and empty the list."""
        while waiting:
            if (place := waiting.pop()) not in self.places:
                self.places.add(place)
                if self._count:
                    self._count(place, -1)

    def _join(self, group: _Group, place: int) -> bool:
        """Add a run to a group, or say that it differs."""
        if place == group.kept:
            return True
        new, longest = self._trace_at(place), self._trace_at(group.longest)
        if not new.agrees_with(longest):
            return False
        if place not in group.left_out:
            group.bits += new.bits_shared_with(longest)
        if new.end > longest.end:
            group.longest = place
        group.kept, spare = self._kept_and_spare(group.kept, place)
        group.left_out.add(spare)
        group.waiting.append(spare)
        if group.bits >= _ENOUGH_BITS:
            self.leave_out(group.waiting)
        return True

    def _repeats(self, echo: _Echo, place: int) -> bool:
        while echo.next <= place:
            if (earlier := echo.next - echo.lag) >= echo.later:
                return False
            first, second = self._trace_at(earlier), self._trace_at(echo.next)
            if not first.agrees_with(second):
                return False
            echo.waiting.append(self._kept_and_spare(earlier, echo.next)[1])
            echo.add(first, second)
        if echo.is_certain:
            self.leave_out(echo.waiting)
        return True

    def _kept_and_spare(self, one: int, other: int) -> tuple[int, int]:
        """The first counts, unless it is a pilot run, or the user has let the second go further."""
        (first, early), (second, late) = sorted((p, self._trace_at(p)) for p in (one, other))
        is_outdone = late.end > early.end and early.outcome not in _CONCLUSIVE
        gives_way = is_outdone if early.is_pilot == late.is_pilot else early.is_pilot
        return (second, first) if gives_way else (first, second)


def trace_of(record: RunRecord, path: str | None, is_pilot: bool) -> Trace:
    end = record.position if record.generation is None else record.generation
    best = record.best if isinstance(record.best, int | float) else math.nan
    known = Path.from_text(path) if path else None
    return Trace(known, record.outcome, -1 if end is None else end, best, is_pilot)
