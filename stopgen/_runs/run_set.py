"""A set of runs, which readers give and analyses take, and its form as a table."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from stopgen._criteria.criterion import StoppingCriterion
from stopgen._curves.curve import SIGN, Direction
from stopgen._fingerprints.words import Fingerprint
from stopgen._runs.columns import OPTIONAL_FIELDS, OUTCOMES, Column, Columns, is_missing
from stopgen._runs.drift import Drift, StartOrder, source_drift, success_drift
from stopgen._runs.record import Outcome, RunRecord, as_reported, is_pilot_id, rank_of
from stopgen._runs.set_up import SetUp
from stopgen._statistics.counts import Counts
from stopgen._statistics.estimates import Estimates
from stopgen._statistics.estimator import Estimator, estimator_of
from stopgen._text import plural
from stopgen._units import Unit

if TYPE_CHECKING:
    import pandas

SET_UP = "set_up"  # heads the table of several set-ups, and their factors follow it
FACTOR_PREFIX, METRIC_PREFIX = "factor:", "metric:"  # for names that are taken
NO_TARGET = "no_target"
SETTINGS = "stopgen_settings"

# In a table of generations, the positions go by these titles.
AS_GENERATIONS = {"position": "generation", "last_position": "last_generation"}
FIELDS_IN_THE_UNIT = (
    *("position", "last_position", "cap", "horizon"),
    *("budget", "proposed_cap", "proposed_stop", "earlier_horizon"),
)
OWN_TITLES = (
    *("run", "solved", "generation", "outcome", "cap", "horizon", "unit", "position", "population"),
    *(name for name in OPTIONAL_FIELDS if name != "id"),
    *(NO_TARGET, "curve", SETTINGS),
)


@dataclass(frozen=True, eq=False)
class RunSet:
    """The runs of one set-up, with all that their source knew. Users see it as `Runs`."""

    name: str
    horizon: int
    columns: Columns
    warnings: tuple[str, ...] = ()
    population: int | None = None  # individuals a generation, if the reader was told
    criterion: StoppingCriterion | None = None  # a campaign's own
    set_up: SetUp = field(default_factory=dict)  # what its campaigns declared
    has_target: bool = True  # if not, what counts is each run's final fitness
    tolerance: float | None = None  # of that fitness, if the reader was told
    levels: Mapping[str, Any] | None = None  # of the columns that it was grouped by
    unit: Unit = Unit.GENERATIONS  # of the horizon, and of every position in the columns
    fingerprint: Fingerprint = field(default_factory=dict)  # its campaign's

    def __len__(self) -> int:
        return len(self.columns.outcome)

    @property
    def factors(self) -> dict[str, Any]:
        """What tells this set-up from others: each factor's name and its level here."""
        return {**self.set_up.get("config", {}), **(self.levels or {})}

    @cached_property
    def counts(self) -> Counts:
        return self.columns.counts()

    @cached_property
    def estimates(self) -> Estimates:
        return Estimates(self.counts, self.horizon)

    @cached_property
    def start_order(self) -> StartOrder:
        return StartOrder.of(self.columns, self.counts)

    @cached_property
    def drift(self) -> Drift | None:
        """Among sources, or in successes. That of the final fitness takes `Facts`."""
        if not self.has_target:
            return source_drift(self.columns, None)
        by_source = source_drift(self.columns, self.estimates)
        return by_source or success_drift(self.start_order, max(self.horizon, 1), self.unit)

    @cached_property
    def direction(self) -> Direction | None:
        """Which fitness is better. Runs without a target know it, once any has reported."""
        return direction_of(self.columns, self.set_up)

    def records(self) -> Iterator[RunRecord]:
        """One for each run, as a campaign holds them inside."""
        unit = None if self.unit is Unit.GENERATIONS else str(self.unit)
        return self.columns.records(unit=unit, no_target=not self.has_target)

    def best(self) -> RunRecord | None:
        """The record that `Campaign.best` would choose."""
        own = (record for record in self.records() if not is_pilot_id(record.id))
        known = (r for r in own if r.solved or (self.direction and r.best is not None))
        return min(known, key=lambda r: rank_of(r, SIGN[self.direction or "min"]), default=None)

    def for_users(self) -> "Runs":
        return Runs(self.name, self.unit.shown(self.horizon), self, self.warnings)


def direction_of(columns: Columns, set_up: SetUp) -> Direction | None:
    """The direction that the set-up declares, or else that of the curves."""
    of_curves = (curve.direction for curve in columns.curves() if curve and curve.direction)
    return set_up.get("direction") or next(of_curves, None)


@dataclass(frozen=True, eq=False, repr=False)
class Runs:
    """The runs of one set-up, as `read_runs` gives them. Iterating yields a `RunRecord` for each.

    Attributes:
        name: That of the campaign, file or group.
        horizon: How far a run could go, in `unit`.
        warnings: What the reader had to assume or could not tell.
    """

    name: str
    horizon: int
    _set: RunSet
    warnings: tuple[str, ...] = ()

    @property
    def estimator(self) -> Estimator:
        runs, horizon = self._set, run_set_of(self).horizon
        parts = [each.counts for each in runs.drift.estimates] if runs.drift else ()
        return estimator_of(runs.counts, horizon, runs.unit, parts)

    @property
    def unit(self) -> str:
        """What `horizon` counts: "generations", "evaluations" or "seconds"."""
        return str(self._set.unit.public)

    def to_dataframe(self) -> "pandas.DataFrame":
        """Returns one row a run, as in an export but without curves. `attrs` has the warnings."""
        return runs_frame([run_set_of(self)], with_levels=False)

    def __len__(self) -> int:
        return len(self._set)

    def __iter__(self) -> Iterator[RunRecord]:
        return map(as_reported, self._set.records())

    def __repr__(self) -> str:
        runs, solved = plural(len(self), "run"), self._set.counts.solved.total()
        successes = f"{solved:,} solved" if self._set.has_target else "no target"
        horizon = self._set.unit.public.brief(self.horizon)
        return f"<Runs {self.name!r}: {runs}, {successes}, horizon {horizon}>"


def run_set_of(runs: Runs) -> RunSet:
    """The inside of `Runs`, with any field that the user has replaced."""
    inside = runs._set  # noqa: SLF001  # the one way in, so that users see none of it
    horizon = inside.unit.checked("horizon", runs.horizon)
    return replace(inside, name=runs.name, horizon=horizon, warnings=runs.warnings)


def own_columns(runs: RunSet) -> dict[str, Column]:
    """All that the runs have but their curves and metrics."""
    source, size = runs.columns, len(runs)
    ids = source.optional.get("id", np.arange(1, size + 1))
    columns: dict[str, Column] = {
        "run": np.where(is_missing(ids), np.arange(1, size + 1), ids),
        "solved": source.ended_as(Outcome.SOLVED).astype(np.int8),
        "position": np.where(source.position < 0, np.nan, source.position),
        "outcome": np.array([outcome.value for outcome in OUTCOMES], dtype=object)[source.outcome],
        "cap": source.cap,
        "horizon": np.broadcast_to(runs.horizon, size),
    }
    if runs.population is not None:
        columns["population"] = np.broadcast_to(runs.population, size)
    for name in OPTIONAL_FIELDS:
        if name == "stop_rule" and not np.isnan(source.numbers("audit_rate")).all():
            columns[name] = source.numbers(name)  # even if empty, to tell it from an old export
        elif name != "id" and (column := source.optional.get(name)) is not None:
            if column.dtype == object:
                column = np.where(column == "", np.array(None), column)
            if not is_missing(column).all():
                columns[name] = column
    if not runs.has_target:
        columns[NO_TARGET] = np.full(size, runs.direction or "any", dtype=object)
    if (unit := runs.unit) is Unit.GENERATIONS:
        return {AS_GENERATIONS.get(name, name): column for name, column in columns.items()}
    columns |= {name: unit.shown(columns[name]) for name in FIELDS_IN_THE_UNIT if name in columns}
    unknown, name_of_unit = np.full(size, np.nan), np.full(size, str(unit.public), object)
    return {"generation": unknown, "unit": name_of_unit} | columns


def titles_of(tables: Iterable[Mapping[str, Column]]) -> list[str]:
    """Each title once: stopgen's own in their usual order, and then the metrics."""
    found = dict.fromkeys(title for table in tables for title in table)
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


def runs_frame(set_ups: Sequence[RunSet], with_levels: bool) -> "pandas.DataFrame":
    """One row a run. The readers' warnings are in `attrs`."""
    import pandas  # whoever wants a DataFrame has it

    set_ups = [runs for runs in set_ups if len(runs)] or set_ups[:1]
    tables = [
        own_columns(runs)
        | {METRIC_PREFIX * (k in OWN_TITLES) + k: v for k, v in runs.columns.metrics.items()}
        for runs in set_ups
    ]
    titles = titles_of(tables)
    levels = level_cells(set_ups, titles) if with_levels else [{}] * len(set_ups)
    parts = (pandas.DataFrame(cells | table) for cells, table in zip(levels, tables, strict=True))
    frame = pandas.concat(parts, ignore_index=True)[[*levels[0], *titles]]
    for title in titles:
        kind = {"solved": bool, **OPTIONAL_FIELDS, "last_position": float}.get(title)
        if kind in (int, bool) and (frame[title] % 1 == 0).all():
            frame[title] = frame[title].astype(kind)
    frame.attrs["warnings"] = tuple(text for runs in set_ups for text in runs.warnings)
    return frame
