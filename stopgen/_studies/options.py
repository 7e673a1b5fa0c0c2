"""The options of one set-up, from those of its study."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from stopgen._campaign.campaign import Campaign
from stopgen._runs.set_up import plain_config
from stopgen._studies.grid import Cell, Grid

TARGET = "target"
_CAMPAIGN_OPTIONS = inspect.signature(Campaign).parameters.keys() - {"store", "name"}


def check_names(options: Mapping[str, Any]) -> None:
    if unknown := sorted(options.keys() - _CAMPAIGN_OPTIONS - {TARGET}):
        raise TypeError(
            f"a study has no option {unknown[0]!r}: it takes target, and those of Campaign but "
            "name. Constants of your own go in config"
        )


def options_of(cell: Cell, grid: Grid, options: Mapping[str, Any]) -> dict[str, Any]:
    """The study's options as they are for this set-up. `config` gains its levels and target."""
    own = {name: _chosen(name, option, cell, grid) for name, option in options.items()}
    config = plain_config({} if own.get("config") is None else own["config"])
    if own.get(TARGET) is not None:
        config = _joined({TARGET: own[TARGET]}, config)
    return own | {"name": cell.name, "config": _joined(cell.levels, config)}


def _joined(first: Mapping[str, Any], second: Mapping[str, Any]) -> dict[str, Any]:
    if twice := first.keys() & second.keys():
        raise ValueError(f"{min(twice)!r} is given twice, among the factors, config and target")
    return {**first, **second}


def _chosen(name: str, option: Any, cell: Cell, grid: Grid) -> Any:
    if isinstance(option, Mapping) and name != "config":
        return option[cell.levels[_factor_keyed_by(name, option, grid)]]
    if callable(option) and not hasattr(option, "should_stop"):
        return option(**_factors_wanted_by(name, option, cell))
    return option


def _factor_keyed_by(name: str, option: Mapping[Any, Any], grid: Grid) -> str:
    covered = [factor for factor, levels in grid.factors.items() if levels.keys() <= option.keys()]
    if len(covered) == 1:
        return covered[0]
    if covered:
        raise ValueError(
            f"the keys of {name} could be levels of {covered[0]!r} or of {covered[1]!r}: give a "
            f"function, as in {name}=lambda {covered[0]}: ..."
        )
    nearest = max(grid.factors, key=lambda factor: len(grid.factors[factor].keys() & option.keys()))
    lacking = [level for level in grid.factors[nearest] if level not in option]
    raise ValueError(
        f"{name} needs a key for each level of one factor, and for {nearest!r} it lacks "
        f"{', '.join(map(repr, lacking))}"
    )


def _factors_wanted_by(name: str, function: Callable[..., Any], cell: Cell) -> dict[str, Any]:
    signature = inspect.signature(function)
    takes_all = any(each.kind is each.VAR_KEYWORD for each in signature.parameters.values())
    wanted = {k: v for k, v in cell.values.items() if takes_all or k in signature.parameters}
    try:
        signature.bind(**wanted)
    except TypeError as error:
        raise TypeError(
            f"the function for {name} must name its arguments after factors "
            f"({', '.join(cell.values)}): {error}"
        ) from None
    return wanted
