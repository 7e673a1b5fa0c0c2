"""Runs from a log that counts evaluations, which a population's size can turn into generations."""

import numpy as np

from stopgen._curves.logged import LoggedCurves
from stopgen._readers import values
from stopgen._readers.batch import UNKNOWN_CAP, Batch, outcomes
from stopgen._readers.roles import groups_of
from stopgen._readers.table import Table
from stopgen._runs.columns import Columns
from stopgen._runs.judging import meets
from stopgen._units import Unit


def runs_from_evaluations(table: Table) -> Batch:
    """Find each run's first success, in a table of run, evaluations and value, sorted by run."""
    options, direction = table.options, table.options.direction or table.direction
    size, target = options.population, options.target
    unit = options.unit or (Unit.GENERATIONS if size else Unit.EVALUATIONS)
    lacks_goal = target is None and not options.may_lack_target
    lacks_size = size is None and unit is Unit.GENERATIONS
    if lacks_size or lacks_goal or direction is None:
        needs = {"--population": lacks_size, "--target": lacks_goal, "--direction": not direction}
        missing = " and ".join(flag for flag, is_missing in needs.items() if is_missing)
        missing += ". For runs without a target, --direction takes its place" * lacks_goal
        problem = "the log holds evaluations and values, not generations and successes"
        raise table.error(f"{problem}: give {missing}")
    # Generations count from 0, and each takes `step` evaluations.
    step, first = (size or 1, 1) if unit is Unit.GENERATIONS else (1, 0)
    unit = unit if first else Unit.EVALUATIONS
    if table.direction not in (None, direction):
        raise table.error(f"the log's direction is {table.direction}: leave out --direction", 0)
    run, counts, value = (values.numbers(table, name) for name in table.columns)
    values.check_counts(table, "evaluations", np.nan_to_num(counts, nan=-1), most=2.0**53)
    evaluations, starts = counts.astype(np.int64), np.flatnonzero(np.diff(run, prepend=0))

    allowed = spent = np.maximum.reduceat(evaluations, starts)
    if (horizon := options.horizon_in(unit)) is not None:
        allowed = np.minimum(spent, min((horizon + first) * step, 2**53))
    hit = meets(value, np.nan if target is None else target, options.slack, direction)
    first_hit = np.minimum.reduceat(np.where(hit, evaluations, 2**62), starts)
    used = np.minimum(first_hit, allowed)
    lengths = np.diff(starts, append=len(run))
    seen = np.where(evaluations <= np.repeat(used, lengths), value, np.nan)
    if target is not None and 0 < target < 5e-11:
        text = "The log keeps ten decimals, too few to tell whether the target was met."
        table.note(text, np.flatnonzero(seen == 0))

    best = (np.fmin if direction == "min" else np.fmax).reduceat(seen, starts)
    ends, reach = np.maximum(np.array([used, spent]) - first, 0) // step
    optional = {"evaluations": used.astype(np.float64), "best": best}
    if size and unit is Unit.EVALUATIONS:
        optional["reported_generation"] = np.maximum(used - 1.0, 0) // size
    caps = np.full_like(ends, UNKNOWN_CAP)
    columns = Columns(outcomes(first_hit <= allowed), ends, caps, optional)
    batch = Batch.of(table, starts, columns, reach, groups_of(table))
    batch.unit = unit
    generation = np.minimum(np.maximum(evaluations - first, 0) // step, np.repeat(ends, lengths))
    spans = np.column_stack([starts, starts + lengths, ends])
    batch.logged_curves = LoggedCurves(generation, seen, None, direction, spans)
    if target is None:
        batch.lacks_target(direction)
    return batch
