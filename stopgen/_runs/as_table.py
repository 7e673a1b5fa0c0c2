"""Runs as a table with one row a run, for an export or a DataFrame."""

import json
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from stopgen._runs.columns import OPTIONAL_FIELDS, OUTCOMES, Column, is_missing
from stopgen._runs.record import Outcome
from stopgen._units import Unit

if TYPE_CHECKING:
    import pandas

    from stopgen._runs.run_set import RunSet

SET_UP = "set_up"  # heads the table of several set-ups, and their factors follow it
FACTOR_PREFIX, METRIC_PREFIX = "factor:", "metric:"  # for names that are taken
NO_TARGET = "no_target"

# In a unit other than generations, the fields of `Columns` that go by these titles.
TITLES_IN_A_UNIT = {
    "generation": "position",
    "last_generation": "last_position",
    "reported_generation": "generation",
    "last_reported_generation": "last_generation",
}
FIELDS_IN_THE_UNIT = (
    *("generation", "last_generation", "cap", "horizon"),
    *("budget", "proposed_cap", "proposed_stop", "earlier_horizon"),
)
OWN_TITLES = (
    *("run", "solved", "generation", "outcome", "cap", "horizon", "unit", "position", "population"),
    *(name for name in OPTIONAL_FIELDS if name != "id"),
    *("last_position", NO_TARGET, "curve"),
)


def own_columns(runs: "RunSet") -> dict[str, Column]:
    """All that the runs have but their curves and metrics."""
    source, size = runs.columns, len(runs)
    ids = source.optional.get("id", np.arange(1, size + 1))
    columns: dict[str, Column] = {
        "run": np.where(is_missing(ids), np.arange(1, size + 1), ids),
        "solved": source.ended_as(Outcome.SOLVED).astype(np.int8),
        "generation": np.where(source.generation < 0, np.nan, source.generation),
        "outcome": np.array([outcome.value for outcome in OUTCOMES], dtype=object)[source.outcome],
        "cap": source.cap,
        "horizon": np.broadcast_to(runs.horizon, size),
    }
    if runs.population is not None:
        columns["population"] = np.broadcast_to(runs.population, size)
    for name in OPTIONAL_FIELDS:
        if name == "stop_rule" and not np.isnan(source.numbers("audit_rate")).all():
            columns[name] = source.numbers(name)  # even if empty, as it then says "none of yours"
        elif name != "id" and (column := source.optional.get(name)) is not None:
            if column.dtype == object:
                column = np.where(column == "", np.array(None), column)
            if not is_missing(column).all():
                columns[name] = column
    if not runs.has_target:
        columns[NO_TARGET] = np.full(size, runs.direction or "any", dtype=object)
    return columns if runs.unit is Unit.GENERATIONS else _in_unit(columns, runs.unit)


def _in_unit(columns: dict[str, Column], unit: Unit) -> dict[str, Column]:
    size = len(columns["run"])
    return {
        "generation": np.full(size, np.nan),
        "unit": np.full(size, str(unit.public), object),
    } | {
        TITLES_IN_A_UNIT.get(name, name): unit.shown(column)
        if name in FIELDS_IN_THE_UNIT
        else column
        for name, column in columns.items()
    }


def in_order(titles: Iterable[str]) -> list[str]:
    """Each title once: stopgen's own in their usual order, and then the metrics."""
    found = dict.fromkeys(titles)
    own = [title for title in OWN_TITLES if title in found]
    return list(dict.fromkeys([*own, *found]))


class _SetUp(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def factors(self) -> dict[str, Any]: ...


def level_cells(
    set_ups: Sequence[_SetUp], taken: Collection[str], escape: Callable[[str], str] = str
) -> list[dict[str, Any]]:
    """For each set-up, its name and its level of every factor, by their columns' titles."""
    factors = dict.fromkeys(factor for runs in set_ups for factor in runs.factors)
    titles = {
        factor: FACTOR_PREFIX + escape(factor)
        if factor in (SET_UP, *taken)
        or factor.startswith(FACTOR_PREFIX)
        or escape(factor) != factor
        else factor
        for factor in factors
    }
    return [
        {SET_UP: runs.name} | {titles[f]: level_cell(runs.factors.get(f)) for f in factors}
        for runs in set_ups
    ]


def level_cell(level: Any) -> Any:
    """A config may hold lists and dicts, which take one cell as JSON."""
    return json.dumps(level, ensure_ascii=False) if isinstance(level, list | dict) else level


def runs_frame(set_ups: Sequence["RunSet"], with_levels: bool) -> "pandas.DataFrame":
    """One row a run. The readers' warnings are in `attrs`."""
    import pandas  # whoever wants a DataFrame has it

    set_ups = [runs for runs in set_ups if len(runs)] or set_ups[:1]
    tables = [
        own_columns(runs)
        | {METRIC_PREFIX * (k in OWN_TITLES) + k: v for k, v in runs.columns.metrics.items()}
        for runs in set_ups
    ]
    titles = in_order(title for table in tables for title in table)
    levels = level_cells(set_ups, titles) if with_levels else [{}] * len(set_ups)
    parts = (pandas.DataFrame(cells | table) for cells, table in zip(levels, tables, strict=True))
    frame = pandas.concat(parts, ignore_index=True)[[*levels[0], *titles]]
    for title in titles:
        kind = {"solved": bool, "generation": int, **OPTIONAL_FIELDS}.get(title)
        if kind in (int, bool) and (frame[title] % 1 == 0).all():
            frame[title] = frame[title].astype(kind)
    frame.attrs["warnings"] = tuple(text for runs in set_ups for text in runs.warnings)
    return frame
