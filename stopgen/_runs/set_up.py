"""Keeps runs of different set-ups out of one campaign."""

import json
from collections.abc import Mapping
from os import PathLike, fspath
from typing import Any

import numpy as np

from stopgen._errors import SetupMismatchError
from stopgen._passwords import without_passwords
from stopgen._units import Unit

# What defines the set-up. Whoever declares one of them first fixes it.
SET_UP_KEYS = ("target", "config", "direction")
RACE = "race"  # a further key, if the campaign is part of one
SetUp = Mapping[str, Any]

_ADVICE = (
    "Runs of different set-ups must not mix: use another store, or another `name` in this one. "
    'For another target or config, on_change="redo" sets the earlier runs aside'
)


def checked_name(name: object) -> str:
    if not isinstance(name, str):
        raise TypeError(f"name must be text, got {name!r}")
    if not 0 < len(name) <= 200 or "\0" in name or name.encode(errors="replace").decode() != name:
        raise ValueError(f"name must be 1 to 200 characters of valid text, got {name[:300]!r}")
    if without_passwords(name) != name:  # names are in links, and in the names of folders
        raise ValueError(f"a name must not hold a password, got {without_passwords(name)!r}")
    return name


def plain_config(config: Mapping[str, object]) -> dict[str, Any]:
    """The configuration as it will read back from a store."""
    if not isinstance(config, Mapping):
        raise TypeError(f"config must be a dict, got {config!r}")
    result: dict[str, Any] = json.loads(json.dumps(dict(config), default=_plain))
    return result


def check_same(key: str, stored: Any, given: Any) -> None:
    if difference := conflict({key: stored}, {key: given}):
        raise SetupMismatchError(f"{difference}. {_ADVICE}")


def conflict(first: SetUp, second: SetUp) -> str:
    """How two set-ups differ in what both declare; empty if they do not."""
    shared = (key for key in first if key in second)
    return "; ".join(text for key in shared for text in _differences(key, first[key], second[key]))


def check_horizon(furthest: int, horizon: int, unit: Unit) -> None:
    if horizon < furthest:
        raise SetupMismatchError(
            f"the campaign's runs went to {unit.at(furthest)}, so its horizon cannot shrink to "
            f"{unit.brief(horizon)}: to see them cut there, use "
            f"`stopgen report --horizon {unit.shown(horizon)}`"
        )


def _differences(path: str, stored: Any, given: Any) -> list[str]:
    if isinstance(stored, dict) and isinstance(given, dict):
        return [
            difference
            for key in sorted(stored.keys() | given.keys())
            for difference in _differences(f"{path}[{key!r}]", stored.get(key), given.get(key))
        ]
    if stored == given or repr(stored) == repr(given):  # NaN equals only its own text
        return []
    was, now = ("not set" if value is None else repr(value) for value in (stored, given))
    return [f"{path} was {was} and is now {now}"]


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, PathLike):
        return fspath(value)
    raise TypeError(f"config can hold numbers, text, lists and dicts, but not {value!r}")
