"""Builds a run's curve as it reports, thinned to a size that does not grow with the horizon."""

import math
from bisect import bisect_left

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
            if self._latest is None:
                self._next_mark = generation  # the first report is always kept
            else:
                self._at_marks.append(self._latest)
                self._next_mark = self._marks[bisect_left(self._marks, generation)]
        if best != self.best and best == best:  # NaN differs from itself
            sign = self._sign
            if sign is None or not sign * best >= sign * self.best:
                self.best = best
                self._note_improvement(generation)
        self._latest = generation, self.best, median

    def keep(self, generation: int) -> None:
        """Never thin out the report of this generation, which is the latest or yet to come."""
        self._marks = tuple(sorted({*self._marks, generation}))
        self._next_mark = min(self._next_mark, generation)

    def extend(self, curve: Curve) -> None:
        """Take in every point of a curve, as if the run had reported them."""
        self._resolution = max(self._resolution, curve.resolution)
        for point in points_of(curve):
            self.add(*point)

    def curve(self) -> Curve | None:
        """The curve so far; None if the run has reported no fitness.

        It changes nothing, as any thread may ask at any time.
        """
        improvements, resolution = self._improvements.copy(), self._resolution
        if self._latest is None or not improvements:
            return None
        always = {point[0]: point for point in (*self._at_marks, self._latest)}
        while len(points := {point[0]: point for point in improvements} | always) > MOST_POINTS:
            resolution *= 2
            improvements = _last_of_each_block(improvements, resolution)
        generations, best, median = zip(*map(points.__getitem__, sorted(points)), strict=True)
        return Curve(generations, best, median, self._direction, resolution)

    def _note_improvement(self, generation: int) -> None:
        kept, size, point = self._improvements, self._resolution, (generation, self.best, math.nan)
        if kept and kept[-1][0] // size == generation // size:
            kept[-1] = point
            return
        kept.append(point)
        while len(self._improvements) > MOST_POINTS:
            self._resolution *= 2
            self._improvements = _last_of_each_block(self._improvements, self._resolution)


def _last_of_each_block(points: list[_Point], size: int) -> list[_Point]:
    return list({point[0] // size: point for point in points}.values())


def thinned(curve: Curve, horizon: int, keep: int | None = None) -> Curve | None:
    """A curve of any length, as a campaign with this horizon would have kept it."""
    recorder = Recorder(horizon, curve.direction)
    if keep is not None:
        recorder.keep(keep)
    recorder.extend(curve)
    return recorder.curve()
