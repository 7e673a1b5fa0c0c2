"""What a race measures, and the equal terms on which each seed's result is read from its run."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from stopgen._analysis.design import label
from stopgen._curves.curve import SIGN, Direction
from stopgen._measures.equal_terms import whole_runs
from stopgen._measures.metric import metric_column
from stopgen._runs.finals import final_fitness
from stopgen._runs.recasting import amounts_of, recount
from stopgen._runs.record import Outcome
from stopgen._runs.run_set import RunSet
from stopgen._statistics.types import Bools, Floats
from stopgen._units import Unit

TIME_TO_SUCCESS, FINAL_FITNESS = "time to success", "best"

CUT_SHORT = Outcome.STOPPED, Outcome.CAPPED


@dataclass(frozen=True)
class Yardstick:
    """For the set-ups of one block, on one problem.

    Attributes:
        measure: `TIME_TO_SUCCESS`, `FINAL_FITNESS` or a metric's name.
        cap: Successes and fitness count up to here, in `unit`.
    """

    measure: str
    direction: Direction
    unit: Unit
    cap: int

    def read(self, runs: RunSet, seeds: Sequence[int], failed: Collection[int]) -> Floats:
        """The `low`, the `high` and the `cost` of `Results`, as three rows."""
        runs, has_run = of_seeds(runs, seeds, failed)
        table = np.full((3, len(seeds)), np.nan)
        if len(runs):
            cost = self.unit.cost_of(amounts_of(whole_runs(runs), self.unit))
            table[:, has_run] = *self._limits(runs), np.nan_to_num(cost)
        table[:, np.isnan(table[1])] = [[-np.inf], [np.inf], [np.nan]]
        return table

    def _limits(self, runs: RunSet) -> tuple[Floats, Floats]:
        if self.measure == TIME_TO_SUCCESS:
            return self._times(self._counted(runs))
        if self.measure == FINAL_FITNESS:
            return self._fitness(runs)
        values = SIGN[self.direction] * metric_column(runs, self.measure)
        return values, values

    def _times(self, runs: RunSet) -> tuple[Floats, Floats]:
        """Failures tie just past the cap, and so still beat a crash."""
        columns = runs.columns
        times = np.where(columns.ended_as(Outcome.SOLVED), columns.position, self.cap + 1.0)
        return times, times

    def _fitness(self, runs: RunSet) -> tuple[Floats, Floats]:
        """Runs that ended at the target tie, as nobody knows how far they would have got."""
        columns, sign = self._counted(whole_runs(runs)).columns, SIGN[self.direction]
        high = sign * np.array([final_fitness(run, self.direction) for run in columns.records()])
        high[columns.ended_as(Outcome.SOLVED)] = -np.inf
        return np.fmin(high, sign * columns.numbers("best_possible")), high

    def _counted(self, runs: RunSet) -> RunSet:
        is_as_run = runs.unit is self.unit and runs.horizon == self.cap
        return runs if is_as_run else recount(runs, self.unit, self.cap)


def of_seeds(
    runs: RunSet, seeds: Sequence[int], failed: Collection[int] = ()
) -> tuple[RunSet, Bools]:
    """The whole runs of these seeds in their order, and which of the seeds have one."""
    ids, finished = runs.columns.numbers("id").tolist(), runs.columns.finished()
    finished &= ~runs.columns.ended_as(*CUT_SHORT)
    row_of = {label(ids[row]): row for row in np.flatnonzero(finished).tolist()}
    rows = np.array([-1 if seed in failed else row_of.get(str(seed), -1) for seed in seeds], int)
    return replace(runs, columns=runs.columns.take(rows[rows >= 0])), rows >= 0
