"""Applies the user's target to runs whose successes are already recorded, or says why not."""

from collections.abc import Sequence

import numpy as np

from stopgen._curves.curve import DIRECTIONS, Direction
from stopgen._kit.target import Target
from stopgen._readers.batch import Batch
from stopgen._readers.no_target import change_goal
from stopgen._readers.options import Options
from stopgen._readers.success import SAY_DIRECTION
from stopgen._readers.table import shown
from stopgen._runs import judging
from stopgen._runs.record import Outcome
from stopgen._runs.shortening import at_their_ends
from stopgen._statistics.types import Bools


def settle_target(batches: Sequence[Batch], target: float, options: Options) -> None:
    """Apply the user's target to each source that came with its successes recorded."""
    serves_other_sources = not all(batch.is_recorded for batch in batches)
    for batch in batches:
        had_target = batch.has_target
        if not had_target:
            change_goal(batch, has_target=True)
        if not batch.is_recorded or (batch.columns.generation < 0).all():
            continue
        lacking = judging.lacking_curves(batch.columns)
        curves = filter(None, batch.columns.curves())
        directions = [*filter(None, {options.direction, *(curve.direction for curve in curves)})]
        if directions and not len(lacking):
            if len(directions) > 1:
                problem = "its curves are of the other direction"
                raise batch.origin.error(f"{problem}: leave out --direction")
            _judge_again(batch, target, directions[0], options)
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
    verdicts = (judging.meets(best, target, options.slack, way) for way in DIRECTIONS)
    return not np.isnan(best).all() and any((met == solved).all() for met in verdicts)


def _judge_again(batch: Batch, target: float, direction: Direction, options: Options) -> None:
    """Give the batch the outcomes that its curves show."""
    old = judging.directed(batch.columns, direction)
    first, doubt = judging.first_successes(old, target, options.slack, direction)
    recorded = np.where(old.ended_as(Outcome.SOLVED), old.generation, judging.NEVER)
    if old.ran_on().any() and (first != recorded).any():  # their curves serve a harder target too
        old = at_their_ends(old)
    batch.columns, described = old, _described(target, options, direction)
    _refuse_harder(batch, old.ended_as(Outcome.SOLVED) & (first == judging.NEVER), options)
    if any(c is None and g >= 0 for c, g in zip(old.curves(), old.generation, strict=True)):
        batch.origin.note("A run that reported no fitness counts as missing the target.")
    if not judging.changed_by(old, first).any():
        if batch.set_up.get("target") != described:  # these runs fit either
            batch.set_up = {key: value for key, value in batch.set_up.items() if key != "target"}
        return

    batch.columns, warnings = judging.solved_at(old, first)
    batch.set_up = {**batch.set_up, "target": described}
    for text in warnings:
        batch.origin.note(text)
    if doubt:
        batch.origin.note(
            f"The curves were thinned, so a success may have come up to {doubt:,} generation(s) "
            "before the one that is shown."
        )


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
