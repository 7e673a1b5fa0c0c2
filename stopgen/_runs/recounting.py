"""Counts runs in another unit, by what each of them reported."""

from dataclasses import replace

import numpy as np

from stopgen._errors import InputError
from stopgen._runs.breaks import at_pace
from stopgen._runs.columns import CODE, Column, Columns
from stopgen._runs.record import TOO_LATE, Outcome
from stopgen._runs.run_set import RunSet, with_horizon
from stopgen._runs.shortening import at_their_ends, with_successes
from stopgen._statistics.types import Floats
from stopgen._text import plural, printable
from stopgen._units import Unit, milliseconds

_LIMITS = "budget", "proposed_cap", "proposed_stop", "resumed_from", "earlier_horizon"


def can_recount(runs: RunSet, unit: Unit) -> bool:
    """Whether every run that reported says how far it got in this unit."""
    return unit is runs.unit or not _lacking(runs, unit)


def recount(runs: RunSet, unit: Unit, horizon: int | None = None) -> RunSet:
    """The runs, with their positions in this unit. Their curves cannot follow, and are dropped.

    Args:
        horizon: In the new unit. By default, as far as every full-length run got, so that no
            failure needs a guess.
    """
    if unit is runs.unit:
        return runs if horizon is None else with_horizon(runs, horizon)
    if lacking := _lacking(runs, unit):
        advice = ": give --population (population=)" * (unit is Unit.EVALUATIONS)
        raise InputError(
            f"{printable(runs.name)} cannot be counted in {unit.public}, as {lacking:,} of "
            f"{plural(len(runs), 'run')} recorded none{advice}"
        )
    ends = _in_unit(replace(runs, columns=at_their_ends(runs.columns)), unit)
    columns = _in_unit(runs, unit)
    is_whole = ends.ended_as(Outcome.HORIZON)
    if is_whole.any():
        shared = int(ends.generation[is_whole].min())
    else:
        shared = max(int(ends.generation.max(initial=1)), _horizon_by_pace(runs, unit))

    limit = max(shared, horizon or 0)
    late = columns.ended_as(Outcome.SOLVED) & (columns.generation > limit)
    was_uncapped, ran_on = runs.columns.cap >= runs.horizon, runs.columns.ran_on()
    ends, columns = (_within(part, limit, was_uncapped, shared) for part in (ends, columns))
    if ran_on.any():
        columns = with_successes(ends, columns, ran_on & ~late)
    warnings = runs.warnings
    if late.any():
        columns = columns.without("stop_risk")  # it counts those successes too
        if horizon is None:
            warnings += (
                f"The horizon is {unit.span(shared)}, which every full-length run reached. That "
                f"leaves out {plural(int(late.sum()), 'later success')}: see --horizon.",
            )
    criterion = runs.criterion and replace(
        runs.criterion, horizon=max(limit, 1), min_cap=0, unit=unit
    )
    result = replace(
        runs, horizon=limit, columns=columns, warnings=warnings, criterion=criterion, unit=unit
    )
    return result if horizon in (None, limit) else with_horizon(result, horizon or 0)


def amounts_of(runs: RunSet, unit: Unit) -> Floats:
    """How far each run got, or NaN."""
    columns = runs.columns
    if unit is Unit.MILLISECONDS:
        return np.asarray(milliseconds(columns.numbers("seconds")))
    if runs.unit is Unit.GENERATIONS:
        generations = columns.generation.astype(float)
    else:
        generations = columns.numbers("reported_generation")
    if unit is Unit.GENERATIONS:
        return generations
    recorded = columns.evaluations().astype(float)
    return np.where(np.isnan(recorded), (runs.population or np.nan) * (generations + 1), recorded)


def _lacking(runs: RunSet, unit: Unit) -> int:
    return int((np.isnan(amounts_of(runs, unit)) & (runs.columns.generation >= 0)).sum())


def _horizon_by_pace(runs: RunSet, unit: Unit) -> int:
    """Where no run reached the horizon: the least that any would have got to by then."""
    whole = at_their_ends(runs.columns)
    uncapped = replace(whole, cap=np.full(len(runs), runs.horizon))
    reached = _in_unit(replace(runs, columns=uncapped), unit).cap[whole.generation >= 0]
    return int(reached.min()) if len(reached) else 1


def _in_unit(runs: RunSet, unit: Unit) -> Columns:
    """Each run's end is what it reported. A limit that it never met goes by its own pace."""
    old, has_reported = runs.columns, runs.columns.generation >= 0
    amounts = np.where(has_reported, np.nan_to_num(amounts_of(runs, unit)), 0)
    before, after = int(runs.unit is Unit.GENERATIONS), int(unit is Unit.GENERATIONS)
    pace = (amounts + after) / np.maximum(old.generation + before, 1)

    def converted(limit: Column) -> Column:
        return np.asarray(np.maximum(np.round((limit + before) * pace) - after, 0))

    optional = {name: column for name, column in old.optional.items() if name != "curve"}
    optional |= {name: converted(optional[name]) for name in _LIMITS if name in optional}
    if "abandoned" in optional:
        pairs = zip(optional["abandoned"], pace, strict=True)
        optional["abandoned"] = np.array([at_pace(*pair) for pair in pairs], dtype=object)
    if before:
        optional["reported_generation"] = np.where(has_reported, old.generation, np.nan)
    elif after:
        optional = {k: v for k, v in optional.items() if not k.endswith("reported_generation")}
    outcome = old.outcome.copy()
    for row in np.flatnonzero(old.ended_as(Outcome.HORIZON)) if not before else ():
        if "note" in optional and str(optional["note"][row]).endswith(TOO_LATE):
            outcome[row] = CODE[Outcome.SOLVED]  # it may be in time by the new unit
    cap = np.where(has_reported, converted(old.cap), 2**62).astype(np.int64)
    position = np.where(has_reported, amounts, -1).astype(np.int64)
    return Columns(outcome, position, cap, optional, old.metrics)


def _within(old: Columns, horizon: int, was_uncapped: Column, shared: int) -> Columns:
    """As in a live campaign, a run that went past the horizon ends there, and keeps its metrics."""
    was_ended = old.ended_as(Outcome.CAPPED, Outcome.BUDGET, Outcome.STOPPED)
    reached = (old.generation > horizon) | (was_ended & (old.generation == horizon))
    cap = np.where(was_uncapped, np.maximum(old.cap, shared), old.cap)
    return replace(
        old,
        outcome=np.where(reached, np.uint8(CODE[Outcome.HORIZON]), old.outcome),
        generation=np.minimum(old.generation, horizon),
        cap=np.minimum(cap, horizon),
    )
