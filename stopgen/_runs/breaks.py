"""Runs that broke off and runs that were taken up again, either of which can bias the estimates."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from stopgen._curves.curve import Curve
from stopgen._runs.columns import Columns
from stopgen._runs.evidence import Ending
from stopgen._runs.record import Outcome, RunRecord
from stopgen._statistics.counts import Counts
from stopgen._statistics.tally import tally

BROKEN = (Outcome.CRASHED, Outcome.LOST)
PAUSED = (Outcome.BUDGET, Outcome.INTERRUPTED)

_STRETCH = re.compile(r"\b(\d{1,13}) to (\d{1,13})( retraced)?")


class Stretch(NamedTuple):
    """The positions that a run went through unsolved, and ran again after a break.

    It was `retraced` if the fitness shows that the run took the same path again.
    """

    first: int
    last: int
    retraced: bool = False

    def __str__(self) -> str:
        return f"{self.first} to {self.last}{' retraced' * self.retraced}"


def stretches_in(abandoned: object) -> list[Stretch]:
    """Those that `RunRecord.abandoned` lists. Only this module knows the form of that text."""
    found = _STRETCH.findall(str(abandoned))
    return [Stretch(int(first), int(last), bool(mark)) for first, last, mark in found]


def at_pace(abandoned: object, pace: float) -> str | None:
    """That list in another unit, of which there are `pace` to each of the old one."""
    stretches = (
        Stretch(round(first * pace), round(last * pace), retraced)
        for first, last, retraced in stretches_in(abandoned)
    )
    return "; ".join(map(str, stretches)) or None


@dataclass(frozen=True)
class Rerun:
    """A run that stood as `earlier`, and has gone back to the position `first`."""

    earlier: RunRecord
    first: int

    @classmethod
    def of(cls, earlier: RunRecord, first: int) -> "Rerun | None":
        """None for a run that is new, goes on from where it stood, or has had its success."""
        goes_back = first < (earlier.position or 0) and not earlier.solved
        return cls(earlier, first) if goes_back else None

    def abandoned(self, curve: Curve | None, solved: bool) -> str:
        """The run's `RunRecord.abandoned`, given how it stands now."""
        last = self.earlier.position or 0
        stretch = Stretch(self.first, last, self._is_retraced(curve, solved, last))
        return "; ".join(filter(None, [self.earlier.abandoned, str(stretch)]))

    def _is_retraced(self, new: Curve | None, solved: bool, last: int) -> bool:
        """Whether the fitness is as before. A flat curve shows nothing, as any path may give it."""
        if new is None or (old := self.earlier.curve) is None:
            return False
        is_there_yet = new.generations[-1] > last
        if solved and not is_there_yet:
            return False
        shared, *rows = np.intersect1d(old.generations, new.generations, return_indices=True)
        before, now = (
            np.array([curve.best[own], curve.median[own]])[:, shared >= self.first]
            for curve, own in zip((old, new), rows, strict=True)
        )
        known = ~np.isnan(before) & ~np.isnan(now)
        varies = any(len(set(values[seen])) > 1 for values, seen in zip(now, known, strict=True))
        return bool((before == now)[known].all()) and (varies or not is_there_yet)


@dataclass
class Breaks:
    """The sums of a campaign's breaks. A negative `weight` takes a run back out.

    Attributes:
        paused: The runs that are still out of budget or interrupted.
        resumed_from: How many others were taken up again from such a pause, by its position.
        abandoned: The stretches that were run again.
    """

    paused: Counts = field(default_factory=Counts)
    resumed_from: Counter[int] = field(default_factory=Counter)
    abandoned: Counter[Stretch] = field(default_factory=Counter)

    @classmethod
    def of(cls, columns: Columns) -> "Breaks":
        resumed, texts = columns.numbers("resumed_from"), columns.optional.get("abandoned", ())
        return cls(
            columns.take(columns.ended_as(*PAUSED)).counts(),
            Counter(resumed[~np.isnan(resumed)].astype(int).tolist()),
            Counter(each for text in texts if isinstance(text, str) for each in stretches_in(text)),
        )

    def add(self, record: RunRecord, weight: int) -> None:
        if record.outcome in PAUSED:
            Ending.of(record).add_to(self.paused, weight)
        if record.resumed_from is not None:
            tally(self.resumed_from, record.resumed_from, weight)
        if record.abandoned is not None:
            for stretch in stretches_in(record.abandoned):
                tally(self.abandoned, stretch, weight)

    def __copy__(self) -> "Breaks":
        return Breaks(self.paused.copy(), self.resumed_from.copy(), self.abandoned.copy())
