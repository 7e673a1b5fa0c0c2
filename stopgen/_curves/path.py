"""A short digest of the path that a run's fitness took, by which a copy of the run is known."""

import base64
import hashlib
import math
import struct
import zlib
from bisect import bisect_right
from functools import lru_cache
from itertools import starmap
from typing import NamedTuple

import numpy as np

from stopgen._curves.curve import SIGN, Curve
from stopgen._curves.recorder import MOST_MARKS, marks
from stopgen._statistics.types import Floats

# Among 100,000 runs there are 2^32 pairs. Genetic programming meets the same real values again and
# again, and in recorded runs only a third of the estimated bits were real.
_BITS_FOR_A_KEY = 128
_KEY_LENGTH = 12
_POINT = struct.Struct("<qdd")

_GRID = 720_720  # every whole number up to 16 divides it
_BITS_OFF_THE_GRID = 5


class Information:
    """An estimate of the bits in a series: the entropy of its steps, where they change.

    So a plateau or a steady climb has none, and a count has few, in whatever digits it is written.
    A new step earns more if it is in no simple ratio to the last, as between real numbers.
    """

    def __init__(self) -> None:
        self.bits = 0.0
        self._value, self._size, self._slope = math.nan, 0.0, ""
        self._slopes: dict[str, int] = {}
        self._changes = 0

    def add(self, value: float, distance: int = 1) -> None:
        """Take in the next value, which came this far after the last."""
        step, self._value = value - self._value, value
        if not math.isfinite(step) or (slope := f"{step / distance:.6g}") == self._slope:
            return
        seen = self._slopes.get(slope, 0)
        self.bits += _growth(self._changes) - _growth(seen)
        self._slope, self._slopes[slope], self._changes = slope, seen + 1, self._changes + 1
        if size := abs(step):
            ratio = _GRID * (size / self._size if size < self._size else self._size / size)
            self.bits += _BITS_OFF_THE_GRID * (not seen and abs(ratio - round(ratio)) > 1e-3)
            self._size = size


@lru_cache(maxsize=256)
def _growth(count: int) -> float:
    """How much n log n grows from this count to the next."""
    return (count + 1) * math.log2(count + 1) - count * math.log2(count) if count else 0.0


class Path(NamedTuple):
    """What a run's best and median were at the marks, which no cap, stop or thinning changes.

    Attributes:
        key: A hash of its shortest beginning that has enough information; empty if none has.
        bits: The information in that beginning, or else in the whole.
        horizon: That of the marks.
        trail: One byte for each mark that the run reached.
    """

    key: str
    bits: int
    horizon: int
    trail: bytes

    @classmethod
    def of(cls, curve: Curve, horizon: int, is_timed: bool) -> "Path":
        """`is_timed` says that the curve goes by the clock, which no rerun repeats."""
        points = _improvements(curve) if is_timed else _at_marks(curve, horizon)
        packed = list(starmap(_POINT.pack, points))
        bests, medians, last, key = Information(), Information(), -1, ""
        for count, (position, best, median) in enumerate(points, 1):
            distance = max(position - last, 1)  # a log may have several rows at one position
            bests.add(best, distance)
            medians.add(math.nan if median == best else median, distance)
            last = position
            if bests.bits + medians.bits >= _BITS_FOR_A_KEY:
                key = hashlib.sha256(b"".join(packed[:count])).hexdigest()[:_KEY_LENGTH]
                break
        trail = bytes([checksum & 255 for checksum in map(zlib.crc32, packed)])
        return cls(key, int(bests.bits + medians.bits), horizon, trail)

    @classmethod
    def from_text(cls, text: str) -> "Path | None":
        """None if the text is damaged."""
        try:
            key, bits, horizon, trail = text.split(":")
            return cls(key, int(bits), int(horizon), base64.b64decode(trail))
        except ValueError:
            return None

    def to_text(self) -> str:
        return f"{self.key}:{self.bits}:{self.horizon}:{base64.b64encode(self.trail).decode()}"

    def parts_from(self, other: "Path") -> bool:
        """Whether the two are seen to differ, as far as both went."""
        if self.horizon != other.horizon:  # only the first mark is the same
            return self.trail[:1] != other.trail[:1]
        are_keys_unlike = bool(self.key and other.key) and self.key != other.key
        shared = min(len(self.trail), len(other.trail))
        return are_keys_unlike or self.trail[:shared] != other.trail[:shared]


def _at_marks(curve: Curve, horizon: int) -> list[tuple[int, float, float]]:
    """The last point by each mark that the curve reaches."""
    positions, wanted = curve.generations.tolist(), marks(horizon)
    reached = wanted[: bisect_right(wanted, positions[-1])]
    rows = dict.fromkeys([bisect_right(positions, mark, 1) - 1 for mark in reached])
    values = np.array([_best_so_far(curve), curve.median])
    values[np.isnan(values)] = np.nan  # a NaN has several forms in bytes
    points = list(zip(positions, *values.tolist(), strict=True))
    return [points[row] for row in rows]


def _improvements(curve: Curve) -> list[tuple[int, float, float]]:
    """The first values of the best fitness, numbered in order."""
    best = _best_so_far(curve)
    values = [*dict.fromkeys(best[~np.isnan(best)].tolist())][:MOST_MARKS]
    return [(number, value, math.nan) for number, value in enumerate(values)]


def _best_so_far(curve: Curve) -> Floats:
    """A log may hold only each generation's best."""
    if curve.direction is None:
        return curve.best
    sign = SIGN[curve.direction]
    return sign * np.fmin.accumulate(sign * curve.best)
