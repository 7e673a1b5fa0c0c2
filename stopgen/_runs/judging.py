"""Judges runs by a target that they did not run with, from their curves."""

from dataclasses import replace

import numpy as np

from stopgen._curves.curve import SIGN, Curve, Direction
from stopgen._runs.columns import CODE, Columns
from stopgen._runs.record import Outcome
from stopgen._runs.shortening import shortened
from stopgen._statistics.types import Bools, Floats, Ints

NEVER = np.iinfo(np.int64).max  # the generation of success of a run that had none


def meets(fitness: Floats, target: float, tolerance: float, direction: Direction) -> Bools:
    return fitness <= target + tolerance if direction == "min" else fitness >= target - tolerance


def directed(old: Columns, direction: Direction) -> Columns:
    """The runs, with the best so far in each curve that holds whatever its run reported."""
    curves = np.array(old.curves(), dtype=object)
    for row, curve in enumerate(curves):
        if curve and curve.direction is None:
            best = SIGN[direction] * np.fmin.accumulate(SIGN[direction] * curve.best)
            curves[row] = Curve(curve.generations, best, curve.median, direction, curve.resolution)
    return old.with_fields({"curve": curves})


def lacking_curves(columns: Columns) -> Ints:
    """The runs that would need a curve. Among runs with curves, a failure may have had only NaN."""
    has_curve = np.array([curve is not None for curve in columns.curves()])
    lacks = ~has_curve & (columns.generation >= 0)
    if has_curve.any():
        lacks &= columns.ended_as(Outcome.SOLVED) | ~np.isnan(columns.numbers("best"))
    return np.flatnonzero(lacks)


def first_successes(
    columns: Columns, target: float, tolerance: float, direction: Direction
) -> tuple[Ints, int]:
    """When each curve first meets the target, and the most by which thinning may show that late."""
    first, doubt = np.full(len(columns.outcome), NEVER), 0
    for row, curve in enumerate(columns.curves()):
        if curve and (met := meets(curve.best, target, tolerance, direction)).any():
            point = int(met.argmax())
            first[row] = curve.generations[point]
            gap = first[row] - (curve.generations[point - 1] if point else -1)
            doubt = max(doubt, min(curve.resolution, int(gap)) - 1)
    return first, doubt


def changed_by(old: Columns, first: Ints) -> Bools:
    """Which runs would end otherwise with these successes."""
    return np.asarray(((first != NEVER) != old.ended_as(Outcome.SOLVED)) | (first < old.generation))


def solved_at(old: Columns, first: Ints) -> tuple[Columns, list[str]]:
    """The runs with these successes in place of their own, with warnings."""
    columns, warnings = shortened(old, first, "runs that met the target sooner", "the successes")
    outcome = np.where(old.ended_as(Outcome.SOLVED), np.uint8(CODE[Outcome.HORIZON]), old.outcome)
    outcome[first != NEVER] = CODE[Outcome.SOLVED]
    if "note" in columns.optional:
        notes = np.where(changed_by(old, first), np.array(None), columns.optional["note"])
        columns = columns.with_fields({"note": notes})
    if (old.numbers("seconds")[first < old.generation] > 0).any():
        warnings.append("The seconds of runs that met the target sooner are left out.")
    return replace(columns.without("stop_risk"), outcome=outcome), warnings
