"""A run's fitness by generation, and its form as text (see docs/stores.md)."""

import base64
import zlib
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stopgen._statistics.types import Floats, Ints
from stopgen._units import UNIT_NAMES, Unit, UnitName, milliseconds

Direction = Literal["min", "max"]
DIRECTIONS: tuple[Direction, ...] = get_args(Direction)

# Fitness times its sign is an error, for which lower is better.
SIGN: dict[Direction, float] = {"min": 1.0, "max": -1.0}

_LONGEST_UNPACKED = 1 << 16  # bytes: far above any thinned curve

_LARGEST_COST, _UNKNOWN_COST = 2**53, -1

_Columns = tuple[Ints, Floats, Floats, Ints | None]  # the last has a row for each of UNIT_NAMES
_Source = str | Callable[[], "Curve"]  # its text, or what works it out


class Curve:
    """A run's fitness by generation. `RunRecord.curve` is one, and so is what your own rule sees.

    A record keeps at most 128 points, whatever the horizon. The best fitness holds from one point
    until the next.

    Attributes:
        generations: Rising, and ending with the last that was reported.
        best: The best fitness so far at each. Without a direction, it is what the run reported.
        median: The population's median at each, or NaN where none was reported or kept.
        direction: "min", "max", or None if the campaign was not told.
        resolution: An improvement may have come up to `resolution` − 1 generations before the
            point that first shows it. It is 1 unless there were too many to keep them all.
        unit: What `generations` counts. In a campaign of evaluations or seconds, it holds those.
        costs: The "generations", "evaluations" and "seconds" at each point, as far as the run
            reported them, but for `unit` itself. Curves that differ only in these are equal.

    >>> curve = Curve([0, 4, 9], [30.0, 12.0, 12.0], direction="min")
    >>> curve.best_at(3), curve.best_at(7)
    (30.0, 12.0)
    >>> Curve.from_text(curve.to_text()) == curve
    True
    """

    __slots__ = ("_columns", "_direction", "_resolution", "_source", "_unit")

    def __init__(
        self,
        generations: ArrayLike,
        best: ArrayLike,
        median: ArrayLike | None = None,
        direction: Direction | None = None,
        resolution: int = 1,
        unit: UnitName | Unit = "generations",
        *,
        costs: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        self._unit = Unit.GENERATIONS if unit == "generations" else Unit.named(unit).public
        when: Any = np.asarray(generations, np.float64 if self._unit is Unit.SECONDS else np.int64)
        values = np.asarray(best, np.float64)
        middle = np.full(values.shape, np.nan) if median is None else np.asarray(median, np.float64)
        if not (when.ndim == 1 and len(when) and when.shape == values.shape == middle.shape):
            raise ValueError("a curve needs one or more generations, and a value for each")
        if direction not in (*DIRECTIONS, None):
            raise ValueError(f"direction must be 'min', 'max' or None, got {direction!r}")
        columns = _read_only(when), _read_only(values), _read_only(middle)
        self._columns: _Columns | None = (*columns, _table(costs, len(when)) if costs else None)
        self._direction, self._resolution = direction, resolution
        self._source: _Source | None = None

    @classmethod
    def from_text(cls, text: str) -> "Curve":
        """Return the curve that a store or an exported table holds as this text."""
        if text.startswith(("evaluations:", "seconds:")):
            unit, _, text = text.partition(":")
            return in_unit(cls.from_text(text), Unit(unit))
        direction, resolution, _ = text.split(":", 2) if text.count(":") == 2 else ("", "", "")
        if direction not in (*DIRECTIONS, "any") or not resolution.isdecimal():
            raise ValueError(f"{text[:20]!r} is not the beginning of a curve")
        known: Any = None if direction == "any" else direction
        return cls.__new__(cls)._defer(text, known, int(resolution))  # noqa: SLF001

    @property
    def generations(self) -> Ints:
        return self._unpacked()[0]

    @property
    def best(self) -> Floats:
        return self._unpacked()[1]

    @property
    def median(self) -> Floats:
        return self._unpacked()[2]

    @property
    def costs(self) -> dict[str, Floats]:
        if (table := self._unpacked()[3]) is None:
            return {}
        amounts = np.where(table < 0, np.nan, table)
        amounts[-1] = Unit.MILLISECONDS.shown(amounts[-1])
        return {
            name: row for name, row in zip(UNIT_NAMES, amounts, strict=True) if (row >= 0).any()
        }

    @property
    def direction(self) -> Direction | None:
        return self._direction

    @property
    def resolution(self) -> int:
        if callable(self._source):
            self._unpacked()
        return self._resolution

    @property
    def unit(self) -> str:
        return str(self._unit)

    def best_at(self, generation: float) -> float:
        """Return the best fitness known by this generation, or NaN before the first point."""
        points = self.generations.searchsorted(generation, side="right")
        return float(self.best[points - 1]) if points else np.nan

    def to_text(self) -> str:
        """Return one line of ASCII, from which `from_text` gives back every digit."""
        if isinstance(self._source, str):
            return self._source
        if self._unit is not Unit.GENERATIONS:
            return f"{self._unit}:{without_unit(self).to_text()}"
        generations, best, median, costs = self._unpacked()
        steps = np.diff(generations, prepend=0).astype("<i8")
        data = steps.tobytes() + best.astype("<f8").tobytes() + median.astype("<f8").tobytes()
        packed = base64.b64encode(zlib.compress(data) + _packed(costs)).decode()
        return f"{self._direction or 'any'}:{self._resolution}:{packed}"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Curve):
            return NotImplemented
        pairs = zip(self._unpacked()[:3], other._unpacked()[:3], strict=True)
        facts = {(curve.direction, curve.resolution, curve.unit) for curve in (self, other)}
        return len(facts) == 1 and all(np.array_equal(*pair, equal_nan=True) for pair in pairs)

    def __repr__(self) -> str:
        first, last = (
            f"{self.best[end]:g} at {self._unit.at(self.generations[end])}" for end in (0, -1)
        )
        return f"<Curve from {first} to {last}>"

    def _first(self, count: int) -> "Curve":
        """A view of so many points, without their costs. It is quicker than a checked curve."""
        generations, best, median, _ = self._unpacked()
        part = Curve.__new__(Curve)._defer(None, self._direction, 1)  # noqa: SLF001
        columns = generations[:count], best[:count], median[:count], None
        part._columns, part._unit = columns, self._unit  # noqa: SLF001
        return part

    def _defer(
        self, source: _Source | None, direction: Direction | None, resolution: int
    ) -> "Curve":
        """In place of `__init__`. The points wait for use, as most curves are never looked at."""
        self._source, self._columns, self._unit = source, None, Unit.GENERATIONS
        self._direction, self._resolution = direction, resolution
        return self

    def _unpacked(self) -> _Columns:
        if callable(make := self._source):
            made = make()
            self._columns = made._unpacked()  # noqa: SLF001
            self._resolution, self._source = made.resolution, None
        return self._columns or _columns_in(self._source)


def amounts_at_points(curve: Curve, unit: Unit) -> Floats:
    """How far the run had got at each point, in whole numbers of this unit, or NaN."""
    if (table := curve._unpacked()[3]) is None:  # noqa: SLF001
        return np.full(len(curve.best), np.nan)
    row = table[UNIT_NAMES.index(unit.public)]
    return np.where(row < 0, np.nan, row)


def deferred_curve(make: Callable[[], Curve], direction: Direction | None) -> Curve:
    """Stands for the curve that `make` returns, and calls it when first looked at."""
    return Curve.__new__(Curve)._defer(make, direction, 1)  # noqa: SLF001


@lru_cache(maxsize=16)  # only the latest few, as a curve takes twice the room unpacked
def _columns_in(text: str) -> _Columns:
    try:
        packed = base64.b64decode(text.rpartition(":")[2])
        stream = zlib.decompressobj()
        data = stream.decompress(packed, _LONGEST_UNPACKED)
        steps, best, median = np.frombuffer(data, "<f8").reshape(3, -1)
        if len(steps) == 0 or len(data) == _LONGEST_UNPACKED:
            raise ValueError("it has no points, or too many")
        costs = _costs_in(stream.unused_data, len(steps))
    except (ValueError, zlib.error) as error:
        raise ValueError(f"a stored curve is damaged: {error}") from None
    return _read_only(steps.view("<i8").cumsum()), best, median, costs


def _table(costs: Mapping[str, ArrayLike], points: int) -> Ints:
    """In whole numbers, with milliseconds for seconds. What is no amount is unknown."""
    table = np.full((len(UNIT_NAMES), points), np.nan)
    for name, amounts in costs.items():
        if name not in UNIT_NAMES or len(row := np.array(amounts, float, ndmin=1)) != points:
            raise ValueError(f"costs need a value for each point, by one of {UNIT_NAMES}")
        table[UNIT_NAMES.index(name)] = row
    amounts = np.where((table >= 0) & (table <= _LARGEST_COST), table, np.nan)
    amounts[-1] = milliseconds(amounts[-1])
    return np.where(amounts <= _LARGEST_COST, amounts.round(), _UNKNOWN_COST).astype("<i8")


def _packed(table: Ints | None) -> bytes:
    """A second stream after that of the fitness, which older releases pass over."""
    if table is None:
        return b""
    steps = table.copy()
    steps[:, 1:] -= table[:, :-1]
    return zlib.compress(steps.tobytes())


def _costs_in(packed: bytes, points: int) -> Ints | None:
    if not packed:
        return None
    data = zlib.decompressobj().decompress(packed, _LONGEST_UNPACKED)
    return np.frombuffer(data, "<i8").reshape(len(UNIT_NAMES), points).cumsum(axis=1)


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Users get the very curves that a campaign learns from."""
    view = array.view()
    view.setflags(write=False)
    return view


def in_unit(curve: Curve, unit: Unit) -> Curve:
    """For users, a curve whose whole numbers count this unit, or milliseconds for seconds."""
    inside = Unit.named(unit)
    positions, resolution = inside.shown(curve.generations), inside.shown(curve.resolution)
    values = curve.best, curve.median
    return Curve(positions, *values, curve.direction, resolution, unit, costs=curve.costs)


def without_unit(curve: Curve) -> Curve:
    """The reverse of `in_unit`."""
    if curve.unit == "generations":
        return curve
    unit = Unit.named(curve.unit)
    *positions, resolution = (
        unit.checked("a position", value) for value in (*curve.generations, curve.resolution)
    )
    return Curve(
        positions, curve.best, curve.median, curve.direction, resolution, costs=curve.costs
    )


def error_at(curve: Curve | None, sign: float, positions: ArrayLike = np.inf) -> Any:
    """The best fitness by each position, times its `SIGN`. It is infinite until there is one."""
    if curve is None:
        return np.full(np.shape(positions), np.inf)
    so_far = np.fmin.accumulate(np.append(np.inf, sign * curve.best))
    return so_far[curve.generations.searchsorted(np.asarray(positions), "right")]


def points_of(curve: Curve) -> list[tuple[int, float, float]]:
    """Each generation with its best and its median."""
    columns = curve.generations.tolist(), curve.best.tolist(), curve.median.tolist()
    return list(zip(*columns, strict=True))


def cut_at(curve: Curve, generation: int) -> Curve | None:
    """The curve of a run that had ended at this generation; None if it had shown nothing."""
    if curve.generations[-1] <= generation:
        return curve
    points = [point for point in points_of(curve) if point[0] <= generation]
    if not points:
        return None
    costs = {name: column[: len(points)] for name, column in curve.costs.items()}
    if points[-1][0] < generation:
        costs = {name: np.append(column, np.nan) for name, column in costs.items()}
        points.append((generation, points[-1][1], np.nan))
    generations, best, median = zip(*points, strict=True)
    return Curve(generations, best, median, curve.direction, curve.resolution, costs=costs)
