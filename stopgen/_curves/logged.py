"""The fitness curves in a log, which wait there until the horizon is known."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from stopgen._curves.curve import Curve, Direction
from stopgen._curves.deferred import DeferredCurve
from stopgen._curves.recorder import thinned
from stopgen._statistics.types import Floats, Ints


@dataclass(frozen=True)
class LoggedCurves:
    """A log's rows, sorted by run and generation, and the ones that belong to each run.

    Attributes:
        spans: For each run, its first row, the row after its last, and its last generation.
    """

    generation: Ints
    best: Floats
    median: Floats | None
    direction: Direction | None
    spans: Ints

    def take(self, runs: Any) -> "LoggedCurves":
        return replace(self, spans=self.spans[runs])

    def column(self, horizon: int) -> NDArray[Any]:
        """Each run's curve as a campaign would have kept it; None for a run with no fitness."""
        known = np.concatenate([[0], np.cumsum(~np.isnan(self.best))])
        has_fitness = known[self.spans[:, 1]] > known[self.spans[:, 0]]
        make, curves = self._curve, np.full(len(self.spans), None)
        for run in np.flatnonzero(has_fitness).tolist():
            curves[run] = DeferredCurve(partial(make, run, horizon), self.direction)
        return curves

    def _curve(self, run: int, horizon: int) -> Curve:
        start, stop, last = self.spans[run].tolist()
        generation, best = self.generation[start:stop], self.best[start:stop]
        median = np.full(len(best), np.nan) if self.median is None else self.median[start:stop]
        if generation[-1] < last:  # the horizon fell between two rows
            generation = np.append(generation, last)
            best, median = np.append(best, np.nan), np.append(median, np.nan)
        return cast(Curve, thinned(Curve(generation, best, median, self.direction), horizon))
