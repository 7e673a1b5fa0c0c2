"""Whether a table has one row a run or one row a generation, and which rows make up each run."""

from dataclasses import dataclass

import numpy as np

from stopgen._errors import InputError
from stopgen._readers.cells import Floats, Mask
from stopgen._readers.options import Options, option
from stopgen._readers.table import Table
from stopgen._runs.columns import Column
from stopgen._statistics.types import Ints


@dataclass(frozen=True)
class Layout:
    """`order` sorts the rows by run and generation, and `starts` is each run's place in it."""

    order: Ints
    starts: Ints

    @property
    def lengths(self) -> Ints:
        return np.diff(self.starts, append=len(self.order))

    @property
    def continues(self) -> Mask:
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


def layout_of(
    table: Table,
    generation: Floats,
    solved: Mask | None,
    ids: Column | None,
    groups: Column | None,
    options: Options,
) -> Layout | None:
    """None for one row a run."""
    is_log = table.is_log or options.rows == "generations"
    if options.rows == "runs" and not table.is_log:
        return None
    if ids is not None:
        by_id = _by_id(table, generation, ids, groups, is_log)
        counts_up = len(table) > 3 and bool((np.diff(generation[:10]) == 1).all())
        if by_id is None and counts_up and options.target is not None:
            raise _open_question(table, 0, "the generations count up, but each row has its own id")
        return by_id
    order = np.arange(len(table)) if groups is None else np.argsort(codes(groups), kind="stable")
    ordered = generation[order]
    begins = np.concatenate([[True], ~(ordered[1:] > ordered[:-1])])
    if groups is not None:
        begins[1:] |= groups[order][1:] != groups[order][:-1]
    layout = Layout(order, np.flatnonzero(begins))
    strays = begins & (ordered != ordered[0])
    if is_log:
        if strays.any() and not np.isnan(generation).any():
            raise table.error(
                int(order[strays.argmax()]),
                "the generation does not rise, nor does a new run start: remove the repeated "
                f"rows, or say which column tells the runs apart with {option('run_column')}",
            )
        return layout
    if solved is None or len(table) == 1:
        return None
    steps, by_target = np.diff(ordered)[layout.continues], options.target is not None
    if len(steps) and not strays.any():
        solved_at_once = solved[order[layout.starts]]
        is_even = (steps == 1).all() or (by_target and len(steps) > 1 and (steps == steps[0]).all())
        if ordered[0] <= 1 and (not solved_at_once.all() or (is_even and by_target)):
            return layout
        if not solved_at_once.any() or (is_even and (by_target or ordered[0] <= 1)):
            raise _open_question(table, 0, "the generations rise, and no column names the runs")
    failed = np.unique(generation[~solved & ~np.isnan(generation)])[:3]
    counts_up = len(failed) == 3 and failed[1] - failed[0] == failed[2] - failed[1]
    if (counts_up and failed[0] == np.nanmin(generation)) or failed[:2].tolist() == [0, 1]:
        raise _open_question(table, 0, "the generations count up, but no column names the runs")
    return None


def _by_id(
    table: Table, generation: Floats, ids: Column, groups: Column | None, is_log: bool
) -> Layout | None:
    if not is_log and ids.dtype != object and (ids[1:] > ids[:-1]).all():
        return None
    run = codes(ids) if groups is None else codes(groups, ids)
    if not is_log:
        named = run if ids.dtype != object else run[np.not_equal(ids, np.array(None))]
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
        raise _open_question(
            table, later, f"this {what} also on {table.unit} {table.lines[earlier]}"
        )
    return layout


def _open_question(table: Table, row: int, problem: str) -> InputError:
    return table.error(
        row,
        f"{problem}. If the table holds several set-ups, use {option('group_by')}. If another "
        f"column names the runs, use {option('run_column')}. Otherwise say what a row is, with "
        f"{option('rows', 'runs')} or {option('rows', 'generations')}",
    )
