"""Runs from a log with one row a generation. Each is taken as it stood at its first success."""

from collections.abc import Iterator

import numpy as np

from stopgen._checks import MAX_GENERATION
from stopgen._curves.logged import LoggedCurves
from stopgen._readers import names, values
from stopgen._readers.batch import UNKNOWN_CAP, Batch, LoggedCost, outcomes
from stopgen._readers.layout import Layout
from stopgen._readers.roles import Roles
from stopgen._readers.success import SAY_DIRECTION, fitness_among
from stopgen._readers.table import Table, listed, shown
from stopgen._runs.columns import Columns, is_missing
from stopgen._statistics.types import Bools, Ints
from stopgen._units import Unit

_WORDS = {6: "six", 7: "seven"}
_SKIPS = (
    "The log skips generations ({}), so a failed run may have gone on, or succeeded, after its "
    "last row."
)
_END_UNKNOWN = (
    "Only improvements seem to be logged, so the end of a failed run is unknown. It is taken to be "
    "its last row: give the --horizon that it ran to."
)
_WENT_ON = (
    "Only improvements seem to be logged, so a failed run is taken to have gone on to the horizon. "
    "If it ended at its last row, say --gave-up or --no-gave-up."
)


def runs_from_log(table: Table, roles: Roles, layout: Layout) -> Batch:
    """Reduce each run's rows to how it ended. Arrays here are in the layout's order."""
    order, starts = layout.order, layout.starts
    horizon = MAX_GENERATION if table.horizon is None else table.horizon
    generation = _generations(table, roles)[order]
    in_time = generation <= horizon
    if len(late := order[starts[~in_time[starts]]]):
        raise table.error("the run's log starts after the --horizon", late[0])
    hit, positions = _hits(table, roles, layout) & in_time, np.arange(len(order))
    first_hit = np.minimum.reduceat(np.where(hit, positions, len(order)), starts)
    solved = first_hit < len(order)
    ends = np.where(solved, first_hit, np.maximum.reduceat(positions * in_time, starts))
    matters = positions <= np.repeat(ends, layout.lengths)  # up to the success or the horizon
    reach = generation[starts + layout.lengths - 1]
    after_gap = np.diff(generation, prepend=-1) > 1
    after_gap[starts] = generation[starts] > 0
    if not table.has_only_improvements:
        text = "Generations just before this success were not logged, so it may have come earlier."
        is_late = solved & roles.has_target & after_gap[ends] & (generation[ends] > 1)
        table.note(text, order[ends[is_late]])
    ends_early = ~solved & (reach < horizon)
    failures_went_on = _failures_went_on(table, roles, layout, generation, ends_early)
    went_on = ends_early & (failures_went_on and table.horizon is not None)
    reach = np.where(went_on, horizon, reach)
    last = np.where(solved, generation[ends], np.minimum(reach, horizon))
    if table.digits and roles.fitness and roles.by_target:
        table.note(
            f"The log keeps {_WORDS[table.digits]} digits, too few to tell whether the target was "
            "met here. Allow for that with --tolerance.",
            order[roles.fitness.hidden_by_rounding(table.digits)[order] & matters],
        )
    _note_broken_runs(table, layout, generation, ends[solved])

    optional = {} if roles.ids is None else {"id": roles.ids[order[starts]]}
    if roles.fitness:
        seen = np.where(matters, roles.fitness.values[order], np.nan)
        better = {"min": np.fmin, "max": np.fmax}.get(roles.fitness.direction or "")
        optional["best"] = better.reduceat(seen, starts) if better else seen[ends]
    rows, logged = order[ends], values.metrics(table, roles.used)
    metrics = {name: column[rows] for name, column in logged.items()}
    columns = Columns(outcomes(solved), last, np.full_like(last, UNKNOWN_CAP), optional, metrics)
    batch = Batch.of(table, rows, columns, reach, roles.groups)
    logged_ends = np.where(went_on, -1, ends)
    batch.logged_costs += _logged_costs(table, roles, layout, after_gap & matters, logged_ends)
    if table.options.unit not in (None, Unit.GENERATIONS):
        batch.row_costs, batch.row_metrics = {}, {k: v[order] for k, v in logged.items()}
        batch.failures_went_on = failures_went_on
    numeric = {name: column for name, column in logged.items() if column.dtype != object}
    if fitness := roles.fitness or fitness_among(numeric, table.options.direction):
        name = names.median_beside(numeric, fitness.column)
        median = None if name is None else numeric[name][order]
        best, spans = fitness.values[order], np.column_stack([starts, ends + 1, last])
        batch.logged_curves = LoggedCurves(generation, best, median, fitness.direction, spans)
    return batch


def _generations(table: Table, roles: Roles) -> Ints:
    """Each row's generation, counted from 0."""
    name, written = roles.generation_column, roles.generation
    for column, cells in ((name, written), (roles.run_column, roles.ids)):
        if column and cells is not None:
            table.refuse(column, is_missing(cells), "but a log needs it")
    values.check_counts(table, name, written, "generation")
    first = table.options.first_generation
    first = table.first_generation if first is None or table.first_generation == 0 else first
    if first is None and written.min() == 1:
        raise table.error(
            "the log starts at generation 1. If that is the initial population, say "
            "--first-generation=1; if generation 0 was not logged, say --first-generation=0",
            int(written.argmin()),
        )
    return values.counted_from_zero(table, name, written, first).astype(np.int64)


def _hits(table: Table, roles: Roles, layout: Layout) -> Bools:
    """The rows that are a success."""
    if roles.solved is None:
        raise table.error(
            "nothing says what counts as success: give the fitness to reach with --target, or give "
            f"--solved-column one of {listed(table.columns)}. For runs without a target, say which "
            "fitness is better, with --direction=min or --direction=max"
        )
    hit, starts, fitness = roles.solved[layout.order], layout.starts, roles.fitness
    if not roles.has_target:  # a success matters only as the reason why a run ended
        return np.asarray(hit & np.append(~layout.continues, True))
    never_changes = not (layout.continues & (hit[1:] != hit[:-1])).any()
    from_the_start = layout.order[starts[hit[starts] & (layout.lengths > 1)]]
    if not roles.by_target and never_changes and len(from_the_start):
        raise table.error(
            f"{shown(roles.solved_column or '')} is the same in every generation of a run, so it "
            "does not say when the run was solved: give a --target",
            from_the_start[0],
        )
    is_guess = roles.by_target and table.options.direction is None and table.fitness is None
    if fitness and is_guess and hit[starts].all():
        first, last = fitness.values[layout.order[[starts, starts + layout.lengths - 1]]]
        if (last > first if fitness.direction == "min" else last < first).mean() > 0.5:
            raise table.error(
                f"every run would be solved from the start, and {shown(fitness.column)} then gets "
                f"worse. Is a lower or a higher fitness better? {SAY_DIRECTION}",
                layout.order[0],
            )
    return hit


def _failures_went_on(
    table: Table, roles: Roles, layout: Layout, generation: Ints, failed: Bools
) -> bool:
    """Whether failed runs went on to the horizon after their last row. Warns if none can tell."""
    steps = np.diff(generation)[layout.continues]
    gaps = np.flatnonzero(layout.continues & (np.diff(generation) > 1))
    if not failed.any() or not (len(gaps) or table.has_only_improvements):
        return False
    rows = layout.order[(layout.starts + layout.lengths - 1)[failed]]
    changes = roles.fitness and np.diff(roles.fitness.values[layout.order])[layout.continues].all()
    is_periodic = len(steps) > 1 and 2 * np.unique(steps, return_counts=True)[1].max() >= len(steps)
    if not changes or (is_periodic and not table.has_only_improvements):
        skips = ", ".join(f"{generation[row]} to {generation[row + 1]}" for row in gaps[:2])
        table.note(_SKIPS.format(skips), rows if len(gaps) else [])
    elif table.options.horizon is None:
        table.note(_END_UNKNOWN, rows)
    elif table.options.gave_up is None:
        table.note(_WENT_ON, [] if table.has_only_improvements else rows)
        return True
    return False


def _note_broken_runs(table: Table, layout: Layout, generation: Ints, solved_at: Ints) -> None:
    """Warn of logs that lack their beginning or their end."""
    starts = layout.starts[layout.lengths > 1]
    late = starts[generation[starts] > np.maximum(generation[starts + 1] - generation[starts], 1)]
    advice = "If it carries on a run from elsewhere, that run now counts twice: join the two parts."
    table.note(f"The run's log starts late. {advice}", layout.order[late])
    if table.may_be_cut_off and len(table) - 1 in layout.order[solved_at]:
        table.note("This success is on a short last line, which may be cut off.", [-1])
    elif table.may_be_cut_off and table.digits:
        table.note("The last row is shorter than the others, and may be cut off.", [-1])


def _logged_costs(
    table: Table, roles: Roles, layout: Layout, after_gap: Bools, ends: Ints
) -> Iterator[LoggedCost]:
    for role, (name, unsorted) in roles.costs.items():
        column = unsorted[layout.order]
        steps = np.diff(column)[layout.continues]
        summed = np.concatenate([part.cumsum() for part in np.split(column, layout.starts[1:])])
        yield LoggedCost(
            role,
            name,
            table.header_line,
            is_total=table.has_totals or names.key(name).startswith(("total", "cumulative")),
            is_deaps=names.key(name) in (("nevals", "evals") if table.rows else ("nevals",)),
            as_logged=column,
            ends=ends,
            summed=None if after_gap.any() else summed,
            steps=len(steps),
            rises=int((steps > 0).sum()),
            falls=bool((steps < 0).any()),
        )
