"""Counters of runs."""

from collections import Counter
from typing import Any, TypeVar

import numpy as np

from stopgen._statistics.types import Floats, Ints

_Key = TypeVar("_Key")


def tally(counter: Counter[_Key], key: _Key, weight: int) -> None:
    """Add to a counter, and keep no zeros in it."""
    if total := counter[key] + weight:
        counter[key] = total
    else:
        del counter[key]


def arrays(counter: Counter[Any]) -> tuple[Ints, Floats]:
    return np.array([*counter], dtype=np.int64), np.array([*counter.values()], dtype=np.float64)
