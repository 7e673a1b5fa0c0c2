"""Judges runs whose successes are already recorded by another target, from their curves."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stopgen._curves.curve import DIRECTIONS, Curve, Direction
from stopgen._kit.target import Target
from stopgen._readers.batch import Batch
from stopgen._readers.no_target import change_goal, directed
from stopgen._readers.options import Options
from stopgen._readers.success import SAY_DIRECTION, meets
from stopgen._readers.table import shown
from stopgen._runs.columns import CODE, Columns
from stopgen._runs.record import Outcome
from stopgen._runs.shortening import at_their_ends, shortened
from stopgen._statistics.types import Bools, Ints

_NEVER = np.iinfo(np.int64).max


def settle_target(batches: Sequence[Batch], target: float, options: Options) -> None:
    """Apply the user's target to each source that came with its successes recorded."""
    serves_other_sources = not all(batch.is_recorded for batch in batches)
    for batch in batches:
        had_target = batch.has_target
        if not had_target:
            change_goal(batch, has_target=True)
        if not batch.is_recorded or (batch.columns.generation < 0).all():
            continue
        lacking, directions = _lacking_curves(batch.columns), _directions(batch, options)
        if directions and not len(lacking):
            _judge_again(batch, target, _only(directions, batch), options)
            continue
        if len(lacking):
            why = f"{_run(batch, lacking[0])} has no fitness curve to say when it met that target"
            advice = "A run keeps its curve if it reports `best`"
        else:
            why, advice = "nothing says whether a lower or higher fitness is better", SAY_DIRECTION
        if not had_target:
            raise batch.origin.error(f"{why}. {advice}")
        text = "Its successes are already recorded, so --target does not apply."
        if not (serves_other_sources or _may_stand(batch, target, options)):
            text += f" The figures are for the target that it ran with, as {why}. {advice}."
        batch.origin.note(text)


def _lacking_curves(columns: Columns) -> Ints:
    """The runs that would need a curve. Among runs with curves, a failure may have had only NaN."""
    has_curve = np.array([curve is not None for curve in columns.curves()])
    lacks = ~has_curve & (columns.generation >= 0)
    if has_curve.any():
        lacks &= columns.ended_as(Outcome.SOLVED) | ~np.isnan(columns.numbers("best"))
    return np.flatnonzero(lacks)


def _may_stand(batch: Batch, target: float, options: Options) -> bool:
    """Whether successes that cannot be judged again may well be those of this target."""
    columns, declared = batch.columns, str(batch.set_up.get("target"))
    if declared.startswith(("at least ", "at most ")):
        return any(declared == _described(target, options, way) for way in DIRECTIONS)
    if "curve" in columns.optional:
        return False
    if batch.criterion is None:  # a table that was read before, perhaps with the same options
        return True
    best, solved = columns.numbers("best"), columns.ended_as(Outcome.SOLVED)
    verdicts = (meets(best, target, options.slack, way) for way in DIRECTIONS)
    return not np.isnan(best).all() and any((met == solved).all() for met in verdicts)


def _directions(batch: Batch, options: Options) -> set[Direction]:
    stated = {curve.direction for curve in batch.columns.curves() if curve} | {options.direction}
    return {direction for direction in stated if direction}


def _only(directions: set[Direction], batch: Batch) -> Direction:
    if len(directions) > 1:
        raise batch.origin.error("its curves are of the other direction: leave out --direction")
    return next(iter(directions))


def _judge_again(batch: Batch, target: float, direction: Direction, options: Options) -> None:
    """Give the batch the outcomes that its curves show."""
    old = batch.columns
    curves = [curve and directed(curve, direction) for curve in old.curves()]
    first, doubt = np.full(len(batch), _NEVER), np.zeros(len(batch), dtype=np.int64)
    for row, curve in enumerate(curves):
        if curve and (met := meets(curve.best, target, options.slack, direction)).any():
            first[row], doubt[row] = _timing(curve, int(met.argmax()))
    recorded = np.where(old.ended_as(Outcome.SOLVED), old.generation, _NEVER)
    if old.ran_on().any() and (first != recorded).any():  # their curves serve a harder target too
        old = batch.columns = at_their_ends(old)
    solved, was_solved = first != _NEVER, old.ended_as(Outcome.SOLVED)
    _refuse_harder(batch, was_solved & ~solved, options)
    if any(c is None and g >= 0 for c, g in zip(curves, old.generation, strict=True)):
        batch.origin.note("A run that reported no fitness counts as missing the target.")

    old = replace(old, optional={**old.optional, "curve": np.array(curves, dtype=object)})
    changed = (solved != was_solved) | (first < old.generation)
    described, batch.columns = _described(target, options, direction), old
    if not changed.any():
        if batch.set_up.get("target") != described:  # these runs fit either
            batch.set_up = {key: value for key, value in batch.set_up.items() if key != "target"}
        return

    columns, warnings = shortened(old, first, "runs that met the target sooner", "the successes")
    outcome = np.where(was_solved, np.uint8(CODE[Outcome.HORIZON]), old.outcome)
    outcome[solved] = CODE[Outcome.SOLVED]
    optional = {name: column for name, column in columns.optional.items() if name != "stop_risk"}
    if "note" in optional:
        optional["note"] = np.where(changed, np.array(None), optional["note"])
    batch.columns = replace(columns, outcome=outcome, optional=optional)
    batch.set_up = {**batch.set_up, "target": described}
    if (old.numbers("seconds")[first < old.generation] > 0).any():
        warnings.append("The seconds of runs that met the target sooner are left out.")
    if doubt.any():
        warnings.append(
            f"The curves were thinned, so a success may have come up to {doubt.max():,} "
            "generation(s) before the one that is shown."
        )
    for text in warnings:
        batch.origin.note(text)


def _timing(curve: Curve, point: int) -> tuple[int, int]:
    """A point's generation, and by how much the improvement that it shows may be older."""
    generation = int(curve.generations[point])
    before = int(curve.generations[point - 1]) if point else -1
    return generation, min(curve.resolution, generation - before) - 1


def _refuse_harder(batch: Batch, missed: Bools, options: Options) -> None:
    """Nothing says how a run would have gone on, unless it had reached the horizon anyway."""
    horizon = batch.reach if options.horizon is None else options.horizon
    if len(rows := np.flatnonzero(missed & (batch.columns.generation < horizon))):
        curve, generation = batch.columns.curves()[rows[0]], batch.columns.generation[rows[0]]
        assert curve is not None  # a success without one is never judged again
        others = f" (and {len(rows) - 1:,} more fell short)" if len(rows) > 1 else ""
        raise batch.origin.error(
            f"the target is harder than the runs' own, as {_run(batch, rows[0])} was solved at "
            f"generation {generation} with {curve.best[-1]:g}{others}. Nothing says how it would "
            "have gone on: give an easier --target",
        )


def _described(target: float, options: Options, direction: Direction) -> str:
    return Target(target, options.slack).describe([direction == "max"])


def _run(batch: Batch, row: int) -> str:
    ids = batch.columns.optional.get("id")
    return f"run {shown(str(row + 1 if ids is None else ids[row]))}"
