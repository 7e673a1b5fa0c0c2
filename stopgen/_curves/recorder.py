"""Builds a run's curve as it reports, thinned to a size that does not grow with the horizon."""

import math
from bisect import bisect_left

import numpy as np

from stopgen._curves.curve import SIGN, Curve, Direction, points_of
from stopgen._curves.marks import marks

MOST_POINTS = 128

_Point = tuple[int, float, float]  # a generation, the best by then, and the median


class Recorder:
    """Keeps the report that stands at each mark, the latest report, and the improvements between.

    Where improvements are too many, it keeps the last in each block of `resolution` generations,
    and doubles the blocks until they fit. A long wait for an improvement so keeps its exact start.
    """

    def __init__(self, horizon: int, direction: Direction | None) -> None:
        self.best = math.nan
        self._direction, self._sign = direction, None if direction is None else SIGN[direction]
        self._marks: tuple[float, ...] = (*marks(horizon), math.inf)
        self._next_mark: float = 0
        self._at_marks: list[_Point] = []
        self._improvements: list[_Point] = []
        self._latest: _Point | None = None
        self._resolution = 1

    def add(self, generation: int, best: float, median: float) -> None:
        """Take in a report. NaN stands for no value."""
        if generation > self._next_mark:
            if self._latest is not None:
                self._at_marks.append(self._latest)
            self._next_mark = self._marks[bisect_left(self._marks, generation)]
        if best != self.best and best == best:  # NaN differs from itself
            sign = self._sign
            if sign is None or not sign * best >= sign * self.best:
                self.best = best
                self._note_improvement(generation)
        self._latest = generation, self.best, median

    def extend(self, curve: Curve) -> None:
        """Take in every point of a curve, as if the run had reported them."""
        self._resolution = max(self._resolution, curve.resolution)
        for point in points_of(curve):
            self.add(*point)

    def curve(self) -> Curve | None:
        """The curve so far; None if the run has reported no fitness."""
        if self._latest is None or not self._improvements:
            return None
        points = {point[0]: point for point in (*self._improvements, *self._at_marks, self._latest)}
        if len(points) > MOST_POINTS:
            self._coarsen()
            return self.curve()
        generations, best, median = np.array(sorted(points.values())).T
        return Curve(generations, best, median, self._direction, self._resolution)

    def _note_improvement(self, generation: int) -> None:
        kept, size = self._improvements, self._resolution
        if kept and kept[-1][0] // size == generation // size:
            kept.pop()
        kept.append((generation, self.best, math.nan))
        while len(self._improvements) > MOST_POINTS:
            self._coarsen()

    def _coarsen(self) -> None:
        self._resolution *= 2
        last_of_block = {point[0] // self._resolution: point for point in self._improvements}
        self._improvements = list(last_of_block.values())


def thinned(curve: Curve, horizon: int) -> Curve | None:
    """A curve of any length, as a campaign with this horizon would have kept it."""
    recorder = Recorder(horizon, curve.direction)
    recorder.extend(curve)
    return recorder.curve()
