"""A set of runs in columns: what every reader gives, and every analysis takes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from stopgen._criteria.criterion import StoppingCriterion
from stopgen._curves.curve import Direction
from stopgen._runs.as_table import runs_frame
from stopgen._runs.columns import CODE, Columns
from stopgen._runs.record import Outcome, RunRecord, as_reported
from stopgen._runs.set_up import SetUp
from stopgen._runs.shortening import at_their_ends, shortened, with_successes
from stopgen._statistics.counts import Counts
from stopgen._statistics.estimates import Estimates
from stopgen._statistics.estimator import Estimator, estimator_of
from stopgen._text import plural
from stopgen._units import Unit

if TYPE_CHECKING:
    import pandas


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
    def direction(self) -> Direction | None:
        """Which fitness is better. Runs without a target know it, once any has reported."""
        return direction_of(self.columns, self.set_up)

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
        return estimator_of(self._set.counts, run_set_of(self).horizon, self._set.unit)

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
        unit = None if self._set.unit is Unit.GENERATIONS else self._set.unit
        records = self._set.columns.records()
        return (as_reported(replace(r, unit=unit)) for r in records) if unit else records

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


def with_horizon(runs: RunSet, horizon: int) -> RunSet:
    """The runs as they would be under another horizon. Those that went past it are cut there."""
    old = runs.columns
    if old.ran_on().any():
        ends = with_horizon(replace(runs, columns=at_their_ends(old)), horizon)
        in_time = old.ran_on() & (old.generation <= horizon)
        return replace(ends, columns=with_successes(ends.columns, old, in_time))
    columns, warnings = shortened(
        old,
        np.broadcast_to(horizon, len(runs)),
        f"runs cut at {runs.unit.at(horizon)}",
        runs.unit.at(horizon),
    )
    was_ended = old.ended_as(Outcome.CAPPED, Outcome.BUDGET, Outcome.STOPPED)
    reached = (old.generation > horizon) | (was_ended & (old.generation == horizon))
    outcome = np.where(reached, np.uint8(CODE[Outcome.HORIZON]), old.outcome)
    optional = dict(columns.optional)
    if "note" in optional:
        is_stale = reached & old.ended_as(Outcome.STOPPED)
        optional["note"] = np.where(is_stale, np.array(None), optional["note"])
    # A risk counts the successes up to its run's cap, and the prior needs that of every run.
    if ((old.cap > horizon) & ~np.isnan(old.numbers("stop_risk"))).any():
        del optional["stop_risk"]
    columns = replace(columns, outcome=outcome, cap=np.minimum(old.cap, horizon), optional=optional)
    return replace(runs, horizon=horizon, columns=columns, warnings=(*runs.warnings, *warnings))
