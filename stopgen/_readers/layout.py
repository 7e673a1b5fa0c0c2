"""Whether a table has one row a run or one row a generation, and which rows make up each run."""

from typing import NamedTuple

import numpy as np

from stopgen._errors import InputError
from stopgen._readers.roles import Roles
from stopgen._readers.table import Table
from stopgen._runs.columns import Column, is_missing
from stopgen._statistics.types import Bools, Ints


class Layout(NamedTuple):
    """The rows of each run: `order` sorts them by run and generation; runs begin at `starts`."""

    order: Ints
    starts: Ints

    @property
    def lengths(self) -> Ints:
        return np.diff(self.starts, append=len(self.order))

    @property
    def continues(self) -> Bools:
        """For each sorted row but the first, whether it is of the same run as the one before."""
        result = np.ones(len(self.order), dtype=bool)
        result[self.starts] = False
        return result[1:]


def codes(*columns: Column) -> Ints:
    """A number for each distinct row of values, in the order of first appearance."""
    if len(columns) == 1 and columns[0].dtype != object:
        _, firsts, inverse = np.unique(columns[0], return_index=True, return_inverse=True)
        return np.asarray(np.argsort(np.argsort(firsts))[inverse])
    seen: dict[object, int] = {}
    rows = columns[0] if len(columns) == 1 else zip(*columns, strict=True)
    return np.fromiter((seen.setdefault(row, len(seen)) for row in rows), np.int64)


def layout_of(table: Table, roles: Roles) -> Layout | None:
    """The layout of a log with one row a generation, or None for one row a run."""
    rows = table.rows or table.options.rows
    if rows == "runs" or not roles.has_generations:
        return None
    if roles.ids is None:
        return _by_restarts(table, roles, rows == "generations")
    layout = _by_id(table, roles, roles.ids, rows == "generations")
    counts_up = len(table) > 3 and bool((np.diff(roles.generation[:10]) == 1).all())
    if layout is None and counts_up and (table.options.target is not None or not roles.has_target):
        raise _open_question(table, "the generations count up, but each row has its own id")
    return layout


def _by_restarts(table: Table, roles: Roles, is_log: bool) -> Layout | None:
    """With no column for the run, a new one begins wherever the generations start again."""
    generation, solved = roles.generation, roles.solved
    group = codes(*roles.groups.values()) if roles.groups else np.zeros(len(table), np.int64)
    order = np.argsort(group, kind="stable")
    ordered = generation[order]
    begins = np.concatenate([[True], ~(ordered[1:] > ordered[:-1]) | (np.diff(group[order]) > 0)])
    layout = Layout(order, np.flatnonzero(begins))
    strays = begins & (ordered != ordered[0])
    if is_log:
        if strays.any() and not np.isnan(generation).any():
            raise table.error(
                "the generation does not rise, nor does a new run start: remove the repeated rows, "
                "or say which column tells the runs apart with --run-column",
                order[strays.argmax()],
            )
        return layout
    if solved is None or len(table) == 1:
        return None
    steps, by_target = np.diff(ordered)[layout.continues], table.options.target is not None
    if len(steps) and not strays.any():
        solved_at_once = solved[order[layout.starts]]
        is_even = (steps == 1).all() or (by_target and len(steps) > 1 and (steps == steps[0]).all())
        if ordered[0] <= 1 and (not solved_at_once.all() or (is_even and by_target)):
            return layout
        if not solved_at_once.any() or (is_even and (by_target or ordered[0] <= 1)):
            raise _open_question(table, "the generations rise, and no column names the runs")
    failed = np.unique(generation[~solved & ~np.isnan(generation)])[:3]
    counts_up = len(failed) == 3 and failed[1] - failed[0] == failed[2] - failed[1]
    if (counts_up and failed[0] == np.nanmin(generation)) or failed[:2].tolist() == [0, 1]:
        raise _open_question(table, "the generations count up, but no column names the runs")
    return None


def _by_id(table: Table, roles: Roles, ids: Column, is_log: bool) -> Layout | None:
    generation = roles.generation
    run = codes(*roles.groups.values(), ids)
    if not is_log:
        named = run[~is_missing(ids)]
        if len(np.unique(named)) == len(named):
            return None
    order = np.lexsort((generation, run))
    layout = Layout(order, np.flatnonzero(np.diff(run[order], prepend=-1)))
    steps, firsts = np.diff(generation[order]), generation[order[layout.starts]]
    repeats = layout.continues & (steps == 0)
    is_regular = (firsts == firsts[0]).all() and (
        firsts[0] <= 1 or (steps[layout.continues] == firsts[0]).all()
    )
    if repeats.any() or not (is_log or is_regular):
        at = int((repeats if repeats.any() else layout.continues).argmax())
        earlier, later = sorted(map(int, order[at : at + 2]))
        what = "run and generation are" if repeats.any() else "run is"
        problem = f"this {what} also on {table.origin.unit} {table.lines[earlier]}"
        raise _open_question(table, problem, later)
    return layout


def _open_question(table: Table, problem: str, row: int = 0) -> InputError:
    advice = (
        "If the table holds several set-ups, use --group-by. If another column names the runs, use "
        "--run-column. Otherwise say what a row is, with --rows=runs or --rows=generations"
    )
    return table.error(f"{problem}. {advice}", row)
