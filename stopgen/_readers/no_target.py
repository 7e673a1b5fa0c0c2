"""Runs without a target, which are told apart by their final fitness and not by a success."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stopgen._criteria.goals import goal_with
from stopgen._curves.curve import Direction
from stopgen._errors import InputError
from stopgen._readers.batch import Batch
from stopgen._readers.options import Options, with_keywords
from stopgen._readers.success import SAY_DIRECTION
from stopgen._runs.judging import directed
from stopgen._runs.run_set import direction_of
from stopgen._runs.shortening import at_their_ends


def settle_goal(batches: Sequence[Batch], options: Options) -> None:
    """Apply the user's goal and direction to each source that was recorded under its own."""
    for batch in (batch for batch in batches if batch.is_recorded):
        if options.drops_target and batch.has_target:
            change_goal(batch, has_target=False)
            if batch.columns.ran_on().any():
                batch.columns = at_their_ends(batch.columns)
        if not batch.has_target:
            _check_direction(batch, options)
        direction = options.direction if batch.has_target else batch.set_up.get("direction")
        if direction is not None and "curve" in batch.columns.optional:
            _direct_curves(batch, direction)


def change_goal(batch: Batch, has_target: bool) -> None:
    """The risks that its rules stated are dropped, as they were of losing something else."""
    batch.columns, batch.has_target = batch.columns.without("stop_risk"), has_target
    if own := batch.criterion:
        goal = goal_with(has_target)
        batch.criterion = replace(own, goal=goal, method="curves", error="relative")


def share_a_target(batches: Sequence[Batch]) -> bool:
    """Whether the sources have a target. Refuses to pool those that have with those that don't."""
    kinds = {batch.has_target: batch.origin.name for batch in batches}
    if len(kinds) > 1:
        advice = "give them all a --target, or go by their final fitness with --goal=best"
        raise InputError(
            f"{kinds[True]} has successes and {kinds[False]} has no target: {with_keywords(advice)}"
        )
    return False not in kinds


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
    columns = batch.columns = directed(batch.columns, direction)
    if not batch.has_target:  # a record may hold the last fitness, and not the best
        pairs = zip(columns.curves(), columns.numbers("best"), strict=True)
        bests = [curve.best[-1] if curve else best for curve, best in pairs]
        batch.columns = columns.with_fields({"best": np.array(bests)})
