"""The runs of one source, before the horizon of the whole set is known."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from stopgen._criteria.criterion import StoppingCriterion
from stopgen._curves.curve import Direction
from stopgen._curves.recorder import LoggedCurves
from stopgen._fingerprints.words import Fingerprint
from stopgen._readers.table import Origin, RawTable
from stopgen._runs.columns import CODE, Column, Columns
from stopgen._runs.record import Outcome
from stopgen._runs.set_up import SetUp
from stopgen._statistics.types import Bools, Floats, Ints
from stopgen._units import Unit

UNKNOWN_CAP = -1
FAILED = 255  # stands for an outcome that depends on the horizon


@dataclass(frozen=True)
class LoggedCost:
    """A log's column of evaluations or seconds, with each row's total by either reading of it."""

    role: str
    name: str
    line: int | None  # of its header
    is_total: bool  # by its name or its format
    is_deaps: bool  # DEAP's own count, which is per generation
    as_logged: Floats
    summed: Floats | None  # over each run's rows so far
    ends: Ints  # each run's last row that matters, or -1 if its end was not logged
    steps: int  # changes of generation within runs
    rises: int  # those at which it rose
    falls: bool


@dataclass
class SourceRuns:
    """The runs of one source, with what is needed to join them to those of others."""

    origin: Origin
    columns: Columns
    reach: Ints  # how far each run went or was allowed to go
    lines: Ints | None = None  # each run's, if they come from a table
    groups: Mapping[str, Column] = field(default_factory=dict)  # each run's level of each factor
    levels: Mapping[str, Any] = field(default_factory=dict)  # those that all its runs share
    logged_costs: list[LoggedCost] = field(default_factory=list)
    logged_curves: LoggedCurves | None = None
    row_metrics: Mapping[str, Column] | None = None  # by the curves' rows, for a change of unit
    failures_went_on: bool = False  # to the horizon in that unit, after their last row
    is_recorded: bool = False  # by a campaign, so its successes were settled before it was read
    has_target: bool = True
    tolerance: float | None = None  # of the final fitness
    name: str = ""  # of a set that holds just these runs
    label: str = ""  # tells its runs from those of other sources
    set_up: SetUp = field(default_factory=dict)  # as a campaign declares it
    fingerprint: Fingerprint = field(default_factory=dict)
    population: int | None = None
    criterion: StoppingCriterion | None = None
    unit: Unit = Unit.GENERATIONS

    @classmethod
    def of(
        cls, table: RawTable, rows: Any, columns: Columns, reach: Ints, groups: Any
    ) -> "SourceRuns":
        """The runs of a table. Each has its line and its group from its entry in `rows`."""
        groups = {factor: levels[rows] for factor, levels in groups.items()}
        return cls(table.origin, columns, reach, table.lines[rows], groups)

    def drop_target(self, direction: Direction | None) -> None:
        """Mark the runs as those whose final fitness counts."""
        self.has_target, self.set_up = False, {"direction": direction} if direction else {}

    def __len__(self) -> int:
        return len(self.reach)

    def split(self) -> Iterator[tuple[tuple[str, ...], "SourceRuns"]]:
        """The levels and the runs of each group, in the order in which the groups first appear."""
        if not (self.groups and len(self)):
            yield (), self
            return
        numbers = group_numbers(*self.groups.values())
        order = np.argsort(numbers, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1):
            yield tuple(levels[rows[0]] for levels in self.groups.values()), self._group(rows)

    def _group(self, rows: Ints) -> "SourceRuns":
        known = {**self.set_up.get("config", {}), **self.levels}
        levels = {f: _level(each[rows[0]]) for f, each in self.groups.items() if f not in known}
        return replace(
            self,
            columns=self.columns.take(rows),
            reach=self.reach[rows],
            lines=None if self.lines is None else self.lines[rows],
            logged_curves=self.logged_curves and self.logged_curves.take(rows),
            groups={},
            levels={**self.levels, **levels},
        )


def _level(text: str) -> object:
    """A level as a campaign's config would hold it: 7 for "7", but "007" as it is."""
    with suppress(ValueError):
        if str(number := int(text) if text.lstrip("-").isdecimal() else float(text)) == text:
            return number if text not in ("nan", "inf", "-inf") else text
    return {"True": True, "False": False}.get(text, text)


def outcomes(solved: Bools) -> Column:
    return np.where(solved, np.uint8(CODE[Outcome.SOLVED]), np.uint8(FAILED))


def group_numbers(*columns: Column) -> Ints:
    """A number for each distinct row of values, in the order of first appearance."""
    if len(columns) == 1 and columns[0].dtype != object:
        _, firsts, inverse = np.unique(columns[0], return_index=True, return_inverse=True)
        return np.asarray(np.argsort(np.argsort(firsts))[inverse])
    seen: dict[object, int] = {}
    rows = columns[0] if len(columns) == 1 else zip(*columns, strict=True)
    return np.fromiter((seen.setdefault(row, len(seen)) for row in rows), np.int64)
