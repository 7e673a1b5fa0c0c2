"""Runs from a log, which has many rows a run. Each is taken as it stood at its first success.

What a log's costs mean, and whether it holds only improvements, a short one cannot show. So
`runs_from_log` keeps its rows, and `settle_logs` finishes the runs once all the logs are read.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from stopgen._curves.curve import Direction
from stopgen._curves.recorder import LoggedCurves
from stopgen._readers import names
from stopgen._readers.roles import SAY_DIRECTION, KnownColumns, fitness_among, metrics_of
from stopgen._readers.shapes import RowsByRun
from stopgen._readers.source_runs import UNKNOWN_CAP, Log, SourceRuns, outcomes
from stopgen._readers.table import Origin, RawTable, listed, shown
from stopgen._runs.columns import Column, Columns
from stopgen._statistics.types import Bools, Floats, Ints
from stopgen._units import Unit, milliseconds

_BETTER: dict[Direction | None, np.ufunc] = {"min": np.fmin, "max": np.fmax}
_STEPS_TO_BE_SURE = 5
_END_UNKNOWN = (
    "Only improvements seem to be logged, so the end of a failed run is unknown. It is taken to be "
    "its last row: give the --horizon that it ran to."
)
_WENT_ON = (
    "Only improvements seem to be logged, so a failed run is taken to have gone on to the horizon. "
    "If it ended at its last row, say --gave-up or --no-gave-up."
)


def runs_from_log(table: RawTable, known: KnownColumns, by_run: RowsByRun) -> SourceRuns:
    """The runs with their `log`, but as yet with no ends. Arrays here are sorted by run."""
    order, starts, index = by_run.order, by_run.starts, np.arange(len(table))
    hits = _hits(table, known, by_run)
    ends = np.minimum(np.minimum.reduceat(np.where(hits, index, len(table)), starts), by_run.lasts)
    spans, metrics = np.c_[starts, ends + 1, by_run.lasts + 1], metrics_of(table, known.used)
    costs = {role: (name, column[order]) for role, (name, column) in known.costs.items()}
    log = Log(replace(table, columns={}), order, spans, hits, metrics, costs)
    log.is_counted = not known.has_generations
    matters = until_solved = index <= np.repeat(ends, by_run.lengths)
    if known.has_generations:
        generation = log.spent["generations"] = _generations(table, known)[order]
        matters = matters & (table.horizon is None or generation <= table.horizon)
        _note_gaps(table, by_run, log, matters, hits & known.has_target)
    elif table.rows == "generations":
        log.spent["generations"] = index - np.repeat(starts, by_run.lengths)
    if table.digits and known.fitness and known.by_target:
        hidden = known.fitness.hidden_by_rounding(table.digits)[order] & matters
        text = f"The log keeps {table.digits} digits, too few to tell whether the target was met"
        table.note(f"{text} here. Allow for that with --tolerance.", order[hidden])
    if table.may_be_cut_off and (table.digits or (hits & matters)[order.argmax()]):
        table.note("The last row is shorter than the one before, and may be cut off.", [-1])
    is_broken = table.origin.is_unfinished or (table.may_be_cut_off and table.digits)
    log.breaks_off = bool(is_broken and not table.options.gave_up)

    numeric = {name: column for name, column in metrics.items() if column.dtype != object}
    if fitness := known.fitness or fitness_among(numeric, table.options.direction):
        beside = names.median_beside(numeric, fitness.column)
        median = None if beside is None else numeric[beside][order]
        log.curves = LoggedCurves(index, fitness.values[order], median, fitness.direction, starts)
        changes = np.diff(log.curves.best)[by_run.continues & until_solved[1:]]
        log.has_best = known.fitness is not None
        log.always_improves = not (table.has_ends or (changes >= 0).any() & (changes <= 0).any())
    ids = {} if known.ids is None else {"id": known.ids[order[starts]]}
    columns = Columns(outcomes(hits[ends]), ends, ends, ids)
    groups = {factor: levels[order[ends]] for factor, levels in known.groups.items()}
    return SourceRuns(table.origin, columns, ends, table.lines[order[ends]], groups, log=log)


def _generations(table: RawTable, known: KnownColumns) -> Ints:
    """Each row's generation, counted from 0."""
    name, written, first = known.generation_column, known.generation, table.options.first_generation
    table.refuse(name, np.isnan(written), "but a log needs it")
    table.check_counts(name, written, "generation")
    if first is None or table.first_generation == 0:
        first = table.first_generation
    table.options.use("first_generation", first == table.options.first_generation)
    if first is None and written.min() == 1:
        problem = "the log's first. If that is the initial population, say --first-generation=1"
        advice = "if generation 0 was not logged, say --first-generation=0"
        table.refuse(name, written == 1, f"{problem}; {advice}")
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
    from_the_start = by_run.order[starts[hit[starts] & (by_run.lengths > 1)]]
    if not known.by_target and len(from_the_start) and not by_run.steps(known.solved).any():
        problem = f"{shown(known.solved_column or '')} is the same in every generation of a run"
        raise table.error(f"{problem}, so it dates no success: give a --target", from_the_start[0])
    is_guess = known.by_target and table.options.direction is None and table.fitness is None
    if fitness and is_guess and hit[starts].all():
        first, last = fitness.values[by_run.order[[starts, by_run.lasts]]]
        if (last > first if fitness.direction == "min" else last < first).mean() > 0.5:
            problem = f"every run would start solved, and {shown(fitness.column)} then gets worse"
            raise table.error(f"{problem}. Which way is better? {SAY_DIRECTION}", by_run.order[0])
    return hit


def _note_gaps(table: RawTable, by_run: RowsByRun, log: Log, matters: Bools, hits: Bools) -> None:
    """Warn where the generations that a log lacks, as at its beginning, could change a result."""
    generation, order = log.spent["generations"], by_run.order
    after_gap = (generation > np.append(0, (generation[:-1] + 1) * by_run.continues)) & matters
    log.has_gaps = bool(after_gap.any())
    if not table.has_ends:
        text = "Generations just before this success were not logged, so it may have come earlier."
        table.note(text, order[after_gap & hits & (generation > 1)])
    starts = by_run.starts[by_run.lengths > 1]
    late = starts[generation[starts] > np.maximum(generation[starts + 1] - generation[starts], 1)]
    advice = "If it carries on a run from elsewhere, that run now counts twice: join the two parts."
    table.note(f"The run's log starts late. {advice}", order[late])


def settle_logs(sources: Sequence[SourceRuns]) -> list[SourceRuns]:
    """The sources, with each log's runs as they ended. A short log is read as the others are."""
    logs = [source.log for source in sources if source.log]
    moves = defaultdict[str, Ints](lambda: np.zeros(3, int))
    for log in logs:
        for name, column in log.costs.values():
            moves[name] += _moves(log, column)
    for log in logs:
        for role, (name, _) in log.costs.items():
            _settle_cost(log, role, moves[name])
    if clocks := [log.costs["seconds"] for log in logs if "seconds" in log.costs]:
        _refuse_other_clocks(logs[0].table.origin, clocks)
    # Only improvements are logged if every row is one, and the rows keep to no schedule.
    is_sparse = any(log.always_improves and _is_irregular(log) for log in logs)
    return [_with_ends(each, each.log, is_sparse) if each.log else each for each in sources]


def _refuse_other_clocks(origin: Origin, clocks: Sequence[tuple[str, Floats]]) -> None:
    """Milliseconds or times of day, taken for seconds, leave no row within the horizon."""
    horizon = (origin.options.unit is Unit.MILLISECONDS and origin.options.horizon) or np.inf
    generic = {"seconds"} if origin.options.pattern else ()  # a pattern's usual group
    unsure = (c for name, c in clocks if name in generic or not names.seconds_in_unit(name))
    if sum(np.fmin.reduce(column) > horizon for column in unsure) == len(clocks):
        advice = "count from the run's start, and its name give its unit, as time_ms and time_s do"
        raise origin.error(f"every {shown(clocks[0][0])} is past the --horizon. It must {advice}")


def _moves(log: Log, column: Floats) -> Ints:
    """How often a cost falls, stays and rises from row to row."""
    signs = np.sign(np.delete(np.diff(column), log.spans[1:, 0] - 1))
    return np.array([(signs == sign).sum() for sign in (-1, 0, 1)])


def _settle_cost(log: Log, role: str, in_all_logs: Ints) -> None:
    """Give the log each row's total, whether its column holds those or each generation's cost."""
    (name, column), told, text = log.costs[role], log.table.options.cumulative, ""
    own = _moves(log, column)
    falls, _, rises = moves = own if own[0] or own.sum() >= _STEPS_TO_BE_SURE else in_all_logs
    is_stated = log.table.has_totals or names.key(name).startswith(("total", "cumulative"))
    steps, is_deaps = moves.sum(), names.key(name) == "nevals"
    is_long = steps >= _STEPS_TO_BE_SURE
    if own[0] or is_stated or told is not None:
        is_total = not own[0] and (is_stated or bool(told))
    else:  # a coarse clock may seldom move, and DEAP's count rises once under (mu + lambda)
        rises_enough = rises > steps / 2 * (role == "evaluations") or not steps
        is_total = not falls and rises_enough and (is_long or not is_deaps)
        if not falls and rises > is_deaps and not (is_long and rises > steps / 2):
            reading, other = ("the total so far", "no-") if is_total else ("per generation", "")
            text = f"is taken as {reading}. If it is not, say --{other}cumulative."
    log.table.options.use("cumulative", is_total == told)
    if is_total:
        log.spent[role] = column
    elif log.has_gaps:
        text = "is left out: with generations missing, it has no sum."
    else:
        parts = np.split(column, log.spans[1:, 0])
        log.spent[role] = np.concatenate([part.cumsum() for part in parts])
        if own[0] and rises >= 0.9 * steps:
            advice = "If it is a total whose counter was reset, correct it."
            text = f"falls in places, so it is taken as per generation. {advice}"
    if text:
        log.table.note(f"{shown(name)} {text}")


def _placing_unit(log: Log) -> Unit:
    """What says how far apart the rows are: the generations, unless they are only counted rows."""
    if (wanted := log.table.options.unit) and log.is_counted and str(wanted.public) in log.spent:
        return wanted
    return Unit.named(next(iter(log.spent)))


def _is_irregular(log: Log) -> bool:
    """On a schedule the gaps are alike, but for each run's last. Those in a cost vary somewhat."""
    unit, lasts = _placing_unit(log), log.spans[:, 2] - 1
    gaps = np.diff(log.spent[str(unit.public)])
    longest = np.delete(gaps, lasts[:-1]).max(initial=0)
    inner = np.delete(gaps, np.append(lasts[:-1], lasts[lasts > 0] - 1))
    return bool((inner < (longest - 1 if unit is Unit.GENERATIONS else longest / 2)).any())


def _with_ends(source: SourceRuns, log: Log, is_sparse: bool) -> SourceRuns:
    """The runs in the log's own unit. Warns where it does not say how a failed run ended."""
    origin, options, unit = source.origin, source.origin.options, _placing_unit(log)
    holds_improvements = is_sparse and log.always_improves
    if holds_improvements and unit is not Unit.GENERATIONS:
        log.spent.pop("generations", None)  # its rows are none
    if "generations" in log.spent:
        unit = Unit.GENERATIONS
    elif options.population and "evaluations" in log.spent:
        log.population = options.population
        unit = unit if unit is options.unit else Unit.GENERATIONS
        log.spent["generations"] = np.maximum(log.spent["evaluations"] - 1, 0) // log.population
    elif options.unit is Unit.GENERATIONS:
        raise origin.error("the log has no generations: give --population, or leave out --unit")
    horizon, (_, stops, _) = options.horizon_in(unit), log.spans.T
    place = log.spent[str(unit.public)]
    is_open = ~log.hits[stops - 1] & (horizon is None or place[stops - 1] < unit.shown(horizon))
    if is_open.any() and source.lines is not None and not log.table.has_ends:
        line = source.lines[is_open.argmax()]
        if holds_improvements and options.horizon is None:
            origin.note(_END_UNKNOWN, line)
        elif holds_improvements and options.gave_up is None:
            origin.note(_WENT_ON, line)
            log.went_on = True
        elif not (holds_improvements or log.is_counted):
            gaps = np.setdiff1d(np.flatnonzero(np.diff(place) > 1), log.spans[:, 2] - 1)[:2]
            if skips := ", ".join(f"{place[row]} to {place[row + 1]}" for row in gaps):
                text = "so a failed run may have gone on, or succeeded, after its last row"
                origin.note(f"The log skips generations ({skips}), {text}.", line)
    return cast(SourceRuns, cut_log(source, unit, horizon))  # each row has its own unit


def cut_log(
    source: SourceRuns, unit: Unit, horizon: int | None, population: int | None = None
) -> SourceRuns | None:
    """A log's runs as they stood at the horizon, with their curves. None if a row lacks a cost."""
    if (log := source.log) is None:
        return None
    costs, (starts, stops, ends), own = dict(log.spent), log.spans.T, str(unit.public)
    if population and "generations" in costs:
        costs.setdefault("evaluations", population * (costs["generations"] + 1.0))
    amounts = costs.pop(own, np.full(len(log.hits), np.nan))
    amounts = milliseconds(amounts) if unit is Unit.MILLISECONDS else amounts
    if _over(np.add, np.isnan(amounts), starts, stops).any():
        return None
    limit, position = 2**62 if horizon is None else horizon, np.nan_to_num(amounts).astype(np.int64)
    in_time = starts + _over(np.add, position <= limit, starts, stops).astype(np.int64)
    solved = log.hits[stops - 1] & (in_time == stops)
    went_on = log.went_on & ~solved & (position[stops - 1] < limit) & (horizon is not None)
    is_cut = (in_time < stops) | went_on
    last, rows = np.where(is_cut, limit, position[stops - 1]), in_time - 1

    def if_in_time(values: Column) -> Column:
        """A run whose first row is past the horizon has none."""
        blank = np.array(None) if values.dtype == object else np.nan
        return np.where(in_time > starts, values, blank)

    fields = {k: np.where(went_on, np.nan, if_in_time(v[rows])) for k, v in log.spent.items()}
    if own in fields:
        fields[own][is_cut] = unit.shown(limit)
    if log.population and unit is not Unit.MILLISECONDS:
        each = log.population if unit is Unit.GENERATIONS else 1
        fields["evaluations"][is_cut] = unit.cost_of(last[is_cut]) * each
        fields["generations"] = np.maximum(fields["evaluations"] - 1, 0) // log.population
    if (generations := fields.pop("generations", None)) is not None and own != "generations":
        fields["generation"] = generations
    if curves := log.curves:
        costs = {name: column.astype(float) for name, column in costs.items()}
        curves = replace(curves, position=position, spans=np.c_[starts, in_time, last], costs=costs)
        if log.has_best:
            better = _BETTER.get(curves.direction)
            best = _over(better, curves.best, starts, in_time) if better else curves.best[rows]
            fields["best"] = if_in_time(best)
    # A run whose log breaks off did not end there, so it is no failure.
    is_broken = log.breaks_off & ~solved & ~is_cut & (log.order[stops - 1] == len(log.order) - 1)
    ids = {name: column for name, column in source.columns.optional.items() if name == "id"}
    metrics = {name: if_in_time(each[log.order[rows]]) for name, each in log.metrics.items()}
    caps = np.where(is_broken, last, UNKNOWN_CAP)
    columns = Columns(outcomes(solved), last, caps, ids | fields, metrics)
    reach = np.maximum(position[ends - 1], last)
    return replace(source, columns=columns, reach=reach, logged_curves=curves, unit=unit)


def _over(combine: np.ufunc, column: Column, starts: Ints, stops: Ints) -> Column:
    """A column's rows from each start up to its stop, combined."""
    return np.asarray(combine.reduceat(np.append(column, 0.0), np.c_[starts, stops].ravel())[::2])
