"""Argument checks. Each returns a plain Python value or says what to change."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import TypeVar

import numpy as np

MAX_GENERATION = 10**12
MAX_EVALUATIONS = 2**53  # up to which a float is exact
_HUGE = 2**1000

_Choice = TypeVar("_Choice", bound=str)


def number(name: str, value: object) -> float:
    """Any real number, NaN and infinities included."""
    if type(value) is float:
        return value
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, got {value!r}")
    try:
        return float(value)
    except OverflowError:  # the value is not shown, as Python may refuse to print it
        raise ValueError(
            f"{name} is too large: a number must lie between -1.7e308 and 1.7e308"
        ) from None


def whole(name: str, value: object, minimum: int = 0) -> int:
    """An integer, or a float that equals one."""
    if type(value) is not int or abs(value) >= _HUGE:
        if not number(name, value).is_integer():
            raise ValueError(f"{name} must be a whole number, got {value!r}")
        value = int(value) if isinstance(value, Integral) else int(number(name, value))
    if value < minimum:
        raise ValueError(f"{name} must be {minimum} or more, got {value}")
    return value


def generation(name: str, value: object, minimum: int = 0) -> int:
    if type(value) is int and minimum <= value <= MAX_GENERATION:
        return value
    result = whole(name, value, minimum)
    if result > MAX_GENERATION:
        raise ValueError(f"{name} must be at most {MAX_GENERATION:,}, got {result:,}")
    return result


def evaluations(value: object) -> int:
    if type(value) is int and 0 <= value <= MAX_EVALUATIONS:
        return value
    if (result := whole("evaluations", value)) > MAX_EVALUATIONS:
        raise ValueError(f"evaluations must be at most {MAX_EVALUATIONS:,}, got {result:.3g}")
    return result


def positive(name: str, value: object) -> float:
    result = number(name, value)
    if not 0 < result < np.inf:
        raise ValueError(f"{name} must be a finite number above 0, got {value!r}")
    return result


def probability(name: str, value: object) -> float:
    result = number(name, value)
    if not 0 < result < 1:
        hint = f"; for {result:g}%, use {result / 100:g}" if 1 < result < 100 else ""
        raise ValueError(f"{name} must lie strictly between 0 and 1, got {result:g}{hint}")
    return result


def flag(name: str, value: object) -> bool:
    """A truth value. A fitness passed by mistake must not count as a success."""
    if value is True or value is False:
        return value
    if isinstance(value, np.bool_) or (isinstance(value, Real) and value in (0, 1)):
        return bool(value)
    if isinstance(value, np.ndarray) and value.size == 1:
        return flag(name, value.item())
    raise TypeError(f"{name} must be True or False, got {value!r}")


def choice(name: str, value: object, options: Sequence[_Choice]) -> _Choice:
    for option in options:
        if option == value:
            return option
    raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, got {value!r}")


def tolerance(value: object) -> float:
    result = number("tolerance", value)
    if not 0 <= result < np.inf:
        raise ValueError(f"tolerance must be finite and 0 or more, got {value!r}")
    return result
