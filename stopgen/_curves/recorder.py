"""Keeps a run's curve thinned, to a size that does not grow with the horizon."""

import math
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from stopgen._curves.curve import SIGN, Curve, Direction, deferred_curve, points_of
from stopgen._statistics.types import Floats, Ints
from stopgen._units import UNIT_NAMES

MOST_MARKS, MOST_POINTS = 48, 128

_Spent = tuple[float | None, ...]  # by `UNIT_NAMES`
_Point = tuple[int, float, float, _Spent]  # a position, the best by then, the median and the costs


@lru_cache(maxsize=64)
def marks(horizon: int) -> tuple[int, ...]:
    """The positions at which a curve is always kept, and at which a learned rule looks at it.

    They go from 0 to the horizon: every generation at first, then geometrically spaced.
    """
    result = [0]
    while (length := result[-1] + 1) <= horizon:
        ratio = ((horizon + 1) / length) ** (1 / (MOST_MARKS - len(result)))
        result.append(min(max(length, round(length * ratio) - 1), horizon))
    return tuple(result)


class Recorder:
    """Keeps the last report by each mark, the latest report, and the improvements between.

    Where improvements are too many, it keeps the last in each block of `resolution` generations,
    and doubles the blocks until they fit. A long wait for an improvement so keeps its exact start.
    """

    def __init__(self, horizon: int, direction: Direction | None, unit: str = "") -> None:
        """The costs in `unit` are not kept, as the positions count it."""
        self._best, self._unit = math.nan, unit
        self._direction, self._sign = direction, None if direction is None else SIGN[direction]
        self._marks: tuple[float, ...] = (*marks(horizon), math.inf)
        self._next_mark: float = 0
        self._at_marks: list[_Point] = []
        self._improvements: list[_Point] = []
        self._latest: _Point | None = None
        self._resolution = 1

    def add(self, position: int, best: float, median: float, spent: _Spent) -> float:
        """Take in a report and its costs, and return the best so far. NaN is no value."""
        if position > self._next_mark:
            if self._latest is None:
                self._next_mark = position  # the first report is always kept
            else:
                self._at_marks.append(self._latest)
                self._next_mark = self._marks[bisect_left(self._marks, position)]
        so_far, sign = self._best, self._sign
        # NaN differs from itself, and is neither greater nor less than anything.
        if best != so_far and best == best and (sign is None or not sign * best >= sign * so_far):
            self._best = so_far = best
            kept, size = self._improvements, self._resolution
            if kept and kept[-1][0] // size == position // size:
                kept[-1] = position, best, math.nan, spent
            else:
                kept.append((position, best, math.nan, spent))
                while len(self._improvements) > MOST_POINTS:
                    self._resolution *= 2
                    self._improvements = _last_of_each_block(self._improvements, self._resolution)
        self._latest = position, so_far, median, spent
        return so_far

    def keep(self, position: int) -> None:
        """Never thin out the report of this position, which is the latest or yet to come."""
        self._marks = tuple(sorted({*self._marks, position}))
        self._next_mark = min(self._next_mark, position)

    def extend(self, curve: Curve) -> None:
        """Take in every point of a curve, as if the run had reported them."""
        self._resolution = max(self._resolution, curve.resolution)
        costs, unknown = curve.costs, np.full(len(curve.best), np.nan)
        spent = zip(*(costs.get(name, unknown).tolist() for name in UNIT_NAMES), strict=True)
        for point, own in zip(points_of(curve), spent, strict=True):
            self.add(*point, own)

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
        positions, best, median, spent = zip(*map(points.__getitem__, sorted(points)), strict=True)
        costs: dict[str, Any] = dict(zip(UNIT_NAMES, zip(*spent, strict=True), strict=True))
        costs.pop(self._unit, None)
        return Curve(positions, best, median, self._direction, resolution, costs=costs)


def _last_of_each_block(points: list[_Point], size: int) -> list[_Point]:
    return list({point[0] // size: point for point in points}.values())


def thinned(curve: Curve, horizon: int, keep: int | None = None) -> Curve | None:
    """A curve of any length, as a campaign with this horizon would have kept it."""
    recorder = Recorder(horizon, curve.direction)
    if keep is not None:
        recorder.keep(keep)
    recorder.extend(curve)
    return recorder.curve()


@dataclass(frozen=True)
class LoggedCurves:
    """The curves in a log, which cannot be thinned until the horizon is known.

    Attributes:
        position, best, median: The log's rows, sorted by run and position.
        spans: For each run, its first row, the row after its last, and its last position.
        costs: Each row's totals so far, in the other units that the log has.
    """

    position: Ints
    best: Floats
    median: Floats | None
    direction: Direction | None
    spans: Ints
    costs: Mapping[str, Floats] = field(default_factory=dict)

    def take(self, runs: Any) -> "LoggedCurves":
        return replace(self, spans=self.spans[runs])

    def column(self, horizon: int) -> NDArray[Any]:
        """Each run's curve as a campaign would have kept it; None for a run with no fitness."""
        known = np.concatenate([[0], np.cumsum(~np.isnan(self.best))])
        has_fitness = known[self.spans[:, 1]] > known[self.spans[:, 0]]
        make, curves = self._curve, np.full(len(self.spans), None)
        for run in np.flatnonzero(has_fitness).tolist():
            curves[run] = deferred_curve(partial(make, run, horizon), self.direction)
        return curves

    def _curve(self, run: int, horizon: int) -> Curve:
        start, stop, last = self.spans[run].tolist()
        position, best = self.position[start:stop], self.best[start:stop]
        median = np.full(len(best), np.nan) if self.median is None else self.median[start:stop]
        costs = {name: column[start:stop] for name, column in self.costs.items()}
        if position[-1] < last:  # the horizon fell between two rows
            costs = {name: np.append(column, np.nan) for name, column in costs.items()}
            position = np.append(position, last)
            best, median = np.append(best, np.nan), np.append(median, np.nan)
        whole = Curve(position, best, median, self.direction, costs=costs)
        return cast(Curve, thinned(whole, horizon))
