"""Whether a log's evaluations and seconds are totals so far, or those of each generation.

A short run can rise all the way by chance, so its log is read as the longer ones are.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from stopgen._readers import names
from stopgen._readers.batch import Batch, LoggedCost
from stopgen._readers.options import Options
from stopgen._readers.table import shown

_STEPS_TO_BE_SURE = 5


def settle_costs(batches: Sequence[Batch], options: Options) -> None:
    """Give each batch one reading of each cost that it logged."""
    alike = defaultdict(list)
    for batch in batches:
        for cost in batch.logged_costs:
            alike[cost.role, names.key(cost.name), cost.is_deaps].append((batch, cost))
    for members in alike.values():
        verdicts = [_is_total(cost, options) for _, cost in members]
        usual = _verdict_for_short_logs([cost for _, cost in members], verdicts)
        for (batch, cost), verdict in zip(members, verdicts, strict=True):
            # A total that seldom moves may be a cost of each generation that grows.
            is_told = options.cumulative is not None or cost.is_deaps
            is_clear = is_told or cost.falls or not 0 < cost.rises <= cost.steps / 2
            _apply(batch, cost, *(usual if verdict is None else (verdict, is_clear)))


def _is_total(cost: LoggedCost, options: Options) -> bool | None:
    """None if the log is too short to tell."""
    if cost.falls:
        return False
    if cost.is_total:
        return True
    if options.cumulative is not None:
        return options.cumulative
    if cost.steps and (cost.rises == 0 or (cost.is_deaps and cost.rises < cost.steps)):
        return False
    return True if cost.steps >= _STEPS_TO_BE_SURE else None


def _verdict_for_short_logs(
    costs: Sequence[LoggedCost], verdicts: Sequence[bool | None]
) -> tuple[bool, bool]:
    """Whether they hold totals, and whether that is beyond doubt."""
    if known := [verdict for verdict in verdicts if verdict is not None]:
        return known.count(True) > known.count(False), len(set(known)) == 1
    steps = sum(cost.steps for cost in costs)
    if steps >= _STEPS_TO_BE_SURE:
        return True, True
    if costs[0].is_deaps:  # one rise is usual where there are more offspring than parents
        return False, steps <= 1
    return True, steps == 0


def _apply(batch: Batch, cost: LoggedCost, is_total: bool, is_sure: bool) -> None:
    def note(text: str) -> None:
        batch.origin.note(f"{shown(cost.name)} {text}", cost.line)

    if (column := cost.as_logged if is_total else cost.summed) is None:
        return note("is left out: with generations missing, it has no sum.")
    batch.columns = batch.columns.with_fields({cost.role: np.append(column, np.nan)[cost.ends]})
    if batch.row_costs is not None:
        batch.row_costs[cost.role] = column
    if cost.falls and cost.rises >= 0.9 * cost.steps:
        advice = "If it is a total whose counter was reset, correct it."
        note(f"falls in places, so it is taken as per generation. {advice}")
    elif not is_sure:
        reading = "the total so far" if is_total else "per generation"
        note(f"is taken as {reading}. If it is not, say --{'no-' if is_total else ''}cumulative.")
