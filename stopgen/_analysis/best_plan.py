"""The plan for runs without a target: many short runs, or a few long ones?"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from stopgen._analysis.result import Result
from stopgen._analysis.splits import BestOf, Split, Splitter, fair_sample
from stopgen._analysis.tables import Cell, Table, bound_headings, figure
from stopgen._criteria.criterion import StoppingCriterion
from stopgen._curves.curve import Direction
from stopgen._errors import NotEnoughDataError
from stopgen._measures import warnings_of
from stopgen._measures.effort import cost_and_unit, cost_warning
from stopgen._measures.facts import RunFacts
from stopgen._runs.run_set import RunSet
from stopgen._statistics.effort import Cost, Pace
from stopgen._text import plural
from stopgen._units import Position, Unit

_RUN_COUNTS = (1, 3, 10, 30, 100)
_USUAL_BUDGET = 10  # in full-length runs


class Budget(NamedTuple):
    """So much compute, and what a run costs in the same unit."""

    amount: float
    unit: str
    cost: Cost | Pace


@dataclass(frozen=True, kw_only=True)
class BestPlan(Result):
    """What `plan` advises for runs without a target.

    Attributes:
        name, horizon, direction: Of the runs that were read.
        confidence: That of the intervals.
        runs, runs_used: All the runs, and the whole and unbiased ones that the figures rest on.
        tolerance: Results this close count as equally good.
        unit: That of the budgets: "generations", "evaluations" or "seconds".
        cap_unit: That of the horizon and the caps.
        split: For your budget, or else for that of up to ten full-length runs. `split.advised`
            has the `runs` to make, their `cap`, and the `median` of their best result.
        splits: The same for a few budgets.
        growth: The best result for several numbers of runs, at several lengths.
        warnings: What to know before quoting these figures.
    """

    name: str
    horizon: Position
    direction: Direction
    runs: int
    runs_used: int
    confidence: float
    tolerance: float
    unit: str
    split: Split
    splits: tuple[Split, ...]
    growth: tuple[BestOf, ...]
    warnings: tuple[str, ...]
    cap_unit: Unit = Unit.GENERATIONS

    def _title(self) -> str:
        runs = plural(self.runs, "run")
        runs = runs if self.runs == self.runs_used else f"{self.runs_used:,} of {runs}"
        better = "lower" if self.direction == "min" else "higher"
        horizon = self.cap_unit.brief(self.horizon)
        return f"Plan from {self.name}: {runs}, horizon {horizon}, {better} is better"

    def _tables(self) -> Iterator[Table]:
        split, advised, bounds = self.split, self.split.advised, bound_headings(self.confidence)
        ways = {"Advised": advised, "Longest runs": split.longest}
        yield Table(
            f"With {figure(split.budget)} {self.unit}, make {plural(advised.runs, 'run')} to "
            f"{self.cap_unit.at(advised.cap)}" + " (extrapolated)" * split.extrapolated,
            ["", "Runs", "Cap", "Best result", *bounds],
            [[label, *vars(way).values()] for label, way in ways.items()],
            "The best of the runs reaches that result half the time. Low and high bound this "
            "median, and one campaign can fall outside them. Shorter runs are advised only where "
            "they clearly win, or where no run gained later.",
        )
        yield Table(
            f"Splits of other budgets, in {self.unit}",
            ["Budget", "Runs", "Cap", "Best result", *bounds, "With longest runs"],
            [[figure(s.budget), *vars(s.advised).values(), s.longest.median] for s in self.splits],
            f"For a budget of your own, give --budget-{self.unit}. A dash is more than "
            f"{plural(self.runs_used, 'run')} can tell.",
        )
        yield self._growth_table()

    def _growth_table(self) -> Table:
        rows: dict[int, list[Cell]] = {}
        for cell in self.growth:
            rows.setdefault(cell.runs, [f"Best of {cell.runs}"]).append(cell.median)
            if cell.cap == self.horizon:
                rows[cell.runs] += [cell.low, cell.high]
        caps = dict.fromkeys(f"To {cell.cap}" for cell in self.growth)
        return Table(
            "Best result by the number of runs and their length",
            ["", *caps, *bound_headings(self.confidence)],
            list(rows.values()),
            f"Medians. The bounds are for {self.cap_unit.at(self.horizon)}.",
        )


def best_plan(
    runs: RunSet, terms: StoppingCriterion, evaluations: Cost | None, budget: Budget | None
) -> BestPlan:
    """Plan for the user's budget, if there is one, and for a few that these runs can judge."""
    if (facts := RunFacts(runs, terms)).drift:
        why = facts.drift.text(terms.confidence)
        raise NotEnoughDataError(f"{runs.name} is no fair sample to plan by. {why}")
    sample, horizon, tolerance = fair_sample(runs), runs.horizon, terms.tolerance or 0.0
    unit, cost = (budget.unit, budget.cost) if budget else cost_and_unit(runs, evaluations)[::-1]
    if isinstance(cost, Pace) and not any("seconds" in c.costs for c in sample.curves or () if c):
        sample = replace(sample, curves=None)  # nothing says how long a shorter run takes
    splitter = Splitter(sample, horizon, cost, tolerance, terms.confidence)
    counts = [n for n in _RUN_COUNTS if n <= len(sample)]
    splits = {n: splitter.split(n * float(cost.through(horizon))) for n in counts}
    usual = max(n for n in counts if n <= min(_USUAL_BUDGET, len(sample) / 3))
    split = splitter.split(budget.amount) if budget else splits[usual]

    caps = np.unique(sample.known_by(horizon // np.array([8, 4, 2, 1] if sample.curves else [1])))
    columns = list(zip(caps.tolist(), sample.errors_at(caps).T, strict=True))
    warnings = *warnings_of(facts), *sample.warnings, *_doubts(splitter, split)
    return BestPlan(
        name=runs.name,
        horizon=horizon,
        direction="min" if sample.sign > 0 else "max",
        runs=len(runs),
        runs_used=len(sample),
        confidence=terms.confidence,
        tolerance=tolerance,
        unit=unit,
        split=split,
        splits=tuple(splits.values()),
        growth=tuple(splitter.best_of(n, cap, errors) for n in counts for cap, errors in columns),
        warnings=(*warnings, *cost_warning(runs, evaluations)),
        cap_unit=runs.unit,
    )


def _doubts(splitter: Splitter, split: Split) -> Iterator[str]:
    """What these runs cannot say about the advice."""
    sample, horizon = splitter.sample, splitter.horizon
    if sample.curves is None:
        yield (
            "Without fitness curves that have the budget's unit, only full-length runs can be "
            "judged: use logs with a row for each generation, or report best=."
        )
        return
    if split.extrapolated:
        yield (
            f"That budget pays for more runs than the {len(sample):,} recorded, so they cannot "
            "tell its best split or its result. The advice is only to run as long as they gained."
        )
    elif split.limited:
        yield (
            f"Splits into more runs than the {len(sample):,} recorded cannot be judged, and may "
            "be better."
        )
    still_gaining = int((sample.last_gains(splitter.tolerance) > 0.9 * horizon).sum())
    if split.advised.cap > 0.9 * horizon and 4 * still_gaining > len(sample):
        yield (
            f"{still_gaining:,} of {plural(len(sample), 'run')} still gained in the last tenth of "
            "the horizon. Longer runs may be better, which these cannot show."
        )
