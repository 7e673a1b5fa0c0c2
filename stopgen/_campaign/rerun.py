"""Notes what a resumed run does again, and whether it takes the same path as before."""

from dataclasses import dataclass

import numpy as np

from stopgen._curves.curve import Curve
from stopgen._runs.breaks import Stretch
from stopgen._runs.record import RunRecord


@dataclass(frozen=True)
class Rerun:
    """A run that stood as `earlier`, and has gone back to the position `first`."""

    earlier: RunRecord
    first: int

    @classmethod
    def of(cls, earlier: RunRecord, first: int) -> "Rerun | None":
        """None for a run that is new, goes on from where it stood, or has had its success."""
        return (
            cls(earlier, first)
            if first < (earlier.generation or 0) and not earlier.solved
            else None
        )

    def abandoned(self, curve: Curve | None, solved: bool) -> str:
        """The run's `RunRecord.abandoned`, given how it stands now."""
        last = self.earlier.generation or 0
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
