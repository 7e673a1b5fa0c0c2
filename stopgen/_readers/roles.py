"""The columns of a table that have a meaning, read as what they are."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import count, islice

import numpy as np

from stopgen._readers import names, spelling, values
from stopgen._readers.cells import Cells
from stopgen._readers.options import Options
from stopgen._readers.success import fitness_of, has_ideal
from stopgen._readers.table import Table, listed, shown
from stopgen._runs.columns import Column, is_missing
from stopgen._statistics.types import Floats
from stopgen._units import Unit


class Roles:
    """A table's generations, run ids, successes, fitness, costs and groups, row by row.

    Only the generation is sure to be there. `used` names the columns that are no metrics.
    Without `has_target`, the fitness and its direction are sure too.
    """

    def __init__(self, table: Table) -> None:
        self.has_generations = True
        self.run_column, self.groups = names.column_for(table, "run"), groups_of(table)
        name = self.generation_column = names.column_for(table, "generation") or self._added(table)
        self.generation = values.numbers(table, name, "generation", whole=True)
        self.ids = _ids(table, self.run_column, self.generation) if self.run_column else None
        self.solved_column = _solved_column(table)
        self.has_target = not table.options.drops_target and (
            not table.options.may_lack_target or self._tells_of_successes(table)
        )
        # An export's direction is settled later, as a campaign's is.
        self.fitness = fitness_of(table, self.has_target or table.is_export)
        self.solved = self.fitness.met if self.fitness else None
        self.by_target = self.solved is not None
        if not self.by_target and self.solved_column is not None:
            self.solved = values.flags(table, self.solved_column)
        elif not self.by_target and not self.has_target:
            self.solved = np.zeros(len(table), dtype=bool)
        costs = {role: _cost(table, role) for role in ("evaluations", "seconds")}
        self.costs = {role: cost for role, cost in costs.items() if cost}
        self.used = {name, self.run_column, self.solved_column}
        self.used |= {title for title, *_ in filter(None, [self.fitness, *costs.values()])}

    def _added(self, table: Table) -> str:
        """Add the column of generations that a table lacks, if the user says what its rows are."""
        options, first = table.options, table.options.first_generation or 0
        has_solved = names.column_for(table, "solved") is not None
        may_be_final = options.may_lack_target and not has_solved
        if (table.rows or options.rows) == "generations":
            ids = [values.labels(table, self.run_column)] if self.run_column else []
            counts = defaultdict[object, Iterator[int]](lambda: count(first))
            runs = zip(*self.groups.values(), *ids, np.zeros(len(table)), strict=True)
            generation = np.array([next(counts[run]) for run in runs], dtype=np.float64)
            table.first_generation = first
            if not ids:
                table.note("No column names the runs or the generations, so the rows are one run.")
        elif may_be_final and table.horizon is not None and options.rows == "runs":
            generation = np.full(len(table), float(table.horizon + first))
        elif options.unit not in (None, Unit.GENERATIONS) and (has_solved or options.rows):
            generation, self.has_generations = np.full(len(table), np.nan), False
        else:
            raise table.error(
                f"no column is named as a generation: give --generation-column one of "
                f"{listed(table.columns)}. If each row is a generation, say --rows=generations"
                + ". If each is a run's final result, say --rows=runs and give the --horizon"
                * may_be_final
            )
        table.columns["generation"] = Cells([generation])
        return "generation"

    def _tells_of_successes(self, table: Table) -> bool:
        has_failures = ~np.isfinite(self.generation) | (self.generation == -1)
        return (
            self.solved_column is not None
            or has_ideal(table)
            or names.tells_of_success(self.generation_column)
            or table.options.failure_value is not None
            or bool(self.has_generations and has_failures.any())
        )


def groups_of(table: Table) -> dict[str, Column]:
    """Each row's level of each factor: a column, or a label of its source such as "file"."""
    groups: dict[str, Column] = {}
    for wanted in factor_names(table.columns, table.options):
        label = table.origin.labels.get(wanted.strip().lower())
        if label is not None and not names.matching(table.columns, wanted):
            groups[wanted] = np.array([label], dtype=object).repeat(len(table))
            continue
        name = names.named(table, wanted, "--group-by", *table.origin.labels)
        groups[wanted] = values.labels(table, name)
        advice = "fill it in, or choose another column with --group-by"
        table.refuse(name, is_missing(groups[wanted]), f"so the row is in no group: {advice}")
    return groups


def factor_names(available: Collection[str], options: Options) -> Sequence[str]:
    """What the user groups by. A comma parts two names, unless it is in a column's name."""
    if not isinstance(wanted := options.group_by, str):
        return wanted or ()
    return [wanted] if names.matching(available, wanted) else [*map(str.strip, wanted.split(","))]


def _ids(table: Table, name: str, generation: Floats) -> Column:
    """Each row's run. A log may name a run in its first row only, as merged cells do."""
    ids = values.identifiers(table, name)
    if ids.dtype != object or (blank := is_missing(ids))[0] or not blank.any():
        return ids
    steps = np.diff(generation)[blank[1:]]
    if (generation[~blank] == generation[0]).all() and (steps > 0).all() and generation[0] <= 1:
        return ids[np.maximum.accumulate(np.where(blank, 0, np.arange(len(ids))))]
    return ids


def _solved_column(table: Table) -> str | None:
    name, options = names.column_for(table, "solved"), table.options
    is_vague = options.solved_column is None and names.stem(name or "") in ("status", "result")
    return None if is_vague and (options.target is not None or options.drops_target) else name


def _cost(table: Table, role: str) -> tuple[str, Floats] | None:
    """The name and the values of the column of evaluations or of seconds."""
    if (name := names.column_for(table, role)) is None:
        return None
    is_guess = getattr(table.options, f"{role}_column") is None
    if is_guess and (names.has_unknown_unit(name, role) or not values.holds_numbers(table, name)):
        if any(map(spelling.label, islice(table.columns[name].values(), 100))):
            advice = f"If they are plain numbers of {role}, say --{role}-column."
            table.note(f"The values of {shown(name)} are kept as a metric. {advice}")
        return None
    costs = values.numbers(table, name, role, whole=role == "evaluations")
    costs = np.where(costs == -1, np.nan, costs)  # stands for unknown
    if role == "evaluations":
        return name, values.check_counts(table, name, costs, role, most=2.0**63)
    wrong, unit = (costs < 0) | np.isinf(costs), names.seconds_in_unit(name)
    table.refuse(name, wrong, f"which is no duration: {values.correct_it(role)}")
    is_time_of_day = is_guess and unit == 1 and np.fmin.reduce(costs) > 1e9  # seconds since 1970
    return None if is_time_of_day else (name, costs * unit)
