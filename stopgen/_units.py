"""What a campaign counts in: generations, evaluations or seconds.

Inside stopgen, how far a run has got is its `position`: a whole number in the campaign's unit. Time
is therefore counted in milliseconds, and becomes seconds on its way to users.
"""

import math
from dataclasses import fields, is_dataclass, replace
from enum import Enum
from typing import Annotated, Any, Literal, TypeVar, get_args

from stopgen import _checks
from stopgen._text import plural

UnitName = Literal["generations", "evaluations", "seconds"]
UNIT_NAMES: tuple[UnitName, ...] = get_args(UnitName)

_Result = TypeVar("_Result")

# These mark the fields of a result that are in its unit, and those that are logarithms of such.
IN_UNIT, LOG_OF_UNIT = "in the unit", "a logarithm of the unit"
Position = Annotated[int, IN_UNIT]  # users get a float where the unit is seconds
Length = Annotated[float, IN_UNIT]

_PER_SECOND = 1000


class Unit(str, Enum):
    """Each member equals its name. Its methods take numbers in that very unit."""

    GENERATIONS = "generations"
    EVALUATIONS = "evaluations"
    MILLISECONDS = "milliseconds"
    SECONDS = "seconds"

    def __str__(self) -> str:
        return str(self.value)

    def __repr__(self) -> str:
        return repr(self.value)

    @classmethod
    def named(cls, name: object) -> "Unit":
        """The unit that is counted inside, for the one that a user names."""
        unit = name if isinstance(name, Unit) else cls(_checks.choice("unit", name, UNIT_NAMES))
        return cls.MILLISECONDS if unit is cls.SECONDS else unit

    @property
    def public(self) -> "Unit":
        """The unit that users see. As text, it is the plural noun."""
        return Unit.SECONDS if self is Unit.MILLISECONDS else self

    @property
    def heading(self) -> str:
        """For an axis or a column of positions."""
        return "Generation" if self is Unit.GENERATIONS else str(self.public).title()

    def shown(self, number: Any) -> Any:
        """A number or an array, in the public unit."""
        return number / _PER_SECOND if self is Unit.MILLISECONDS and number is not None else number

    def checked(self, name: str, value: object, minimum: int = 0) -> int:
        """A user's position, given in the public unit, as the whole number used inside."""
        if self.public is not Unit.SECONDS:
            return _checks.generation(name, value, minimum)
        seconds, most = _checks.number(name, value), _checks.MAX_GENERATION / _PER_SECOND
        if not minimum / _PER_SECOND <= seconds <= most:
            raise ValueError(
                f"{name} must be from {minimum / _PER_SECOND:g} to {most:,.0f} seconds, "
                f"got {value!r}"
            )
        return round(seconds * _PER_SECOND)

    def cost_of(self, position: Any) -> Any:
        """What a run has spent at this position. Generation 0 has to be paid for too."""
        return position + (self is Unit.GENERATIONS)

    def span(self, length: float) -> str:
        """Such as "28 generations", "1,200 evaluations" or "2.5 s"."""
        if self.public is Unit.SECONDS:
            return f"{self.shown(length):,.3f}".rstrip("0").rstrip(".") + " s"
        return plural(round(length), self.value[:-1])

    def at(self, position: float) -> str:
        """Such as "generation 12", "1,200 evaluations" or "2.5 s"."""
        return f"generation {position}" if self is Unit.GENERATIONS else self.span(position)

    def brief(self, position: float) -> str:
        """As `at`, but a generation is a bare number, as in "horizon 200"."""
        return str(position) if self is Unit.GENERATIONS else self.span(position)


def milliseconds(seconds: Any) -> Any:
    """Of a number or an array. Rounded up, so that a run is within a limit only if its time is."""
    return -((1e-6 - seconds * _PER_SECOND) // 1)


def in_public_unit(result: _Result, unit: Unit) -> _Result:
    """A result that was worked out in this unit, as users get it: with seconds for milliseconds."""
    return _in_seconds(result, None) if unit is Unit.MILLISECONDS else result


def _in_seconds(value: Any, mark: str | None) -> Any:
    if is_dataclass(value) and not isinstance(value, type):
        own = (each for each in fields(value) if not each.name.startswith("_"))
        return replace(
            value, **{f.name: _in_seconds(getattr(value, f.name), _mark_of(f.type)) for f in own}
        )
    if isinstance(value, tuple):
        items = [_in_seconds(item, mark) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
    if value is Unit.MILLISECONDS:
        return Unit.SECONDS
    if mark is None or value is None:
        return value
    return value / _PER_SECOND if mark == IN_UNIT else value - math.log(_PER_SECOND)


def _mark_of(annotation: Any) -> str | None:
    if annotation in (IN_UNIT, LOG_OF_UNIT):
        return str(annotation)
    return next(filter(None, map(_mark_of, get_args(annotation))), None)
