"""A curve that is worked out when it is first looked at, as most curves of a log never are."""

from collections.abc import Callable

from stopgen._curves.curve import Curve, Direction
from stopgen._statistics.types import Floats, Ints
from stopgen._units import Unit


class DeferredCurve(Curve):
    """Stands for the curve that `make` returns."""

    __slots__ = ("_make",)

    def __init__(self, make: Callable[[], Curve], direction: Direction | None) -> None:
        self._make, self._direction, self._unit = make, direction, Unit.GENERATIONS
        self._columns = self._text = None

    @property
    def resolution(self) -> int:
        self._unpacked()
        return self._resolution

    def _unpacked(self) -> tuple[Ints, Floats, Floats]:
        if self._columns is None:
            made = self._make()
            self._resolution = made.resolution
            self._columns = made.generations, made.best, made.median
        return self._columns
