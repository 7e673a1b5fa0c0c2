"""Runs from a log with one row a generation. Each is taken as it stood at its first success."""

from collections.abc import Iterator

import numpy as np

from stopgen._readers import names, values
from stopgen._readers.batch import UNKNOWN_CAP, Batch, LoggedCost, outcomes
from stopgen._readers.cells import Floats, Mask
from stopgen._readers.layout import Layout
from stopgen._readers.options import Options, option
from stopgen._readers.roles import Roles
from stopgen._readers.success import Fitness, hidden_by_rounding
from stopgen._readers.table import Table, listed, shown
from stopgen._runs.columns import Column, Columns
from stopgen._statistics.types import Ints


def runs_from_log(table: Table, roles: Roles, layout: Layout, options: Options) -> Batch:
    order, starts = layout.order, layout.starts
    generation = _generations(table, roles, layout, options)
    counts = np.ones(len(order), bool) if options.horizon is None else generation <= options.horizon
    if not counts[starts].all():
        late = int(order[starts[counts[starts].argmin()]])
        raise table.error(late, f"the run's log starts after the {option('horizon')}")
    hit = _hits(table, roles, layout, options) & counts
    positions = np.arange(len(order))
    first_hit = np.minimum.reduceat(np.where(hit, positions, len(order)), starts)
    solved = first_hit < len(order)
    ends = np.where(
        solved, first_hit, starts + np.add.reduceat(counts.astype(np.int64), starts) - 1
    )
    matters = positions <= np.repeat(ends, layout.lengths)
    reach = generation[starts + layout.lengths - 1]
    last = reach if options.horizon is None else np.minimum(reach, options.horizon)

    skipped = np.diff(generation, prepend=-1) > 1
    skipped[starts] = generation[starts] > 0
    _note_doubts(
        table, roles, order, ends[solved & skipped[ends] & (generation[ends] > 1)], matters
    )
    _note_broken_runs(table, layout, generation, ends[solved])
    optional: dict[str, Column] = {} if roles.ids is None else {"id": roles.ids[order[starts]]}
    if roles.fitness is not None:
        optional["best"] = _best(roles.fitness, layout, matters, ends)
    metrics = values.metrics(table, roles.used, options)
    columns = Columns(
        outcomes(solved),
        np.where(solved, generation[ends], last),
        np.full(len(starts), UNKNOWN_CAP),
        optional,
        {name: column[order[ends]] for name, column in metrics.items()},
    )
    groups = None if roles.groups is None else roles.groups[order[starts]]
    costs = [*_logged_costs(table, roles, layout, matters, ends, bool((skipped & matters).any()))]
    return Batch(
        table.origin,
        columns,
        reach,
        table.lines[order[ends]],
        table.unit,
        groups,
        logged_costs=costs,
    )


def _generations(table: Table, roles: Roles, layout: Layout, options: Options) -> Ints:
    """Sorted by run, and counted from 0."""
    name, written = roles.generation_column, roles.generation
    for column, cells in ((name, written), (roles.run_column, roles.ids)):
        if column and cells is not None and (blank := values.is_missing(cells)).any():
            raise table.error(blank, f"{table.cell(column, blank)}, but a log needs it")
    values.check_counts(table, name, "generation", written)
    first = 0 if table.counts_from_zero else options.first_generation
    if first is None and written.min() == 1:
        raise table.error(
            written == 1,
            f"the log starts at generation 1. If that is the initial population, say "
            f"{option('first_generation', 1)}; if generation 0 was not logged, say "
            f"{option('first_generation', 0)}",
        )
    if first == 1 and written.min() == 0:
        raise table.error(
            written == 0,
            f"{shown(name)} is 0, so it does not count from 1: leave out "
            f"{option('first_generation')}",
        )
    return written[layout.order].astype(np.int64) - (first or 0)


def _hits(table: Table, roles: Roles, layout: Layout, options: Options) -> Mask:
    if roles.solved is None:
        raise table.error(
            None,
            f"nothing says what counts as success: give the fitness to reach with "
            f"{option('target')}, or give {option('solved_column')} one of {listed(table.columns)}",
        )
    hit = roles.solved[layout.order]
    never_changes = not (layout.continues & (hit[1:] != hit[:-1])).any()
    from_the_start = hit[layout.starts] & (layout.lengths > 1)
    if not roles.by_target and never_changes and from_the_start.any():
        raise table.error(
            int(layout.order[layout.starts[from_the_start.argmax()]]),
            f"{shown(roles.solved_column or '')} is the same in every generation of a run, so it "
            f"does not say when the run was solved: give a {option('target')}",
        )
    is_guess = roles.by_target and options.direction is None and table.fitness is None
    if roles.fitness and is_guess and hit[layout.starts].all():
        _check_direction(table, roles.fitness, layout)
    return hit


def _check_direction(table: Table, fitness: Fitness, layout: Layout) -> None:
    """A guessed direction is in doubt if every run starts as a success and then gets worse."""
    first, last = fitness.values[layout.order[[layout.starts, layout.starts + layout.lengths - 1]]]
    if (last > first if fitness.direction == "min" else last < first).mean() > 0.5:
        raise table.error(
            int(layout.order[0]),
            f"every run would be solved from the start, and {shown(fitness.column)} then gets "
            f"worse. Is a lower or a higher fitness better? Say {option('direction', 'min')} or "
            f"{option('direction', 'max')}",
        )


def _note_broken_runs(table: Table, layout: Layout, generation: Ints, solved_at: Ints) -> None:
    """Logs that lack their beginning or their end."""
    starts = layout.starts[layout.lengths > 1]
    late = starts[generation[starts] > np.maximum(generation[starts + 1] - generation[starts], 1)]
    if len(late):
        table.note(
            int(layout.order[late[0]]),
            "The run's log starts late. If it carries on a run from elsewhere, that run now counts "
            "twice: join the two parts.",
        )
    if table.may_be_cut_off and len(table) - 1 in layout.order[solved_at]:
        table.note(len(table) - 1, "This success is on a short last line, which may be cut off.")


def _note_doubts(table: Table, roles: Roles, order: Ints, after_gap: Ints, matters: Mask) -> None:
    if len(after_gap):
        table.note(
            int(order[after_gap[0]]),
            "Generations just before this success were not logged, so it may have come earlier.",
        )
    if table.has_six_digits and roles.fitness is not None and roles.by_target:
        unclear = hidden_by_rounding(roles.fitness)[order] & matters
        if unclear.any():
            table.note(
                int(order[unclear.argmax()]),
                "A printed logbook keeps six digits, too few to tell whether the target was met "
                f"here. Allow for that with {option('tolerance')}, or read the Logbook object.",
            )


def _logged_costs(
    table: Table, roles: Roles, layout: Layout, matters: Mask, ends: Ints, has_gaps: bool
) -> Iterator[LoggedCost]:
    for role, (name, unsorted) in roles.costs.items():
        column = unsorted[layout.order]
        steps = np.diff(column)[layout.continues]
        yield LoggedCost(
            role,
            name,
            table.place(),
            is_deaps=names.key(name) == "nevals" or (table.is_log and names.key(name) == "evals"),
            at_the_end=column[ends],
            summed=None
            if has_gaps
            else np.add.reduceat(np.where(matters, column, 0), layout.starts),
            steps=len(steps),
            rises=int((steps > 0).sum()),
            falls=bool((steps < 0).any()),
        )


def _best(fitness: Fitness, layout: Layout, matters: Mask, ends: Ints) -> Floats:
    ordered = fitness.values[layout.order]
    if fitness.direction is None:
        return ordered[ends]
    better = np.fmin if fitness.direction == "min" else np.fmax
    return better.reduceat(np.where(matters, ordered, np.nan), layout.starts)
