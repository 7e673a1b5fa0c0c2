"""A set of runs in columns: what every reader gives, and every analysis takes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stopgen._campaign.identity import SetUp
from stopgen._campaign.record import FINAL, Outcome, RunRecord
from stopgen._criteria.criterion import StoppingCriterion
from stopgen._criteria.decision import plural
from stopgen._statistics.cost import CostSums
from stopgen._statistics.counts import Counts
from stopgen._statistics.estimator import Estimator, estimator_of
from stopgen._statistics.types import Ints

OUTCOMES = tuple(Outcome)
CODE = {outcome: code for code, outcome in enumerate(OUTCOMES)}

# The fields of RunRecord that a source may lack, and the type of each.
OPTIONAL_FIELDS: dict[str, type] = {
    "id": str,
    "reason": str,
    "audit": bool,
    "budget": int,
    "proposed_cap": int,
    "evaluations": int,
    "seconds": float,
    "best": float,
    "note": str,
}

Column = NDArray[Any]  # numbers with NaN for no value, or objects with None


@dataclass(frozen=True, eq=False)
class Columns:
    """One element a run, in start order. `generation` is -1 for a run that reported none."""

    outcome: NDArray[np.uint8]
    generation: Ints
    cap: Ints
    optional: Mapping[str, Column] = field(default_factory=dict)
    metrics: Mapping[str, Column] = field(default_factory=dict)

    @classmethod
    def of(cls, records: Sequence[RunRecord]) -> "Columns":
        names = dict.fromkeys(name for record in records for name in record.metrics)
        generations = [-1 if r.generation is None else r.generation for r in records]
        return cls(
            np.array([CODE[record.outcome] for record in records], dtype=np.uint8),
            np.array(generations, dtype=np.int64),
            np.array([record.cap for record in records], dtype=np.int64),
            {name: _column([getattr(r, name) for r in records]) for name in OPTIONAL_FIELDS},
            {name: _column([r.metrics.get(name) for r in records]) for name in names},
        )

    def take(self, rows: Any) -> "Columns":
        return Columns(
            self.outcome[rows],
            self.generation[rows],
            self.cap[rows],
            {name: column[rows] for name, column in self.optional.items()},
            {name: column[rows] for name, column in self.metrics.items()},
        )

    def ended_as(self, *outcomes: Outcome) -> NDArray[np.bool_]:
        return np.isin(self.outcome, [CODE[outcome] for outcome in outcomes])

    def finished(self) -> NDArray[np.bool_]:
        return self.ended_as(*FINAL, Outcome.BUDGET)

    def rows_before_any_in_flight(self) -> int:
        running = self.ended_as(Outcome.RUNNING)
        return int(np.argmax(running)) if running.any() else len(running)

    def numbers(self, name: str) -> Column:
        """An optional field, as NaN throughout if the source lacks it."""
        return self.optional.get(name, np.full(len(self.outcome), np.nan))

    def evaluations(self) -> Column:
        """NaN for none recorded, which some tables write as 0."""
        evaluations = self.numbers("evaluations")
        return np.where(evaluations > 0, evaluations, np.nan)

    def costs(self, name: str) -> CostSums:
        return CostSums.of(self.generation, self.numbers(name))

    def counts(self) -> Counts:
        counts, known = Counts(), self.generation >= 0
        solved, gave_up = self.ended_as(Outcome.SOLVED), self.ended_as(Outcome.GAVE_UP) & known
        unsolved = known & ~solved & ~gave_up
        planned = self.ended_as(*FINAL) | (self.generation == self.numbers("budget"))
        for counter, rows in (
            (counts.solved, solved),
            (counts.censored, unsolved & planned),
            (counts.cut_short, unsolved & ~planned),
        ):
            generations, sizes = np.unique(self.generation[rows], return_counts=True)
            counter.update(dict(zip(generations.tolist(), sizes.tolist(), strict=True)))
        ends = self.generation[gave_up]
        limits = np.fmin(self.cap[gave_up], self.numbers("budget")[gave_up]).astype(np.int64)
        pairs = np.column_stack([ends, np.maximum(limits, ends)])
        for (generation, cap), runs in zip(
            *np.unique(pairs, axis=0, return_counts=True), strict=True
        ):
            counts.give_up(int(generation), int(cap), int(runs))
        return counts


@dataclass(frozen=True, eq=False, repr=False)
class Runs:
    """The runs of one set-up, as `read_runs` gives them. Iterating yields `RunRecord`s.

    `warnings` holds what the reader had to assume or could not tell.
    """

    name: str
    horizon: int
    _columns: Columns
    warnings: tuple[str, ...] = ()
    _population: int | None = None  # individuals a generation, if the reader was told
    _criterion: StoppingCriterion | None = None  # a campaign's own
    _set_up: SetUp = field(default_factory=dict)  # what its campaigns declared

    @property
    def estimator(self) -> Estimator:
        return estimator_of(self._counts.copy(), self.horizon)

    def __len__(self) -> int:
        return len(self._columns.outcome)

    def __iter__(self) -> Iterator[RunRecord]:
        columns = self._columns
        for row in range(len(self)):
            optional = _present(columns.optional, row)
            fields = {name: OPTIONAL_FIELDS[name](value) for name, value in optional.items()}
            generation = int(columns.generation[row])
            yield RunRecord(
                outcome=OUTCOMES[columns.outcome[row]],
                generation=None if generation < 0 else generation,
                cap=int(columns.cap[row]),
                metrics=_present(columns.metrics, row),
                **{"id": str(row + 1), **fields},
            )

    def __repr__(self) -> str:
        runs, solved = plural(len(self), "run"), self._counts.solved.total()
        return f"<Runs {self.name!r}: {runs}, {solved:,} solved, horizon {self.horizon}>"

    @cached_property
    def _counts(self) -> Counts:
        return self._columns.counts()


def with_horizon(runs: Runs, horizon: int) -> Runs:
    """The runs as they would be under another horizon. Those that went past it are cut there."""
    old = runs._columns
    cut, warnings = old.generation > horizon, runs.warnings
    outcome = old.outcome.copy()
    outcome[cut | (old.ended_as(Outcome.CAPPED, Outcome.BUDGET) & (old.generation == horizon))] = (
        CODE[Outcome.HORIZON]
    )
    optional, metrics = dict(old.optional), old.metrics
    if cut.any():
        if line := old.costs("evaluations").line():
            share = line.through(horizon) / line.through(np.maximum(old.generation, horizon))
            optional["evaluations"] = np.round(old.numbers("evaluations") * share)
            if (np.abs(old.evaluations() - line.through(old.generation)) > 0.5).any():
                warnings += (f"The evaluations of runs cut at generation {horizon} are estimates.",)
        # Time is far from linear, as programs grow.
        optional["seconds"] = np.where(cut, np.nan, old.numbers("seconds"))
        best = optional.pop("best", None)
        if metrics or (best is not None and not np.isnan(best).all()):
            metrics = {}
            warnings += (
                f"Metrics are left out, as they were measured after generation {horizon}.",
            )
    columns = Columns(
        outcome,
        np.minimum(old.generation, horizon),
        np.minimum(old.cap, horizon),
        optional,
        metrics,
    )
    return replace(runs, horizon=horizon, _columns=columns, warnings=warnings)


def _column(values: list[Any]) -> Column:
    if any(isinstance(value, str) for value in values):
        return np.array(values, dtype=object)
    return np.array(values, dtype=np.float64)


def _present(columns: Mapping[str, Column], row: int) -> dict[str, Any]:
    values = ((name, column.item(row)) for name, column in columns.items())
    return {
        name: value
        for name, value in values
        if value is not None and not (isinstance(value, float) and math.isnan(value))
    }
