"""What a run and a success cost: Koza's effort, and the expected running time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from stopgen import _checks
from stopgen._measures.facts import Facts, reach_of
from stopgen._runs.record import Outcome
from stopgen._runs.run_set import RunSet
from stopgen._statistics.effort import (
    Cost,
    Effort,
    Pace,
    effort_interval,
    least_effort,
    observed_effort,
    runs_needed,
)
from stopgen._statistics.fit import Fit, modelled_probabilities
from stopgen._statistics.life_table import LifeTable
from stopgen._statistics.types import Floats, Interval, Ints
from stopgen._statistics.weighted import (
    Distribution,
    describe,
    inverse_censoring_weights,
    success_weights,
)
from stopgen._units import IN_UNIT, Length, Position, Unit

_MOST_MODELLED_GENERATIONS = 100_000
_CURVES_FOR_A_PACE = 500
_COST_TOLERANCE = 0.1  # the share by which the sizes given may miss the recorded evaluations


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


def evaluation_cost(runs: RunSet, per_step: int | None = None) -> Cost | None:
    """From the sizes given, else from the evaluations recorded; None if there is neither."""
    if runs.unit is not Unit.GENERATIONS:
        if per_step is not None:
            raise ValueError("per_step (--per-step) is only for runs counted in generations")
        return Cost(0, 1) if runs.unit is Unit.EVALUATIONS else None
    if (first := runs.population) is None:
        if per_step is not None:
            raise ValueError(
                "per_step (--per-step) needs the initial population (--population) too"
            )
        return runs.columns.costs("evaluations").line()
    step = first if per_step is None else _checks.whole("per_step", per_step, minimum=1)
    return Cost(first, step)


def pace_in_seconds(runs: RunSet) -> Pace | None:
    """From the runs' curves and their ends. None unless their times grow with the generation."""
    columns = runs.columns
    points = [(columns.position, columns.numbers("seconds"))]
    for curve in filter(None, columns.curves()[:_CURVES_FOR_A_PACE]):
        points.append((curve.generations, curve.costs.get("seconds", np.nan * curve.best)))
    is_timed = columns.costs("seconds").line() is not None
    return Pace.of(*map(np.concatenate, zip(*points, strict=True))) if is_timed else None


def cost_and_unit(runs: RunSet | Facts, evaluations: Cost | None) -> tuple[Cost, str]:
    """What a run costs up to a position, and in what: exactly, unless it counts generations."""
    if runs.unit is not Unit.GENERATIONS:
        return Cost(0, runs.unit.shown(1)), str(runs.unit.public)
    return (evaluations, "evaluations") if evaluations else (Cost(1, 1), "generations")


def cost_warning(runs: RunSet, cost: Cost | None) -> Iterator[str]:
    """Why the recorded evaluations are left out, or how they differ from the sizes given."""
    if runs.unit is not Unit.GENERATIONS:
        return
    if (sums := runs.columns.costs("evaluations")).is_flat():
        yield (
            "The recorded evaluations are not used, as they do not grow with the generation. Give "
            "--population, or --unit evaluations if they are those at each run's success."
        )
        return
    if runs.population is None or cost is None or not sums.runs:
        return
    given, recorded = float(cost.through(sums.t / sums.runs - 1)), sums.c / sums.runs
    if abs(given - recorded) > _COST_TOLERANCE * recorded:
        yield (
            f"By the population given, a run costs {given:,.0f} evaluations on average, but these "
            f"recorded {recorded:,.0f}. Effort and budgets go by the population, and ERT by the "
            "records. To use the records alone, leave out --population."
        )


def table_within_reach(runs: RunSet) -> LifeTable:
    """Without the thin tail, where one lucky run would look like certain success."""
    return runs.estimates.table_to(reach_of(runs))


def effort_report(
    runs: RunSet, fit: Fit | None, evaluations: Cost | None, z: float, confidence: float
) -> EffortReport | None:
    table, reach = table_within_reach(runs), reach_of(runs)
    cost, unit = cost_and_unit(runs, evaluations)
    if not table.successes:
        return None
    columns, positions = runs.columns, table.event_positions
    solved = table.probability(positions)
    needed = runs_needed(solved, z)
    individuals = needed * cost.through(positions)
    solved_at = columns.position[columns.ended_as(Outcome.SOLVED) & (columns.position <= reach)]
    at_successes = individuals[positions.searchsorted(solved_at)]
    running_time, success_effort = costs_of_a_success(runs, cost)
    # In another unit, no run can stop before its first generation has been paid for.
    first = 0 if runs.unit is Unit.GENERATIONS else int(positions[0])
    modelled = _modelled(fit, first, table.last_position) if fit else None
    return EffortReport(
        z=z,
        unit=unit,
        cost=cost,
        observed=observed_effort(table, cost, z),
        observed_with_ceiling=observed_effort(table, cost, z, ceiling=True),
        modelled=least_effort(*modelled, cost, z) if modelled else None,
        modelled_with_ceiling=least_effort(*modelled, cost, z, ceiling=True) if modelled else None,
        interval=effort_interval(table, cost, z, confidence),
        over_successes=describe(at_successes, success_weights(table, solved_at)),
        restart_at=reach,
        expected_running_time=running_time,
        success_effort=success_effort,
        curve=EffortCurve(*(tuple(v.tolist()) for v in (positions, solved, needed, individuals))),
    )


def costs_of_a_success(runs: RunSet, cost: Cost) -> tuple[float, float]:
    """The expected running time by this cost, and in the runs' unit. Needs a success."""
    endings = runs.counts.endings(reach := reach_of(runs))
    last = float(endings.mean_length(reach)) - 1
    mean_cost = _mean_recorded_evaluations(runs, endings, reach) or float(cost.through(last))
    rate = float(table_within_reach(runs).probability(reach))
    return mean_cost / rate, runs.unit.cost_of(last) / rate


def _modelled(fit: Fit, first: int, last: int) -> tuple[Ints, Floats]:
    """The model's P(g) within the runs' reach, so that E is never an extrapolation."""
    positions: Ints = np.arange(first, min(last, _MOST_MODELLED_GENERATIONS) + 1)
    if last > _MOST_MODELLED_GENERATIONS:
        later = np.geomspace(max(first, _MOST_MODELLED_GENERATIONS), last, 10_000).astype(np.int64)
        positions = np.append(positions, later)
    return positions, modelled_probabilities(fit, positions)


def _mean_recorded_evaluations(runs: RunSet, endings: LifeTable, reach: int) -> float | None:
    """Over the runs that no cap cut short, each weighted for those that one did."""
    columns = runs.columns
    if runs.counts.stops.stopped:
        return None  # where a rule chose which runs to stop, the others cannot stand for them
    if runs.unit is not Unit.GENERATIONS or not (line := columns.costs("evaluations").line()):
        return None
    whole = columns.whole_to(reach)
    ends = np.minimum(columns.position[whole], reach)
    over_the_line = columns.evaluations()[whole] / line.through(columns.position[whole])
    evaluations = line.through(ends) * np.where(np.isnan(over_the_line), 1, over_the_line)
    weights = inverse_censoring_weights(endings, ends)
    return float(np.average(evaluations, weights=weights))
