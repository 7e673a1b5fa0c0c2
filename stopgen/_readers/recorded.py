"""Applies the user's goal, direction and target to runs that were recorded under their own."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stopgen._criteria.goals import goal_with
from stopgen._curves.curve import DIRECTIONS, Direction
from stopgen._kit.target import Target
from stopgen._readers.batch import Batch
from stopgen._readers.options import Options
from stopgen._readers.success import SAY_DIRECTION
from stopgen._readers.table import shown
from stopgen._runs import judging
from stopgen._runs.record import Outcome
from stopgen._runs.run_set import direction_of
from stopgen._runs.shortening import at_their_ends
from stopgen._statistics.types import Bools


def settle_recorded(batches: Sequence[Batch], options: Options) -> None:
    """Change each batch that needs it. Logs and plain tables were read by the options already."""
    for batch in batches:
        if batch.is_recorded:
            _settle_goal(batch, options)
    if options.target is not None:
        serves_others = not all(batch.is_recorded for batch in batches)
        for batch in batches:
            _settle_target(batch, options.target, options, serves_others)


def _settle_goal(batch: Batch, options: Options) -> None:
    if options.drops_target and batch.has_target:
        _change_goal(batch, has_target=False)
        if batch.columns.ran_on().any():
            batch.columns = at_their_ends(batch.columns)
    if not batch.has_target:
        _check_direction(batch, options)
    direction = options.direction if batch.has_target else batch.set_up.get("direction")
    if direction is not None and "curve" in batch.columns.optional:
        _direct_curves(batch, direction)


def _change_goal(batch: Batch, has_target: bool) -> None:
    """The risks that its rules stated are dropped, as they were of losing something else."""
    batch.columns, batch.has_target = batch.columns.without("stop_risk"), has_target
    if own := batch.criterion:
        goal = goal_with(has_target)
        batch.criterion = replace(own, goal=goal, method="curves", error="relative")


def _check_direction(batch: Batch, options: Options) -> None:
    own = direction_of(batch.columns, batch.set_up)
    if own and options.direction not in (None, own):
        problem = f"its direction is {own}: leave out --direction"
    elif (batch.columns.generation < 0).all():
        return
    elif np.isnan(batch.columns.numbers("best")).all() and not any(batch.columns.curves()):
        problem = "without a target, runs are judged by their fitness, and these recorded none"
    elif direction := own or options.direction:
        batch.set_up = {**batch.set_up, "direction": direction}
        return
    else:
        problem = f"is a lower or a higher fitness better? {SAY_DIRECTION}"
    raise batch.origin.error(problem)


def _direct_curves(batch: Batch, direction: Direction) -> None:
    columns = batch.columns = judging.directed(batch.columns, direction)
    if not batch.has_target:  # a record may hold the last fitness, and not the best
        pairs = zip(columns.curves(), columns.numbers("best"), strict=True)
        bests = [curve.best[-1] if curve else best for curve, best in pairs]
        batch.columns = columns.with_fields({"best": np.array(bests)})


def _settle_target(batch: Batch, target: float, options: Options, serves_others: bool) -> None:
    """Judge the runs again, or say why not. `serves_others`: another source needs the target."""
    had_target = batch.has_target
    if not had_target:
        _change_goal(batch, has_target=True)
    if not batch.is_recorded or (batch.columns.generation < 0).all():
        return
    stated = {curve.direction for curve in batch.columns.curves() if curve} | {options.direction}
    directions = [direction for direction in stated if direction]
    if len(lacking := judging.lacking_curves(batch.columns)):
        why = f"{_run(batch, lacking[0])} has no fitness curve to say when it met that target"
        advice = "A run keeps its curve if it reports `best`"
    elif not directions:
        why, advice = "nothing says whether a lower or higher fitness is better", SAY_DIRECTION
    elif len(directions) > 1:
        raise batch.origin.error("its curves are of the other direction: leave out --direction")
    else:
        _judge_again(batch, target, directions[0], options)
        return
    if not had_target:
        raise batch.origin.error(f"{why}. {advice}")
    text = "Its successes are already recorded, so --target does not apply."
    if not (serves_others or _may_stand(batch, target, options)):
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
            f"The curves were thinned, so a success may have come up to {batch.unit.span(doubt)} "
            "before the one that is shown."
        )


def _refuse_harder(batch: Batch, missed: Bools, options: Options) -> None:
    """Nothing says how a run would have gone on, unless it had reached the horizon anyway."""
    given = options.horizon_in(batch.unit)
    horizon = batch.reach if given is None else given
    if len(rows := np.flatnonzero(missed & (batch.columns.generation < horizon))):
        curve, generation = batch.columns.curves()[rows[0]], batch.columns.generation[rows[0]]
        assert curve is not None  # a success without one is never judged again
        others = f" (and {len(rows) - 1:,} more fell short)" if len(rows) > 1 else ""
        raise batch.origin.error(
            f"the target is harder than the runs' own, as {_run(batch, rows[0])} was solved at "
            f"{batch.unit.at(generation)} with {curve.best[-1]:g}{others}. Nothing says how it "
            "would have gone on: give an easier --target",
        )


def _described(target: float, options: Options, direction: Direction) -> str:
    return Target(target, options.slack).describe([direction == "max"])


def _run(batch: Batch, row: int) -> str:
    ids = batch.columns.optional.get("id")
    return f"run {shown(str(row + 1 if ids is None else ids[row]))}"
