"""Finds the columns of a table that have a meaning, and settles what counts as success."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from stopgen._curves.curve import Direction
from stopgen._errors import InputError
from stopgen._readers import names
from stopgen._readers.cells import TRUTHS, number_in, text_in, unmarked
from stopgen._readers.options import Options
from stopgen._readers.source_runs import group_numbers
from stopgen._readers.table import RawTable, correct_it, listed, shown
from stopgen._runs.columns import Column, is_missing
from stopgen._runs.recasting import meets
from stopgen._runs.run_set import METRIC_PREFIX
from stopgen._statistics.types import Bools, Floats
from stopgen._units import Unit

SAY_DIRECTION = "Say --direction=min or --direction=max"

_SUMMARY_WORDS = frozenset({"total", "sum", "mean", "average", "avg", "median", "std", "sd"})
_NO_INDICATORS = ("set-up", "problem", "circumstance")
_INTEGER = re.compile(r"[+-]?[0-9]{1,308}")
_UNNAMED_INDEX = re.compile(r"column 1|Unnamed: \d+")


class Fitness(NamedTuple):
    """A table's fitness, row by row. With a target, `met` marks the rows that reach `threshold`."""

    column: str
    values: Floats
    direction: Direction | None
    met: Bools | None = None
    threshold: float = 0.0

    def hidden_by_rounding(self, digits: int) -> Bools:
        """The rows that could lie on either side of the target, at so many significant digits."""
        size = np.abs(self.values)
        known, rounded = size[np.isfinite(size)], np.isfinite(size) & (size > 0)
        if (known == np.floor(known)).all() and (known != 1).any():
            rounded &= size >= 10**digits  # a column of counts, which print exactly
        half_step = 0.5 * 10 ** (np.floor(np.log10(np.where(rounded, size, 1))) + 1 - digits)
        return np.asarray(rounded & (np.abs(self.values - self.threshold) <= half_step))


class KnownColumns:
    """A table's generations, run ids, successes, fitness, costs and groups, row by row.

    A table that lacks generations has NaN for them. `used` names the columns that are no metrics.
    `has_target` is settled here for the table. Without it, there is a fitness with a direction,
    or else the metrics that are compared.
    """

    def __init__(self, table: RawTable) -> None:
        self.run_column, self.groups = names.column_for(table, "run"), groups_of(table)
        _refuse_several_indicators(table, self.groups)
        ids = table.identifiers(self.run_column) if self.run_column else np.full(len(table), np.nan)
        self.is_named = ~is_missing(ids)
        self.ids = ids if self.is_named.any() else None
        refuse_summary_rows(table, ids)
        name, options = names.column_for(table, "generation"), table.options
        # A table of the metrics that are compared needs no fitness, successes or generations.
        metrics = {*options.metrics} - {"best", "seconds"}
        may_stand_alone = bool(metrics) and options.target is None and not table.is_export
        if name in metrics and not (table.columns[name].numbers()[0] > 1).any():
            name = None  # a yes or no, such as "gen" for "generalises"
        is_bare = may_stand_alone and not name and self._is_row_a_run(table)
        if is_bare:
            table.rows, end = "runs", (table.horizon or 1) + (options.first_generation or 0)
            self.generation = np.full(len(table), float(end))
        else:
            self.generation = table.numbers(name, "generation", True) if name else _final(table)
        self.has_generations = bool(name) or not np.isnan(self.generation[0])
        name = self.generation_column = name or "generation"
        self.solved_column = None if is_bare else _solved_column(table)
        unless_told = False if may_stand_alone else None
        self.has_target = options.has_target(self._tells_of_successes(table) or unless_told)
        needs_fitness = not may_stand_alone or options.direction or "best" in options.metrics
        self.goes_by_fitness = table.options.target is not None or not self.has_target
        # An export's direction is settled later, as a campaign's is.
        self.fitness = _fitness_of(table, self.has_target or table.is_export or not needs_fitness)
        self.solved = self.fitness.met if self.fitness else None
        self.by_target = self.solved is not None
        if not self.by_target and self.solved_column is not None:
            table.options.use("solved_column")
            self.solved = table.flags(self.solved_column)
        elif not self.by_target and not self.has_target:
            self.solved = np.zeros(len(table), dtype=bool)
        costs = {role: _cost(table, role) for role in ("evaluations", "seconds")}
        results = metrics if is_bare else set()  # which are then no budget
        self.costs = {role: cost for role, cost in costs.items() if cost and cost[0] not in results}
        self.used = {name, self.run_column, self.solved_column}
        self.used |= {title for title, *_ in filter(None, [self.fitness, *costs.values()])}
        self.used -= set() if table.is_export else metrics

    def _is_row_a_run(self, table: RawTable) -> bool:
        """Whether the user says so, or no two rows of a set-up have one id."""
        options = table.options
        if options.unit not in (None, Unit.GENERATIONS) or options.columns.get("solved"):
            return False  # its successes are wanted
        if table.rows or self.ids is None:
            return table.rows == "runs"
        set_ups = (name for name in table.columns if names.tells(name, "set-up", "problem"))
        keys = *self.groups.values(), *map(table.labels, set_ups), self.ids
        return len(np.unique(group_numbers(*keys))) == len(table)

    def _tells_of_successes(self, table: RawTable) -> bool:
        has_failures = ~np.isfinite(self.generation) | (self.generation == -1)
        return (
            self.solved_column is not None
            or (table.ideal is not None and _fitness_column(table, is_needed=True) == table.fitness)
            or names.tells(self.generation_column, "success")
            or table.options.failure_value is not None
            or bool(self.has_generations and has_failures.any())
        )


def _final(table: RawTable) -> Floats:
    """For a table without generations: the horizon if its rows are final results, or else NaN."""
    options, has_solved = table.options, names.column_for(table, "solved") is not None
    may_be_final = not (has_solved or options.has_target())
    if may_be_final and table.horizon is not None and table.rows == "runs":
        return np.full(len(table), float(table.horizon + (options.first_generation or 0)))
    is_in_a_cost = options.unit not in (None, Unit.GENERATIONS) and (has_solved or table.rows)
    if table.rows in (None, "runs") and not is_in_a_cost:
        raise table.error(
            f"no column is named as a generation: give --generation-column one of "
            f"{listed(table.columns)}. If each row is a generation or an improvement, say "
            "--rows=generations. If each generation has a column, name those gen0, gen1 and so on"
            + ". If each is a run's final result, say --rows=runs and give the --horizon"
            * may_be_final
        )
    return np.full(len(table), np.nan)


def refuse_summary_rows(table: RawTable, labels: Column) -> None:
    """A spreadsheet may end with rows such as "Mean"."""
    for row in range(len(labels))[-10:] if labels.dtype == object and not table.is_export else ():
        if names.key(labels[row] or "") in _SUMMARY_WORDS:
            raise table.error(f"{shown(labels[row])} is not a run: remove the row", row)


def _refuse_several_indicators(table: RawTable, groups: Collection[str]) -> None:
    """A long table has values whose name says little, and a column that says what each measures."""
    options = table.options
    wanted = [*filter(None, [options.columns.get("fitness")]), *options.metrics]
    values = [*wanted, *(name for name in table.columns if names.tells(name, "value"))]
    if table.is_export or table.digits or all(names.tells(name, "measure") for name in values):
        return
    # Beside a bare "value", any text may. A comparison keeps the runs apart by it, unasked.
    is_bare = any(names.key(name) in ("value", "val", "result") for name in wanted)
    is_bare &= not isinstance(options.group_by, tuple)
    for name, cells in table.columns.items():
        has_text = any(number_in(cell) is None for cell in islice(cells.values(), 100))
        if not has_text or names.matching(groups, name) or table.holds_numbers(name):
            continue
        kinds = [*dict.fromkeys(filter(None, table.labels(name)))]
        is_known = names.role_of(name, options) or names.tells(name, *_NO_INDICATORS)
        are_measures = sum(names.tells(kind, "measure") for kind in kinds[:100]) > 1
        is_likely = not is_known and (are_measures or (is_bare and 2 * len(kinds) <= len(table)))
        if len(kinds) > 1 and (is_likely or names.tells(name, "indicator")):
            raise table.error(
                f"{shown(name)} says that the rows may hold different measures ({listed(kinds, 4)})"
                ": keep them apart with --group-by, or in a comparison with --within. One "
                "--direction holds for them all. If they are alike, say --ignore-column"
            )


def groups_of(table: RawTable) -> dict[str, Column]:
    """Each row's level of each factor: a column, or a label of its source such as "file"."""
    groups: dict[str, Column] = {}
    for wanted in factor_names(table.columns, table.options):
        label = table.origin.labels.get(wanted.strip().lower())
        if label is not None and not names.matching(table.columns, wanted):
            groups[wanted] = np.array([label], dtype=object).repeat(len(table))
            continue
        name = names.named(table, wanted, "--group-by", *table.origin.labels)
        groups[wanted] = table.labels(name)
        advice = "fill it in, or choose another column with --group-by"
        table.refuse(name, is_missing(groups[wanted]), f"so the row is in no group: {advice}")
    return groups


def factor_names(available: Collection[str], options: Options) -> Sequence[str]:
    """What the user groups by. A comma parts two names, unless it is in a column's name."""
    if not isinstance(wanted := options.group_by, str):
        return wanted or ()
    return [wanted] if names.matching(available, wanted) else [*map(str.strip, wanted.split(","))]


def _solved_column(table: RawTable) -> str | None:
    name, options = names.column_for(table, "solved"), table.options
    is_vague = "solved" not in options.columns and names.stem(name or "") in ("status", "result")
    return None if is_vague and (options.target is not None or options.drops_target) else name


def _cost(table: RawTable, role: str) -> tuple[str, Floats] | None:
    """The name and the values of the column of evaluations or of seconds."""
    if (name := names.column_for(table, role)) is None:
        return None
    is_guess = role not in table.options.columns
    if is_guess and (names.has_unknown_unit(name, role) or not table.holds_numbers(name)):
        if any(map(text_in, islice(table.columns[name].values(), 100))):
            advice = f"If they are plain numbers of {role}, say --{role}-column."
            table.note(f"The values of {shown(name)} are kept as a metric. {advice}")
        return None
    costs = table.numbers(name, role, whole=role == "evaluations")
    costs = np.where(costs == -1, np.nan, costs)  # stands for unknown
    if role == "evaluations":
        return name, table.check_counts(name, costs, role, most=2.0**63)
    wrong, unit = (costs < 0) | np.isinf(costs), names.seconds_in_unit(name) or 1
    table.refuse(name, wrong, f"which is no duration: {correct_it(role)}")
    is_time_of_day = is_guess and unit == 1 and np.fmin.reduce(costs) > 1e9  # seconds since 1970
    return None if is_time_of_day else (name, costs * unit)


def _fitness_of(table: RawTable, has_target: bool) -> Fitness | None:
    options, target = table.options, table.options.target
    name = _fitness_column(table, is_needed=target is not None or not has_target)
    choose = f"--fitness-column one of {listed(table.columns)}"
    if target is None and name == table.fitness:
        target = table.ideal
    decides = target is not None or not has_target  # if not, it is only kept beside the outcome
    if name is None and decides:
        what = "holds the fitness" if target is None else "should meet the target"
        advice = "If each run has a column, name those run1, run2 and so on"
        raise table.error(f"which column {what}? Give {choose}. {advice}")
    is_wanted = decides or "fitness" in options.columns
    if name is None or not (is_wanted or table.holds_numbers(name)):
        return None
    fitness = table.numbers(name, "fitness")
    implied = (name == table.fitness and table.direction) or names.direction_of(name)
    if name == table.fitness and implied and options.direction not in (None, implied):
        advice = f"leave out --direction, or give {choose}"
        raise table.error(f"the direction of {shown(name)} is {implied}: {advice}")
    direction = options.direction or implied
    if decides and direction is None:
        raise table.error(f"is a lower or a higher {shown(name)} better? {SAY_DIRECTION}")
    if decides and np.isnan(fitness).all():
        raise table.error(f"{shown(name)} has no values: choose with --fitness-column", 0)
    if target is None or direction is None:
        return Fitness(name, fitness, direction)
    options.use("tolerance")
    if has_target and table.fitness is None:  # a format has its reasons for a blank
        unknown = np.flatnonzero(np.isnan(fitness))
        table.note(f"A row without {shown(name)} counts as missing the target.", unknown)
    threshold = target + (options.slack if direction == "min" else -options.slack)
    return Fitness(name, fitness, direction, meets(fitness, threshold, 0, direction), threshold)


def _fitness_column(table: RawTable, is_needed: bool) -> str | None:
    options = table.options
    options.use("fitness_column")
    if (wanted := options.columns.get("fitness")) is not None:
        found = names.matching(table.columns, wanted) or names.statistic(table.columns, wanted)
        return found[0] if len(found) == 1 else names.named(table, wanted, "--fitness-column")
    if table.fitness is not None:
        return table.fitness
    if not is_needed:
        found = names.candidates(table.columns, "fitness")
        return found[0] if len(found) == 1 and names.direction_of(found[0]) is None else None
    if name := names.column_for(table, "fitness"):
        return name
    found = names.extremes(table.columns, options.direction)
    if len(found) > 1 and options.direction is None:
        advice = f"{SAY_DIRECTION}, or give --fitness-column one of {listed(found)}"
        raise table.error(f"is a lower or a higher fitness better? {advice}")
    return found[0] if len(found) == 1 else None


def fitness_among(metrics: Mapping[str, Floats], direction: Direction | None) -> Fitness | None:
    """The one metric that is plainly a fitness, such as "error", where no target asks for it."""
    found = names.candidates(metrics, "fitness") or names.extremes(metrics, direction)
    if len(found) != 1:
        return None
    return Fitness(found[0], metrics[found[0]], direction or names.direction_of(found[0]))


def metrics_of(table: RawTable, used: Collection[str | None]) -> dict[str, Column]:
    """Every other column that has any value."""
    others = (n for n in table.columns if n not in used and not _UNNAMED_INDEX.fullmatch(n))
    return {
        unmarked(name, METRIC_PREFIX) if table.is_export else name: values
        for name in others
        if (values := _metric(table, name)) is not None
    }


def _metric(table: RawTable, name: str) -> Column | None:
    try:
        values, is_text = table.columns[name].numbers(table.decimal_mark(name))
    except InputError as doubt:
        table.note(f"{shown(name)} is kept as text. {doubt}.")
        return table.labels(name)
    if len(huge := np.flatnonzero(np.abs(values) >= 2**53)):  # a float would round a 64-bit seed
        written = table.columns[name].mapped(text_in, object)
        if exact := {row: int(written[row]) for row in huge if _INTEGER.fullmatch(written[row])}:
            values = np.where(np.isnan(values), np.array(None), values)
            values[[*exact]] = [*exact.values()]
    if not is_text.any():
        return None if is_missing(values).all() else values
    texts = table.labels(name)
    if table.is_export:
        return np.where(is_text | is_missing(texts), texts, values.astype(object))
    if all((text or "").lower() in TRUTHS for text in texts[is_text]):
        values[is_text] = [TRUTHS[text.lower()] for text in texts[is_text]]
        return values
    if is_text.sum() < (~is_missing(values)).sum():
        row = int(is_text.argmax())
        table.note(f"{table.cell(name, row)}, so that column is kept as text.", [row])
    return texts
