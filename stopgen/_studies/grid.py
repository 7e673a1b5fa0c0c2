"""A study's set-ups: every combination of its factors' levels, and the options of each."""

import hashlib
import inspect
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass
from typing import Any

import numpy as np

from stopgen._campaign.campaign import Campaign
from stopgen._readers.cells import plain_number
from stopgen._runs.set_up import plain_config
from stopgen._text import printable

Level = str | int | float | bool | None
Factors = Mapping[str, Iterable[Any]]

MAX_SET_UPS = 10_000
_LONGEST_NAME = 200
_OPTION_NAMES = inspect.signature(Campaign).parameters.keys() - {"store", "name"} | {"target"}


@dataclass(frozen=True)
class Combination:
    """One set-up of the grid: a level of each factor.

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
        if len({each.name for each in self}) < size:
            raise ValueError('two set-ups would have one name: take "=" out of the levels')

    def __iter__(self) -> Iterator[Combination]:
        for chosen in itertools.product(*self.factors.values()):
            levels = dict(zip(self.factors, chosen, strict=True))
            yield Combination(levels, {name: self.factors[name][levels[name]] for name in levels})

    def options_of(self, combination: Combination, options: Mapping[str, Any]) -> dict[str, Any]:
        """The study's options as they are for this set-up. `config` gains its levels and target."""
        if unknown := options.keys() - _OPTION_NAMES:
            raise TypeError(
                f"a study has no option {min(unknown)!r}: it takes target, and those of Campaign "
                "but name. Constants of your own go in config"
            )
        own = {name: self._chosen(name, option, combination) for name, option in options.items()}
        config = plain_config({} if own.get("config") is None else own["config"])
        if own.get("target") is not None:
            config = _joined({"target": own["target"]}, config)
        return own | {"name": combination.name, "config": _joined(combination.levels, config)}

    def _chosen(self, name: str, option: Any, combination: Combination) -> Any:
        if isinstance(option, Mapping) and name != "config":
            return option[combination.levels[self._factor_keyed_by(name, option)]]
        if callable(option) and not hasattr(option, "should_stop"):
            return option(**_arguments_of(name, option, combination.values))
        return option

    def _factor_keyed_by(self, name: str, option: Mapping[Any, Any]) -> str:
        factors = self.factors
        covered = [factor for factor, levels in factors.items() if levels.keys() <= option.keys()]
        if len(covered) == 1:
            return covered[0]
        if covered:
            raise ValueError(
                f"the keys of {name} could be levels of {covered[0]!r} or of {covered[1]!r}: give "
                f"a function, as in {name}=lambda {covered[0]}: ..."
            )
        nearest = max(factors, key=lambda factor: len(factors[factor].keys() & option.keys()))
        lacking = [level for level in factors[nearest] if level not in option]
        raise ValueError(
            f"{name} needs a key for each level of one factor, and for {nearest!r} it lacks "
            f"{', '.join(map(repr, lacking))}"
        )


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
        raise ValueError(
            f"{printable(repr(level))} cannot be a level of {factor!r}: give it a name"
        )
    return level


def _text(level: Level) -> str:
    return str(plain_number(level) if isinstance(level, float) else level)


def _joined(first: Mapping[str, Any], second: Mapping[str, Any]) -> dict[str, Any]:
    if twice := first.keys() & second.keys():
        raise ValueError(f"{min(twice)!r} is given twice, among the factors, config and target")
    return {**first, **second}


def _arguments_of(name: str, option: Callable[..., Any], values: dict[str, Any]) -> dict[str, Any]:
    signature = inspect.signature(option)
    takes_all = any(each.kind is each.VAR_KEYWORD for each in signature.parameters.values())
    wanted = {k: v for k, v in values.items() if takes_all or k in signature.parameters}
    try:
        signature.bind(**wanted)
    except TypeError as error:
        raise TypeError(
            f"the function for {name} must name its arguments after factors "
            f"({', '.join(values)}): {error}"
        ) from None
    return wanted
