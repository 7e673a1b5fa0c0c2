"""A study's set-ups: every combination of its factors' levels."""

import hashlib
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass
from typing import Any

import numpy as np

from stopgen._readers.spelling import plain_number
from stopgen._text import printable

Level = str | int | float | bool | None
Factors = Mapping[str, Iterable[Any]]

MAX_SET_UPS = 10_000
_LONGEST_NAME = 200


@dataclass(frozen=True)
class Cell:
    """One set-up of the grid.

    Attributes:
        levels: Its level of each factor, as the store and the tables have it.
        values: What the user's code is given for each factor.
    """

    levels: dict[str, Level]
    values: dict[str, Any]

    @property
    def name(self) -> str:
        """Its campaign's. Stored studies are found by it, so the way it is made must stay."""
        name = ", ".join(f"{key}={_text(level)}" for key, level in sorted(self.levels.items()))
        if len(name) <= _LONGEST_NAME:
            return name
        digest = hashlib.sha256(name.encode()).hexdigest()[:16]
        return f"{name[: _LONGEST_NAME - len(digest) - 1]}~{digest}"


class Grid:
    """Checked factors. Iterating yields the set-ups, with the last factor changing fastest.

    Attributes:
        factors: For each factor, the value that each of its levels stands for.
    """

    def __init__(self, factors: Factors) -> None:
        if not isinstance(factors, Mapping) or not factors:
            raise TypeError(
                'factors must map names to their levels, as in {"tournament": [2, 3, 7]}, '
                f"got {factors!r}"
            )
        self.factors = {_checked_name(name): _levels(name, factors[name]) for name in factors}
        if (size := math.prod(map(len, self.factors.values()))) > MAX_SET_UPS:
            raise ValueError(f"the factors make {size:,} set-ups, and the limit is {MAX_SET_UPS:,}")
        if len({cell.name for cell in self}) < size:
            raise ValueError('two set-ups would have one name: take "=" out of the levels')

    def __iter__(self) -> Iterator[Cell]:
        for combination in itertools.product(*self.factors.values()):
            levels = dict(zip(self.factors, combination, strict=True))
            yield Cell(levels, {name: self.factors[name][level] for name, level in levels.items()})


def _checked_name(name: object) -> str:
    if not isinstance(name, str) or not name.strip() or "," in name or printable(name) != name:
        raise ValueError(f"a factor's name must be text without a comma, got {name!r}")
    return name


def _levels(factor: str, given: Iterable[Any]) -> dict[Level, Any]:
    if isinstance(given, str | bytes | Set) or not isinstance(given, Iterable):
        raise TypeError(f"the levels of {factor!r} must be a list or a dict, got {given!r}")
    levels = [_plain(factor, level) for level in itertools.islice(given, MAX_SET_UPS + 1)]
    if not levels:
        raise ValueError(f"{factor!r} has no levels")
    if min(len(set(levels)), len(set(map(_text, levels)))) < len(levels):
        raise ValueError(f"{factor!r} has one level twice: {levels!r}")
    return {level: given[level] if isinstance(given, Mapping) else level for level in levels}


def _plain(factor: str, level: object) -> Level:
    if isinstance(level, np.generic):
        level = level.item()
    if level is not None and not isinstance(level, str | int | float):
        raise TypeError(
            f"a level of {factor!r} must be text or a number, got {level!r}. To use other things, "
            f'name them in a dict, as in {{"{factor}": {{"first": this, "second": that}}}}'
        )
    if level != level or (isinstance(level, str) and (printable(level) != level or not level)):
        raise ValueError(f"{level!r} cannot be a level of {factor!r}: give it a name")
    return level


def _text(level: Level) -> str:
    return str(plain_number(level) if isinstance(level, float) else level)
