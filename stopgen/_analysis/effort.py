"""The part of a report on what a success costs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from stopgen._analysis.common import cost_and_unit, reach_of, table_within_reach
from stopgen._analysis.tables import Cell, Table, figure, level
from stopgen._runs.record import Outcome
from stopgen._runs.run_set import RunSet
from stopgen._statistics.cost import Cost
from stopgen._statistics.effort import (
    Effort,
    effort_interval,
    least_effort,
    observed_effort,
    runs_needed,
)
from stopgen._statistics.fit import Fit, modelled_probabilities
from stopgen._statistics.types import Floats, Interval, Ints
from stopgen._statistics.weighted import (
    Distribution,
    describe,
    inverse_censoring_weights,
    success_weights,
)
from stopgen._units import IN_UNIT, Length, Position, Unit

_MOST_MODELLED_GENERATIONS = 100_000


@dataclass(frozen=True)
class EffortCurve:
    """The observed P(g), R(z) and I, without the ceiling, at each generation with a success."""

    generation: Annotated[tuple[int, ...], IN_UNIT]
    probability: tuple[float, ...]
    runs: tuple[float, ...]
    individuals: tuple[float, ...]


@dataclass(frozen=True)
class EffortReport:
    """Koza's effort for one success with probability `z`, in `unit`.

    That is the runs' own unit, unless they count generations and their evaluations are known.

    `interval` is that of `observed`. `over_successes` describes I at the generation of each
    successful run. `expected_running_time` is the mean cost of a success when failed runs are
    restarted after `restart_at`, and `success_effort` is the same in the runs' unit.
    `restart_at` is the horizon, unless caps kept the runs from it.
    """

    z: float
    unit: str
    cost: Cost
    observed: Effort
    observed_with_ceiling: Effort
    modelled: Effort | None
    modelled_with_ceiling: Effort | None
    interval: Interval
    over_successes: Distribution | None
    restart_at: Position
    expected_running_time: float
    success_effort: Length
    curve: EffortCurve


def effort_report(
    runs: RunSet, fit: Fit | None, evaluations: Cost | None, z: float, confidence: float
) -> EffortReport | None:
    table, reach = table_within_reach(runs), reach_of(runs)
    cost, unit = cost_and_unit(runs, evaluations)
    if not table.successes:
        return None
    columns, generations = runs.columns, table.event_generations
    needed = runs_needed(table.probability(generations), z)
    individuals = needed * cost.through(generations)
    solved_at = columns.generation[columns.ended_as(Outcome.SOLVED) & (columns.generation <= reach)]
    length = float(runs.counts.endings(reach).mean_length(reach))
    rate = float(table.probability(reach))
    mean_cost = float(cost.through(length - 1))
    if runs.unit is Unit.GENERATIONS:
        mean_cost = _mean_recorded_evaluations(runs, reach) or mean_cost
    # In another unit, no run can stop before its first generation has been paid for.
    first = 0 if runs.unit is Unit.GENERATIONS else int(generations[0])
    modelled = _modelled(fit, first, table.last_generation) if fit else None
    return EffortReport(
        z=z,
        unit=unit,
        cost=cost,
        observed=observed_effort(table, cost, z),
        observed_with_ceiling=observed_effort(table, cost, z, ceiling=True),
        modelled=least_effort(*modelled, cost, z) if modelled else None,
        modelled_with_ceiling=least_effort(*modelled, cost, z, ceiling=True) if modelled else None,
        interval=effort_interval(table, cost, z, confidence),
        over_successes=describe(
            individuals[generations.searchsorted(solved_at)],
            success_weights(table, solved_at),
        ),
        restart_at=reach,
        expected_running_time=mean_cost / rate,
        success_effort=runs.unit.cost_of(length - 1) / rate,
        curve=EffortCurve(
            *(
                tuple(v.tolist())
                for v in (generations, table.probability(generations), needed, individuals)
            )
        ),
    )


def _modelled(fit: Fit, first: int, last: int) -> tuple[Ints, Floats]:
    """The model's P(g) within the runs' reach, so that E is never an extrapolation."""
    generations: Ints = np.arange(first, min(last, _MOST_MODELLED_GENERATIONS) + 1)
    if last > _MOST_MODELLED_GENERATIONS:
        later = np.geomspace(max(first, _MOST_MODELLED_GENERATIONS), last, 10_000).astype(np.int64)
        generations = np.append(generations, later)
    return generations, modelled_probabilities(fit, generations)


def _mean_recorded_evaluations(runs: RunSet, reach: int) -> float | None:
    """Over the runs that no cap cut short, each weighted for those that one did."""
    columns = runs.columns
    if (line := columns.costs("evaluations").line()) is None or runs.counts.stops.stopped:
        return None  # where a rule chose which runs to stop, the others cannot stand for them
    whole = columns.ended_as(Outcome.SOLVED, Outcome.GAVE_UP) | (columns.generation >= reach)
    whole &= columns.generation >= 0
    ends = np.minimum(columns.generation[whole], reach)
    over_the_line = columns.evaluations()[whole] / line.through(columns.generation[whole])
    evaluations = line.through(ends) * np.nan_to_num(over_the_line, nan=1)
    weights = inverse_censoring_weights(runs.counts.endings(reach), ends)
    return float(np.average(evaluations, weights=weights))


def effort_tables(report: EffortReport, confidence: float, unit: Unit) -> Iterator[Table]:
    def row(
        label: str, effort: Effort | None, interval: tuple[Cell, Cell] = ("", "")
    ) -> list[Cell]:
        if effort is None:
            return [label, None, "", "", None, None, None]
        return [label, effort.effort, *interval, effort.generation, effort.probability, effort.runs]

    first, step = figure(report.cost.first), figure(report.cost.step)
    sizes = f"S = {step}" if first == step else f"{first} individuals at first, then S = {step}"
    ert: list[list[Cell]] = [
        [f"Expected running time (ERT), in {report.unit}", report.expected_running_time],
        ["Success effort, in generations", report.success_effort],
    ]
    by_generation = unit is Unit.GENERATIONS
    yield Table(
        f"Koza's effort for z = {report.z:g}, in {report.unit}",
        ["", "E", *level(confidence), unit.heading, "P", "R"],
        [
            row("Observed", report.observed, report.interval),
            row("Observed, ceiling", report.observed_with_ceiling),
            row("Modelled", report.modelled),
            row("Modelled, ceiling", report.modelled_with_ceiling),
        ],
        f"{sizes}. " * by_generation
        + "E is a minimum over noisy values, so it is biased low."
        + (" For evaluations, give --population." if report.unit == "generations" else ""),
    )
    yield Table(
        f"Cost of a success, restarting failed runs after {unit.at(report.restart_at)}",
        ["", "Mean"],
        ert if by_generation else ert[:1],
    )
