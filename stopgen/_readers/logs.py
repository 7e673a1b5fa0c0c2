"""Runs from a log, which has many rows a run. Each is taken as it stood at its first success."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from stopgen._checks import MAX_GENERATION
from stopgen._curves.curve import Direction
from stopgen._curves.recorder import LoggedCurves
from stopgen._errors import InputError
from stopgen._readers import names
from stopgen._readers.roles import SAY_DIRECTION, KnownColumns, fitness_among, groups_of
from stopgen._readers.source_runs import (
    FAILED,
    UNKNOWN_CAP,
    LoggedCost,
    SourceRuns,
    group_numbers,
    outcomes,
)
from stopgen._readers.table import RawTable, listed, shown
from stopgen._runs.columns import Column, Columns, is_missing
from stopgen._runs.recasting import meets
from stopgen._statistics.types import Bools, Ints
from stopgen._units import Unit, milliseconds

_BETTER: dict[Direction | None, np.ufunc] = {"min": np.fmin, "max": np.fmax}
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


class RowsByRun:
    """The rows of each run in a log. `order` sorts the table by run and generation.

    In that order, a run's rows go from its entry in `starts` to that in `lasts`, and `continues`
    says of each row but the first whether it is of the same run as the one before.
    """

    def __init__(self, order: Ints, begins: Bools) -> None:
        self.order, self.starts, self.continues = order, np.flatnonzero(begins), ~begins[1:]
        self.lengths = np.diff(self.starts, append=len(order))
        self.lasts = self.starts + self.lengths - 1

    def steps(self, column: Column) -> Column:
        """The changes of a sorted column from row to row, within runs."""
        return np.diff(column)[self.continues]


def rows_by_run(table: RawTable, known: KnownColumns) -> RowsByRun | None:
    """Which rows make up each run, or None if the table has one row a run."""
    rows = table.rows or table.options.rows
    if rows == "runs" or not known.has_generations:
        return None
    if known.ids is None:
        return _by_restarts(table, known, rows == "generations")
    by_run = _by_id(table, known, known.ids, rows == "generations")
    counts_up = len(table) > 3 and bool((np.diff(known.generation[:10]) == 1).all())
    if by_run is None and counts_up and known.goes_by_fitness:
        raise _open_question(table, "the generations count up, but each row has its own id")
    return by_run


def _by_restarts(table: RawTable, known: KnownColumns, is_log: bool) -> RowsByRun | None:
    """With no column for the run, a new one begins wherever the generations start again."""
    generation, solved = known.generation, known.solved
    group = group_numbers(*known.groups.values()) if known.groups else np.zeros(len(table), int)
    order = np.argsort(group, kind="stable")
    ordered = generation[order]
    begins = np.concatenate([[True], ~(ordered[1:] > ordered[:-1]) | (np.diff(group[order]) > 0)])
    by_run = RowsByRun(order, begins)
    strays = begins & (ordered != ordered[0])
    if is_log:
        if strays.any() and not np.isnan(generation).any():
            raise table.error(
                "the generation does not rise, nor does a new run start: remove the repeated rows, "
                "or say which column tells the runs apart with --run-column",
                order[strays.argmax()],
            )
        return by_run
    if solved is None or len(table) == 1:
        return None
    steps, by_target = by_run.steps(ordered), table.options.target is not None
    if len(steps) and not strays.any():
        solved_at_once = solved[order[by_run.starts]]
        is_even = (steps == 1).all() or (by_target and len(steps) > 1 and (steps == steps[0]).all())
        if ordered[0] <= 1 and (not solved_at_once.all() or (is_even and by_target)):
            return by_run
        if not solved_at_once.any() or (is_even and (by_target or ordered[0] <= 1)):
            raise _open_question(table, "the generations rise, and no column names the runs")
    failed = np.unique(generation[~solved & ~np.isnan(generation)])[:3]
    counts_up = len(failed) == 3 and failed[1] - failed[0] == failed[2] - failed[1]
    if (counts_up and failed[0] == np.nanmin(generation)) or failed[:2].tolist() == [0, 1]:
        raise _open_question(table, "the generations count up, but no column names the runs")
    return None


def _by_id(table: RawTable, known: KnownColumns, ids: Column, is_log: bool) -> RowsByRun | None:
    generation = known.generation
    run = group_numbers(*known.groups.values(), ids)
    if not is_log:
        named = run[~is_missing(ids)]
        if len(np.unique(named)) == len(named):
            return None
    order = np.lexsort((generation, run))
    by_run = RowsByRun(order, np.diff(run[order], prepend=-1) != 0)
    steps, firsts = np.diff(generation[order]), generation[order[by_run.starts]]
    repeats = by_run.continues & (steps == 0)
    is_regular = (firsts == firsts[0]).all() and (
        firsts[0] <= 1 or (steps[by_run.continues] == firsts[0]).all()
    )
    if repeats.any() or not (is_log or is_regular):
        at = int((repeats if repeats.any() else by_run.continues).argmax())
        earlier, later = sorted(map(int, order[at : at + 2]))
        what = "run and generation are" if repeats.any() else "run is"
        problem = f"this {what} also on {table.origin.line_noun} {table.lines[earlier]}"
        raise _open_question(table, problem, later)
    return by_run


def _open_question(table: RawTable, problem: str, row: int = 0) -> InputError:
    advice = (
        "If the table holds several set-ups, use --group-by. If another column names the runs, use "
        "--run-column. Otherwise say what a row is, with --rows=runs or --rows=generations"
    )
    return table.error(f"{problem}. {advice}", row)


def runs_from_log(table: RawTable, known: KnownColumns, by_run: RowsByRun) -> SourceRuns:
    """Reduce each run's rows to how it ended. Arrays here are sorted by run and generation."""
    order, starts = by_run.order, by_run.starts
    horizon = MAX_GENERATION if table.horizon is None else table.horizon
    generation = _generations(table, known)[order]
    in_time = generation <= horizon
    if len(late := order[starts[~in_time[starts]]]):
        raise table.error("the run's log starts after the --horizon", late[0])
    hit, index = _hits(table, known, by_run) & in_time, np.arange(len(order))
    first_hit = np.minimum.reduceat(np.where(hit, index, len(order)), starts)
    solved = first_hit < len(order)
    ends = np.where(solved, first_hit, np.maximum.reduceat(index * in_time, starts))
    matters = index <= np.repeat(ends, by_run.lengths)  # up to the success or the horizon
    reach = generation[by_run.lasts]
    after_gap = np.diff(generation, prepend=-1) > 1
    after_gap[starts] = generation[starts] > 0
    if not table.has_only_improvements:
        text = "Generations just before this success were not logged, so it may have come earlier."
        is_late = solved & known.has_target & after_gap[ends] & (generation[ends] > 1)
        table.note(text, order[ends[is_late]])
    ends_early = ~solved & (reach < horizon)
    failures_went_on = _failures_went_on(table, known, by_run, generation, ends_early)
    went_on = ends_early & (failures_went_on and table.horizon is not None)
    reach = np.where(went_on, horizon, reach)
    last = np.where(solved, generation[ends], np.minimum(reach, horizon))
    if table.digits and known.fitness and known.by_target:
        table.note(
            f"The log keeps {_WORDS[table.digits]} digits, too few to tell whether the target was "
            "met here. Allow for that with --tolerance.",
            order[known.fitness.hidden_by_rounding(table.digits)[order] & matters],
        )
    _note_broken_runs(table, by_run, generation, ends[solved])

    optional = {} if known.ids is None else {"id": known.ids[order[starts]]}
    if known.fitness:
        seen = np.where(matters, known.fitness.values[order], np.nan)
        better = _BETTER.get(known.fitness.direction)
        optional["best"] = better.reduceat(seen, starts) if better else seen[ends]
    rows, logged = order[ends], table.metrics(known.used)
    metrics = {name: column[rows] for name, column in logged.items()}
    caps = np.full_like(last, UNKNOWN_CAP)
    if table.origin.is_unfinished or (table.may_be_cut_off and table.digits):
        is_cut = ends_early & (order[by_run.lasts] == len(table) - 1) & (not table.options.gave_up)
        caps[is_cut] = last[is_cut]  # the last run did not end there, so it is no failure
    columns = Columns(outcomes(solved), last, caps, optional, metrics)
    runs = SourceRuns.of(table, rows, columns, reach, known.groups)
    logged_ends = np.where(went_on, -1, ends)
    runs.logged_costs += _logged_costs(table, known, by_run, after_gap & matters, logged_ends)
    if table.options.unit not in (None, Unit.GENERATIONS):
        runs.row_metrics = {k: v[order] for k, v in logged.items()}
        runs.failures_went_on = failures_went_on
    numeric = {name: column for name, column in logged.items() if column.dtype != object}
    if fitness := known.fitness or fitness_among(numeric, table.options.direction):
        name = names.median_beside(numeric, fitness.column)
        median = None if name is None else numeric[name][order]
        best, spans = fitness.values[order], np.column_stack([starts, ends + 1, last])
        runs.logged_curves = LoggedCurves(generation, best, median, fitness.direction, spans)
    return runs


def _generations(table: RawTable, known: KnownColumns) -> Ints:
    """Each row's generation, counted from 0."""
    name, written = known.generation_column, known.generation
    for column, cells in ((name, written), (known.run_column, known.ids)):
        if column and cells is not None:
            table.refuse(column, is_missing(cells), "but a log needs it")
    table.check_counts(name, written, "generation")
    first = table.options.first_generation
    first = table.first_generation if first is None or table.first_generation == 0 else first
    if first is None and written.min() == 1:
        raise table.error(
            "the log starts at generation 1. If that is the initial population, say "
            "--first-generation=1; if generation 0 was not logged, say --first-generation=0",
            int(written.argmin()),
        )
    return table.counted_from_zero(name, written, first).astype(np.int64)


def _hits(table: RawTable, known: KnownColumns, by_run: RowsByRun) -> Bools:
    """The rows that are a success."""
    if known.solved is None:
        raise table.error(
            "nothing says what counts as success: give the fitness to reach with --target, or give "
            f"--solved-column one of {listed(table.columns)}. For runs without a target, say which "
            "fitness is better, with --direction=min or --direction=max"
        )
    hit, starts, fitness = known.solved[by_run.order], by_run.starts, known.fitness
    if not known.has_target:  # a success matters only as the reason why a run ended
        return np.asarray(hit & np.append(~by_run.continues, True))
    never_changes = not (by_run.continues & (hit[1:] != hit[:-1])).any()
    from_the_start = by_run.order[starts[hit[starts] & (by_run.lengths > 1)]]
    if not known.by_target and never_changes and len(from_the_start):
        raise table.error(
            f"{shown(known.solved_column or '')} is the same in every generation of a run, so it "
            "does not say when the run was solved: give a --target",
            from_the_start[0],
        )
    is_guess = known.by_target and table.options.direction is None and table.fitness is None
    if fitness and is_guess and hit[starts].all():
        first, last = fitness.values[by_run.order[[starts, by_run.lasts]]]
        if (last > first if fitness.direction == "min" else last < first).mean() > 0.5:
            raise table.error(
                f"every run would be solved from the start, and {shown(fitness.column)} then gets "
                f"worse. Is a lower or a higher fitness better? {SAY_DIRECTION}",
                by_run.order[0],
            )
    return hit


def _failures_went_on(
    table: RawTable, known: KnownColumns, by_run: RowsByRun, generation: Ints, failed: Bools
) -> bool:
    """Whether failed runs went on to the horizon after their last row. Warns if none can tell."""
    steps = by_run.steps(generation)
    gaps = np.flatnonzero(by_run.continues & (np.diff(generation) > 1))
    if not failed.any() or not (len(gaps) or table.has_only_improvements):
        return False
    rows = by_run.order[by_run.lasts[failed]]
    changes = known.fitness and by_run.steps(known.fitness.values[by_run.order]).all()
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


def _note_broken_runs(table: RawTable, by_run: RowsByRun, generation: Ints, hits: Ints) -> None:
    """Warn of logs that lack their beginning or their end."""
    starts = by_run.starts[by_run.lengths > 1]
    late = starts[generation[starts] > np.maximum(generation[starts + 1] - generation[starts], 1)]
    advice = "If it carries on a run from elsewhere, that run now counts twice: join the two parts."
    table.note(f"The run's log starts late. {advice}", by_run.order[late])
    if table.may_be_cut_off and len(table) - 1 in by_run.order[hits]:
        table.note("This success is on a short last line, which may be cut off.", [-1])
    elif table.may_be_cut_off and table.digits:
        table.note("The last row is shorter than the others, and may be cut off.", [-1])


def _logged_costs(
    table: RawTable, known: KnownColumns, by_run: RowsByRun, after_gap: Bools, ends: Ints
) -> Iterator[LoggedCost]:
    for role, (name, unsorted) in known.costs.items():
        steps = by_run.steps(column := unsorted[by_run.order])
        summed = np.concatenate([part.cumsum() for part in np.split(column, by_run.starts[1:])])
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


def runs_from_evaluations(table: RawTable) -> SourceRuns:
    """Find each run's first success, in a table of run, evaluations and value, sorted by run."""
    options, direction = table.options, table.options.direction or table.direction
    size, target = options.population, options.target
    unit = options.unit or (Unit.GENERATIONS if size else Unit.EVALUATIONS)
    lacks_goal = options.has_target() and target is None
    lacks_size = size is None and unit is Unit.GENERATIONS
    if lacks_size or lacks_goal or direction is None:
        needs = {"--population": lacks_size, "--target": lacks_goal, "--direction": not direction}
        missing = " and ".join(flag for flag, is_needed in needs.items() if is_needed)
        missing += ". For runs without a target, --direction takes its place" * lacks_goal
        problem = "the log holds evaluations and values, not generations and successes"
        raise table.error(f"{problem}: give {missing}")
    # Generations count from 0, and each takes `step` evaluations.
    step, first = (size or 1, 1) if unit is Unit.GENERATIONS else (1, 0)
    unit = unit if first else Unit.EVALUATIONS
    if table.direction not in (None, direction):
        raise table.error(f"the log's direction is {table.direction}: leave out --direction", 0)
    run, counts, value = (table.numbers(name) for name in table.columns)
    table.check_counts("evaluations", np.nan_to_num(counts, nan=-1), most=2.0**53)
    evaluations, starts = counts.astype(np.int64), np.flatnonzero(np.diff(run, prepend=0))

    allowed = spent = np.maximum.reduceat(evaluations, starts)
    if (horizon := options.horizon_in(unit)) is not None:
        allowed = np.minimum(spent, min((horizon + first) * step, 2**53))
    hit = meets(value, np.nan if target is None else target, options.slack, direction)
    first_hit = np.minimum.reduceat(np.where(hit, evaluations, 2**62), starts)
    used = np.minimum(first_hit, allowed)
    lengths = np.diff(starts, append=len(run))
    seen = np.where(evaluations <= np.repeat(used, lengths), value, np.nan)
    if target is not None and 0 < target < 5e-11:
        text = "The log keeps ten decimals, too few to tell whether the target was met."
        table.note(text, np.flatnonzero(seen == 0))

    best = _BETTER[direction].reduceat(seen, starts)
    ends, reach = np.maximum(np.array([used, spent]) - first, 0) // step
    optional = {"evaluations": used.astype(np.float64), "best": best}
    if size and unit is Unit.EVALUATIONS:
        optional["generation"] = np.maximum(used - 1.0, 0) // size
    caps = np.full_like(ends, UNKNOWN_CAP)
    columns = Columns(outcomes(first_hit <= allowed), ends, caps, optional)
    runs = SourceRuns.of(table, starts, columns, reach, groups_of(table))
    runs.unit = unit
    position = np.minimum(np.maximum(evaluations - first, 0) // step, np.repeat(ends, lengths))
    spans = np.column_stack([starts, starts + lengths, ends])
    runs.logged_curves = LoggedCurves(position, seen, None, direction, spans)
    if target is None:
        runs.drop_target(direction)
    return runs


def log_in_unit(
    unit: Unit, source: SourceRuns, horizon: int, population: int | None
) -> SourceRuns | None:
    """A log's runs as they stood at the horizon, with their curves. None if a row lacks a cost."""
    if (curves := source.logged_curves) is None or source.row_metrics is None:
        return None
    costs = dict(curves.costs)
    if population:
        costs.setdefault("evaluations", population * (curves.position + 1.0))
    if (amounts := costs.get(str(unit.public))) is None:
        return None
    amounts = milliseconds(amounts) if unit is Unit.MILLISECONDS else amounts
    starts, stops, _ = curves.spans.T
    own = [amounts[start:stop] for start, stop in zip(starts, stops, strict=True)]
    if any(np.isnan(each).any() for each in own):
        return None
    in_time = starts + np.array([np.searchsorted(each, horizon, "right") for each in own])
    is_open = (source.columns.outcome == FAILED) & (amounts[stops - 1] < horizon)
    went_on = is_open & source.failures_went_on
    is_cut = (in_time < stops) | went_on
    last = np.where(is_cut, horizon, amounts[stops - 1]).astype(np.int64)

    def at_the_end(column: Column) -> Column:
        blank = np.array(None) if column.dtype == object else np.nan
        return np.where(in_time > starts, column[in_time - 1], blank)

    spent = {**curves.costs, "generation": curves.position}
    fields = {name: np.where(went_on, np.nan, at_the_end(each)) for name, each in spent.items()}
    if str(unit.public) in fields:
        fields[str(unit.public)][is_cut] = unit.shown(horizon)
    if "best" in source.columns.optional:
        fields["best"] = at_the_end(curves.best)
        if better := _BETTER.get(curves.direction):
            seen = (curves.best[start:stop] for start, stop in zip(starts, in_time, strict=True))
            fields["best"] = np.array([better.reduce(each, initial=np.nan) for each in seen])
    columns = replace(
        source.columns.with_fields(fields),
        outcome=np.where(is_cut, np.uint8(FAILED), source.columns.outcome),
        position=last,
        metrics={name: at_the_end(column) for name, column in source.row_metrics.items()},
    )
    positions, spans = np.nan_to_num(amounts).astype(np.int64), np.c_[starts, in_time, last]
    costs["generations"] = curves.position.astype(float)
    del costs[str(unit.public)]
    curves = replace(curves, position=positions, spans=spans, costs=costs)
    return replace(source, columns=columns, reach=last, logged_curves=curves, unit=unit)
