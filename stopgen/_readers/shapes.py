"""Finds a table's shape: stacks a wide one, and tells which rows make up each run of a log."""

import re
from dataclasses import replace
from itertools import chain, compress, islice

import numpy as np

from stopgen._errors import InputError
from stopgen._readers import limits, names
from stopgen._readers.cells import RawColumn, Value, flag_in, number_in, packed, text_in
from stopgen._readers.roles import KnownColumns, refuse_summary_rows
from stopgen._readers.source_runs import group_numbers
from stopgen._readers.table import MOST_OBJECTIVES, RawTable, shown
from stopgen._runs.columns import Column
from stopgen._statistics.types import Bools, Ints

_ARRAY = re.compile(r"(?:array\()?[\[(](.*?),?[\])]+", re.S)
_NUMPY_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)")


def stacked(table: RawTable, role: str) -> RawTable:
    """A log from a table with a column for each "run", or for each "generation"."""
    family = {found: name for name in table.columns if (found := names.numbered(name, role))}
    numbers, size = sorted({number for number, _ in family}), len(table)
    if len(numbers) < 2 or _has_its_own(table, role):
        return table
    for best in names.candidates(table.columns, "fitness")[:1]:
        advice = "leave it out with --ignore-column, or else choose it with --fitness-column"
        raise table.error(f"each run seems to have a column, and {shown(best)} is none: {advice}")
    shared = {name: cells for name, cells in table.columns.items() if name not in family.values()}
    columns = {name: RawColumn(cells * len(numbers)) for name, cells in shared.items()}
    columns[role] = RawColumn([np.repeat(np.array(numbers, object), size)])
    has_value, blank = np.zeros(size * len(numbers), bool), [np.full(size, np.nan)]
    for quantity in dict.fromkeys(quantity for _, quantity in family):
        limits.check_shape(table.origin.name, len(has_value), len(columns))
        parts = (table.columns.get(family.get((n, quantity), ""), blank) for n in numbers)
        cells = columns[quantity] = RawColumn(chain.from_iterable(parts))
        values, is_text = cells.numbers()
        has_value |= is_text | ~np.isnan(values)  # a run may have ended sooner than the others
    if role == "generation":
        if not names.column_for(table, "run"):
            refuse_summary_rows(table, table.labels(next(iter(table.columns))))
            columns["run"] = RawColumn([np.arange(len(has_value)) % size + 1.0])
        table.rows = "generations"
        if numbers[0] == 1 and table.options.first_generation is None:
            table.first_generation = 1
            table.note("Column 1 is taken as the initial population: see --first-generation.")
    kept = {k: RawColumn([packed([*compress(v.values(), has_value)])]) for k, v in columns.items()}
    return replace(table, columns=kept, lines=np.tile(table.lines, len(numbers))[has_value])


def _has_its_own(table: RawTable, role: str) -> bool:
    """Whether other columns say how the runs fared, so that the numbered ones are metrics."""
    chosen = names.matching(table.columns, table.options.columns.get("fitness", ""))
    roles = (role, "solved") if role == "run" else (role, "solved", "fitness")
    has_results = table.fitness or chosen or any(names.column_for(table, each) for each in roles)
    return bool(has_results) or any(names.tells(name, "success") for name in table.columns)


def split_arrays(table: RawTable) -> None:
    """Give each element a column, such as "max.1". A lone element keeps the name."""
    options, columns = table.options, {}
    chosen = re.sub(r"\.\d+$", "", options.columns.get("fitness", ""))
    wants_fitness = chosen or options.direction or options.target is not None
    for name, cells in table.columns.items():
        # Elsewhere, an array may well be a genome or a level of a factor, which is text.
        is_fitness = names.may_be_fitness(name) or names.matching([name], chosen)
        first = next(filter(None, map(text_in, islice(cells.values(), 100))), "")
        width = len(_elements(first)) if _ARRAY.fullmatch(first) else 0
        if not (0 < width <= MOST_OBJECTIVES and ((is_fitness and wants_fitness) or table.digits)):
            columns[name] = cells
            continue
        split = ((cell, _elements(cell)) for cell in cells.values())
        rows = [parts if len(parts) == width else [cell] * width for cell, parts in split]
        for index, part in enumerate(zip(*rows, strict=True)):
            columns[f"{name}.{index}" if width > 1 else name] = RawColumn([packed(part)])
    table.columns = columns


def _elements(cell: Value) -> list[Value]:
    match = _ARRAY.fullmatch(_NUMPY_SCALAR.sub(r"\1", text_in(cell) or ""))
    return [*match[1].replace(",", " ").split()] if match else []


class RowsByRun:
    """The rows of each run in a log. `order` sorts the table by run and generation.

    In that order, a run's rows go from its entry in `starts` to that in `lasts`, and `continues`
    says of each row but the first whether it is of the same run as the one before.
    """

    def __init__(self, order: Ints, continues: Bools) -> None:
        self.order, self.continues = order, continues
        self.starts = np.flatnonzero(np.append(True, ~continues))
        self.lengths = np.diff(self.starts, append=len(order))
        self.lasts = self.starts + self.lengths - 1

    def steps(self, column: Column) -> Column:
        """The changes of a column of the table from row to row, within runs."""
        return np.diff(column[self.order])[self.continues]


def rows_by_run(table: RawTable, known: KnownColumns) -> RowsByRun | None:
    """Which rows make up each run, or None if the table has one row a run."""
    if table.rows == "runs":
        return None
    named, keys = known.is_named, [*known.groups.values()] or [np.zeros(len(table))]
    if known.ids is not None:
        run = group_numbers(*known.groups.values(), known.ids)
        if len(np.unique(run[named])) < named.sum() or (table.rows and named.all()):
            table.refuse(known.run_column or "", ~named, "but a log needs it")
            return _by_id(table, known, run)
    if not named.all():  # a run may be named in its first row only, as merged cells do
        order = np.argsort(group := group_numbers(*keys), kind="stable")
        by_name = RowsByRun(order, (np.diff(group[order]) == 0) & ~named[order[1:]])
        return (_by_generations if known.has_generations else _by_costs)(table, known, by_name)
    if len(table) > 3 and (np.diff(known.generation[:10]) == 1).all() and known.goes_by_fitness:
        raise _open_question(table, "the generations count up, but each row has its own id")
    return None


def _by_id(table: RawTable, known: KnownColumns, run: Ints) -> RowsByRun | None:
    order = np.argsort(run, kind="stable")
    continues = np.diff(run[order]) == 0
    in_turn = RowsByRun(order, continues)
    if not known.has_generations and table.rows:
        return _by_costs(table, known, in_turn)
    by_run = RowsByRun(np.lexsort((known.generation, run)), continues)
    if (by_run.steps(known.generation) == 0).any():
        _count_on(known, in_turn, _restarts(table, known, in_turn))
        by_run = RowsByRun(np.lexsort((known.generation, run)), continues)
    steps, firsts = by_run.steps(known.generation), known.generation[by_run.order[by_run.starts]]
    if len(steps) and len(firsts) > 1 and (np.diff(known.generation[by_run.order]) == 1).all():
        problem = "each run starts where the one before it ended, as the restarts of one run do"
        advice = f"leave out {shown(known.run_column or '')} with --ignore-column"
        raise table.error(f"{problem}: {advice}")
    is_regular = (firsts == firsts[0]).all() and (firsts[0] <= 1 or (steps == firsts[0]).all())
    if (repeats := steps == 0).any() or not (table.rows or is_regular):
        at = np.flatnonzero(continues)[repeats.argmax()]
        earlier, later = sorted(map(int, by_run.order[at : at + 2]))
        what = "run and generation are" if repeats.any() else "run is"
        problem = f"this {what} also on {table.origin.line_noun} {table.lines[earlier]}"
        raise _open_question(table, problem, later)
    return by_run


def _by_generations(table: RawTable, known: KnownColumns, by_name: RowsByRun) -> RowsByRun | None:
    """With no column for the run, a new one begins wherever the generations start again."""
    order, generation = by_name.order, known.generation[by_name.order]
    by_run = RowsByRun(order, by_name.continues & (generation[1:] > generation[:-1]))
    strays = order[by_run.starts[generation[by_run.starts] != generation[0]]]
    if not (table.rows or _is_log(table, known, by_run, start_alike=not len(strays))):
        return None
    if len(strays) and not np.isnan(generation).any():
        problem = "the generation does not rise, nor does a new run start: remove the repeated rows"
        raise table.error(f"{problem}, or name the runs' column with --run-column", strays[0])
    rises = _total_rises(table, known, by_name) & ("evaluations" in known.costs)
    if len(repeats := order[1:][rises & (np.diff(generation) == 0)]):
        advice = f"leave out {shown(known.generation_column)} with --ignore-column"
        raise table.error(f"the generation repeats as the evaluations go on: {advice}", repeats[0])
    goes_on = _restarts(table, known, by_name)
    _count_on(known, by_run := RowsByRun(order, by_run.continues | goes_on), goes_on)
    return by_run


def _is_log(table: RawTable, known: KnownColumns, by_run: RowsByRun, start_alike: bool) -> bool:
    """Whether generations that rise are those of one run, and not of runs that were sorted."""
    generation, solved, by_target = known.generation, known.solved, table.options.target is not None
    if solved is None or len(table) == 1:
        return False
    if len(steps := by_run.steps(generation)) and start_alike:
        solved_at_once, is_early = solved[by_run.order[by_run.starts]], generation[0] <= 1
        is_even = (steps == 1).all() or (by_target and len(steps) > 1 and (steps == steps[0]).all())
        if is_early and (not solved_at_once.all() or (is_even and by_target)):
            return True
        if not solved_at_once.any() or (is_even and (by_target or is_early)):
            raise _open_question(table, "the generations rise, and no column names the runs")
    failed = np.unique(generation[~solved & ~np.isnan(generation)])[:3]
    counts_up = len(failed) == 3 and failed[1] - failed[0] == failed[2] - failed[1]
    if (counts_up and failed[0] == np.nanmin(generation)) or failed[:2].tolist() == [0, 1]:
        raise _open_question(table, "the generations count up, but no column names the runs")
    return False


def _total_rises(table: RawTable, known: KnownColumns, rows: RowsByRun) -> Bools:
    """Where the cost rises from the row before, if it is a total: it does in every generation."""
    if not known.costs or table.options.cumulative is False:
        return np.zeros_like(rows.continues)
    _, spent = next(iter(known.costs.values()))
    rises = np.diff(spent[rows.order]) > 0
    is_total = rises[rows.continues & (np.diff(known.generation[rows.order]) > 0)].all()
    return np.asarray(rows.continues & rises & is_total)


def _restarts(table: RawTable, known: KnownColumns, rows: RowsByRun) -> Bools:
    """Where the generations start again, but a run goes on, as its restarts or its costs count on.

    Several runs may share such a count, so it takes their names, the user or a best that is kept.
    """
    generation, cost_rises = known.generation[rows.order], _total_rises(table, known, rows)
    options, counter, is_first = table.options, "", generation[1:] == generation.min()
    restarts: Bools = is_first & (np.diff(generation) < 0) & cost_rises
    for name in (n for n in table.columns if n not in known.used and names.tells(n, "restart")):
        count = table.columns[name].mapped(lambda cell: flag_in(cell) or number_in(cell), float)
        counts_on = rows.continues & (np.diff(np.nan_to_num(count)[rows.order]) > 0)
        if (counted := counts_on & is_first).any():
            restarts, counter = counted, shown(name)
    at = rows.order[1:][restarts]
    options.use("cumulative", counter and options.cumulative)
    if counter and known.costs and not cost_rises[restarts].all():
        problem = f"the costs do not go on as {counter} does: leave them out with --ignore-column"
        raise table.error(f"{problem}. If each restart is a run, say --run-column", at[0])
    if not len(at) or known.is_named.all() or _keeps_its_best(known, rows.order, restarts):
        return restarts
    if not counter and "evaluations" not in known.costs:  # runs often share a clock
        return np.zeros_like(restarts)
    if not (table.may_restart or options.cumulative):
        problem = f"the generations start again while {counter or 'the cost'} counts on"
        how = "name it with --run-column" if counter else "leave that out with --ignore-column"
        advice = f"If the run restarts, say --cumulative. If a new one begins, {how}"
        raise table.error(f"{problem}. {advice}", at[0])
    return restarts


def _count_on(known: KnownColumns, rows: RowsByRun, restarts: Bools) -> None:
    """Number each run's generations on across its restarts."""
    generation = known.generation[rows.order]
    done = np.append(0, np.cumsum(np.where(restarts, generation[:-1] + (generation[1:] == 0), 0)))
    known.generation[rows.order] += done - np.repeat(done[rows.starts], rows.lengths)


def _keeps_its_best(known: KnownColumns, order: Ints, restarts: Bools) -> bool:
    """Whether the fitness is as good after each restart as before, which a new run's is not."""
    if (fitness := known.fitness) is None or fitness.direction is None:
        return False
    changes = np.diff(fitness.values[order])[restarts]
    return bool((changes <= 0 if fitness.direction == "min" else changes >= 0).all())


def _by_costs(table: RawTable, known: KnownColumns, rows: RowsByRun) -> RowsByRun | None:
    """With no generations, a new run begins wherever the total of its unit starts again."""
    if table.rows is None:
        return None
    options, is_named = table.options, known.is_named.all()
    role = str(options.unit.public) if options.unit else ""
    if role not in known.costs and table.rows == "evaluations":
        role = next(iter(known.costs), "")
        if not role:
            raise table.error("a log needs generations, evaluations or seconds: keep one of them")
    name, spent = known.costs.get(role, ("", np.zeros(len(table))))
    table.refuse(name, np.isnan(spent), "but a log without generations needs it")
    if name and options.cumulative is not False and names.key(name) != "nevals":
        steps, falls = np.diff(spent[rows.order]), np.zeros(len(table), bool)
        if not is_named and (table.has_totals or options.cumulative):
            goes_on = steps >= 0 if role == "seconds" else steps > 0  # a clock may stand still
            return RowsByRun(rows.order, rows.continues & goes_on)
        falls[rows.order[1:]] = rows.continues & (steps < 0)
        advice = "Sort each run's rows" if is_named else "If a new run begins, say --cumulative"
        problem = f"less than in the row before. {advice}. If it is no total, say --no-cumulative"
        table.refuse(name, falls, problem)
    elif not is_named and rows.continues.all():
        table.note("No column names the runs or the generations, so the rows are one run.")
    return rows


def _open_question(table: RawTable, problem: str, row: int = 0) -> InputError:
    advice = (
        "If the table holds several set-ups, use --group-by. If another column names the runs, use "
        "--run-column. Otherwise say what a row is, with --rows=runs or --rows=generations"
    )
    return table.error(f"{problem}. {advice}", row)
