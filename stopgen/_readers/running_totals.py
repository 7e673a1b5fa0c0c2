"""Whether a log's evaluations and seconds are totals so far, or those of each generation.

A short run can rise all the way by chance, so each column is judged over all sources together.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from stopgen._readers import names
from stopgen._readers.batch import Batch, LoggedCost
from stopgen._readers.options import Options, option
from stopgen._readers.table import Note, shown

_STEPS_TO_BE_SURE = 5


def settle_costs(batches: Sequence[Batch], options: Options) -> None:
    """Give each batch the reading of its logged costs that all batches support."""
    alike = defaultdict(list)
    for batch in batches:
        for cost in batch.logged_costs:
            alike[cost.role, names.key(cost.name), cost.is_deaps].append((batch, cost))
    for members in alike.values():
        is_total, is_sure = _is_total([cost for _, cost in members], options)
        for batch, cost in members:
            _apply(batch, cost, is_total, is_sure)


def _is_total(costs: Sequence[LoggedCost], options: Options) -> tuple[bool, bool]:
    """The verdict, and whether it is beyond doubt."""
    if any(cost.falls for cost in costs):
        return False, True
    if names.key(costs[0].name).startswith(("total", "cumulative")):
        return True, True
    if options.cumulative is not None:
        return options.cumulative, True
    steps, rises = sum(cost.steps for cost in costs), sum(cost.rises for cost in costs)
    if costs[0].is_deaps:
        return rises == steps >= _STEPS_TO_BE_SURE, not 1 < rises == steps < _STEPS_TO_BE_SURE
    return rises > 0, rises == 0 or (rises > steps / 2 and steps >= _STEPS_TO_BE_SURE)


def _apply(batch: Batch, cost: LoggedCost, is_total: bool, is_sure: bool) -> None:
    name, column = shown(cost.name), cost.at_the_end if is_total else cost.summed
    if column is None:
        text = f"{name} is left out: with generations missing, it has no sum."
        batch.notes.append(Note(cost.place, text))
        return
    batch.columns = replace(batch.columns, optional={**batch.columns.optional, cost.role: column})
    if not is_sure:
        text = (
            f"{name} is taken as {'the total so far' if is_total else 'per generation'}. "
            f"If it is not, say {option('cumulative', not is_total)}."
        )
        batch.notes.append(Note(cost.place, text))
