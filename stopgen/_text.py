"""Figures and users' text, made fit to show."""

import math
import re
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from typing import Any

import numpy as np

from stopgen._passwords import without_passwords

UNKNOWN = "not known yet"

# The metadata of a dataclass field that `plain_data` leaves out.
NOT_IN_JSON = {"json": False}

# Control characters, those that reorder text, and halves of surrogate pairs.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# A hyphen that follows a letter or a digit is no minus sign.
_NUMBER = re.compile(r"((?:(?<![^\W_])-)?(?:[0-9]+(?:\.[0-9]+)?(?:e[-+]?[0-9]+)?|\binf\b))")


def printable(text: str) -> str:
    """The text without passwords, and with anything that a terminal would act on spelled out."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], without_passwords(text))


def shortened(text: str) -> str:
    """The printable text in 60 characters. It is cut last, as half a URL hides no password."""
    text = printable(text)
    return text if len(text) <= 60 else f"{text[:57]}..."


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


def natural_order(level: object) -> list[str | float]:
    """A key that sorts levels, and names that hold them, by the values of their numbers.

    >>> sorted(["pop-100", "Pop-50", "r=0.1", "r=1e-05", "b=1", "b=-1"], key=natural_order)
    ['b=-1', 'b=1', 'Pop-50', 'pop-100', 'r=1e-05', 'r=0.1']
    >>> sorted([10, "all", -2.5, 1e-05], key=natural_order)
    [-2.5, 1e-05, 10, 'all']
    """
    parts = _NUMBER.split(str(level).casefold())
    return [float(part) if place % 2 else part for place, part in enumerate(parts)]


def estimate(value: float | None, interval: tuple[float, float] | None, decimals: int = 3) -> str:
    if value is None:
        return UNKNOWN
    text = f"{value:.{decimals}f}"
    if interval is None:
        return text
    return f"{text} [{interval[0]:.{decimals}f}, {interval[1]:.{decimals}f}]"


def sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:]}."


def interval_heading(confidence: float) -> str:
    return f"{100 * confidence:g}% CI"


def duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.1f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 10 else f"{seconds:.1f} s"


def plain_data(value: Any) -> Any:
    """A result as strict JSON can hold it. Private fields and passwords go, and ∞ is None."""
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, str):
        return without_passwords(value)
    if is_dataclass(value):
        shown = (field for field in fields(value) if field.metadata != NOT_IN_JSON)
        names = (field.name for field in shown if not field.name.startswith("_"))
        return {name: plain_data(getattr(value, name)) for name in names}
    if isinstance(value, Mapping):
        return {plain_data(key): plain_data(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain_data(value.tolist())
    if isinstance(value, list | tuple):
        return [plain_data(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
