"""The runs of one source, before the horizon of the whole set is known."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from stopgen._criteria.criterion import StoppingCriterion
from stopgen._curves.recorder import LoggedCurves
from stopgen._fingerprints.words import Fingerprint
from stopgen._readers.cells import level_in
from stopgen._readers.table import Origin, RawTable
from stopgen._runs.columns import CODE, Column, Columns
from stopgen._runs.record import Outcome
from stopgen._runs.set_up import SetUp
from stopgen._statistics.types import Bools, Floats, Ints
from stopgen._units import Unit

UNKNOWN_CAP = -1
FAILED = 255  # stands for an outcome that depends on the horizon


@dataclass
class Log:
    """The rows of a log, sorted by run, from which its runs can be cut at any horizon."""

    table: RawTable  # without its cells
    order: Ints  # each row's place in its table, and so in `metrics`
    spans: Ints  # each run's first row, the row after its first success, and that after its last
    hits: Bools
    metrics: Mapping[str, Column]
    costs: Mapping[str, tuple[str, Floats]]  # by role, a name and totals or each generation's own
    spent: dict[str, Column] = field(default_factory=dict)  # so far, in each unit that it has
    curves: LoggedCurves | None = None  # with the fitness, but as yet no positions
    has_best: bool = False  # that fitness is no mere metric
    is_counted: bool = False  # it has no generations, unless its rows count as those
    population: int | None = None  # if its generations are worked out from its evaluations
    has_gaps: bool = False
    always_improves: bool = False
    went_on: bool = False  # a failure did, from its last row to the horizon
    breaks_off: bool = False  # in the middle of its last run


@dataclass
class SourceRuns:
    """The runs of one source, with what is needed to join them to those of others."""

    origin: Origin
    columns: Columns
    reach: Ints  # how far each run went or was allowed to go
    lines: Ints | None = None  # each run's, if they come from a table
    groups: Mapping[str, Column] = field(default_factory=dict)  # each run's level of each factor
    levels: Mapping[str, Any] = field(default_factory=dict)  # those that all its runs share
    log: Log | None = None
    logged_curves: LoggedCurves | None = None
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
            log=self.log and replace(self.log, spans=self.log.spans[rows]),
            logged_curves=self.logged_curves and self.logged_curves.take(rows),
            groups={},
            levels={**self.levels, **levels},
        )


def _level(text: str) -> object:
    """A level as a campaign's config would hold it: 7 for "7", but "007" as it is."""
    level = level_in(text, ".")
    return level if str(level) == text and level not in (np.inf, -np.inf) else text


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
